package smi

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/smi/internal/spelling"
)

func isDigit(b byte) bool { return b-'0' <= 9 }

// saysUnknown spares most cells the conversion to a string.
func saysUnknown(cell []byte) bool {
	mayBe := len(cell) > 0 && !isDigit(cell[0]) && (cell[0] == '[' || len(cell) <= len("null"))
	return mayBe && spelling.IsUnknown(string(cell))
}

// readCell reads any trimmed cell into s, and notes in row what it was.
func (d *RowDecoder) readCell(c *column, cell []byte, s *Sample, row *rowState) {
	if c.holdsReading() && !s.Reading(c.field).Known {
		s.values[c.field] = 0 // so that equal rows give equal samples, whatever s held before
	}
	switch {
	case c.kind == extraColumn:
		s.Extra = append(s.Extra, string(cell))
	case len(cell) == 0:
	case saysUnknown(cell):
		row.unknown++
	case c.kind == spareColumn:
		if !s.Reading(c.field).Known {
			d.readNumber(c, cell, s)
		}
	case !c.holdsReading():
		d.readLabel(c.kind, cell, s, row)
	case !d.readValue(c, cell, s):
		row.damaged++
	}
}

// readLabel reads a cell that says when the row was taken, or of which card.
func (d *RowDecoder) readLabel(kind columnKind, cell []byte, s *Sample, row *rowState) {
	switch kind {
	case timeColumn:
		row.clock = cell
		if d.day.read(cell, &s.Time) {
			row.clock = nil
		}
	case dateColumn:
		row.date = cell
	case indexColumn:
		index, ok := readIndex(cell)
		s.Index = Some(index)
		row.mismatch = !ok
	case uuidColumn:
		s.UUID = d.text(cell)
	case busColumn:
		s.BusID = d.text(cell)
	case nameColumn:
		s.Name = d.text(cell)
		row.mismatch = row.nameCommas > 0 && holdsOtherCells(cell)
	case hostColumn:
		s.Host = d.text(cell)
	case instanceColumn:
		s.Instance = d.text(cell)
	}
}

// readIndex also takes the 3.0 that pandas writes for 3.
func readIndex(cell []byte) (int, bool) {
	const mostDigits = 4
	index, end := leadingNumber(cell)
	whole := end == len(cell) || string(cell[end:]) == ".0"
	return index, whole && end > 0 && end <= mostDigits
}

// leadingNumber returns the value of the digits that the cell starts with, and where they end.
func leadingNumber(cell []byte) (n, end int) {
	for end < len(cell) && isDigit(cell[end]) {
		n = 10*n + int(cell[end]-'0')
		end++
	}
	return n, end
}

// holdsOtherCells tells a name with a comma in it from a cell too many, or two rows run together.
func holdsOtherCells(name []byte) bool {
	_, after, _ := bytes.Cut(name, []byte{','})
	after = bytes.TrimSpace(after)
	word, _, _ := bytes.Cut(after, []byte{' '})
	isNumber := len(word) > 0 && len(bytes.Trim(word, "0123456789.")) == 0
	return isNumber || bytes.ContainsAny(name, "%:") || bytes.IndexByte(after, ',') >= 0
}

// readValue reports whether the cell is a value of the column's reading.
func (d *RowDecoder) readValue(c *column, cell []byte, s *Sample) bool {
	switch c.kind {
	case maskColumn:
		base := 0
		if digits, isHex := bytes.CutPrefix(cell, []byte("0x0000000000000")); isHex && len(digits) > 0 {
			cell, base = digits, 16 // the zeros would take a tenth of the time of a recorded row
		}
		mask, err := strconv.ParseUint(string(cell), base, 32)
		if err == nil {
			s.Set(ClockReasons, float64(mask))
		}
		return err == nil
	case reasonColumn:
		return c.readReason(cell, s)
	}
	return d.readNumber(c, cell, s)
}

// readNumber takes any spelling of a number, with any unit that the field can be converted from.
func (d *RowDecoder) readNumber(c *column, cell []byte, s *Sample) bool {
	n, ok := spelling.ParseNumber(cell)
	scale := c.scale
	switch {
	case len(n.Unit) == 0:
	case string(n.Unit) == c.field.Unit():
		scale = 1
	case ok:
		scale, ok = unitScale(c.field, string(n.Unit))
	}
	if n.Mark != 0 && scale <= 1 && c.field.isWhole() && strings.IndexByte(d.Thousands, n.Mark) >= 0 {
		n.Value = math.Round(1000 * n.Value)
	}
	value := n.Value * scale
	if value > c.limit && value <= overshoot*c.limit && c.field.IsCounter() {
		value = c.limit
	}
	if !ok || value < 0 || value > c.limit {
		return false
	}
	s.Set(c.field, value)
	return true
}

// readReason takes dmon's share of time in violation, or a query's Active or Not Active.
func (c *column) readReason(cell []byte, s *Sample) bool {
	share, end := leadingNumber(cell)
	active := share != 0
	if end < len(cell) {
		active = bytes.EqualFold(cell, []byte("Active"))
		if !active && !bytes.EqualFold(cell, []byte("Not Active")) {
			return false
		}
	}
	mask, _ := s.Get(ClockReasons)
	if active {
		mask = float64(uint32(mask) | uint32(c.reason))
	}
	s.Set(ClockReasons, mask)
	return true
}

// text returns the cell as a string, without allocating for one that it has met before.
func (d *RowDecoder) text(cell []byte) string {
	const mostTexts, longest = 4096, 256 // a damaged log must not grow the table without end
	if text, met := d.texts[string(cell)]; met {
		return text
	}
	text := strings.Trim(string(cell), `"`)
	if d.texts == nil {
		d.texts = map[string]string{}
	}
	if len(d.texts) < mostTexts && len(cell) < longest {
		d.texts[string(cell)] = text
	}
	return text
}
