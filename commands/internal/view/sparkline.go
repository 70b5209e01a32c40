package view

import (
	"math"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
)

// memoryLine draws the peaks against the card's size. Where that is unknown the peak reaches only
// half way up, so that the card does not look full.
func memoryLine(s Style, g *summary.GPU, axis float64, to int) string {
	top := max(g.Capacity(), g.Overall.MaxUsed.Value)
	if g.Capacity() == 0 {
		top = max(2*top, 1<<30)
	}
	return s.paint(accent, sparkline(s, g, axis, to, func(points []summary.Point, _, _ float64) float64 {
		high := math.NaN()
		for _, p := range points {
			if used := float64(p.UsedHigh); math.IsNaN(high) || used > high {
				high = used
			}
		}
		return high * (1 << 20) / float64(top)
	}))
}

// utilizationLine draws the means.
func utilizationLine(s Style, g *summary.GPU, axis float64, to int) string {
	return s.paint(good, sparkline(s, g, axis, to, func(points []summary.Point, from, until float64) float64 {
		var sum, weights float64
		for _, p := range points {
			if utilization := float64(p.Utilization); !math.IsNaN(utilization) {
				overlap := min(until, float64(p.At+p.Seconds)) - max(from, float64(p.At))
				weight := max(overlap, 1e-6) // the last sample has no length
				sum += weight * utilization
				weights += weight
			}
		}
		return sum / weights / 100
	}))
}

// sparkline draws a share from 0 to 1 over the first axis seconds of a run. Share gets the points
// that reach into a column, and the column's times. The line is blank where the log has nothing.
func sparkline(s Style, g *summary.GPU, axis float64, to int, share func(points []summary.Point, from, until float64) float64) string {
	levels := []rune(s.glyph("▁▂▃▄▅▆▇█", "_.:-=+*#"))
	line := make([]rune, to)
	points := g.Timeline
	for column := range line {
		from := axis*float64(column)/float64(to) - g.Offset
		until := axis*float64(column+1)/float64(to) - g.Offset
		for len(points) > 0 && float64(points[0].At+points[0].Seconds) < from {
			points = points[1:]
		}
		count := 0
		for count < len(points) && (float64(points[count].At) < until || column == to-1) {
			count++
		}
		line[column] = ' '
		if v := share(points[:count], from, until); !math.IsNaN(v) {
			level := math.Ceil(v*float64(len(levels)-1) - 0.05) // anything that is not a trace shows
			line[column] = levels[min(int(level), len(levels)-1)]
		}
	}
	return strings.TrimRight(string(line), " ")
}
