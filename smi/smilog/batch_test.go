package smilog

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type longForm struct {
	header string
	round  func(second int) string // the rows of one second
}

func longForms(rng *rand.Rand) map[string]longForm {
	busy := func() int { return rng.IntN(103) }
	cards := func(row func(second, card int) string) func(int) string {
		return func(second int) string { return row(second, 0) + "\n" + row(second, 1) + "\n" }
	}
	return map[string]longForm{
		"query": {"timestamp, uuid, utilization.gpu [%], memory.used [MiB]\n", cards(func(second, card int) string {
			return fmt.Sprintf("%s, GPU-%d, %d %%, 500 MiB", stamp(1000*second), card, busy())
		})},
		"unnamed": {"timestamp, memory.used [MiB]\n", cards(func(second, card int) string {
			return fmt.Sprintf("%s, %d MiB", stamp(1000*second+card), 1000*card+busy())
		})},
		"lone":    {"timestamp, memory.used [MiB]\n", func(second int) string { return fmt.Sprintf("%s, %d MiB\n", stamp(1000*second), busy()) }},
		"untimed": {"index, utilization.gpu [%]\n", cards(func(_, card int) string { return fmt.Sprintf("%d, %d %%", card, busy()) })},
		"semicolons": {"Time;GPU;Power (W)\n", cards(func(second, card int) string {
			return fmt.Sprintf("%s;%d;%d,5", time.Unix(int64(86000+second), 0).UTC().Format(time.TimeOnly), card, 100+busy())
		})},
		"wide": {"time,gpu0_util,gpu1_util\n", func(second int) string { return fmt.Sprintf("%d,%d,%d\n", second, rng.IntN(101), rng.IntN(101)) }},
		"dmon": {"# gpu    pwr     sm smutil\n# Idx      W      %  GPM:%\n", cards(func(_, card int) string {
			return fmt.Sprintf("%5d %6d %6d %6d ", card, 100+busy(), busy(), busy())
		})},
		"dcgmi": {"#Entity   GPUTL   SMACT\nID\n", cards(func(_, card int) string { return fmt.Sprintf("GPU %d     %-8d0.%03d", card, busy(), busy()) })},
	}
}

// A colour code before a line keeps it out of every batch, and changes nothing else.
func TestRowsThatAreReadAheadAreReadTheSame(t *testing.T) {
	const seconds = 1500
	rng := rand.New(rand.NewPCG(5, 6))
	for name, form := range longForms(rng) {
		for _, prefixes := range [][]string{{""}, {" 9: ", "10: "}, {"[09:00:00] node1: INFO ", "[09:00:01] node-2: INFO "}} {
			var plain, coloured strings.Builder
			for second := range seconds {
				for _, prefix := range prefixes {
					text := form.round(second)
					if second%700 == 0 {
						text = form.header + text
					}
					if second > 0 && rng.IntN(300) == 0 {
						text += []string{"step 5 of 9\n", "1, 2\n", " 4/10 [00:01<00:02, 3.1it/s]\r"}[rng.IntN(3)]
					}
					for line := range strings.Lines(text) {
						plain.WriteString(prefix + line)
						coloured.WriteString("\x1b[0m" + prefix + line)
					}
				}
			}
			got, want := read(plain.String()), read(coloured.String())
			if len(want.samples) < seconds*len(prefixes)*9/10 {
				t.Fatalf("%s behind %q: %d samples, %v", name, prefixes, len(want.samples), want.err)
			}
			if got.String() != want.String() || !slices.Equal(got.cards, want.cards) || got.warnings != want.warnings ||
				!reflect.DeepEqual(got.samples[len(got.samples)-1].Identity, want.samples[len(want.samples)-1].Identity) {
				t.Errorf("%s behind %q: %d samples and %q, want %d and %q", name, prefixes, len(got.samples), got.warnings, len(want.samples), want.warnings)
			}
		}
	}
}

// A block allocates a few times, for its goroutine.
func TestRowsDoNotAllocate(t *testing.T) {
	for name, text := range largeLogs(t, 60_000) {
		r := NewReader(strings.NewReader(text), Options{})
		for range 40_000 { // until every block has its buffers
			r.Next()
		}
		allocations := testing.AllocsPerRun(3, func() {
			for range 4000 {
				if !r.Next() {
					t.Fatalf("%s ended early: %v", name, r.Err())
				}
			}
		})
		if allocations > 1000 {
			t.Errorf("%s: %g allocations in 4000 rows", name, allocations)
		}
	}
}
