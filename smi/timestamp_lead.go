package smi

import (
	"bytes"
	"slices"
	"time"
)

// leadingTime is the date and time cells that the last row began with, where those are not
// nvidia-smi's timestamp. The other cards of a round repeat them, and need not have them read again.
type leadingTime struct {
	columns   int    // that the cells fill; 0 if the layout has its time elsewhere
	text      []byte // up to the next cell
	separator byte
	time      time.Time
}

func leadingTimeColumns(columns []column) int {
	isTime := func(c column) bool { return c.kind == timeColumn || c.kind == dateColumn }
	count := slices.IndexFunc(columns, func(c column) bool { return !isTime(c) })
	if count < 0 || slices.ContainsFunc(columns[count:], isTime) {
		return 0
	}
	return count
}

func (l *leadingTime) starts(line []byte) bool {
	return len(l.text) > 0 && bytes.HasPrefix(line, l.text)
}

// keep remembers the start of a flawless row.
func (l *leadingTime) keep(line []byte, separator byte, t time.Time) {
	if t.IsZero() {
		return
	}
	at := 0
	for range l.columns {
		_, at = cellAt(line, at, separator)
		at++
	}
	l.text = append(l.text[:0], line[:at]...)
	l.separator = separator
	l.time = t
}
