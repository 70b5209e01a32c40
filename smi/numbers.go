package smi

import (
	"encoding/binary"
	"math/bits"
)

// This file is the hot path of reading logs. It takes eight bytes at a time as one word, with the
// first byte lowest, and calls nothing that is not inlined.

// eachByte times a byte gives a word that has eight of it.
const eachByte = 0x0101010101010101

var powersOfTen = [8]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// readNumbers reads columns for as long as their cells are numbers as nvidia-smi prints them: up to
// seven digits, perhaps decimals, perhaps the unit. It returns how many columns it has read, and
// where the next cell starts.
func readNumbers(columns []column, line []byte, at int, separator byte, s *Sample) (read, next int) {
	if len(line) < 8 {
		return 0, at
	}
	if separator == ' ' {
		read, at = readPadded(columns, line, at, s)
	}
	for i := read; i < len(columns); i++ {
		c := &columns[i]
		end := at
		for uint(end) < uint(len(line)) && line[end] == ' ' {
			end++
		}
		word := wordAt(line, end)
		width := countDigits(word)
		if width%8 == 0 || !c.isNumeric {
			return i, at
		}
		value := valueOfDigits(word, width)
		end += width
		word = wordAt(line, end)
		if byte(word) == '.' {
			width = countDigits(word >> 8)
			scale := powersOfTen[width%8]
			value = (value*scale + valueOfDigits(word>>8, width)) / scale
			end += 1 + width
			word = wordAt(line, end)
		}
		switch {
		case word&c.unit.mask == c.unit.word && separator == ',':
			end += c.unit.width
		case byte(word) == separator || end == len(line):
			value *= c.scale
		default:
			return i, at
		}
		if value > c.limit {
			return i, at
		}
		switch c.kind {
		case numberColumn:
			s.Set(c.field, value)
		case indexColumn:
			s.Index = Some(int(value))
			if float64(s.Index.Value) != value {
				return i, at
			}
		}
		at = end + 1
	}
	return len(columns), at
}

// readPadded is readNumbers for dmon's usual cells, whose spaces, digits and separator fit one word.
func readPadded(columns []column, line []byte, at int, s *Sample) (read, next int) {
	for i := range columns {
		c := &columns[i]
		word := wordAt(line, at)
		padding := bits.TrailingZeros64(word^' '*eachByte) & 56 // bits; 0 if all are spaces
		word >>= padding
		width := countDigits(word)
		if width == 0 || byte(word>>(8*width&63)) != ' ' || !c.isNumeric {
			return i, at
		}
		if c.kind != ignoredColumn {
			value := valueOfDigits(word, width) * c.scale
			switch {
			case value > c.limit:
				return i, at
			case c.kind == numberColumn:
				s.Set(c.field, value)
			default:
				s.Index = Some(int(value))
			}
		}
		at += padding/8 + width + 1
	}
	return len(columns), at
}

// wordAt gives commas for what lies past the end of the line, which has at least eight bytes.
func wordAt(line []byte, at int) uint64 {
	last := len(line) - 8
	if at <= last {
		return binary.LittleEndian.Uint64(line[at : at+8 : at+8])
	}
	past := uint(at-last) * 8
	return (binary.LittleEndian.Uint64(line[last:])^','*eachByte)>>past ^ ','*eachByte
}

// countDigits returns how many digits the word starts with.
func countDigits(word uint64) int {
	word ^= '0' * eachByte
	aboveNine := (word | (word + (0x7f-9)*eachByte)) & (0x80 * eachByte)
	return bits.TrailingZeros64(aboveNine) / 8
}

// valueOfDigits returns the number that the first bytes of the word spell. Each multiplication
// joins neighbours: digits into pairs, pairs into fours, and fours into the whole.
func valueOfDigits(word uint64, width int) float64 {
	word = (word << 8) << ((56 - 8*width) & 63) & (0x0f * eachByte)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return float64(int64(word * (10000<<32 + 1) >> 32))
}

// unitSuffix is what follows a number in nvidia-smi's CSV, such as " MiB,", as the start of a word.
type unitSuffix struct {
	word, mask uint64
	width      int // without the comma
}

func suffixOf(unit string) unitSuffix {
	var word [8]byte
	length := copy(word[:], " "+unit+",")
	return unitSuffix{word: binary.LittleEndian.Uint64(word[:]), mask: 1<<(8*length) - 1, width: length - 1}
}
