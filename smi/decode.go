package smi

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
	"time"
)

// RowStatus is how well a line fitted a [RowDecoder].
type RowStatus uint8

// The results of [RowDecoder.Decode].
const (
	RowOK       RowStatus = iota
	RowDamaged            // a row, with a cell that is neither a value nor a way of saying "unknown"
	RowMismatch           // not a row of this layout
)

// RowDecoder turns rows of one layout into samples. Live streams and saved logs share it.
//
// A row is read the same whatever came before it. Copies of a decoder that has not been used are
// independent, so each goroutine can have its own.
type RowDecoder struct {
	// ParseTime reads a time that is not in nvidia-smi's own form. Date is the cell of a
	// separate date column, if there is one. Without it, such a row is a mismatch.
	ParseTime func(date, clock []byte) (time.Time, bool)
	// Thousands has the marks that part the thousands in memory or a clock such as 25,073.
	Thousands string

	columns              []column
	hasName, hasIdentity bool
	spaced               bool // dmon's layout: white space parts the cells of a row that has no comma

	day   dayCache
	lead  leadingTime
	texts map[string]string
}

// NewDecoder returns a decoder for query CSV whose header has these cells, such as
// "memory.used [MiB]". Columns that it does not know are passed over. Where several columns give
// one reading, the first that has a value counts.
func NewDecoder(header []string) *RowDecoder {
	d := &RowDecoder{}
	for _, cell := range header {
		c := columnFor(cell)
		if c.kind == numberColumn && d.has(c.field) {
			c.kind = spareColumn
			c.isNumeric = false
		}
		d.hasName = d.hasName || c.kind == nameColumn
		d.hasIdentity = d.hasIdentity || c.holdsIdentity()
		d.columns = append(d.columns, c)
	}
	if d.hasIdentity { // otherwise the log is most likely of one card, whose rows share no time
		d.lead.columns = leadingTimeColumns(d.columns)
	}
	return d
}

// NewDmonDecoder returns a decoder for dmon's rows, given the column names of its first header line.
func NewDmonDecoder(header []string) *RowDecoder {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = dmonName(strings.ToLower(name))
	}
	d := NewDecoder(names)
	d.spaced = true
	return d
}

func (d *RowDecoder) has(f Field) bool {
	return slices.ContainsFunc(d.columns, func(c column) bool { return c.field == f && c.holdsReading() })
}

// Fields returns the readings that the layout has columns for.
func (d *RowDecoder) Fields() []Field {
	var fields []Field
	for _, c := range d.columns {
		if c.holdsReading() && !slices.Contains(fields, c.field) {
			fields = append(fields, c.field)
		}
	}
	return fields
}

// HasTexts reports whether a column gives a part of the [Identity] other than the index.
func (d *RowDecoder) HasTexts() bool {
	return slices.ContainsFunc(d.columns, func(c column) bool { return c.holdsIdentity() && c.kind != indexColumn })
}

// Identifies reports whether a column says which card a row is of.
func (d *RowDecoder) Identifies() bool { return slices.ContainsFunc(d.columns, column.namesCard) }

// rowState is what the cells of one line have shown so far.
type rowState struct {
	nameCommas  int    // that belong to the card's name
	date, clock []byte // a time that is left to ParseTime
	unknown     int    // cells with a word for "unknown"
	damaged     int
	mismatch    bool
}

// Decode reads one line into s, which is unspecified after [RowMismatch].
func (d *RowDecoder) Decode(line []byte, s *Sample) RowStatus {
	status := d.decode(line, s)
	s.dropImpossiblePower()
	return status
}

func (d *RowDecoder) decode(line []byte, s *Sample) RowStatus {
	s.forget()
	if len(d.columns) == 0 || d.columns[0].kind != timeColumn || !d.day.read(line, &s.Time) {
		if d.lead.starts(line) && d.lead.separator == d.separatorOf(line) {
			s.Time = d.lead.time
			return d.decodeFrom(d.lead.columns, line, len(d.lead.text), s)
		}
		s.Time = time.Time{}
		status := d.decodeFrom(0, line, 0, s)
		if status == RowOK && d.lead.columns > 0 {
			d.lead.keep(line, d.separatorOf(line), s.Time)
		}
		return status
	}
	// The commonest row, a timestamp and then numbers, needs no further judging.
	read, at := readNumbers(d.columns[1:], line, len(timestampLayout)+1, ',', s)
	if 1+read == len(d.columns) && at > len(line) {
		return RowOK
	}
	return d.decodeFrom(1+read, line, at, s)
}

