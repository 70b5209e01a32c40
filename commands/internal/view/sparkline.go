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

// sparkline draws a reading from 0 to a top.
func sparkline(s Style, t *track.Track, axis track.Window, to int, top float64, read func(*track.Cell) track.Figure) string {
	values := make([]smi.Optional[float64], to)
	for column := range values {
		cell := t.Sum(axis.Part(column, to))
		values[column] = read(&cell)
	}
	return strings.TrimRight(s.areaChart(values, top, to, 1)[0], " ")
}

// areaChart draws the last values that fit, from 0 to a top, and returns its rows from the highest.
// It is blank where a value is not known. A 0 shows, and anything but a trace shows above that.
func (s Style) areaChart(values []smi.Optional[float64], top float64, columns, rows int) []string {
	const trace = 0.05 // of a step
	levels := []rune(s.glyph(" ▁▂▃▄▅▆▇█", " _.:-=+*#"))
	steps := len(levels) - 1
	values = values[max(0, len(values)-columns):]
	chart := make([]string, rows)
	for row := range chart {
		line := []rune(strings.Repeat(" ", columns))
		below := (rows - 1 - row) * steps
		for i, v := range values {
			if v.Known {
				filled := 1 + int(math.Ceil(v.Value/top*float64(rows*steps-1)-trace))
				line[columns-len(values)+i] = levels[min(max(filled-below, 0), steps)]
			}
		}
		chart[row] = string(line)
	}
	return chart
}
