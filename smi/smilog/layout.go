package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// layout is the columns of some rows, and how they are written. It never changes once detection
// has returned it, so goroutines and streams share it.
type layout struct {
	header    string   // the line that gave the names, if any
	units     string   // the second line of dmon's header
	titles    []string // what that line calls the columns, where a script wrote it
	names     []string // as nvidia-smi has them, in lower case; empty for a column that is not read
	separator byte
	remarks   []string
	unitless  []unitlessColumn

	// reshape turns a line into rows with the columns above. It is nil where a line is such a row.
	// It gives nil for a foreign line, and an empty list for a line of the log that has no readings.
	reshape func(text string) [][]string
	times   timeForm

	stamp     stampShape // of a time before each line, which the first columns hold
	unstamped *layout    // of the rest of such a line

	decoder    *smi.RowDecoder // never used itself, only copied
	fields     []smi.Field     // the readings that it gives
	direct     bool            // it can read a line as it stands
	identifies bool            // a row says which card it is of

	isDmon  bool     // the names are dmon's, not a query's
	own     bool     // NVIDIA's tool wrote the header, so no script's header replaces it
	warmsUp bool     // the counters of a card's first rows are no measurement
	isTable bool     // rows are gathered from the lines of the default table
	extra   []string // gpu record's --fields columns, which start at extraAt
	extraAt int
}

// newLayout returns a layout whose lines are rows of the named columns.
func newLayout(names []string, separator byte) *layout {
	l := &layout{separator: separator, direct: separator == ','}
	l.setNames(names)
	return l
}

func (l *layout) setNames(names []string) {
	l.names = nil
	for _, name := range names {
		l.names = append(l.names, strings.ToLower(strings.TrimSpace(name)))
	}
	if l.isDmon {
		l.decoder = smi.NewDmonDecoder(l.names)
	} else {
		l.decoder = smi.NewDecoder(l.names)
	}
	l.fields = fieldsOf(l.decoder)
	l.identifies = l.decoder.Identifies()
}

func (l *layout) setReshape(reshape func(text string) [][]string) {
	l.reshape = reshape
	l.direct = l.direct && reshape == nil
}

// NewDecoder returns a decoder for one goroutine.
func (l *layout) NewDecoder() *smi.RowDecoder {
	d := *l.decoder
	d.ParseTime = (&timeParser{unit: l.times.unit}).parseCells
	return &d
}

// rows rewrites a line as nvidia-smi would have printed it: a row for each card, with commas,
// without quotes.
func (l *layout) rows(text string) [][]byte {
	if l.stamp != "" {
		return l.stampedRows(text)
	}
	if l.direct && !strings.ContainsAny(text, "\"\t") {
		return [][]byte{[]byte(text)}
	}
	if l.reshape == nil {
		return [][]byte{l.plainRow(splitCells(text, l.separator))}
	}
	reshaped := l.reshape(text)
	if reshaped == nil {
		return nil
	}
	rows := make([][]byte, len(reshaped))
	for i, cells := range reshaped {
		rows[i] = l.plainRow(cells)
	}
	return rows
}

// hasReading reports whether the layout gives anything that changes while a job runs.
func (l *layout) hasReading() bool {
	return slices.ContainsFunc(l.fields, func(f smi.Field) bool {
		return f != smi.MemoryTotal && f != smi.PowerLimit && f != smi.MaxSMClock
	})
}

// hasValue reports whether any of the layout's readings is known in s.
func (l *layout) hasValue(s *smi.Sample) bool {
	return slices.ContainsFunc(l.fields, func(f smi.Field) bool { return s.Reading(f).Known })
}

func fieldsOf(d *smi.RowDecoder) []smi.Field {
	const fieldCount = 128
	var fields []smi.Field
	for f := range smi.Field(fieldCount) {
		if d.Has(f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// decodes reports whether a line is a row of the layout.
func (l *layout) decodes(d *smi.RowDecoder, text string, s *smi.Sample) bool {
	rows := l.rows(text)
	return len(rows) > 0 && d.Decode(rows[0], s) != smi.RowMismatch
}
