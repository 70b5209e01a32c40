package smilog

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// layout is the columns of some rows, and how they are written. It never changes once detection
// has returned it, so goroutines and streams share it.
type layout struct {
	header  string // the line that gave the names, if any
	units   string // the second line of dmon's or dcgmi's header
	remarks []string

	stamp     shape // of a time that stands last before each row
	separator byte
	cut       func(cells [][]byte, text []byte) [][]byte // nil where the separator does it
	width     int                                        // cells in a line
	cards     []wideCard                                 // nil unless each has columns of its own
	times     timeForm

	names      []string       // of a card's columns, as nvidia-smi has them; empty for one that is not read
	decoder    smi.RowDecoder // never used itself, only copied
	fields     []smi.Field    // the readings that it gives
	direct     bool           // it can read a line as it stands
	identifies bool           // a row says which card it is of

	own     bool // NVIDIA's tool wrote the header, so no script's header replaces it
	warmsUp bool // the counters of a card's first rows are no measurement
	isTable bool // the rows are lines of the default table
	// fromSightings counts the cells from gpu record's sightings to the end of a row, if it has any.
	fromSightings int
}

// newLayout returns a layout whose lines are rows of the named columns.
func newLayout(names []string, separator byte) *layout {
	return layoutFor(smi.NewDecoder(names), names, separator)
}

func layoutFor(d *smi.RowDecoder, names []string, separator byte) *layout {
	l := &layout{
		separator: separator, width: len(names), direct: separator == ',',
		decoder: *d, fields: d.Fields(), identifies: d.Identifies(),
	}
	for _, name := range names {
		l.names = append(l.names, strings.ToLower(strings.TrimSpace(name)))
	}
	return l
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

func (l *layout) hasTime() bool {
	return slices.Contains(l.names, "timestamp") || slices.Contains(l.names, "time")
}

// thousands returns the marks that group digits in 25,073 or 25.073 MiB. nvidia-smi's are whole
// numbers. In a script's own columns, it is the mark that is not the file's decimal one.
func (l *layout) thousands() string {
	switch {
	case l.own:
		return ".,"
	case l.separator == ';':
		return "."
	}
	return ","
}

// lineKind is what a line is to a layout.
type lineKind uint8

const (
	otherLine lineKind = iota
	flawlessRow
	damagedRow // some cell is neither a value nor a way of saying "unknown"
	headerAgain
	unitsAgain
)

func (k lineKind) isRow() bool { return k == flawlessRow || k == damagedRow }

// unitUse says whether a row without a time has units in its cells.
type unitUse uint8

const (
	unitsDoNotMatter unitUse = iota
	withUnits
	withoutUnits
)

// rowReader reads the lines of one layout, on one goroutine.
type rowReader struct {
	*layout
	decoder smi.RowDecoder
	parser  timeParser
	cells   [][]byte
	picked  [][]byte // one card's, of a wide line

	// These are of the last line.
	samples []smi.Sample
	units   unitUse
}

func (l *layout) newReader() *rowReader {
	r := &rowReader{layout: l, decoder: l.decoder, parser: timeParser{unit: l.times.unit}}
	r.samples = make([]smi.Sample, max(1, len(l.cards)))
	r.decoder.ParseTime = r.parser.parseCells
	r.decoder.Thousands = l.thousands()
	return r
}

// read fills the samples from a line. A time of the row's own wins over the stamp before it.
func (r *rowReader) read(stamp, text []byte) lineKind {
	if r.stamp != "" {
		stamp, text = r.stamp.cut(text)
	}
	r.units = unitsDoNotMatter
	status := smi.RowMismatch
	if r.direct {
		status = r.decoder.Decode(text, &r.samples[0])
	}
	if !r.direct || status != smi.RowOK && bytes.IndexByte(text, '"') >= 0 {
		status = r.decodeCells(text)
	}
	kind := flawlessRow
	switch status {
	case smi.RowMismatch:
		return r.kindOfOther(text)
	case smi.RowDamaged:
		if !r.hasValue(&r.samples[0]) {
			return r.kindOfOther(text)
		}
		kind = damagedRow
	}
	if len(r.samples) == 0 || !r.samples[0].Time.IsZero() {
		return kind
	}
	if r.cut == nil && hasUnits(text) {
		r.units = withUnits
	} else if r.hasValue(&r.samples[0]) {
		r.units = withoutUnits
	}
	if len(stamp) > 0 && !r.setTime(r.parser.parseCells(nil, timeOfStamp(stamp))) {
		return otherLine
	}
	return kind
}

func (r *rowReader) setTime(t time.Time, ok bool) bool {
	for i := range r.samples {
		r.samples[i].Time = t
	}
	return ok
}

func (r *rowReader) kindOfOther(text []byte) lineKind {
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
		return otherLine
	case string(text) == r.header:
		return headerAgain
	case string(text) == r.layout.units:
		return unitsAgain
	}
	return otherLine
}

func (r *rowReader) decodeCells(text []byte) smi.RowStatus {
	if r.cut != nil {
		r.cells = r.cut(r.cells[:0], text)
	} else {
		r.cells = cutCells(r.cells[:0], text, r.separator)
	}
	for len(r.cells) > r.width && len(r.cells[len(r.cells)-1]) == 0 {
		r.cells = r.cells[:len(r.cells)-1]
	}
	switch {
	case len(r.cells) != r.width:
		return smi.RowMismatch
	case r.cards != nil:
		return r.decodeWide()
	}
	return r.decoder.DecodeCells(r.cells, &r.samples[0])
}

func hasUnits(row []byte) bool {
	return bytes.IndexByte(row, '%') >= 0 || bytes.Contains(row, []byte("MiB")) ||
		bytes.Contains(row, []byte("MHz")) || bytes.IndexByte(row, 'W') >= 0
}
