package spelling

import (
	"bytes"
	"strconv"
)

// Number is a cell such as "12.5 W", "1 021,5" or "1.5e3".
type Number struct {
	Value float64
	Unit  []byte
	// Mark is the point or comma of a number such as 25,073. Value takes it for a decimal mark, but
	// it may as well part the thousands. It is 0 where there is no such doubt.
	Mark byte
}

// ParseNumber reads a trimmed cell as any program or spreadsheet writes a number.
func ParseNumber(cell []byte) (Number, bool) {
	const exactDigits = 15 // a float64 holds these exactly, so that one division rounds rightly
	digits, first := leadingDigits(cell, 0, 0)
	end, scale := first, 1.0
	if end < len(cell) && isMark(cell[end]) {
		digits, end = leadingDigits(cell, first+1, digits)
		for range end - first - 1 {
			scale *= 10
		}
	}
	n := Number{Value: float64(digits) / scale}
	if end-first == len(",000") && first >= 1 && first <= 3 && cell[0] != '0' {
		n.Mark = cell[first]
	}
	isLong := end > exactDigits
	if end < len(cell) && cell[end] == ' ' {
		end++
	}
	n.Unit = cell[end:]
	if first == 0 || isLong || len(n.Unit) > 0 && !startsUnit(n.Unit[0]) {
		return parseAnyNumber(cell)
	}
	return n, true
}

func startsUnit(b byte) bool { return b == '%' || b > '9' && b != 'e' && b != 'E' }

// parseAnyNumber also takes signs, exponents and several groups of digits.
func parseAnyNumber(cell []byte) (Number, bool) {
	unit := bytes.TrimLeft(cell, "0123456789.,' eE+-")
	text := bytes.TrimSpace(cell[:len(cell)-len(unit)])
	last := bytes.LastIndexAny(text, ".,")
	plain := make([]byte, 0, 32)
	for i, b := range text {
		_, end := leadingDigits(text, i+1, 0)
		switch {
		case i == last && bytes.IndexByte(text, b) == last:
			plain = append(plain, '.')
		case (isMark(b) || b == ' ' || b == '\'') && end-i == len(",000"): // it parts the thousands
		default:
			plain = append(plain, b)
		}
	}
	value, err := strconv.ParseFloat(string(plain), 64)
	return Number{Value: value, Unit: unit}, err == nil
}

// leadingDigits appends the digits at text[at] to those of n, and returns where they end.
func leadingDigits(text []byte, at int, n int64) (value int64, end int) {
	for at < len(text) && text[at]-'0' <= 9 {
		n = 10*n + int64(text[at]-'0')
		at++
	}
	return n, at
}

func isMark(b byte) bool { return b == '.' || b == ',' }
