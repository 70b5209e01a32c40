package usage

import (
	"fmt"
	"iter"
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
	if p.endsBefore(to) {
		to = p.Until
	}
	return from, to, !from.After(to)
}

func (p Period) endsBefore(at time.Time) bool { return !p.Until.IsZero() && at.After(p.Until) }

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

// widen makes a period, which may be zero, take in another.
func (p *Period) widen(other Period) {
	if p.Since.IsZero() || other.Since.Before(p.Since) {
		p.Since = other.Since
	}
	if other.Until.After(p.Until) {
		p.Until = other.Until
	}
}

// calendar cuts time at the ends of the period and at midnight.
type calendar struct {
	Period
	zone *time.Location
	day  Period // the latest, which the next sample is most likely on too
}

// stretch is a time that lies within the period and within one day.
type stretch struct {
	from, to time.Time
	day      int64 // the Unix time of its start
}

func (s stretch) seconds() float64 { return s.to.Sub(s.from).Seconds() }

func (c *calendar) stretches(from, to time.Time) iter.Seq[stretch] {
	return func(yield func(stretch) bool) {
		from, to, ok := c.clip(from, to)
		for ok {
			if from.Before(c.day.Since) || !from.Before(c.day.Until) {
				year, month, day := from.In(c.zone).Date()
				c.day = Period{dayStart(year, month, day, c.zone), dayStart(year, month, day+1, c.zone)}
			}
			_, end, _ := c.day.clip(from, to)
			ok = yield(stretch{from, end, c.day.Since.Unix()}) && end.Before(to)
			from = end
		}
	}
}

// dayStart allows for zones whose clocks skip midnight in spring, where Go gives 23:00 of the day before.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() == 23 {
		return start.Add(time.Hour)
	}
	return start
}
