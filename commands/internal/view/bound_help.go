package view

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

type helpEntry struct{ term, meaning string }

// help explains the map and the rules of the selected card's basis. It fits 24 lines of 80 columns.
func (l boundScreen) help(s Style) []string {
	basis := l.selected.Basis
	axes := "The map has DRAM bandwidth across and the busiest compute pipe up."
	entries := counterRules(&l.Thresholds)
	if basis == verdict.Coarse {
		axes = "The map has memory-controller activity across and power up, which follows how full the card is."
		entries = coarseRules(&l.Thresholds)
	}
	entries = append(entries,
		helpEntry{"host: ...", "why the card waits, from what its processes do"},
		helpEntry{"stalled", "busy bursts with gaps"},
		helpEntry{"power_cap, thermal", "clocks held down by the power limit, or by heat"},
		helpEntry{"hardware_slowdown", "a fault: the hardware has cut the clocks"},
		helpEntry{"differs", "unlike most other working cards"},
	)

	intro := fmt.Sprintf("%s %s The dot is this second, its trail the last %d, and the verdict is of the last %d. "+
		"Activity is not FLOPs, so this is no roofline.", glossary(basis), axes, verdict.TrailSeconds, verdict.WindowSeconds)
	lines := append(wrap(intro, s.Width), "")
	for _, entry := range entries {
		lines = append(lines, "  "+pad(s.paint(strong, entry.term), 20)+entry.meaning)
	}
	return append(lines, "", "Press ? to go back.")
}

func counterRules(t *verdict.Thresholds) []helpEntry {
	return []helpEntry{
		{"idle", fmt.Sprintf("a kernel for under %g%% of the time", t.Idle)},
		{"tensor", fmt.Sprintf("tensor cores at %g%% or more", t.Tensor)},
		{"memory", fmt.Sprintf("DRAM at %g%% or more", t.DRAM)},
		{"starved", fmt.Sprintf("kernel time under %g%%, or under %g%% with SMs under %g%%", t.Fed, t.Engine, t.SM)},
		{"communication", fmt.Sprintf("many SMs empty, and %s or more on a link", words.Rate(t.Link))},
		{"underfilled", fmt.Sprintf("SMs under %g%%, with quiet links", t.SM)},
		{"fp32, fp64, fp16", fmt.Sprintf("that pipe at %g%% or more", t.Pipe)},
		{"latency", fmt.Sprintf("every pipe and DRAM under %g%%", t.Latency)},
		{"mixed", "no single limit"},
		{"busy, unknown", "a counter that could name the limit is missing"},
	}
}

func coarseRules(t *verdict.Thresholds) []helpEntry {
	return []helpEntry{
		{"idle", fmt.Sprintf("utilisation under %g%%, or low at the resting clock", t.Idle)},
		{"memory", fmt.Sprintf("memory controller at %.0f%% or more", t.MemoryController())},
		{"starved", fmt.Sprintf("utilisation under %g%%, or under %g%% at low power", t.Fed, t.Engine)},
		{"busy", fmt.Sprintf("power at least %g%% of the way from rest to the limit", t.Hard)},
		{"communication", fmt.Sprintf("%s or more on PCIe, at low power", words.Rate(t.Link))},
		{"underfilled", "a kernel runs, but power and memory are near rest"},
		{"mixed", "working, with power and memory bandwidth to spare"},
		{"unknown", "a reading is missing"},
	}
}
