package words

import "fmt"

// Gibibytes writes bytes in the one unit that a report uses for memory.
func Gibibytes(bytes int64) string { return InGibibytes(bytes) + " GiB" }

// GibibytesOf writes a part of a card's memory: 58.6 of 80.0 GiB.
func GibibytesOf(part, whole int64) string { return InGibibytes(part) + " of " + Gibibytes(whole) }

// InGibibytes is the number alone. A small one has a further decimal.
func InGibibytes(bytes int64) string {
	gibibytes := float64(bytes) / (1 << 30)
	if gibibytes < 1 {
		return fmt.Sprintf("%.2f", gibibytes)
	}
	return fmt.Sprintf("%.1f", gibibytes)
}
