package smilog

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestCardsByIdentity(t *testing.T) {
	got := read("index, memory.used\n3, 1\n5, 2\n" +
		"uuid, index, name, memory.used\nGPU-b, 5, T4, 3\nGPU-a, 3, L4, 4\n[GPU is lost], 5, T4, [GPU is lost]\n" +
		"uuid, memory.used\nGPU-a, 6\n")
	got.expect(t, "#0 used=1\n#1 used=2\n#1 used=3\n#0 used=4\n#1\n#0 used=6", "")
	if want := (smi.Identity{Index: smi.Some(5), UUID: "GPU-b", Name: "T4"}); got.cards[1].Identity != want {
		t.Errorf("card = %+v, want %+v", got.cards[1], want)
	}
	if lone := read(formFile(t, "query.csv")).cards; len(lone) != 1 || lone[0] != (Card{}) {
		t.Errorf("a card without a name = %+v", lone)
	}
}

// In these logs used memory is 1000 times the card's number, plus less than 1000.
func TestCardsWithoutIdentity(t *testing.T) {
	const timed, untimed = "timestamp, memory.used [MiB]\n", "memory.used [MiB]\n"
	rng := rand.New(rand.NewPCG(1, 2))
	row := func(at string, card int) string { return fmt.Sprintf("%s, %d MiB", at, card*1000+rng.IntN(50)) }
	bursts := func(cards, step, interval int) string {
		return timed + rowsOf(cards*40, func(i int) string { return row(stamp(i/cards*interval+i%cards*step), i%cards) })
	}
	without := func(text string, line int) string {
		lines := strings.SplitAfter(text, "\n")
		return strings.Join(lines[:line], "") + strings.Join(lines[line+1:], "")
	}
	now := 0
	hiccups := timed + rowsOf(900, func(i int) string {
		if now += 13 + rng.IntN(2); i%10 == 0 {
			now += 30
		}
		return row(stamp(now), 0)
	})
	block := "0 MiB\n1000 MiB\n2000 MiB\n"
	run := func(rows int) string { return untimed + strings.Repeat("5 MiB\n", rows) }
	models := "name, memory.used [MiB]\n" + strings.Repeat("T4, 0 MiB\nL4, 1000 MiB\n", 30)
	for _, tt := range []struct {
		name, text string
		cards      int
		warning    string
	}{
		{"eight in a burst", bursts(8, 2, 1000), 8, "told 8 GPUs apart by the rhythm"},
		{"equal stamps", bursts(4, 0, 100), 4, "rhythm"},
		{"slow cards", bursts(2, 200, 1000), 2, "rhythm"},
		{"a short burst", without(bursts(4, 1, 1000), 8), 4, "rhythm"},
		{"a single burst", timed + row(stamp(5), 0) + "\n" + row(stamp(6), 1) + "\n", 2, "rhythm"},
		{"every 13 ms", bursts(1, 0, 13), 1, ""},
		{"every 13 ms, with hiccups", hiccups, 1, ""},
		{"whole seconds, two cards", timed + rowsOf(80, func(i int) string { return row(stamp(i / 2 * 1000)[:19], i%2) }), 2, "rhythm"},
		{"whole seconds, one card", timed + rowsOf(80, func(i int) string { return row(stamp(i * 500)[:19], 0) }), 1, "groups of 2"},
		{"whole minutes, one card", timed + rowsOf(120, func(i int) string { return row(stamp(i * 5000)[:16], 0) }), 1, ""},
		{"a loop run twice", bursts(1, 0, 1000) + bursts(1, 0, 1000), 1, ""},
		{"headers", strings.Repeat(untimed+block, 5), 3, "blocks"},
		{"a short block", untimed + block + untimed + "0 MiB\n" + strings.Repeat(untimed+block, 2), 3, "blocks"},
		{"a missing header", strings.Repeat(untimed+block, 4) + block + untimed + block, 3, "blocks"},
		{"many runs of any length", rowsOf(500, func(int) string { return untimed + strings.Repeat("5 MiB\n", 1+rng.IntN(9)) }), 1, ""},
		{"a long run and two short ones", run(200) + run(8) + run(8), 1, "groups of 8"},
		{"long runs of one length", run(30) + run(30) + run(30), 1, "groups of 30"},
		{"many cards that differ", strings.Repeat(untimed+rowsOf(20, func(i int) string { return fmt.Sprint(i*1000, " MiB") }), 3), 20, "blocks"},
		{"date lines", untimed + strings.Repeat("=== 2025-03-14 09:00:00 ===\n"+block, 3), 3, "blocks"},
		{"two models", models, 2, "names and sizes"},
		{"two models, a row missing", without(models, 11), 2, "names and sizes"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got := read(tt.text)
			if len(got.cards) != tt.cards || !strings.Contains(got.warnings, tt.warning) || tt.warning == "" && got.warnings != "" {
				t.Fatalf("%d cards, %q, %v", len(got.cards), got.warnings, got.err)
			}
			for i := range got.samples {
				used, _ := got.samples[i].Get(smi.MemoryUsed)
				if card := got.of[i]; card != int(used)/1000 || got.cards[card].Index != (smi.Optional[int]{Value: card, Known: tt.cards > 1}) {
					t.Fatalf("row %d, with %g MiB, went to card %d: %+v", i, used, card, got.cards[card])
				}
			}
		})
	}
}

func TestAlternatingMemoryAloneIsOnlyAWarning(t *testing.T) {
	got := read("memory.used [MiB]\n" + strings.Repeat("4 MiB\n9000 MiB\n", 20))
	if len(got.cards) != 1 || !strings.Contains(got.warnings, "groups of 2") {
		t.Errorf("%d cards, %q", len(got.cards), got.warnings)
	}
}

// Used memory is 1000 times the card's number.
func TestTheNumberOfCardsMayChangeAtAHeader(t *testing.T) {
	now := 0
	round := func(cards int, timed bool) string {
		now += 5000
		return rowsOf(cards, func(card int) string {
			if timed {
				return fmt.Sprintf("%s, %d MiB", stamp(now+card), card*1000)
			}
			return fmt.Sprintf("%d MiB", card*1000)
		})
	}
	const timed, untimed = "timestamp, memory.used [MiB]\n", "memory.used [MiB]\n"
	repeat := func(n int, text func() string) string { return rowsOf(n, func(int) string { return text() }) }
	for name, run := range map[string]func(cards int) string{
		"a header for each round": func(cards int) string { return repeat(30, func() string { return untimed + round(cards, false) }) },
		"the same, with times":    func(cards int) string { return repeat(30, func() string { return timed + round(cards, true) }) },
		"a header for each run":   func(cards int) string { return timed + repeat(30, func() string { return round(cards, true) }) },
	} {
		for _, counts := range [][2]int{{2, 4}, {4, 2}, {1, 3}, {3, 1}, {2, 3}} {
			got := read(run(counts[0]) + run(counts[1]))
			if len(got.cards) != max(counts[0], counts[1]) || len(got.samples) != 30*(counts[0]+counts[1]) {
				t.Fatalf("%s, %v: %d samples of %d cards, %v", name, counts, len(got.samples), len(got.cards), got.err)
			}
			if strings.Contains(got.warnings, "read as one GPU") {
				t.Errorf("%s, %v: %s", name, counts, got.warnings)
			}
			for i := range got.samples {
				if used, _ := got.samples[i].Get(smi.MemoryUsed); got.of[i] != int(used)/1000 {
					t.Fatalf("%s, %v: row %d, with %g MiB, went to card %d", name, counts, i, used, got.of[i])
				}
			}
		}
	}
}
