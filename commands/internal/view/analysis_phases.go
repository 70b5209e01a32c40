package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// This file shows the figures of the first-sample rule. They are in whole MiB, as nvidia-smi gives
// them, so that they can be checked against a script's.

func (r Analysis) phaseTables(s Style) (sections []string) {
	counted := slices.DeleteFunc(slices.Clone(r.GPUs), func(g *report.GPU) bool { return !g.Counted })
	for _, g := range counted {
		sections = append(sections, phaseTable(s, g))
	}
	if len(counted) > 1 {
		title := s.paint(strong, "Combined, "+words.Count(r.Combined.GPUCount, "GPU"))
		sections = append(sections, title+"\n"+factLines(s, "  ", combinedFacts(r.Combined)))
	}
	return sections
}

func combinedFacts(c report.Combined) (f Facts) {
	startUp := duration(c.MaxInit)
	if c.Producing < c.GPUCount {
		startUp += " at the longest, counting cards that never started"
	}
	f.Add("start-up", c.MaxInit.Known && c.Producing > 0, startUp)
	f.Add("production", c.Producing == 0, "not reached, or the logs have no utilisation to tell it by")
	f.Add("production", c.Producing > 0 && c.Producing < c.GPUCount,
		fmt.Sprintf("reached by %d of %d; memory and utilisation leave out the rest", c.Producing, c.GPUCount))
	memory := "peak " + written(c.MaxUsed, words.Mebibytes)
	if c.UsedPct.Known {
		memory += fmt.Sprintf(", least free %s (%.1f%% used)", written(c.MinFree, words.Mebibytes), c.UsedPct.Value)
	}
	f.Add("memory", c.MaxUsed.Known, memory)
	f.Add("whole run", c.Peak.Value > c.MaxUsed.Value, "peak "+written(c.Peak, words.Mebibytes))
	f.Add("utilisation", c.AvgUtilization.Known, fmt.Sprintf("%.1f%% on average, %.0f%% at most", c.AvgUtilization.Value, c.MaxUtilization.Value))
	balance := "good"
	if c.Imbalance.Value >= report.SignificantImbalance {
		balance = "significant"
	}
	f.Add("imbalance", c.Producing > 1, fmt.Sprintf("%.1f points: %s", c.Imbalance.Value, balance))
	f.Add("energy", c.Energy.Known, energy(c.Energy.Value))
	f.Add("limited by", len(c.Verdicts) > 0, limitsText(c.Verdicts))
	return f
}

func cardFacts(g *report.GPU) (f Facts) {
	f.Add("job memory", g.JobPeak.Value > 0, "peak "+written(g.JobPeak, words.Mebibytes))
	f.Add("idle tail", g.IdleTail.Value > 0, duration(g.IdleTail))
	power := number(g.AvgPower, "%.0f W on average")
	if g.Energy.Known {
		power += ", " + energy(g.Energy.Value)
	}
	f.Add("power", g.AvgPower.Known, power)
	throttled := number(g.ThrottledPct, "%.0f%% of the time")
	if g.Throttled.Known {
		throttled += ", " + duration(g.Throttled)
	}
	f.Add("throttled", g.ThrottledPct.Value > 0, throttled)
	f.Add("limited by", len(g.Verdicts) > 0, limitsText(g.Verdicts))
	return f
}

// PhaseRows is a card's table, headings first.
func PhaseRows(g *report.GPU) [][]string {
	rows := [][]string{{"", ">SAMPLES", ">TIME", ">PEAK MEM", ">MIN FREE", ">AVG UTIL", ">P5/50/95", ">MAX"}}
	if g.Production != nil {
		rows = append(rows, phaseRow("start-up", &g.Init), phaseRow("production", g.Production))
	}
	return append(rows, phaseRow("overall", &g.Overall))
}

func phaseRow(name string, p *track.Stats) []string {
	spread := unknown
	if p.MedianUtilization.Known {
		spread = fmt.Sprintf("%.0f/%.0f/%.0f", p.P5Utilization.Value, p.MedianUtilization.Value, p.P95Utilization.Value)
	}
	return []string{
		name,
		strconv.Itoa(p.Samples),
		duration(p.Duration),
		written(p.MaxUsed, words.Mebibytes),
		written(p.MinFree, words.Mebibytes),
		number(p.AvgUtilization, "%.1f%%"),
		spread,
		number(p.MaxUtilization, "%.0f%%"),
	}
}

func phaseTable(s Style, g *report.GPU) string {
	label := s.fit(g.Card.Label.String(), s.Width/2)
	title := s.paint(strong, label) + gutter + s.origin(g.Name, g.ShortFile, s.Width-width(label)-len(gutter))
	rows := PhaseRows(g)
	rows[0][0] = pad("", len("production")) // so that a card without phases lines up with the rest
	table := "  " + strings.Join(s.gridOf(rows).lines(), "\n  ")
	return title + "\n" + table + "\n" + timelineLines(s, "  ", g.Card, g.Card.Whole.Window) + factLines(s, "  ", cardFacts(g))
}
