package page

import (
	"fmt"
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view/page/chart"
	"github.com/gpu-toolbox/gpu/smi"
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

// reading takes a number from a cell. NaN is unknown.
type reading func(*track.Cell) float64

// read makes a reading of one of a cell's methods.
func read(figure func(*track.Cell, track.Signal) track.Figure, s track.Signal, unit float64) reading {
	return func(c *track.Cell) float64 {
		if v := figure(c, s); v.Known {
			return v.Value / unit
		}
		return math.NaN()
	}
}

func meanOf(s track.Signal) reading { return read((*track.Cell).Mean, s, 1) }

// quantity is something to chart.
type quantity struct {
	title, unit string
	value       reading
	low, high   reading // nil where the extremes are not drawn
	reach       float64 // the least that the axis shows
}

func quantities(run *report.Run) []quantity {
	return []quantity{{
		title: "Utilisation", unit: "%", reach: 100,
		value: meanOf(track.Busy),
		low:   read((*track.Cell).Low, track.Busy, 1),
		high:  read((*track.Cell).High, track.Busy, 1),
	}, {
		title: "Memory used", unit: " GiB", reach: float64(run.Capacity.Value) / (1 << 30),
		value: read((*track.Cell).High, smi.MemoryUsed, mebibytesPerGiB),
		low:   read((*track.Cell).Low, smi.MemoryUsed, mebibytesPerGiB),
		high:  read((*track.Cell).High, smi.MemoryUsed, mebibytesPerGiB),
	}, {
		title: "Power", unit: " W",
		value: meanOf(smi.Power),
	}}
}

// lineOf draws a card's timeline in steps.
func lineOf(g *timeline, read reading) chart.Line {
	line := make(chart.Line, 0, 2*len(g.cells))
	for i := range g.cells {
		at := g.cells[i].Within(g.All.Window)
		value := read(&g.cells[i])
		line = append(line, chart.Point{At: at.From - g.origin, Value: value}, chart.Point{At: at.To - g.origin, Value: value})
	}
	return line
}

func (p painter) spread(cards []*timeline, read reading) chart.Spread {
	line := func(i int) chart.Line { return lineOf(cards[i], read) }
	return chart.NewSpread(len(cards), line, p.length)
}

func highest(cards []*timeline, read reading) (top float64, known bool) {
	for _, g := range cards {
		for i := range g.cells {
			if value := read(&g.cells[i]); value >= 0 { // false for NaN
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
		f.Lines = append(f.Lines, trace{g.Label.String(), colourClass(i), scale.Path(lineOf(g, q.value))})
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
		f.Lines = append(f.Lines, trace{g.Label.String(), p.outlierClass(g), scale.Path(lineOf(g, read))})
	}
}

// outlierClass gives a card the same colour in every chart. The first colour is the median's.
func (p painter) outlierClass(g *timeline) string {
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
	add("compute units (SMs) active", "sm", meanOf(smi.SMActive))
	add("tensor cores", "tensor", meanOf(smi.Tensor))
	memory := meanOf(smi.DRAM)
	if _, known := highest(p.cards, memory); !known {
		memory = meanOf(smi.MemoryUtilization)
	}
	add("memory activity", "memory", memory)
	return f
}

func colourClass(position int) string { return fmt.Sprint("c", position) }
