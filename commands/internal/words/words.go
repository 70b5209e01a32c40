// Package words writes quantities the same way in every table and message.
package words

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Duration writes seconds for people, in at most two units.
func Duration(seconds float64) string {
	switch s := int(math.Round(seconds)); {
	case seconds < 10 && seconds != float64(s):
		return fmt.Sprintf("%.1fs", seconds)
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Ranges writes numbers as a GPU list, in order and each once: 0,2-5.
func Ranges(numbers []int) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		switch i - first {
		case 0:
			parts = append(parts, strconv.Itoa(numbers[i]))
		case 1:
			parts = append(parts, fmt.Sprintf("%d,%d", numbers[first], numbers[i]))
		default:
			parts = append(parts, fmt.Sprintf("%d-%d", numbers[first], numbers[i]))
		}
	}
	return strings.Join(parts, ",")
}

// Count writes a number with its noun: 1 GPU, 2 processes.
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Rate writes a link's traffic, given in MiB/s.
func Rate(mebibytes float64) string { return Size(int64(mebibytes*mebibyte)) + "/s" }
