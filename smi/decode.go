package smi

import (
	"bytes"
	"slices"
	"strings"
	"time"
)

// RowStatus is how well a line fitted a [Decoder].
type RowStatus uint8

// The results of [Decoder.Decode].
const (
	RowOK       RowStatus = iota
	RowDamaged            // a row, with a cell that is neither a value nor a way of saying "unknown"
	RowMismatch           // not a row of this layout
)

const notAvailable = "[N/A]"

type columnKind uint8

const (
	ignoredColumn columnKind = iota
	numberColumn
	timeColumn
	dateColumn
	maskColumn
	reasonColumn
	indexColumn
	uuidColumn
	busColumn
	nameColumn
	hostColumn
	instanceColumn
	extraColumn
)

type column struct {
	kind   columnKind
	field  Field
	reason uint8
	scale  float64 // for a number without a unit
	limit  int64   // the largest believable value
	suffix string  // the unit as nvidia-smi prints it after a number

	unitWord, unitMask uint64 // the suffix, for comparing eight bytes at once
}

// Decoder turns rows of one layout into samples. Live streams and saved logs share it.
type Decoder struct {
	// ParseTime reads a time that is not in nvidia-smi's own form. Date is the cell of a
	// separate date column, if there is one. Without it, such a row is a mismatch.
	ParseTime func(date, clock []byte) (time.Time, bool)

	columns  []column
	spaced   bool // dmon's layout: white space parts the cells
	hadUnits bool // the last row had units in its cells
	day      dayCache
	shapes   *shapes // copies of the decoder share them
	texts    map[string]string
	joined   []byte
}

// NewDecoder returns a decoder for query CSV whose header has these cells, such as
// "memory.used [MiB]". Columns that it does not know are passed over.
func NewDecoder(header []string) *Decoder {
	d := &Decoder{texts: map[string]string{}, shapes: new(shapes)}
	for _, cell := range header {
		c := columnFor(cell)
		if c.kind == numberColumn && d.Has(c.field) {
			c = column{} // asked for twice, or under two names: the first counts
		}
		d.columns = append(d.columns, c)
	}
	return d
}

// NewDmonDecoder returns a decoder for dmon's rows, given the column names of its first header line.
func NewDmonDecoder(header []string) *Decoder {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = dmonName(strings.ToLower(name))
	}
	d := NewDecoder(names)
	d.spaced = true
	return d
}

func columnFor(cell string) column {
	name, unit, _ := strings.Cut(strings.ToLower(cell), "[")
	name, unit = strings.TrimSpace(name), strings.ReplaceAll(strings.Trim(unit, " ]"), " ", "")
	switch name {
	case "timestamp":
		return column{kind: timeColumn}
	case "date":
		return column{kind: dateColumn}
	case "index":
		return column{kind: indexColumn}
	case "uuid", "gpu_uuid":
		return column{kind: uuidColumn}
	case "pci.bus_id", "gpu_bus_id":
		return column{kind: busColumn}
	case "name", "gpu_name":
		return column{kind: nameColumn}
	case "host":
		return column{kind: hostColumn}
	case "mig.instance":
		return column{kind: instanceColumn}
	}
	if reason := reasonNamed(name); reason != 0 {
		return column{kind: reasonColumn, field: ClockReasons, reason: reason}
	}
	field, named := fieldNamed(name)
	scale, fits := unitScale(field, unit)
	switch {
	case !named || !fits:
		return column{}
	case field == ClockReasons:
		return column{kind: maskColumn, field: field}
	}
	c := column{kind: numberColumn, field: field, scale: scale, limit: 1 << 30, suffix: " " + field.Unit()}
	for i, b := range []byte(c.suffix) {
		c.unitWord |= uint64(b) << (8 * i)
		c.unitMask |= 0xff << (8 * i)
	}
	if field.Unit() == "" {
		c.unitMask = 0 // so that nothing matches
	}
	if field == Utilization || field == MemoryUtilization {
		c.limit = 100 // not so the GPM counters, which pass 100 under MIG
	}
	return c
}

// Has reports whether the layout has a column for the field.
func (d *Decoder) Has(f Field) bool {
	return slices.ContainsFunc(d.columns, func(c column) bool {
		return c.field == f && (c.kind == numberColumn || c.kind == maskColumn || c.kind == reasonColumn)
	})
}

// Identifies reports whether a column says which card a row is of.
func (d *Decoder) Identifies() bool {
	return slices.ContainsFunc(d.columns, func(c column) bool {
		return c.kind == indexColumn || c.kind == uuidColumn || c.kind == busColumn
	})
}

// row is what the cells of one line have shown so far.
type row struct {
	date, clock []byte
	values      int // cells with a number, or the driver's word for "unknown"
	damaged     int
	units       bool
	mismatch    bool
}

