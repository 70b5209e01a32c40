package view

import (
	"math"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// memoryLine draws the peaks against the card's size. Where that is unknown the peak reaches only
// half way up, so that the card does not look full.
func memoryLine(s Style, c *phases.Card, axis track.Window, to int) string {
	const gibibyte = 1024 // MiB
	peak := c.Whole.High(smi.MemoryUsed).Value
	top := max(c.Capacity(), peak)
	if c.Capacity() == 0 {
		top = max(2*peak, gibibyte)
	}
	return s.paint(accent, sparkline(s, c.Track, axis, to, top, func(cell *track.Cell) track.Figure { return cell.High(smi.MemoryUsed) }))
}

// utilizationLine draws the means.
func utilizationLine(s Style, c *phases.Card, axis track.Window, to int) string {
	return s.paint(good, sparkline(s, c.Track, axis, to, 100, func(cell *track.Cell) track.Figure { return cell.Mean(track.Busy) }))
}

// sparkline draws a reading from 0 to a top. The line is blank where the log has nothing.
func sparkline(s Style, t *track.Track, axis track.Window, to int, top float64, read func(*track.Cell) track.Figure) string {
	levels := []rune(s.glyph("▁▂▃▄▅▆▇█", "_.:-=+*#"))
	line := make([]rune, to)
	for column := range line {
		cell := t.Sum(axis.Part(column, to))
		line[column] = ' '
		if v := read(&cell); v.Known {
			level := math.Ceil(v.Value/top*float64(len(levels)-1) - 0.05) // anything that is not a trace shows
			line[column] = levels[min(int(level), len(levels)-1)]
		}
	}
	return strings.TrimRight(string(line), " ")
}
