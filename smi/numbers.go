package smi

import (
	"encoding/binary"
	"math"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// readNumbers reads columns for as long as their cells are numbers as nvidia-smi prints them: digits,
// perhaps decimals, perhaps the unit. It returns how many are left and where the next cell starts.
//
// This is the hot path of reading logs, so it calls nothing that is not inlined.
func readNumbers(columns []column, line []byte, at int, separator byte, s *Sample) (left, next int) {
	const mostDigits = len(powersOfTen) - 1 // a float64 holds these exactly
	for ; len(columns) > 0 && columns[0].isNumeric; columns = columns[1:] {
		c := &columns[0]
		start := at
		for uint(start) < uint(len(line)) && line[start] == ' ' {
			start++
		}
		digits, end := scanDigits(line, start, 0)
		if uint(end-start-1) >= uint(mostDigits) {
			break
		}
		value := float64(digits)
		if uint(end) < uint(len(line)) && line[end] == '.' {
			point := end + 1
			digits, end = scanDigits(line, point, digits)
			if end-start > mostDigits {
				break
			}
			value = float64(digits) / powersOfTen[end-point]
		}
		if uint(end) >= uint(len(line)) || line[end] == separator {
			value *= c.scale
		} else {
			end += c.unit.width
			if end < 8 || end > len(line) || end < len(line) && line[end] != separator {
				break
			}
			if binary.LittleEndian.Uint64(line[end-8:end:len(line)])&c.unit.mask != c.unit.word {
				break
			}
		}
		if value > c.limit {
			break
		}
		if c.kind == numberColumn {
			s.Set(c.field, value)
		}
		at = end + 1
	}
	return len(columns), at
}

func skipSpace(line []byte, at int) int {
	for at < len(line) && (line[at] == ' ' || line[at] == '\t') {
		at++
	}
	return at
}

// scanDigits appends the digits at line[at:] to n, and returns where they end.
func scanDigits(line []byte, at int, n int64) (int64, int) {
	for ; uint(at) < uint(len(line)); at++ {
		digit := uint64(line[at]) - '0'
		if digit > 9 {
			break
		}
		n = n*10 + int64(digit)
	}
	return n, at
}

// endsAt reports whether a cell can end at this position.
func endsAt(line []byte, at int, separator byte) bool {
	if uint(at) < uint(len(line)) {
		return line[at] == separator
	}
	return at == len(line)
}

// unitSuffix is a unit as nvidia-smi prints it after a number. It is kept as the last bytes of a
// word, so that one comparison finds it.
type unitSuffix struct {
	word, mask uint64
	width      int
}

func suffixOf(unit string) unitSuffix {
	var word [8]byte
	suffix := " " + unit
	copy(word[len(word)-len(suffix):], suffix)
	return unitSuffix{word: binary.LittleEndian.Uint64(word[:]), mask: math.MaxUint64 << (64 - 8*len(suffix)), width: len(suffix)}
}
