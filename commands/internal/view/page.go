package view

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Analysis
	Facts facts
	Cards []pageCard
}

type pageCard struct {
	*summary.GPU
	Rows   [][]string
	Facts  facts
	Charts []chart
	Ticks  []string
	Hover  []hoverPoint
	// StartUp is the shaded part of each chart, in its units.
	StartUp float64
	Open    bool
}

// chart is drawn in a box of chartWidth by chartHeight, which the page stretches.
type chart struct {
	Title, Class, Top, Middle string
	Band, Line                string // SVG paths: the extremes, and the value
}

type hoverPoint struct {
	X    float64 `json:"x"` // from 0 to 1
	Text string  `json:"text"`
}

const chartWidth, chartHeight = 1000, 100

// HTML writes the report as one page that needs no network.
func (r Analysis) HTML(w io.Writer) error {
	t, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{Analysis: r, Facts: combinedFacts(r.Combined)}
	for _, g := range r.GPUs {
		card := newPageCard(g)
		card.Open = g.Counted && len(r.GPUs) <= 16
		p.Cards = append(p.Cards, card)
	}
	return t.Execute(w, p)
}

func newPageCard(g *summary.GPU) pageCard {
	card := pageCard{GPU: g, Rows: phaseRows(g), Facts: cardFacts(g)}
	for i, heading := range card.Rows[0] {
		card.Rows[0][i] = strings.TrimPrefix(heading, ">")
	}
	length := max(g.Length(), 1e-9)
	if g.Production != nil {
		card.StartUp = math.Round(chartWidth * g.WorkAt() / length)
	}
	moment := func(at float64) string {
		if g.Duration.Known {
			return words.Duration(at)
		}
		return fmt.Sprintf("sample %.0f", at+1)
	}
	for quarter := range 5 {
		card.Ticks = append(card.Ticks, moment(g.Length()*float64(quarter)/4))
	}

	if g.Overall.MaxUsed.Known {
		top := max(g.Capacity(), g.Overall.MaxUsed.Value, 1<<20)
		card.Charts = append(card.Charts, newChart(g, chart{Title: "Memory used", Class: "memory", Top: words.Size(top), Middle: words.Size(top / 2)},
			float64(top)/(1<<20), func(p summary.Point) [3]float32 { return [...]float32{p.UsedLow, p.UsedHigh, p.UsedHigh} }))
	}
	if g.Overall.AvgUtilization.Known {
		card.Charts = append(card.Charts, newChart(g, chart{Title: "Utilisation", Class: "utilisation", Top: "100%", Middle: "50%"},
			100, func(p summary.Point) [3]float32 {
				return [...]float32{p.UtilizationLow, p.Utilization, p.UtilizationHigh}
			}))
	}
	watts := 0.0
	for _, p := range g.Timeline {
		if float64(p.Power) > watts {
			watts = math.Ceil(float64(p.Power)/100) * 100
		}
		parts := []string{moment(float64(p.At))}
		for _, reading := range []struct {
			format    string
			low, high float32
		}{{"%s MiB", p.UsedLow, p.UsedHigh}, {"%s%% utilised", p.UtilizationLow, p.UtilizationHigh}, {"%s W", p.Power, p.Power}} {
			value := fmt.Sprintf("%.0f", reading.high)
			if reading.low < reading.high {
				value = fmt.Sprintf("%.0f–%s", reading.low, value)
			}
			if !math.IsNaN(float64(reading.high)) {
				parts = append(parts, fmt.Sprintf(reading.format, value))
			}
		}
		card.Hover = append(card.Hover, hoverPoint{math.Round(1e4*float64(p.At)/length) / 1e4, strings.Join(parts, " · ")})
	}
	if watts > 0 {
		card.Charts = append(card.Charts, newChart(g, chart{Title: "Power", Class: "power", Top: fmt.Sprint(watts, " W"), Middle: fmt.Sprint(watts/2, " W")},
			watts, func(p summary.Point) [3]float32 { return [...]float32{p.Power, p.Power, p.Power} }))
	}
	return card
}

// newChart traces the low, middle and high values of each point, and breaks off where the log has none.
func newChart(g *summary.GPU, c chart, top float64, values func(summary.Point) [3]float32) chart {
	var (
		band, line strings.Builder
		stretch    [3][]string
	)
	finish := func() {
		if len(stretch[1]) > 0 {
			slices.Reverse(stretch[0])
			fmt.Fprintf(&line, "M%sh0", strings.Join(stretch[1], " "))
			fmt.Fprintf(&band, "M%s %sZ", strings.Join(stretch[2], " "), strings.Join(stretch[0], " "))
		}
		stretch = [3][]string{}
	}
	for _, p := range g.Timeline {
		v := values(p)
		unknown := math.IsNaN(float64(v[1]))
		if unknown {
			finish()
		}
		for k := 0; k < len(v) && !unknown; k++ {
			x, y := chartWidth*float64(p.At)/max(g.Length(), 1e-9), chartHeight*(1-float64(v[k])/top)
			stretch[k] = append(stretch[k], fmt.Sprintf("%.0f,%.1f", x, y))
		}
	}
	finish()
	c.Band, c.Line = band.String(), line.String()
	return c
}
