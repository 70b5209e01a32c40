package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
)

// shownCards is a run's own cards, or what its logs have if it has none.
func shownCards(run *summary.Run) []*summary.GPU {
	if len(run.Cards) == 0 {
		return run.Others
	}
	return run.Cards
}

// cardTable gives each run's cards a row each. Of many runs it shows those that the page charts.
func (r Analysis) cardTable(s Style) string {
	var sections []string
	for _, position := range r.chooseRuns(mostChartedRuns) {
		run := r.Runs[position]
		var out strings.Builder
		if len(r.Runs) > 1 {
			out.WriteString(s.prose(s.paint(strong, fmt.Sprintf("Run %d: ", position+1)), run.Headline))
			out.WriteString(s.partsLines(timeParts(run)))
		}
		if gpus := shownCards(run); len(gpus) == 1 {
			out.WriteString(loneCard(s, gpus[0], run))
		} else {
			out.WriteString(cardGrid(s, gpus, run))
		}
		out.WriteString(factLines(s, "", runFacts(run)))
		sections = append(sections, out.String())
	}
	if shown := len(sections); shown < len(r.Runs) {
		note := fmt.Sprintf("The cards of %d of the %d runs are shown: the worst and the latest. --format csv has them all.", shown, len(r.Runs))
		sections = append(sections, s.prose("", note))
	}
	return strings.Join(sections, "\n")
}

const factWidth = len("utilisation  ")

func factLines(s Style, indent string, f facts) string {
	var out strings.Builder
	for _, fact := range f {
		out.WriteString(s.prose(indent+pad(fact.Name, factWidth), fact.Value))
	}
	return out.String()
}

// loneCard has room to draw its timelines across the page.
func loneCard(s Style, g *summary.GPU, run *summary.Run) string {
	table := s.gridOf(cardRows([]*summary.GPU{g})).squeeze(0)
	if len(table.headings) == 1 {
		return "" // the card has a name and no figures
	}
	return table.String() + timelineLines(s, "", g, axisOf(g, run))
}

func timelineLines(s Style, indent string, g *summary.GPU, axis float64) string {
	const widest = 60
	to := max(10, min(s.Width-len(indent)-factWidth, widest))
	lines := ""
	if g.Samples > 1 && g.Overall.MaxUsed.Known {
		lines += indent + pad("memory", factWidth) + memoryLine(s, g, axis, to) + "\n"
	}
	if g.Samples > 1 && g.Overall.AvgUtilization.Known {
		lines += indent + pad("utilisation", factWidth) + utilizationLine(s, g, axis, to) + "\n"
	}
	return lines
}

// axisOf is the length that a card's timelines span: its run's, so that a card that stops early shows it.
func axisOf(g *summary.GPU, run *summary.Run) float64 {
	return max(run.Duration.Value, g.Offset+g.Length())
}

// cardGrid draws the timelines in whatever room the figures leave.
func cardGrid(s Style, gpus []*summary.GPU, run *summary.Run) string {
	const narrowest, widest = 8, 30
	table := s.gridOf(cardRows(gpus)).squeeze(0)
	type timeline struct {
		heading string
		known   func(*summary.GPU) bool
		draw    func(s Style, g *summary.GPU, axis float64, to int) string
	}
	timelines := []timeline{
		{"ACTIVITY", func(g *summary.GPU) bool { return g.Overall.AvgUtilization.Known }, utilizationLine},
		{"MEMORY", func(g *summary.GPU) bool { return g.Overall.MaxUsed.Known }, memoryLine},
	}
	timelines = slices.DeleteFunc(timelines, func(t timeline) bool {
		return !slices.ContainsFunc(gpus, func(g *summary.GPU) bool { return g.Samples > 1 && t.known(g) })
	})
	room := table.room(-1)
	for len(timelines) > 0 && room/len(timelines)-len(gutter) < narrowest {
		timelines = timelines[:len(timelines)-1]
	}
	for _, t := range timelines {
		to := min(room/len(timelines)-len(gutter), widest)
		table.headings = append(table.headings, t.heading)
		for i, g := range gpus {
			table.rows[i] = append(table.rows[i], t.draw(s, g, axisOf(g, run), to))
		}
	}
	return table.String()
}
