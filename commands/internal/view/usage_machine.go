package view

import (
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// CSV has a row for each user, host, card or day.
func (r Usage) CSV() string {
	columns, rows := r.grouping()
	ofCards := r.By != "user"
	header := append(columns, "gpu_hours", "idle_gpu_hours", "energy_j", "longest_idle_s", "unjudged_gpu_hours", "unmetered_gpu_hours")
	if ofCards {
		header = append(header, "free_gpu_hours", "unobserved_gpu_hours")
	}
	figure := func(v float64) string { return csvNumber(smi.Some(v)) }
	lines := [][]string{header}
	for _, row := range rows {
		var cells []string
		for _, name := range row.names {
			cells = append(cells, words.Cell(name))
		}
		cells = append(cells, figure(row.Hours), figure(row.IdleHours), csvNumber(row.Energy),
			figure(row.LongestIdle), figure(row.UnjudgedHours), figure(row.UnmeteredHours))
		if ofCards {
			cells = append(cells, figure(row.FreeHours), figure(row.UnobservedHours))
		}
		lines = append(lines, cells)
	}
	return csvText(lines)
}
