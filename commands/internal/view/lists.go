package view

import (
	"fmt"
	"strings"
)

// FirstFew returns the start of a list, and how many it leaves out.
func FirstFew[T any](all []T, most int) (shown []T, more int) {
	shown = all[:min(len(all), most)]
	return shown, len(all) - len(shown)
}

// groupBy gathers the items that share a key, in the order in which the keys first come.
func groupBy[T any, Key comparable](items []T, keyOf func(T) Key) (groups [][]T) {
	positions := map[Key]int{}
	for _, item := range items {
		at, met := positions[keyOf(item)]
		if !met {
			at = len(groups)
			positions[keyOf(item)] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// spaced writes a list of numbers or of our own names as one CSV cell.
func spaced[T any](items []T) string { return strings.Trim(fmt.Sprint(items), "[]") }

// fitParts joins as many parts as fit, but at least the first, and counts the rest.
func fitParts(parts []string, separator string, to int) string {
	line := strings.Join(parts, separator)
	for shown := len(parts) - 1; shown > 0 && width(line) > to; shown-- {
		line = fmt.Sprintf("%s +%d", strings.Join(parts[:shown], separator), len(parts)-shown)
	}
	return line
}
