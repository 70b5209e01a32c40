package usage

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Period is the time to report on. A zero end is open.
type Period struct {
	Since, Until time.Time
}

// clip returns the part of a stretch of time that lies in the period, and false if there is none.
// A single instant counts as a part.
func (p Period) clip(from, to time.Time) (time.Time, time.Time, bool) {
	if from.Before(p.Since) {
		from = p.Since
	}
	if !p.Until.IsZero() && to.After(p.Until) {
		to = p.Until
	}
	return from, to, !from.After(to)
}

// ParseLimit reads the value of --since or --until: a time ago such as 7d, or a date in now's zone.
func ParseLimit(text string, now time.Time) (time.Time, error) {
	if ago, ok := parseAge(text); ok {
		return now.Add(-ago).Truncate(time.Second), nil
	}
	if at, ok := parseTime(text, now.Location()); ok {
		return at, nil
	}
	if at, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%q is neither a time ago nor a date", text)
}

// parseAge adds days and weeks to Go's durations.
func parseAge(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if number, found := strings.CutSuffix(text, suffix); found {
			count, err := strconv.ParseFloat(number, 64)
			return time.Duration(count * float64(unit)), err == nil && count >= 0 && count <= 10_000
		}
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago >= 0
}

// parseTime reads the log's own times and the spellings that spreadsheets give them. It leaves out
// 01/02/2026, whose day and month cannot be told apart.
func parseTime(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range [...]string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 Z0700",
		"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02T15:04", "2006-01-02 15:04",
		"2006/1/2 15:04:05", "2006/1/2 15:04", "2.1.2006 15:04:05", "2.1.2006 15:04",
		"2 Jan 2006 15:04:05", "2-Jan-2006 15:04:05", "Jan 2, 2006 15:04:05",
	} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			// A year far outside these is a damaged digit, and would not fit a time.Duration.
			return at, at.Year() >= 1970 && at.Year() <= 2200
		}
	}
	return time.Time{}, false
}

// widen makes a period, which may be zero, take in an instant.
func (p *Period) widen(at time.Time) {
	if p.Since.IsZero() || at.Before(p.Since) {
		p.Since = at
	}
	if at.After(p.Until) {
		p.Until = at
	}
}

// dayAround returns the start of a time's day and of the next, in its own zone.
func dayAround(at time.Time) (start, end time.Time) {
	year, month, day := at.Date()
	return dayStart(year, month, day, at.Location()), dayStart(year, month, day+1, at.Location())
}

// dayStart allows for zones whose clocks skip midnight in spring, where Go gives 23:00 of the day before.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() == 23 {
		return start.Add(time.Hour)
	}
	return start
}
