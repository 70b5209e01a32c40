package view

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

var update = flag.Bool("update", false, "rewrite the golden frames")

// boundLive has cards that move from the tensor region to the memory region. Card 3 has no counters.
func boundLive(cards int, name string) Bound {
	var machine feed.Machine
	for gpu := range cards {
		machine.Cards = append(machine.Cards, smi.Card{Index: gpu, Name: name})
	}
	m := cardstatus.NewMonitor(machine, cardstatus.Options{Counters: verdict.DefaultCounters(), Thresholds: verdict.Defaults(), History: 300})
	m.Detailed = true
	for second := range 30 {
		var tick feed.Tick
		for gpu := range cards {
			s := smi.Sample{Identity: smi.Identity{Index: smi.Some(gpu)}}
			for f, v := range map[smi.Field]int{
				smi.Utilization: 98, smi.MemoryUtilization: 13 + 2*second, smi.SMClock: 1800, smi.MaxSMClock: 1980,
				smi.SampledPCIeRX: 300, smi.SampledPCIeTX: 40,
				smi.Power: 460 + 5*second, smi.PowerLimit: 700, smi.Temperature: 66, smi.MemoryTemperature: 71,
				smi.MemoryUsed: 40960, smi.MemoryTotal: 81920, smi.ClockReasons: 4 * (1 - min(gpu, 1)),
				smi.Engine: 98, smi.SMActive: 92, smi.Occupancy: 30, smi.Tensor: 95 - 3*second, smi.DRAM: 10 + 3*second,
				smi.FP64: 0, smi.FP32: 4, smi.FP16: 1, smi.PCIeRX: 300, smi.PCIeTX: 40, smi.NVLinkRX: 2048, smi.NVLinkTX: 2048,
			} {
				if gpu != 3 || !f.IsCounter() {
					s.Set(f, float64(v))
				}
			}
			tick.Samples = append(tick.Samples, s)
		}
		m.Tick(tick)
	}
	return Bound{Time: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC), GPUs: m.Statuses(), Live: &Live{Source: "node1", Thresholds: m.Thresholds}}
}

func TestGoldenFrames(t *testing.T) {
	for _, c := range []struct {
		name                    string
		cards, selected, height int
		style                   Style
	}{
		{"80x24", 8, 0, 24, Style{Width: 80, Unicode: true}},
		{"80x24-coarse", 8, 3, 24, Style{Width: 80, Unicode: true}},
		{"132x40", 2, 0, 40, Style{Width: 132, Unicode: true}},
		{"132x40-coarse", 4, 3, 40, Style{Width: 132, Unicode: true}},
		{"60x18", 1, 0, 18, Style{Width: 60}},
	} {
		live := boundLive(c.cards, "NVIDIA H100 80GB HBM3")
		wantGolden(t, c.name, c.style, func(s Style) []string { return live.Frame(s, c.height, Watching{Scroll: &c.selected}) })
	}
}

func wantGolden(t *testing.T, name string, s Style, draw func(Style) []string) {
	t.Helper()
	path := filepath.Join("..", "..", "..", "testdata", "frames", name+".txt")
	got := strings.Join(draw(s), "\n") + "\n"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("%s differs (%v); -update rewrites it:\n%s", path, err, got)
	}
	s.Color = true
	coloured := draw(s)
	for i, line := range strings.Split(strings.TrimSuffix(got, "\n"), "\n") {
		if strings.TrimRight(text.StripEscape(coloured[i]), " ") != strings.TrimRight(line, " ") {
			t.Errorf("colour changes the text of line %d: %q", i, coloured[i])
		}
	}
}

func TestFramesFitEverySize(t *testing.T) {
	for _, selected := range []int{3, 17} {
		l := boundLive(20, hostile)
		l.Warnings = []string{hostile}
		l.GPUs[2].Label = card.Labels([]card.Card{{File: hostile}, {}})[0]
		for _, threshold := range []float64{0, 50, 100} {
			l.Live.Thresholds.DRAM = threshold
			l.Live.Thresholds.Tensor = threshold
			l.Live.Thresholds.Hard = threshold
			for wide := 1; wide < 220; wide += 13 {
				for high := 1; high < 70; high += 5 {
					checkFrameFits(t, l, selected, wide, high)
				}
			}
		}
	}
}

func checkFrameFits(t *testing.T, l Bound, selected, wide, high int) {
	t.Helper()
	lines := l.Frame(Style{Width: wide, Unicode: true}, high, Watching{Scroll: &selected})
	for _, line := range lines {
		if width(line) > wide || len(lines) > high || strings.ContainsAny(line, "\x1b\n\u202e") {
			t.Fatalf("%dx%d: %d lines, one of them %q", wide, high, len(lines), line)
		}
	}
	if high >= 24 && wide >= 80 && !strings.Contains(strings.Join(lines, "\n"), "▸") {
		t.Fatalf("%dx%d: the selected card is not in view", wide, high)
	}
}

func TestHelpFitsAStandardTerminal(t *testing.T) {
	for _, selected := range []int{0, 3} {
		r := boundLive(4, "card")
		lines := boundScreen{Live: r.Live, selected: &r.GPUs[selected]}.help(Style{Width: 80})
		if len(lines) > 23 || slices.ContainsFunc(lines, func(line string) bool { return width(line) > 80 }) {
			t.Errorf("%d lines:\n%s", len(lines), strings.Join(lines, "\n"))
		}
	}
}

func TestDotIsOnItsSideOfTheLine(t *testing.T) {
	for cells := 5; cells < 90; cells++ {
		a := mapAxis{cells: cells, threshold: 60}
		if a.cell(0) != 0 || a.cell(59.9) >= a.line() || a.cell(60) <= a.line() || a.cell(140) != cells-1 {
			t.Errorf("%d cells: line at %d, 59.9 at %d, 60 at %d, 140 at %d", cells, a.line(), a.cell(59.9), a.cell(60), a.cell(140))
		}
	}
}
