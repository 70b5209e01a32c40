package words

import (
	"fmt"
	"strings"
)

const mebibyte, gibibyte = 1 << 20, 1 << 30

// Size writes bytes for people.
func Size(bytes int64) string {
	if bytes < gibibyte {
		return Mebibytes(bytes)
	}
	return Gibibytes(bytes)
}

// Mebibytes writes bytes as nvidia-smi does.
func Mebibytes(bytes int64) string { return fmt.Sprintf("%.0f MiB", float64(bytes)/mebibyte) }

// Gibibytes writes bytes in the one unit that a report uses for memory.
func Gibibytes(bytes int64) string { return InGibibytes(bytes) + " GiB" }

// GibibytesOf writes a part of a card's memory: 58.6 of 80.0 GiB.
func GibibytesOf(part, whole int64) string { return InGibibytes(part) + " of " + Gibibytes(whole) }

// InGibibytes is the number alone. A small one has a further decimal.
func InGibibytes(bytes int64) string {
	if bytes < gibibyte {
		return fmt.Sprintf("%.2f", float64(bytes)/gibibyte)
	}
	return fmt.Sprintf("%.1f", float64(bytes)/gibibyte)
}

// BriefSize writes 38G or 512M, for a crowded line.
func BriefSize(bytes int64) string {
	if bytes < 1000*mebibyte {
		return fmt.Sprintf("%dM", bytes/mebibyte)
	}
	return BriefGibibytes(bytes) + "G"
}

// BriefGibibytes is the number alone, with a decimal only where a whole number would say too little.
func BriefGibibytes(bytes int64) string {
	value := float64(bytes) / gibibyte
	if value >= 9.95 {
		return fmt.Sprintf("%.0f", value)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0")
}
