package screen

import (
	"slices"
	"testing"
)

func TestParseKeys(t *testing.T) {
	for typed, want := range map[string][]Key{
		"\x1b[A\x1bOB\x1b[C": {Previous, Next, Next},
		"AB\x1b":             nil,
		" ?q":                {Pause, Help, quit},
		"\x03\x1a":           {quit, suspend},
	} {
		if got := parseKeys([]byte(typed)); !slices.Equal(got, want) {
			t.Errorf("%q: %v, want %v", typed, got, want)
		}
	}
}
