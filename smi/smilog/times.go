package smilog

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

const (
	day      = 24 * time.Hour
	leapYear = 1972 // stands for a year that the log does not give
	yearLong = 366 * day
)

// A written time is a date, a clock, or both. Where the month comes first, the day is tried first too.
var (
	dateLayouts = [...]string{
		"", "20060102", "2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2.1.2006", "2.1.06",
		"1/2/2006", "1/2/06", "1-2-2006", "1-2-06", "Mon 1/2/2006", "Mon 2006-1-2",
		"Mon Jan 2", "Jan 2", "Jan 2 2006", "Mon Jan 2 2006", "January 2 2006", "Monday January 2 2006",
		"Mon 2 Jan", "2 Jan", "2 Jan 2006", "Mon 2 Jan 2006", "2 January 2006", "Monday 2 January 2006",
		"2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2006-Jan-2",
	}
	clockLayouts = [...]string{
		"15:04:05", "15:04:05Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z07:00", "15:04:05 Z0700", "15:04:05 Z07",
		"15:04:05 2006", "15:04:05 Z07 2006", "15:04:05 Z0700 2006", "15:04:05 MST 2006", "15:04:05 Z0700 MST",
		"3:04:05 PM", "3:04:05 pm", "3:04:05PM", "3:04:05 PM Z07", "3:04:05 PM MST", "3:04:05 PM Z07 2006", "3:04:05 PM MST 2006",
		"15:04:05 MST", "15:04", "15:04Z07:00", "3:04 PM", minutesLayout,
	}
	layoutsWithoutColons = [...]string{
		"20060102150405", "20060102_150405", "20060102-150405", "20060102 150405", "20060102T150405", "20060102T150405Z0700",
		"2006-01-02_15-04-05", "2006-01-02-15-04-05", "2006-01-02 15-04-05", "2006-01-02T15-04-05", "2006_01_02_15_04_05",
		"2006-01-02_150405", "2006-01-02 150405",
	}
)

// minutesLayout is all that Excel keeps of a timestamp: 23:29.9.
const minutesLayout = "04:05"

// timeParser reads the times that are not in nvidia-smi's own form. What it remembers only saves work.
type timeParser struct {
	unit time.Duration // of a number too small for Unix time; 0 if that is no time

	layout string // the last that fitted
	text   []byte // the last time read, which the other cards of a round repeat
	time   time.Time
	joined []byte
}

// parseCells is [smi.RowDecoder.ParseTime].
func (p *timeParser) parseCells(date, clock []byte) (time.Time, bool) {
	p.joined = joinDate(p.joined[:0], date, clock)
	if p.text != nil && bytes.Equal(p.joined, p.text) {
		return p.time, true
	}
	t, ok := p.laterInMinute(p.joined)
	if !ok {
		t, ok = p.parse(string(p.joined))
	}
	if ok {
		p.text = append(p.text[:0], p.joined...)
		p.time = t
	}
	return t, ok
}

// laterInMinute reads a time that differs from the last only in the seconds that it ends with.
// That saves most calls of time.Parse, which takes longer than all the rest of a row.
func (p *timeParser) laterInMinute(text []byte) (time.Time, bool) {
	at := len(text) - len("05")
	if len(text) != len(p.text) || !strings.HasSuffix(p.layout, ":05") || at < 1 || text[at-1] != ':' {
		return time.Time{}, false
	}
	tens, ones := text[at]-'0', text[at+1]-'0'
	if tens > 5 || ones > 9 || !bytes.Equal(text[:at], p.text[:at]) {
		return time.Time{}, false
	}
	return p.time.Truncate(time.Minute).Add(time.Duration(10*tens+ones) * time.Second), true
}

// joinDate appends the clock to dst, after the date if it has none of its own.
func joinDate(dst, date, clock []byte) []byte {
	colon := bytes.IndexByte(clock, ':')
	isCompact := len(clock) == len("150405") && leadingDigits(string(clock)) == len(clock)
	if len(date) > 0 && (colon == 1 || colon == 2 || isCompact) {
		dst = append(dst, date...)
		dst = append(dst, ' ')
	}
	return append(dst, clock...)
}

// parse gives a time without a date as of 1970-01-01, and one without a year as of the leapYear.
func (p *timeParser) parse(text string) (time.Time, bool) {
	text = plainTime(text)
	if isTimeNumber(text) {
		return parseTimeNumber(text, p.unit)
	}
	t, ok := parseAs(p.layout, text)
	if !ok {
		layout := layoutOf(text)
		if layout == "" {
			return time.Time{}, false
		}
		p.layout = layout
		t, _ = parseAs(layout, text)
	}
	switch {
	case t.Year() != 0:
	case strings.Contains(p.layout, "Jan"):
		t = t.AddDate(leapYear, 0, 0)
	default:
		t = t.AddDate(1970, 0, 0)
	}
	return t.UTC(), isPlausible(t)
}

