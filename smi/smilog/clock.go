package smilog

import (
	"iter"
	"slices"
	"strings"
	"time"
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
	period time.Duration // after which times without a date or a year start again; else 0
	order  dateOrder
}

func (f timeForm) needsCorrecting() bool { return f.period > 0 || f.order != asParsed }

// detectTimes looks at as few of the following lines as it can, and at one row if that is enough.
func detectTimes(l *layout, following iter.Seq[line]) timeForm {
	rows := l.newReader()
	rows.parser.unit = time.Second
	var texts []string
	for line := range firstOf(following, sampleLines) {
		if !rows.read([]byte(line.stamp), []byte(line.text)).isRow() || len(rows.samples) == 0 {
			continue
		}
		if rows.samples[0].Time.IsZero() && (l.hasTime() || l.stamp != "") {
			continue // this row's is unknown
		}
		// The parser has no text if the row has no time, or nvidia-smi's own timestamp.
		texts = append(texts, plainTime(string(rows.parser.text)))
		if len(texts) == 1 && !isAmbiguous(texts[0]) {
			break
		}
	}
	if texts == nil {
		return timeForm{}
	}
	return timeFormOf(slices.Compact(texts), l.times.unit)
}

// isAmbiguous reports whether only later times can show what a time means.
func isAmbiguous(text string) bool {
	return isTimeNumber(text) && mayBeSerial(text) || monthFirstAt(layoutOf(text)) >= 0
}

// timeFormOf takes the first times of a log, and the unit that its header gives them, if any.
func timeFormOf(texts []string, named time.Duration) timeForm {
	switch layout := layoutOf(texts[0]); {
	case isTimeNumber(texts[0]):
		return timeForm{unit: unitOf(texts, named)}
	case layout == minutesLayout:
		return timeForm{period: time.Hour}
	case slices.Contains(clockLayouts[:], layout):
		return timeForm{period: day}
	case strings.Contains(layout, "Jan") && !strings.Contains(layout, "06"):
		return timeForm{period: yearLong}
	case monthFirstAt(layout) >= 0:
		return timeForm{order: orderOf(texts)}
	}
	return timeForm{}
}

// unitOf tells Unix time from elapsed time, and a spreadsheet's serial dates from seconds since
// boot, which soon move on.
func unitOf(texts []string, named time.Duration) time.Duration {
	const shortestInterval = 0.009 // seconds
	first, _, _ := number(texts[0])
	last, _, _ := number(texts[len(texts)-1])
	switch {
	case first >= 1e9:
		return 0
	case named != 0:
		return named
	case mayBeSerial(texts[0]) && last-first < max(2, shortestInterval*float64(len(texts))):
		return day
	}
	return time.Second
}

func mayBeSerial(text string) bool {
	const year2000, year2100 = 36526, 73051 // as spreadsheets number days
	value, _, _ := number(text)
	return value >= year2000 && value < year2100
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
// midnight and a day over New Year, and notices when day and month were read in the wrong order.
type clock struct {
	form  timeForm
	last  time.Time
	shift time.Duration // keeps time running on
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

// wrap takes a step back of more than half the period for the start of the next. Without a year,
// it takes a step from 28 February to 1 March to mean that there was no leap day.
func (c *clock) wrap(t time.Time) time.Time {
	const february28, march1 = 31 + 28, 31 + 29 + 1 // as days of the leapYear
	if t.Year() > leapYear {
		return t // this row has its date after all
	}
	if !c.last.IsZero() && c.last.Sub(t) > c.form.period/2 {
		c.shift += c.form.period
	}
	if c.last.YearDay() == february28 && t.YearDay() == march1 {
		c.shift -= day
	}
	c.last = t
	return t.Add(c.shift)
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
	case c.form.order == dayFirst && c.shift != 0:
		return "the date " + date + " was read as month/day, but later ones are day/month: durations are right, dates are not"
	case c.form.order == unsettled && !swapDayAndMonth(c.last).Equal(c.last):
		return "the date " + date + " is ambiguous, day/month or month/day: read as month/day, which changes no duration"
	}
	return ""
}