// DecodeCells reads a row that is not written as nvidia-smi's are, from a trimmed cell for each column.
func (d *RowDecoder) DecodeCells(cells [][]byte, s *Sample) RowStatus {
	s.forget()
	s.Time = time.Time{}
	var row rowState
	for i := range d.columns {
		c, cell := &d.columns[i], cells[i]
		// Most cells are numbers, which need none of the other checks.
		if c.kind == ignoredColumn || c.kind == numberColumn && d.readNumber(c, cell, s) {
			continue
		}
		d.readCell(c, cell, s, &row)
		if row.mismatch {
			return RowMismatch
		}
	}
	s.dropImpossiblePower()
	return d.conclude(&row, s)
}

// decodeFrom reads the columns from the first on, whose cells start at line[at].
func (d *RowDecoder) decodeFrom(first int, line []byte, at int, s *Sample) RowStatus {
	status := d.decodeColumns(d.columns[first:], line, at, 0, s)
	if status != RowMismatch || !d.hasName {
		return status
	}
	// nvidia-smi quotes nothing, so commas beyond the layout's number may belong to the card's name.
	commas := bytes.Count(bytes.TrimRight(line, ", "), []byte{','})
	if commas < len(d.columns) {
		return RowMismatch
	}
	s.forget()
	return d.decodeColumns(d.columns, line, 0, commas-(len(d.columns)-1), s)
}

// decodeColumns reads numbers in place. Every other cell is cut out and given to readCell.
func (d *RowDecoder) decodeColumns(columns []column, line []byte, at, nameCommas int, s *Sample) RowStatus {
	separator := d.separatorOf(line)
	row := rowState{nameCommas: nameCommas}
	for len(columns) > 0 {
		if columns[0].isNumeric {
			var read int
			read, at = readNumbers(columns, line, at, separator, s)
			columns = columns[read:]
			if len(columns) == 0 {
				break
			}
		}
		if at > len(line) {
			return RowMismatch
		}
		at = d.readCellAt(&columns[0], line, at, separator, s, &row)
		if row.mismatch {
			return RowMismatch
		}
		columns = columns[1:]
	}
	if at < len(line) && len(bytes.Trim(line[at:], ", \t\r")) > 0 {
		return RowMismatch
	}
	return d.conclude(&row, s)
}

func (d *RowDecoder) separatorOf(line []byte) byte {
	if d.spaced && bytes.IndexByte(line, ',') < 0 {
		return ' '
	}
	return ','
}

// readCellAt cuts out a cell and reads it. It returns where the next one starts.
func (d *RowDecoder) readCellAt(c *column, line []byte, at int, separator byte, s *Sample, row *rowState) int {
	start, end := cellAt(line, at, separator)
	row.mismatch = end == start && separator == ' '
	for commas := row.nameCommas; commas > 0 && c.kind == nameColumn; commas-- {
		end = nextComma(line, end+1)
	}
	if c.kind != ignoredColumn {
		d.readCell(c, trimEnd(line[start:end]), s, row)
	}
	return end + 1
}

// cellAt returns where the text of the next cell starts, and where its separator is.
func cellAt(line []byte, at int, separator byte) (start, end int) {
	start = skipSpace(line, at)
	if separator == ',' {
		return start, nextComma(line, start)
	}
	end = start
	for end < len(line) && line[end] > ' ' {
		end++
	}
	return start, end
}

func skipSpace(line []byte, at int) int {
	for at < len(line) && (line[at] == ' ' || line[at] == '\t') {
		at++
	}
	return at
}

func nextComma(line []byte, from int) int {
	if from < len(line) {
		if n := bytes.IndexByte(line[from:], ','); n >= 0 {
			return from + n
		}
	}
	return len(line)
}

func trimEnd(cell []byte) []byte {
	for len(cell) > 0 && cell[len(cell)-1] <= ' ' {
		cell = cell[:len(cell)-1]
	}
	return cell
}

// conclude judges a line that has the right number of cells.
func (d *RowDecoder) conclude(row *rowState, s *Sample) RowStatus {
	if row.clock != nil {
		if d.ParseTime == nil {
			return RowMismatch
		}
		t, ok := d.ParseTime(row.date, row.clock)
		if !ok {
			return RowMismatch
		}
		s.Time = t
	}
	switch {
	case s.Time.IsZero() && s.countKnown()+row.unknown <= row.damaged:
		return RowMismatch // with no time to vouch for it, this may be a line of the job's own output
	case row.damaged > 0:
		return RowDamaged
	}
	return RowOK
}

func (s *Sample) countKnown() int { return bits.OnesCount64(s.known[0]) + bits.OnesCount64(s.known[1]) }

// forget clears all but the time, at a fraction of the cost of assigning a zero Sample.
func (s *Sample) forget() {
	s.Identity = Identity{}
	s.Extra = nil
	clear(s.known[:])
}
