// Package spelling knows how nvidia-smi, and the scripts around it, spell numbers and missing values.
package spelling

import "strings"

// IsUnknown reports whether a trimmed cell says that there is no value. The driver puts an error
// in brackets, dmon prints a dash, and the other words are those of Python and of spreadsheets.
func IsUnknown(cell string) bool {
	if len(cell) > 2 && cell[0] == '[' && cell[len(cell)-1] == ']' {
		return cell[1] > '9' // not a list of numbers
	}
	for _, word := range [...]string{"-", "N/A", "NA", "NaN", "null", "None", "#N/A", "ERR!"} {
		if len(cell) == len(word) && strings.EqualFold(cell, word) {
			return true
		}
	}
	return false
}
