package smi

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

const (
	timestampLayout = "2006/01/02 15:04:05.000"
	ones            = 0x0101010101010101 // times a byte, a word full of it
)

// wordAt returns the eight bytes at line[at:], with zeros beyond its end. Line has at least eight.
func wordAt(line []byte, at int) uint64 {
	if at+8 <= len(line) {
		return binary.LittleEndian.Uint64(line[at : at+8])
	}
	return binary.LittleEndian.Uint64(line[len(line)-8:]) >> (uint(at+8-len(line)) * 8)
}

// readNumbers reads the leading columns for as long as their cells are numbers as nvidia-smi prints
// them: up to six digits, perhaps two decimals, perhaps the unit. It returns how many it read and
// where the next cell starts. It takes eight bytes at a time, since a loop over the digits cost a
// third of the time of reading a log.
func readNumbers(columns []column, line []byte, at int, s *Sample) (count, next int, units bool) {
	for ; count < len(columns) && len(line) >= 8; count++ {
		c := &columns[count]
		if c.kind != numberColumn {
			break
		}
		end, word := at, wordAt(line, at)
		if byte(word) == ' ' {
			end, word = end+1, word>>8
		}
		word ^= '0' * ones
		digits := uint(bits.TrailingZeros64((word|(word+0x76*ones))&(0x80*ones))) / 8
		if digits-1 >= 6 {
			break
		}
		whole := joinDigits(word << ((64 - 8*digits) % 64))
		v := float64(whole)
		end += int(digits)
		if word = wordAt(line, end); byte(word) == '.' {
			tenths, hundredths := byte(word>>8)-'0', byte(word>>16)-'0'
			if tenths > 9 || hundredths > 9 {
				break
			}
			v = float64(whole*100+int64(tenths)*10+int64(hundredths)) / 100
			end, word = end+3, word>>24
		}
		unit := word&c.unitMask == c.unitWord
		if unit {
			end += len(c.suffix)
		} else {
			v *= c.scale
		}
		if !endsAt(line, end) || v > float64(c.limit) {
			break
		}
		s.Set(c.field, v)
		at, units = end+1, units || unit
	}
	return count, at, units
}

// joinDigits takes digit values at the end of a word: they join in pairs, then in fours, then all eight.
func joinDigits(word uint64) int64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32)
}

// endsAt reports whether a cell can end at this position.
func endsAt(line []byte, at int) bool {
	if uint(at) < uint(len(line)) {
		return line[at] == ','
	}
	return at == len(line)
}

// dayCache reads nvidia-smi's timestamps, working out the calendar once a day.
// They have no zone and are taken as UTC.
type dayCache struct {
	head, tail uint64 // "2006/01/02 " as two overlapping words
	unix       int64
	valid      bool
}

// read sets t only if the cell at the start of rest is a timestamp.
func (c *dayCache) read(rest []byte, t *time.Time) bool {
	const width = len(timestampLayout)
	if len(rest) < width || len(rest) > width && rest[width] != ',' {
		return false
	}
	text := (*[width]byte)(rest)
	if binary.LittleEndian.Uint64(text[:]) != c.head || binary.LittleEndian.Uint64(text[3:]) != c.tail || !c.valid {
		return c.moveTo(text) && c.read(rest, t)
	}
	// The bytes of 15:04:05, and those of .000, are checked and converted together. After the exclusive
	// or, a digit is its value and a mark is 0; the addition carries any larger byte into its top bit.
	clock := binary.LittleEndian.Uint64(text[11:]) ^ 0x30303a30303a3030
	fraction := uint64(binary.LittleEndian.Uint32(text[19:]) ^ 0x3030302e)
	pairs := clock*10 + clock>>8
	hour, minute, second := pairs&0xff, pairs>>24&0xff, pairs>>48&0xff
	if (clock|(clock+0x76797f767a7f767d)|fraction|(fraction+0x7676767f))&(0x80*ones) != 0 || hour > 23 || second > 60 {
		return false
	}
	millis := fraction>>8&0xf*100 + fraction>>16&0xf*10 + fraction>>24&0xf
	*t = time.Unix(c.unix+int64(hour*3600+minute*60+second), int64(millis*1e6)).UTC()
	return true
}

func (c *dayCache) moveTo(text *[len(timestampLayout)]byte) bool {
	if text[4] != '/' || text[10] != ' ' {
		return false
	}
	t, err := time.Parse(timestampLayout[:10], string(text[:10]))
	// Any two times of a log must lie within the range of a time.Duration.
	if err != nil || t.Year() < 1969 || t.Year() > 2200 {
		return false
	}
	*c = dayCache{binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[3:]), t.Unix(), true}
	return true
}

// saysUnknown recognises the ways in which nvidia-smi, and scripts around it, give no value:
// an error in brackets, N/A, a dash.
func saysUnknown(cell []byte) bool {
	if len(cell) > 2 && cell[0] == '[' && cell[len(cell)-1] == ']' && cell[1] > '9' {
		return true
	}
	if len(cell) == 0 || len(cell) > len("null") || isDigit(cell[0]) {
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
	case len(cell) == 0:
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
	return len(word) > 0 && len(bytes.Trim(word, "0123456789.")) == 0
}

func readNumber(c *column, cell []byte, s *Sample, r *row) bool {
	digits := 0
	for digits < len(cell) && (isDigit(cell[digits]) || strings.IndexByte(".eE+-", cell[digits]) >= 0) {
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
	if v *= scale; !fits || v < 0 || v > float64(c.limit) {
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
		share, err := strconv.ParseUint(string(cell), 10, 32)
		if err != nil {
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
