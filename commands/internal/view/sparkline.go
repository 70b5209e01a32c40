package view

import (
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
)

func memoryLine(s Style, g *summary.GPU, to int) string {
	top := float64(max(g.Capacity(), g.Overall.MaxUsed.Value, 1)) / (1 << 20)
	return s.paint(accent, sparkline(s, g, to, func(points []summary.Point) float64 {
		high := math.NaN()
		for _, p := range points {
			if v := float64(p.UsedHigh) / top; math.IsNaN(high) || v > high {
				high = v
			}
		}
		return high
	}))
}

func utilizationLine(s Style, g *summary.GPU, to int) string {
	return s.paint(good, sparkline(s, g, to, func(points []summary.Point) float64 {
		sum, n := 0.0, 0.0
		for _, p := range points {
			if v := float64(p.Utilization); !math.IsNaN(v) {
				sum, n = sum+v, n+1
			}
		}
		return sum / n / 100
	}))
}

// sparkline draws a share from 0 to 1 over the run. It is blank where the log has nothing.
func sparkline(s Style, g *summary.GPU, to int, share func([]summary.Point) float64) string {
	levels := []rune(s.glyph("▁▂▃▄▅▆▇█", "_.:-=+*#"))
	line := make([]rune, to)
	points, next := g.Timeline, 0
	for column := range line {
		start, end := g.Length()*float64(column)/float64(to), g.Length()*float64(column+1)/float64(to)
		first := next
		for next < len(points) && (float64(points[next].At) < end || column == to-1) {
			next++
		}
		if first == next && !g.InGap(max(first-1, 0), start) {
			first, next = max(first-1, 0), max(next, 1) // a short log has fewer points than columns
		}
		if line[column] = ' '; first < next {
			if v := share(points[first:next]); !math.IsNaN(v) {
				line[column] = levels[min(int(math.Ceil(v*float64(len(levels)-1)-0.05)), len(levels)-1)]
			}
		}
	}
	return string(line)
}
