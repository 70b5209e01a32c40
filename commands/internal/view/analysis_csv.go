package view

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// CSV has a row for each card. Released columns keep their places, so new ones go at the end.
func (r Analysis) CSV() string {
	rows := [][]string{slices.Concat(
		[]string{"file", "host", "index", "rank", "counted", "init_samples", "init_s", "idle_tail_s", "energy_j", "throttled_s"},
		phaseColumns("overall_"),
		phaseColumns("production_"),
		[]string{"run", "outcome", "exit_status", "work_start_s", "work_duration_s", "work_avg_utilization_pct"},
	)}
	for _, g := range r.GPUs {
		production := cmp.Or(g.Production, &track.Stats{})
		rows = append(rows, slices.Concat(cardCells(g), phaseCells(&g.Overall), phaseCells(production), r.runCells(g), workCells(g.Work)))
	}
	return csvText(rows)
}

func cardCells(g *report.GPU) []string {
	return []string{
		words.Cell(g.File),
		words.Cell(g.Host),
		csvNumber(g.Index),
		csvNumber(g.Rank),
		strconv.FormatBool(g.Counted),
		strconv.Itoa(g.Init.Samples),
		csvNumber(g.Init.Duration),
		csvNumber(g.IdleTail),
		csvNumber(g.Energy),
		csvNumber(g.Throttled),
	}
}

func phaseColumns(prefix string) []string {
	names := []string{
		"samples", "duration_s", "max_memory_used_bytes", "min_memory_free_bytes", "avg_utilization_pct",
		"max_utilization_pct", "median_utilization_pct", "p5_utilization_pct", "p95_utilization_pct",
	}
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

func phaseCells(p *track.Stats) []string {
	return []string{
		strconv.Itoa(p.Samples),
		csvNumber(p.Duration),
		csvNumber(p.MaxUsed),
		csvNumber(p.MinFree),
		csvNumber(p.AvgUtilization),
		csvNumber(p.MaxUtilization),
		csvNumber(p.MedianUtilization),
		csvNumber(p.P5Utilization),
		csvNumber(p.P95Utilization),
	}
}

func (r Analysis) runCells(g *report.GPU) []string {
	if !g.Run.Known {
		return make([]string, 3)
	}
	run := r.Runs[g.Run.Value]
	return []string{csvNumber(g.Run), string(run.Outcome), csvNumber(run.ExitStatus)}
}

func workCells(w *report.Work) []string {
	if w == nil {
		return make([]string, 3)
	}
	return []string{csvNumber(w.Start), csvNumber(w.Duration), strconv.FormatFloat(w.AvgUtilization, 'f', -1, 64)}
}
