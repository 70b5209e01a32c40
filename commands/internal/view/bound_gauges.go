package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	gaugeLabelWidth = 7
	tallestChart    = 6
)

// scaledGauge is a reading with the value that fills its bar, or 0 if that is not known.
type scaledGauge struct {
	cardstatus.Gauge
	full float64
}

// link is the two directions of a connection.
type link struct {
	name   string
	rx, tx cardstatus.Gauge
}

// gauges draws the bars, the links and the history, and leaves out the last of these that do not fit.
func (l boundScreen) gauges(s Style, to, height int) []string {
	var lines []string
	for _, g := range l.barGauges() {
		lines = append(lines, s.gaugeBar(g, to))
	}
	lines = append(lines, l.otherCounters()...)
	links := l.links()
	lines = append(lines, linkLines(links, len(lines)+len(links) <= height)...)
	if hidden := len(lines) - height; hidden > 0 {
		return append(lines[:height-1], s.paint(faint, fmt.Sprintf("%d more on a taller screen", hidden+1)))
	}

	charted := l.chartGauges()
	chartsFit := func() bool { return len(charted) > 0 && height-len(lines) > len(charted) }
	onlyChartsFit := height-len(lines) == len(charted)+1
	if len(lines) < height && !onlyChartsFit {
		lines = slices.Insert(lines, 0, s.paint(faint, fmt.Sprintf("%*s", to, "now avg/max")))
	}
	if chartsFit() {
		lines = append(lines, s.history(charted, to, height-len(lines))...)
	}
	return lines
}

// barGauges are the counters if the card has them, and what every card gives otherwise.
func (l boundScreen) barGauges() []scaledGauge {
	if l.selected.Basis == verdict.Coarse {
		return []scaledGauge{l.scaled(smi.Utilization), l.scaled(smi.MemoryUtilization), l.scaled(smi.Power), l.scaled(smi.SMClock)}
	}
	var gauges []scaledGauge
	for _, g := range l.selected.Detail.Gauges {
		switch {
		case g.Field == smi.Engine && !g.Max.Known:
			gauges = append(gauges, l.scaled(smi.Utilization)) // which the verdict uses instead
		case g.Field.IsCounter() && g.Field.Unit() == "%":
			gauges = append(gauges, scaledGauge{g, 100})
		}
	}
	return gauges
}

func (l boundScreen) chartGauges() []scaledGauge {
	gauges := []scaledGauge{l.scaled(smi.Utilization), l.scaled(smi.Power), l.scaled(smi.SMClock)}
	return slices.DeleteFunc(gauges, func(g scaledGauge) bool { return !g.Max.Known })
}

func (l boundScreen) scaled(f smi.Field) scaledGauge {
	g := scaledGauge{Gauge: l.selected.Detail.Gauge(f), full: 100}
	switch f {
	case smi.Power:
		g.full = l.selected.Detail.Gauge(smi.PowerLimit).Max.Value
	case smi.SMClock:
		g.full = l.selected.Detail.Gauge(smi.MaxSMClock).Max.Value
	}
	return g
}

// gaugeBar gives a reading as a percentage of its full scale, or in its own unit if it has none.
func (s Style) gaugeBar(g scaledGauge, to int) string {
	if g.full <= 0 {
		return fmt.Sprintf("%-*s %s", gaugeLabelWidth, g.Label, number(g.Now, "%.0f "+g.Field.Unit()))
	}
	percent := func(v smi.Optional[float64], format string) string {
		v.Value *= 100 / g.full
		return number(v, format)
	}
	const figuresWidth = len(" 100% 100/100")
	bar := s.bar(accent, g.Now.Value/g.full, max(1, to-gaugeLabelWidth-1-figuresWidth))
	spread := s.paint(faint, fmt.Sprintf("%3s/%-3s", percent(g.Avg, "%.0f"), percent(g.Max, "%.0f")))
	return fmt.Sprintf("%-*s %s %4s %s", gaugeLabelWidth, g.Label, bar, percent(g.Now, "%.0f%%"), spread)
}

// otherCounters are those that --metrics asked for and that are no percentage and no whole link.
func (l boundScreen) otherCounters() []string {
	var lines []string
	for _, g := range l.selected.Detail.Gauges {
		if !g.Field.IsCounter() || g.Field.Unit() == "%" || slices.Contains(verdict.AllCounters(), g.Field) {
			continue
		}
		value := number(g.Now, "%.0f")
		if g.Field.Unit() == "MiB/s" {
			value = linkRate(g.Now)
		}
		lines = append(lines, fmt.Sprintf("%-*s %s", gaugeLabelWidth, g.Label, value))
	}
	return lines
}

func (l boundScreen) links() []link {
	d := l.selected.Detail
	links := []link{
		{"PCIe", d.Gauge(smi.PCIeRX), d.Gauge(smi.PCIeTX)},
		{"NVLink", d.Gauge(smi.NVLinkRX), d.Gauge(smi.NVLinkTX)},
		{"to CPU", d.Gauge(smi.CPULinkRX), d.Gauge(smi.CPULinkTX)},
	}
	if l.selected.Basis == verdict.Coarse {
		links = links[:1]
	}
	if l.selected.Basis == verdict.Coarse || !links[0].measured() {
		links[0] = link{"PCIe", d.Gauge(smi.SampledPCIeRX), d.Gauge(smi.SampledPCIeTX)}
	}
	return slices.DeleteFunc(links, func(k link) bool { return !k.measured() })
}

func (k link) measured() bool { return k.rx.Max.Known || k.tx.Max.Known }

// linkLines gives each link a line, or where there is no room two links a line with their busier directions.
func linkLines(links []link, roomy bool) []string {
	var lines []string
	for i, k := range links {
		if roomy {
			lines = append(lines, fmt.Sprintf("%-*s in %-12s out %s", gaugeLabelWidth, k.name, linkRate(k.rx.Now), linkRate(k.tx.Now)))
			continue
		}
		busier := k.rx.Now
		if k.tx.Now.Value > busier.Value {
			busier = k.tx.Now
		}
		cell := fmt.Sprintf("%-*s %-12s", gaugeLabelWidth, k.name, linkRate(busier))
		if i%2 == 0 {
			lines = append(lines, cell)
		} else {
			lines[i/2] += cell
		}
	}
	return lines
}

func linkRate(mebibytes smi.Optional[float64]) string { return written(mebibytes, words.Rate) }

// history draws a chart of each gauge under a caption, with the latest sample on the right.
func (s Style) history(gauges []scaledGauge, to, height int) []string {
	const valueWidth = len(" 1980 MHz")
	columns := max(1, to-gaugeLabelWidth-1-valueWidth)
	var lines []string
	if height > 2*len(gauges)+1 {
		lines = append(lines, "")
	}
	caption := fmt.Sprintf("%*s last %d samples", gaugeLabelWidth, "", columns)
	lines = append(lines, s.paint(faint, caption))

	rows := min((height-len(lines))/len(gauges), tallestChart)
	spaced := rows > 2 // so that full charts do not run together
	if spaced {
		rows--
	}
	for _, g := range gauges {
		chart := s.areaChart(g.Recent, max(g.full, g.Max.Value, 1), columns, rows)
		for i, row := range chart {
			label, value := "", ""
			if i == len(chart)-1 {
				label = g.Label
				value = number(g.Now, "%.0f") + " " + g.Field.Unit()
			}
			lines = append(lines, strings.TrimRight(fmt.Sprintf("%-*s %s %s", gaugeLabelWidth, label, s.paint(accent, row), value), " "))
		}
		if spaced {
			lines = append(lines, "")
		}
	}
	return lines
}
