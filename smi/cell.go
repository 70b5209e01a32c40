package smi

import (
	"bytes"
	"strconv"
	"time"
)

const timestampLayout = "2006/01/02 15:04:05.000"

// wholeNumber reads a cell of digits, with or without the suffix, from the start of rest.
// The width is 0 if the cell is anything else.
func wholeNumber(rest []byte, suffix string) (v float64, width int, unit bool) {
	n, i := 0, 0
	for ; i < len(rest) && rest[i]-'0' <= 9; i++ {
		n = n*10 + int(rest[i]-'0')
	}
	if i == 0 || i > 15 {
		return 0, 0, false
	}
	if i == len(rest) || rest[i] == ',' {
		return float64(n), i, false
	}
	end := i + len(suffix)
	if end > len(rest) || len(suffix) < 2 || end < len(rest) && rest[end] != ',' {
		return 0, 0, false
	}
	for k := range len(suffix) { // faster than a call to compare so few bytes
		if rest[i+k] != suffix[k] {
			return 0, 0, false
		}
	}
	return float64(n), end, true
}

// minuteCache reads nvidia-smi's timestamps, working out the calendar once a minute.
// They have no zone and are taken as UTC.
type minuteCache struct {
	text  [16]byte
	unix  int64
	valid bool
}

func (m *minuteCache) read(rest []byte) (time.Time, bool) {
	const width = len(timestampLayout)
	if len(rest) < width || len(rest) > width && rest[width] != ',' || rest[16] != ':' || rest[19] != '.' {
		return time.Time{}, false
	}
	if [16]byte(rest) != m.text || !m.valid {
		if rest[4] != '/' {
			return time.Time{}, false
		}
		t, err := time.Parse(timestampLayout[:16], string(rest[:16]))
		if err != nil {
			return time.Time{}, false
		}
		*m = minuteCache{[16]byte(rest), t.Unix(), true}
	}
	s1, s0, m2, m1, m0 := rest[17]-'0', rest[18]-'0', rest[20]-'0', rest[21]-'0', rest[22]-'0'
	if s1 > 6 || s0 > 9 || m2 > 9 || m1 > 9 || m0 > 9 {
		return time.Time{}, false
	}
	millis := int64(m2)*100 + int64(m1)*10 + int64(m0)
	return time.Unix(m.unix+int64(s1)*10+int64(s0), millis*1e6).UTC(), true
}

// saysUnknown recognises the ways in which nvidia-smi, and scripts around it, give no value:
// an error in brackets, N/A, a dash.
func saysUnknown(cell []byte) bool {
	if len(cell) > 2 && cell[0] == '[' && cell[len(cell)-1] == ']' && cell[1] > '9' {
		return true
	}
	for _, word := range [...]string{"-", "N/A", "NA", "NaN", "null", "None", "#N/A", "ERR!"} {
		if len(cell) == len(word) && bytes.EqualFold(cell, []byte(word)) {
			return true
		}
	}
	return false
}

// readCell reads any cell, trimmed, into s and notes in r what it was.
func (d *Decoder) readCell(c *column, cell []byte, s *Sample, r *row) {
	switch {
	case c.kind == extraColumn:
		s.Extra = append(s.Extra, string(cell))
		return
	case c.kind == ignoredColumn || len(cell) == 0:
		return
	case saysUnknown(cell):
		r.values++
		return
	}
	readable := true
	switch c.kind {
	case numberColumn:
		readable = readNumber(c, cell, s, r)
	case maskColumn:
		mask, err := strconv.ParseUint(string(cell), 0, 32)
		if readable = err == nil; readable {
			s.Set(ClockReasons, float64(mask))
		}
	case reasonColumn:
		readable = readReason(c.reason, cell, s)
	case indexColumn:
		index, err := strconv.ParseUint(string(bytes.TrimSuffix(cell, []byte(".0"))), 10, 16)
		s.Index, r.mismatch = Some(int(index)), err != nil
	case timeColumn:
		r.clock = cell
	case dateColumn:
		r.date = cell
	case uuidColumn:
		s.UUID = d.text(cell)
	case busColumn:
		s.BusID = d.text(cell)
	case nameColumn:
		s.Name = d.text(cell)
		// Two rows run together also have commas to spare.
		r.mismatch = bytes.IndexByte(cell, ',') >= 0 && bytes.ContainsAny(cell, "%:") || bytes.Count(cell, []byte{','}) > 1
	case hostColumn:
		s.Host = d.text(cell)
	case instanceColumn:
		s.Instance = d.text(cell)
	}
	if !readable {
		r.damaged++
	}
}

func readNumber(c *column, cell []byte, s *Sample, r *row) bool {
	digits := 0
	for digits < len(cell) && bytes.IndexByte([]byte("0123456789.eE+-"), cell[digits]) >= 0 {
		digits++
	}
	v, err := strconv.ParseFloat(string(cell[:digits]), 64)
	if err != nil {
		return false
	}
	scale, fits := c.scale, true
	if unit := bytes.TrimSpace(cell[digits:]); len(unit) > 0 {
		r.units = true
		if scale = 1; string(unit) != c.suffix[1:] {
			scale, fits = unitScale(c.field, string(unit))
		}
	}
	if v *= scale; !fits || v < 0 || v > c.limit {
		return false
	}
	s.Set(c.field, v)
	r.values++
	return true
}

// readReason takes a query's Active or Not Active, or dmon's share of time in violation.
func readReason(reason uint8, cell []byte, s *Sample) bool {
	active := bytes.EqualFold(cell, []byte("Active"))
	if !active && !bytes.EqualFold(cell, []byte("Not Active")) {
		share, width, _ := wholeNumber(cell, "")
		if width == 0 {
			return false
		}
		active = share > 0
	}
	mask, _ := s.Get(ClockReasons)
	if active {
		mask = float64(uint32(mask) | uint32(reason))
	}
	s.Set(ClockReasons, mask)
	return true
}

// text returns the cell as a string without allocating for one that it has met before.
func (d *Decoder) text(cell []byte) string {
	const most = 4096 // a damaged log must not grow the table without end
	s, met := d.texts[string(cell)]
	if !met {
		if s = string(cell); len(d.texts) < most && len(s) < 256 {
			d.texts[s] = s
		}
	}
	return s
}
