package view

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/view/chart"
)

const (
	mostOverlaidCards = 8 // as many colours as can be told apart
	mostOutliers      = 4
	mebibytesPerGiB   = 1024
)

// pageFigure is one chart.
type pageFigure struct {
	Title, Unit string
	Top         float64
	Ticks       []chart.Tick
	Areas       []trace
	Lines       []trace
}

// trace is a line or an area. One without a name is in neither the legend nor the readout.
type trace struct{ Name, Class, Path string }

// reading takes a number from a point of a timeline.
type reading func(summary.Point) float32

// quantity is something to chart.
type quantity struct {
	title, unit string
	value       reading
	low, high   reading // nil where a point keeps no extremes
	reach       float64 // the least that the axis shows
}

func quantities(run *summary.Run) []quantity {
	return []quantity{{
		title: "Utilisation", unit: "%", reach: 100,
		value: func(p summary.Point) float32 { return p.Utilization },
		low:   func(p summary.Point) float32 { return p.UtilizationLow },
		high:  func(p summary.Point) float32 { return p.UtilizationHigh },
	}, {
		title: "Memory used", unit: " GiB", reach: float64(run.Capacity.Value) / (1 << 30),
		value: func(p summary.Point) float32 { return p.UsedHigh / mebibytesPerGiB },
		low:   func(p summary.Point) float32 { return p.UsedLow / mebibytesPerGiB },
		high:  func(p summary.Point) float32 { return p.UsedHigh / mebibytesPerGiB },
	}, {
		title: "Power", unit: " W",
		value: func(p summary.Point) float32 { return p.Power },
	}}
}

// lineOf draws a card's timeline in steps, since a point stands for the time until the next.
func lineOf(g *summary.GPU, read reading) chart.Line {
	line := make(chart.Line, 0, 2*len(g.Timeline))
	for _, p := range g.Timeline {
		at := g.Offset + float64(p.At)
		value := float64(read(p))
		line = append(line, chart.Point{At: at, Value: value}, chart.Point{At: at + float64(p.Seconds), Value: value})
	}
	return line
}

func (p painter) spread(cards []*summary.GPU, read reading) chart.Spread {
	line := func(i int) chart.Line { return lineOf(cards[i], read) }
	return chart.NewSpread(len(cards), line, p.length)
}

func highest(cards []*summary.GPU, read reading) (top float64, known bool) {
	for _, g := range cards {
		for _, point := range g.Timeline {
			if value := float64(read(point)); value >= 0 { // false for NaN
				top = max(top, value)
				known = true
			}
		}
	}
	return top, known
}

// cardFigure overlays the cards, or else shows their spread. It has no lines if no card has the reading.
func (p painter) cardFigure(q quantity) pageFigure {
	f := pageFigure{Title: q.title, Unit: q.unit}
	top, known := highest(p.cards, q.value)
	if !known {
		return f
	}
	baselineTop, hasBaseline := highest(p.baseline, q.value)
	f.Top, f.Ticks = chart.ValueTicks(max(q.reach, top, baselineTop), q.unit)
	scale := chart.Scale{Length: p.length, Top: f.Top}

	if hasBaseline {
		f.Lines = append(f.Lines, trace{"baseline", "baseline", scale.Path(p.spread(p.baseline, q.value).Mean)})
	}
	if len(p.cards) > mostOverlaidCards {
		p.drawSpread(&f, scale, q.value)
		return f
	}
	for i, g := range p.cards {
		f.Lines = append(f.Lines, trace{g.Label, colourClass(i), scale.Path(lineOf(g, q.value))})
	}
	if len(p.cards) == 1 && q.low != nil {
		extremes := scale.Area(lineOf(p.cards[0], q.low), lineOf(p.cards[0], q.high))
		f.Areas = append(f.Areas, trace{"", colourClass(0), extremes})
	}
	return f
}

func (p painter) drawSpread(f *pageFigure, scale chart.Scale, read reading) {
	all := p.spread(p.cards, read)
	outliers := all.Outliers(mostOutliers, f.Top)
	rest := all.Without(outliers)
	name := fmt.Sprintf("all %d cards", len(p.cards))
	if len(outliers) > 0 {
		name = fmt.Sprintf("the other %d", len(p.cards)-len(outliers))
	}
	f.Areas = append(f.Areas,
		trace{name, "range", scale.Area(rest.Low, rest.High)},
		trace{"their middle 80%", "middle", scale.Area(rest.P10, rest.P90)},
	)
	f.Lines = append(f.Lines, trace{"median", colourClass(0), scale.Path(all.Median)})
	for _, position := range outliers {
		g := p.cards[position]
		f.Lines = append(f.Lines, trace{g.Label, p.outlierClass(g), scale.Path(lineOf(g, read))})
	}
}

// outlierClass gives a card the same colour in every chart. The first colour is the median's.
func (p painter) outlierClass(g *summary.GPU) string {
	if p.outliers[g] == "" {
		p.outliers[g] = colourClass(1 + len(p.outliers)%(mostOverlaidCards-1))
	}
	return p.outliers[g]
}

// counterFigure shows what the kernels used, as the mean of the cards.
func (p painter) counterFigure() pageFigure {
	f := pageFigure{Title: "Inside the card", Unit: "%"}
	if len(p.cards) > 1 {
		f.Title = "Inside the cards, on average"
	}
	f.Top, f.Ticks = chart.ValueTicks(100, f.Unit)
	scale := chart.Scale{Length: p.length, Top: f.Top}
	add := func(name, class string, read reading) {
		if _, known := highest(p.cards, read); known {
			f.Lines = append(f.Lines, trace{name, class, scale.Path(p.spread(p.cards, read).Mean)})
		}
	}
	add("compute units (SMs) active", "sm", func(p summary.Point) float32 { return p.SMActive })
	add("tensor cores", "tensor", func(p summary.Point) float32 { return p.Tensor })
	add("memory activity", "memory", func(p summary.Point) float32 { return p.MemoryActivity })
	return f
}

func colourClass(position int) string { return fmt.Sprint("c", position) }
