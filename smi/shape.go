package smi

import (
	"bytes"
	"encoding/binary"
)

// shape is a row of a timestamp and whole numbers, with its digits left open. Nearly every row of
// a log has the shape of an earlier one, and checking that takes a third of the work of parsing it.
type shape struct {
	length int
	words  []shapeWord // cover all that follows the timestamp
	cells  []shapeCell
	known  [fieldCount / 64]uint64
}

// shapeWord is eight bytes of a row. After an exclusive or with pattern, a digit is its value and
// any other byte is 0; adding headroom carries a byte that is larger into its top bit.
type shapeWord struct {
	end               int
	pattern, headroom uint64
}

type shapeCell struct {
	end    int    // of its digits
	digits uint64 // their values' bits, in the word that ends there
	limit  int64
	field  Field
}

// shapes holds many, since widths take turns: 9, 99 and 100 %, or 9999 and 10000 MiB.
type shapes [64]shape

// slot picks by the row's length and by how many digits its first and last numbers have. Bit 4 is
// set in digits and not in the units, so that multiplying by ones counts them.
func (all *shapes) slot(line []byte) *shape {
	const firstEnd = len(timestampLayout) + 8
	key := uint64(len(line))
	if len(line) >= firstEnd {
		first, last := wordBefore(line, firstEnd), wordBefore(line, len(line))
		key += (first>>2&(4*ones) + last&(16*ones)) * ones >> 56
	}
	return &all[key%uint64(len(all))]
}

func wordBefore(line []byte, end int) uint64 {
	return binary.LittleEndian.Uint64(line[end-8 : end : end])
}

// read gives s the numbers of a row of the shape's length, if it has the shape.
func (h *shape) read(line []byte, s *Sample) bool {
	var misfit uint64
	for _, w := range h.words {
		word := wordBefore(line, w.end) ^ w.pattern
		misfit |= word | (word + w.headroom)
	}
	if misfit&(0x80*ones) != 0 {
		return false
	}
	for _, c := range h.cells {
		v := joinDigits(wordBefore(line, c.end) & c.digits)
		if v > c.limit {
			return false
		}
		s.values[c.field%fieldCount] = float64(v)
	}
	s.known = h.known
	return true
}

// learn takes the shape of a row whose columns readNumbers has read into s, unless it has decimals
// or a number that was scaled.
func (h *shape) learn(columns []column, line []byte, s *Sample) {
	h.length, h.words, h.cells, h.known = 0, h.words[:0], h.cells[:0], s.known
	at := len(timestampLayout)
	if bytes.IndexByte(line[at:], '.') >= 0 {
		return
	}
	for i := range columns {
		c := &columns[i]
		if c.scale != 1 {
			return
		}
		for !isDigit(line[at]) {
			at++
		}
		var digits uint64
		for ; at < len(line) && isDigit(line[at]); at++ {
			digits = digits>>8 | 0x0f<<56
		}
		h.cells = append(h.cells, shapeCell{at, digits, c.limit, c.field})
	}
	for start := len(timestampLayout); start < len(line); start += 8 {
		w := shapeWord{end: min(start+8, len(line))}
		for _, b := range line[w.end-8 : w.end] {
			headroom := byte(0x7f)
			if isDigit(b) {
				b, headroom = '0', 0x7f-9
			}
			w.pattern, w.headroom = w.pattern>>8|uint64(b)<<56, w.headroom>>8|uint64(headroom)<<56
		}
		h.words = append(h.words, w)
	}
	h.length = len(line)
}

func isDigit(b byte) bool { return b-'0' <= 9 }