// layoutOf returns the layout that reads text, or "". It finds date and clock separately, since
// their combinations are too many to try.
func layoutOf(text string) string {
	const longest = 48
	colon := strings.IndexByte(text, ':')
	if colon < 0 {
		return firstLayout(layoutsWithoutColons[:], text)
	}
	clockAt := len(strings.TrimRight(text[:colon], "0123456789"))
	if len(text) > longest || clockAt == colon {
		return ""
	}
	date := strings.TrimRight(text[:clockAt], " T_-")
	dateLayout := firstLayout(dateLayouts[:], date)
	if date != "" && dateLayout == "" {
		return ""
	}
	layout := dateLayout + text[len(date):clockAt] + firstLayout(clockLayouts[:], text[clockAt:])
	return firstLayout([]string{layout}, text)
}

func firstLayout(layouts []string, text string) string {
	for _, layout := range layouts {
		if _, ok := parseAs(layout, text); ok {
			return layout
		}
	}
	return ""
}

// parseAs applies a numeric offset, but not a zone's name, which does not tell its offset.
func parseAs(layout, text string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, text, time.UTC)
	if at := monthFirstAt(layout); err != nil && at >= 0 {
		dayFirst := layout[:at] + "2" + layout[at+1:at+2] + "1" + layout[at+3:]
		t, err = time.ParseInLocation(dayFirst, text, time.UTC)
	}
	return t, err == nil && layout != ""
}

// monthFirstAt returns where a layout has month, day and year as numbers in that order, or -1.
func monthFirstAt(layout string) int {
	if strings.HasPrefix(layout, "1-2-") {
		return 0
	}
	return strings.Index(layout, "1/2/")
}

// plainTime drops the comma after a date, makes a decimal comma a point, and rewrites an elapsed
// time such as 1.5e-05. A Unix time such as 1.74E+09 has lost its digits, and stays unreadable.
func plainTime(text string) string {
	text = strings.ReplaceAll(text, ", ", " ")
	text = strings.ReplaceAll(text, ",", ".")
	if !strings.ContainsAny(text, "eE") {
		return text
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || value >= 1e9 {
		return text
	}
	return strconv.FormatFloat(value, 'f', 9, 64)
}

// isTimeNumber tells Unix and elapsed time from a written one, such as 20250314090001.
func isTimeNumber(text string) bool {
	whole, decimals, _ := strings.Cut(text, ".")
	isCompactDate := len(whole) == len("20060102150405") && whole[0] == '2'
	return whole != "" && leadingDigits(whole) == len(whole) && leadingDigits(decimals) == len(decimals) && !isCompactDate
}

// parseTimeNumber reads Unix time in any usual unit, or else a count of the given unit. Days are
// a spreadsheet's serial dates.
func parseTimeNumber(text string, unit time.Duration) (time.Time, bool) {
	const serial1970 = 25569
	whole, decimals, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	nanos, _ := strconv.ParseInt((decimals + "000000000")[:9], 10, 64)
	var t time.Time
	switch {
	case err != nil || n < 1e9 && unit == 0:
		return t, false
	case n >= 1e17:
		t = time.Unix(0, n)
	case n >= 1e14:
		t = time.UnixMicro(n)
	case n >= 1e11 || unit == time.Millisecond:
		t = time.UnixMilli(n).Add(time.Duration(nanos / 1000))
	case unit == day:
		t = time.Unix((n-serial1970)*86400, nanos*86400).Round(time.Millisecond)
	default:
		t = time.Unix(n, nanos)
	}
	return t.UTC(), isPlausible(t)
}

// isPlausible keeps any two times within the range of a time.Duration.
func isPlausible(t time.Time) bool { return t.Year() >= 1969 && t.Year() <= 2200 }

// isDateLine recognises the output of date(1), which loops print before each round, as does
// nvidia-smi above its table. It returns the time as written.
func isDateLine(text string) (string, bool) {
	if _, after, labelled := strings.Cut(text, ": "); labelled {
		text = after
	}
	text = strings.Trim(text, "=-#*[] ")
	text = strings.ReplaceAll(text, ", ", " ")
	if len(text) == len("1700000000") && leadingDigits(text) == len(text) {
		return text, true
	}
	if !strings.Contains(text, ":") && !startsLike(text, "0000") {
		return "", false
	}
	layout := layoutOf(text)
	return text, layout != "" && layout != minutesLayout
}
