package smi

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"time"
)

const timestampLayout = "2006/01/02 15:04:05.000"

// plainNumber reads a cell as nvidia-smi prints it from the start of rest: digits, perhaps with two
// decimals, with or without the suffix. The width is 0 if the cell is anything else.
func plainNumber(rest []byte, suffix string) (v float64, width int, unit bool) {
	const mostDigits = 13 // with the decimals, still exact in a float64
	n, i := 0, 0
	for ; i < len(rest) && rest[i]-'0' <= 9; i++ {
		n = n*10 + int(rest[i]-'0')
	}
	if i == 0 || i > mostDigits {
		return 0, 0, false
	}
	v = float64(n)
	if i+2 < len(rest) && rest[i] == '.' && rest[i+1]-'0' <= 9 && rest[i+2]-'0' <= 9 {
		v = float64(n*100+int(rest[i+1]-'0')*10+int(rest[i+2]-'0')) / 100
		i += 3
	}
	if endsAt(rest, i) {
		return v, i, false
	}
	end := i + len(suffix)
	if !endsAt(rest, end) {
		return 0, 0, false
	}
	for k, b := range rest[i:end] { // faster than a call to compare so few bytes
		if b != suffix[k] {
			return 0, 0, false
		}
	}
	return v, end, len(suffix) > 1
}

// endsAt reports whether the first cell of rest can end after width bytes.
func endsAt(rest []byte, width int) bool {
	return width == len(rest) || width < len(rest) && rest[width] == ','
}

// dayCache reads nvidia-smi's timestamps, working out the calendar once a day.
// They have no zone and are taken as UTC.
type dayCache struct {
	text  [len("2006/01/02 ")]byte
	unix  int64
	valid bool
}

func (c *dayCache) read(rest []byte) (time.Time, bool) {
	const width = len(timestampLayout)
	if !endsAt(rest, width) {
		return time.Time{}, false
	}
	text := (*[width]byte)(rest)
	if ([len(c.text)]byte(rest) != c.text || !c.valid) && !c.learn(rest) {
		return time.Time{}, false
	}
	// The eight bytes of 15:04:05 are checked and converted together. After the exclusive or, a
	// digit is its value and a colon is 0; the addition carries any larger byte into its top bit.
	const zeros, headroom, tops = 0x30303a30303a3030, 0x76797f767a7f767d, 0x8080808080808080
	clock := binary.LittleEndian.Uint64(text[11:]) ^ zeros
	pairs := clock*10 + clock>>8
	hour, minute, second := pairs&0xff, pairs>>24&0xff, pairs>>48&0xff
	m2, m1, m0 := text[20]-'0', text[21]-'0', text[22]-'0'
	if (clock|(clock+headroom))&tops != 0 || hour > 23 || second > 60 || text[19] != '.' || max(m2, m1, m0) > 9 {
		return time.Time{}, false
	}
	millis := int64(m2)*100 + int64(m1)*10 + int64(m0)
	return time.Unix(c.unix+int64(hour*3600+minute*60+second), millis*1e6).UTC(), true
}

func (c *dayCache) learn(rest []byte) bool {
	if rest[4] != '/' || rest[10] != ' ' {
		return false
	}
	t, err := time.Parse(timestampLayout[:10], string(rest[:10]))
	// Any two times of a log must lie within the range of a time.Duration.
	if err != nil || t.Year() < 1969 || t.Year() > 2200 {
		return false
	}
	*c = dayCache{[len(c.text)]byte(rest), t.Unix(), true}
	return true
}

// saysUnknown recognises the ways in which nvidia-smi, and scripts around it, give no value:
// an error in brackets, N/A, a dash.
func saysUnknown(cell []byte) bool {
	if len(cell) > 2 && cell[0] == '[' && cell[len(cell)-1] == ']' && cell[1] > '9' {
		return true
	}
	if len(cell) == 0 || len(cell) > len("null") || cell[0]-'0' <= 9 {
		return false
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
		if _, after, found := bytes.Cut(cell, []byte{','}); found {
			r.mismatch = bytes.ContainsAny(cell, "%:") || bytes.IndexByte(after, ',') >= 0 || startsWithValue(after)
		}
	case hostColumn:
		s.Host = d.text(cell)
	case instanceColumn:
		s.Instance = d.text(cell)
	}
	if !readable {
		r.damaged++
	}
}

// startsWithValue tells a cell too many from the rest of a name.
func startsWithValue(text []byte) bool {
	word, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte{' '})
	_, width, _ := plainNumber(word, "")
	return width > 0
}

func readNumber(c *column, cell []byte, s *Sample, r *row) bool {
	digits := 0
	for digits < len(cell) && (cell[digits]-'0' <= 9 || strings.IndexByte(".eE+-", cell[digits]) >= 0) {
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
		share, width, _ := plainNumber(cell, "")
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
	cell = bytes.Trim(cell, `"`)
	s, met := d.texts[string(cell)]
	if !met {
		if s = string(cell); len(d.texts) < most && len(s) < 256 {
			d.texts[s] = s
		}
	}
	return s
}
