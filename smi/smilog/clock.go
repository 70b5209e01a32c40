package smilog

import (
	"iter"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// dateOrder says what is known about dates such as 01/02/2025. They are parsed month first.
type dateOrder uint8

const (
	asParsed dateOrder = iota
	unsettled
	dayFirst
)

// timeForm is what detection learnt about a layout's times.
type timeForm struct {
	unit   time.Duration // of a number too small for Unix time; 0 if that is no time
	period time.Duration // after which times without a date start again; 0 if they have one
	order  dateOrder
}

func (f timeForm) needsCorrecting() bool { return f.period > 0 || f.order != asParsed }

// detectTimes looks at as few of the following lines as it can, and at one row if that is enough.
func detectTimes(l *layout, following iter.Seq[string]) timeForm {
	next, stop := iter.Pull(l.timeCells(following))
	defer stop()
	first, found := next()
	if !found {
		return timeForm{}
	}
	all := func() []string {
		texts := []string{first}
		for text, more := next(); more; text, more = next() {
			texts = append(texts, text)
		}
		return texts
	}
	switch layout := layoutOf(first); {
	case isTimeNumber(first):
		return timeForm{unit: unitOf(first, all, l.times.unit)}
	case layout == minutesLayout:
		return timeForm{period: time.Hour}
	case slices.Contains(clockLayouts[:], layout):
		return timeForm{period: day}
	case monthFirstAt(layout) >= 0:
		return timeForm{order: orderOf(all())}
	}
	return timeForm{}
}

// timeCells gives the times of the rows among the lines. It gives none if they have no time column,
// or nvidia-smi's own timestamps.
func (l *layout) timeCells(lines iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		var cell string
		parser := timeParser{unit: time.Second}
		decoder := *l.decoder
		decoder.ParseTime = func(date, clock []byte) (time.Time, bool) {
			cell = withoutExponent(string(joinDate(nil, date, clock)))
			return parser.parse(cell)
		}
		var s smi.Sample
		hadCell := false
		hasTime := slices.Contains(l.names, "timestamp") || slices.Contains(l.names, "time")
		for text := range firstOf(lines, sampleLines) {
			cell = ""
			if !l.decodes(&decoder, text, &s) {
				continue
			}
			if cell == "" && (hadCell || s.Time.IsZero() && hasTime) {
				continue // this row's is that of the row before, or unknown
			}
			hadCell = true
			if cell == "" || !yield(cell) {
				return
			}
		}
	}
}

// unitOf tells Unix time from elapsed time, and a spreadsheet's serial dates from seconds since
// boot, which soon move on. Named is the unit that the header gives, if any.
func unitOf(first string, all func() []string, named time.Duration) time.Duration {
	const year2000, year2100 = 36526, 73051 // as spreadsheets number days
	const shortestInterval = 0.009          // seconds
	value, _, _ := number(first)
	switch {
	case value >= 1e9:
		return 0
	case named != 0:
		return named
	case value < year2000 || value >= year2100:
		return time.Second
	}
	texts := slices.Compact(all())
	last, _, _ := number(texts[len(texts)-1])
	if span := last - value; span < 2 || span < shortestInterval*float64(len(texts)) {
		return day
	}
	return time.Second
}

// orderOf settles the order of day and month by a day past the 12th, or by a change of date.
func orderOf(texts []string) dateOrder {
	var parser timeParser
	c := clock{form: timeForm{order: unsettled}}
	for _, text := range texts {
		t, _ := parser.parse(text)
		c.settle(t)
		if t.Day() > 12 {
			if _, err := time.Parse(parser.layout, text); err != nil {
				return dayFirst
			}
			return asParsed
		}
	}
	return c.form.order
}

// clock corrects a stream's times by those that came before: it carries a time of day over
// midnight, and notices when day and month were read in the wrong order.
type clock struct {
	form  timeForm
	last  time.Time
	shift time.Duration // keeps time running on after the order turned out to be the other
}

// correct takes a time as it was parsed.
func (c *clock) correct(t time.Time) time.Time {
	if c.form.period > 0 {
		return c.wrap(t)
	}
	c.settle(t)
	if c.form.order == dayFirst {
		return swapDayAndMonth(t).Add(c.shift)
	}
	return t
}

// wrap takes a step back of more than half the period for the start of the next.
func (c *clock) wrap(t time.Time) time.Time {
	period := c.form.period
	if !c.last.IsZero() && t.Year() <= 1970 {
		t = c.last.Truncate(period).Add(t.Sub(t.Truncate(period)))
		if c.last.Sub(t) > period/2 {
			t = t.Add(period)
		}
	}
	c.last = t
	return t
}

// settle picks, at a change of date, the order under which the step is the shorter.
func (c *clock) settle(t time.Time) {
	if c.form.order != unsettled {
		return
	}
	if !c.last.IsZero() {
		step := t.Sub(c.last).Abs()
		swappedStep := swapDayAndMonth(t).Sub(swapDayAndMonth(c.last)).Abs()
		if swappedStep < step {
			c.form.order = dayFirst
			c.shift = c.last.Sub(swapDayAndMonth(c.last))
			return
		}
		if swappedStep > step {
			c.form.order = asParsed
		}
	}
	c.last = t
}

// swapDayAndMonth leaves a day past the 12th alone, since that was parsed in the only order that fits.
func swapDayAndMonth(t time.Time) time.Time {
	year, month, dayOfMonth := t.Date()
	if dayOfMonth > 12 {
		return t
	}
	return time.Date(year, time.Month(dayOfMonth), int(month), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC)
}

// doubt names a date that could be read two ways, or is "".
func (c *clock) doubt() string {
	date := c.last.Format("01/02/2006")
	switch {
	case c.shift != 0:
		return "the date " + date + " was read as month/day, but later ones are day/month: durations are right, dates are not"
	case c.form.order == unsettled && !swapDayAndMonth(c.last).Equal(c.last):
		return "the date " + date + " is ambiguous, day/month or month/day: read as month/day, which changes no duration"
	}
	return ""
}
