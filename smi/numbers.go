package smi

import "encoding/binary"

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// readNumbers reads columns for as long as their cells are numbers as nvidia-smi prints them: digits,
// perhaps decimals, perhaps the unit. It returns how many it read and where the next cell starts.
//
// This is the hot path of reading logs, so it calls nothing that is not inlined.
func readNumbers(columns []column, line []byte, at int, separator byte, s *Sample) (count, next int) {
	const mostDigits = len(powersOfTen) - 1 // a float64 holds these exactly
	for ; count < len(columns) && columns[count].isNumeric; count++ {
		c := &columns[count]
		start := skipSpace(line, at)
		digits, end := scanDigits(line, start, 0)
		if end == start {
			break
		}
		value := float64(digits)
		if uint(end) < uint(len(line)) && line[end] == '.' {
			point := end + 1
			digits, end = scanDigits(line, point, digits)
			value = float64(digits) / powersOfTen[uint(end-point)%uint(len(powersOfTen))]
		}
		if end-start > mostDigits {
			break
		}
		if endsAt(line, end, separator) {
			value *= c.scale
		} else {
			end += c.unit.width
			if !endsAt(line, end, separator) || !c.unit.endsAt(line, end) {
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
	return count, at
}

func skipSpace(line []byte, at int) int {
	for uint(at) < uint(len(line)) && (line[at] == ' ' || line[at] == '\t') {
		at++
	}
	return at
}

// scanDigits appends the digits at line[at:] to n, and returns where they end.
func scanDigits(line []byte, at int, n int64) (int64, int) {
	for ; uint(at) < uint(len(line)); at++ {
		digit := line[at] - '0'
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
	return unitSuffix{word: binary.BigEndian.Uint64(word[:]), mask: 1<<(8*len(suffix)) - 1, width: len(suffix)}
}

func (u *unitSuffix) endsAt(line []byte, end int) bool {
	return end >= 8 && binary.BigEndian.Uint64(line[end-8:end])&u.mask == u.word
}
