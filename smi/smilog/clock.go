package smilog

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const day = 24 * time.Hour

type timeForm uint8

const (
	writtenOut timeForm = iota
	elapsedTime
	unixTime
	serialDate // days, as spreadsheets count them
)

// clock reads the times that are not in nvidia-smi's own form. It remembers enough to carry a time
// of day over midnight, and to tell day from month.
type clock struct {
	ahead  func() []byte // the text that follows; may be nil
	millis bool          // small numbers are milliseconds, not seconds

	form  timeForm
	fixed bool          // a row has shown the form, so a job's "1,4000,0.25" is not one a second after 1970
	last  time.Duration // the previous time without a date

	date      [3]int // the last date with the year last, as written
	dayFirst  bool
	settled   bool
	ambiguous string        // the first date that was read without proof of its order
	shift     time.Duration // keeps time running on after the order turned out to be the other
}

// parse is [smi.Decoder.ParseTime].
func (c *clock) parse(date, text []byte) (time.Time, bool) {
	if t, ok := c.parseNumber(text); ok {
		return t, true
	}
	m, ok := parseMoment(text)
	if ok && m.count == 0 && len(date) > 0 {
		var joined [64]byte
		m, ok = parseMoment(append(append(append(joined[:0], date...), ' '), text...))
	}
	switch {
	case !ok || !m.hasClock:
		return time.Time{}, false
	case m.count == 0:
		return c.wrap(m), true
	}
	midnight, ok := c.midnight(m)
	return midnight.Add(m.clock - m.offset), ok
}

// parseNumber reads Unix time in any usual unit, elapsed time, or a spreadsheet's serial date.
func (c *clock) parseNumber(text []byte) (time.Time, bool) {
	whole, decimals, _ := bytes.Cut(text, []byte{'.'})
	compactDate := len(whole) == len("20060102150405") && whole[0] == '2'
	if leadingDigits(whole) != len(whole) || leadingDigits(decimals) != len(decimals) || compactDate {
		return time.Time{}, false
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	if err != nil {
		return time.Time{}, false
	}
	fraction := nanoseconds(decimals)
	const year1970, year2000, year2100 = 25569, 36526, 73051 // as spreadsheets number days
	form := elapsedTime
	switch {
	case n >= 1e9:
		form = unixTime
	case n >= year2000 && n < year2100 && (c.form == serialDate || !c.fixed && c.staysOnDay(whole)):
		form = serialDate
	}
	if c.fixed && form != c.form {
		return time.Time{}, false
	}
	c.form = form
	var t time.Time
	switch {
	case form == serialDate:
		t = time.Unix((n-year1970)*86400, int64(fraction)*86400).Round(time.Millisecond)
	case n >= 1e17:
		t = time.Unix(0, n)
	case n >= 1e14:
		t = time.UnixMicro(n)
	case n >= 1e11 || c.millis:
		t = time.UnixMilli(n).Add(fraction / 1000)
	default:
		t = time.Unix(n, int64(fraction))
	}
	return t.UTC(), plausibleYear(t.Year())
}

// staysOnDay tells a serial date from seconds since boot, whose whole part soon moves on.
func (c *clock) staysOnDay(whole []byte) bool {
	if c.ahead == nil {
		return true
	}
	count := func(n int) int {
		return bytes.Count(c.ahead(), fmt.Appendf(nil, "%d.", n)) + bytes.Count(c.ahead(), fmt.Appendf(nil, "%d,", n))
	}
	const mostInASecond = 20
	same := count(atoi(whole))
	return same > mostInASecond || same > 0 && count(atoi(whole)+2) == 0
}

// wrap places a time without a date: a step back of more than half a day is midnight.
func (c *clock) wrap(m moment) time.Time {
	period := day
	if m.noHour {
		period = time.Hour
	}
	t := c.last - c.last%period + m.clock
	if t < c.last-period/2 {
		t += period
	}
	c.last = t
	return time.Unix(0, int64(t)).UTC()
}

func (c *clock) midnight(m moment) (time.Time, bool) {
	p := m.parts
	switch {
	case m.month != 0 && m.count == 1:
		return calendar(1972, m.month, p[0]) // no year is given, so any that has a leap day
	case m.month != 0 && m.yearAt == 0:
		return calendar(p[0], m.month, p[1])
	case m.month != 0:
		return calendar(p[1], m.month, p[0])
	case m.yearAt == 0:
		return calendar(p[0], p[1], p[2])
	}
	date := [3]int(p[:3])
	if date != c.date && !c.settled {
		c.settle(date, m.dotted)
	}
	t, ok := inOrder(date, c.dayFirst)
	if ok {
		c.date = date
	}
	return t.Add(c.shift), ok
}

// settle tries to learn from a new date whether day or month comes first.
func (c *clock) settle(date [3]int, dotted bool) {
	if c.date != [3]int{} {
		before, _ := inOrder(c.date, c.dayFirst)
		if dayFirst, proven := orderOf(c.date, date); proven {
			after, _ := inOrder(c.date, dayFirst)
			c.dayFirst, c.settled, c.shift = dayFirst, true, before.Sub(after)
		}
		return
	}
	if c.dayFirst, c.settled = orderOf(date, date); dotted {
		c.dayFirst, c.settled = true, true
	}
	if !c.settled && c.ahead != nil {
		dates := regexp.MustCompile(`\b(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)\b`)
		for _, found := range dates.FindAllSubmatch(c.ahead(), -1) {
			if c.dayFirst, c.settled = orderOf(date, [3]int{atoi(found[1]), atoi(found[2]), atoi(found[3])}); c.settled {
				break
			}
		}
	}
	if !c.settled && date[0] != date[1] {
		c.ambiguous = fmt.Sprintf("%02d/%02d/%02d", date[0], date[1], date[2])
	}
}

// orderOf picks the order in which both dates exist, or failing that lie closer together.
func orderOf(a, b [3]int) (dayFirst, proven bool) {
	span := func(dayFirst bool) (time.Duration, bool) {
		from, fromOK := inOrder(a, dayFirst)
		to, toOK := inOrder(b, dayFirst)
		return to.Sub(from).Abs(), fromOK && toOK
	}
	asDay, dayOK := span(true)
	asMonth, monthOK := span(false)
	if dayOK != monthOK {
		return dayOK, true
	}
	return dayOK && asDay < asMonth, dayOK && asDay != asMonth
}

// doubt names a date that could be read two ways.
func (c *clock) doubt() string {
	switch {
	case c.ambiguous == "" || c.settled && c.shift == 0:
		return ""
	case c.settled:
		return "the date " + c.ambiguous + " was read as month/day, but later ones are day/month: durations are right, dates are not"
	}
	return "the date " + c.ambiguous + " is ambiguous, day/month or month/day: read as month/day, which changes no duration"
}

func inOrder(date [3]int, dayFirst bool) (time.Time, bool) {
	if dayFirst {
		return calendar(date[2], date[1], date[0])
	}
	return calendar(date[2], date[0], date[1])
}

func calendar(year, month, dayOfMonth int) (time.Time, bool) {
	if year < 100 {
		year += 2000
	}
	t := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	return t, plausibleYear(year) && month >= 1 && month <= 12 && dayOfMonth >= 1 && dayOfMonth == t.Day()
}

// plausibleYear keeps any two times within the range of a time.Duration.
func plausibleYear(year int) bool { return year >= 1969 && year <= 2200 }