// Decode reads one line into s, which is unspecified after [RowMismatch].
//
// This is the hot path of reading logs: a row of a known shape is only checked, other numbers and
// timestamps in nvidia-smi's form are read in place, and every other kind of cell goes to readCell.
func (d *Decoder) Decode(line []byte, s *Sample) RowStatus {
	s.Identity, s.Extra = Identity{}, nil
	shape := d.shapes.slot(line)
	if shape.length == len(line) && d.day.read(line, &s.Time) && shape.read(line, s) {
		return RowOK
	}
	return d.decodeAnew(line, s, shape)
}

func (d *Decoder) decodeAnew(line []byte, s *Sample, shape *shape) RowStatus {
	if d.spaced && bytes.IndexByte(line, ',') < 0 {
		d.joined = joinWords(d.joined[:0], line)
		line = d.joined
	}
	s.known, s.Time = [2]uint64{}, time.Time{}
	if len(d.columns) == 0 || d.columns[0].kind != timeColumn || !d.day.read(line, &s.Time) {
		return d.decodeFrom(0, line, 0, s)
	}
	// The commonest row, a timestamp and then numbers, needs no further judging.
	count, at, _ := readNumbers(d.columns[1:], line, len(timestampLayout)+1, s)
	if 1+count < len(d.columns) || at <= len(line) {
		return d.decodeFrom(1+count, line, at, s)
	}
	shape.learn(d.columns[1:], line, s)
	return RowOK
}

// decodeFrom reads the columns from i on, whose cells start at line[at].
func (d *Decoder) decodeFrom(i int, line []byte, at int, s *Sample) RowStatus {
	var r row
	for i < len(d.columns) {
		c := &d.columns[i]
		if at < len(line) && line[at] == ' ' {
			at++
		}
		if at > len(line) {
			return RowMismatch
		}
		rest := line[at:]
		switch c.kind {
		case numberColumn:
			if endsAt(rest, len(notAvailable)) && string(rest[:len(notAvailable)]) == notAvailable {
				i, at, r.values = i+1, at+len(notAvailable)+1, r.values+1
				continue
			}
			if count, next, units := readNumbers(d.columns[i:], line, at, s); count > 0 {
				i, at, r.values, r.units = i+count, next, r.values+count, r.units || units
				continue
			}
		case indexColumn:
			if endsAt(rest, 1) && isDigit(rest[0]) {
				i, at, s.Index = i+1, at+2, Some(int(rest[0]-'0'))
				continue
			}
		case timeColumn:
			if d.day.read(rest, &s.Time) {
				i, at = i+1, at+len(timestampLayout)+1
				continue
			}
		}
		width := d.cellWidth(rest, i)
		if c.kind != ignoredColumn {
			if d.readCell(c, bytes.TrimSpace(rest[:width]), s, &r); r.mismatch {
				return RowMismatch
			}
		}
		i, at = i+1, at+width+1
	}
	if at < len(line) && len(bytes.Trim(line[at:], ", ")) > 0 {
		return RowMismatch
	}
	return d.conclude(&r, s)
}

// conclude judges a line that has the right number of cells.
func (d *Decoder) conclude(r *row, s *Sample) RowStatus {
	if r.clock != nil {
		var ok bool
		if d.ParseTime != nil {
			s.Time, ok = d.ParseTime(r.date, r.clock)
		}
		if !ok {
			return RowMismatch
		}
	}
	if s.Time.IsZero() {
		// With no time to vouch for it, a line of a job's own output could pass for a row.
		bare := d.hadUnits && !r.units && s.known != [2]uint64{}
		if r.values <= r.damaged || bare {
			return RowMismatch
		}
		d.hadUnits = d.hadUnits || r.units
	}
	if r.damaged > 0 {
		return RowDamaged
	}
	return RowOK
}

// cellWidth measures the cell of column i at the start of rest. Nothing is ever quoted, so commas
// beyond the layout's number belong to the card's name.
func (d *Decoder) cellWidth(rest []byte, i int) int {
	width := bytes.IndexByte(rest, ',')
	if width < 0 {
		return len(rest)
	}
	if d.columns[i].kind != nameColumn {
		return width
	}
	for range bytes.Count(bytes.TrimRight(rest, ", "), []byte{','}) - (len(d.columns) - 1 - i) {
		next := bytes.IndexByte(rest[width+1:], ',')
		if next < 0 {
			return len(rest)
		}
		width += 1 + next
	}
	return width
}

func joinWords(dst, line []byte) []byte {
	inWord := false
	for _, b := range line {
		if b > ' ' {
			dst = append(dst, b)
		} else if inWord {
			dst = append(dst, ',')
		}
		inWord = b > ' '
	}
	return bytes.TrimSuffix(dst, []byte{','})
}
