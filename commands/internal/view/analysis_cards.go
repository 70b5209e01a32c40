package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// cardTable gives each run's cards a row each. Of many runs it shows those that the page charts.
func (r Analysis) cardTable(s Style) string {
	var sections []string
	for _, position := range r.ChooseRuns(MostChartedRuns) {
		run := r.Runs[position]
		var out strings.Builder
		if len(r.Runs) > 1 {
			out.WriteString(s.paragraph(s.paint(strong, fmt.Sprintf("Run %d: ", position+1)), run.Headline.String()))
			out.WriteString(s.partsLines(timeTexts(run)))
		}
		if gpus := run.Shown(); len(gpus) == 1 {
			out.WriteString(loneCard(s, gpus[0], run))
		} else {
			out.WriteString(cardGrid(s, gpus, run))
		}
		out.WriteString(factLines(s, "", RunFacts(run)))
		sections = append(sections, out.String())
	}
	if shown := len(sections); shown < len(r.Runs) {
		note := fmt.Sprintf("The cards of %d of the %d runs are shown: the worst and the latest. --format csv has them all.", shown, len(r.Runs))
		sections = append(sections, s.paragraph("", note))
	}
	return strings.Join(sections, "\n")
}

const factWidth = len("utilisation  ")

func factLines(s Style, indent string, f Facts) string {
	var out strings.Builder
	for _, fact := range f {
		out.WriteString(s.paragraph(indent+pad(fact.Name, factWidth), fact.Value))
	}
	return out.String()
}

// loneCard has room to draw its timelines across the page.
func loneCard(s Style, g *report.Card, run *report.Run) string {
	table := s.gridOf(CardRows([]*report.Card{g})).squeeze(0)
	if len(table.headings) == 1 {
		return "" // the card has a name and no figures
	}
	return table.String() + timelineLines(s, "", g.Card, run.Model.Window)
}

func timelineLines(s Style, indent string, c *phases.Card, axis track.Window) string {
	const widest = 60
	to := max(10, min(s.Width-len(indent)-factWidth, widest))
	lines := ""
	if c.Track.Samples() > 1 && c.Whole.High(smi.MemoryUsed).Known {
		lines += indent + pad("memory", factWidth) + memoryLine(s, c, axis, to) + "\n"
	}
	if c.Track.Samples() > 1 && c.Whole.Mean(track.Busy).Known {
		lines += indent + pad("utilisation", factWidth) + utilizationLine(s, c, axis, to) + "\n"
	}
	return lines
}

// cardGrid draws the timelines in whatever room the figures leave.
func cardGrid(s Style, gpus []*report.Card, run *report.Run) string {
	const narrowest, widest = 8, 30
	table := s.gridOf(CardRows(gpus)).squeeze(0)
	type timeline struct {
		heading string
		known   func(*report.Card) bool
		draw    func(s Style, c *phases.Card, axis track.Window, to int) string
	}
	timelines := []timeline{
		{"ACTIVITY", func(g *report.Card) bool { return g.All.Mean(track.Busy).Known }, utilizationLine},
		{"MEMORY", func(g *report.Card) bool { return g.Peak().Known }, memoryLine},
	}
	timelines = slices.DeleteFunc(timelines, func(t timeline) bool {
		return !slices.ContainsFunc(gpus, func(g *report.Card) bool { return g.Track.Samples() > 1 && t.known(g) })
	})
	room := table.room()
	for len(timelines) > 0 && room/len(timelines)-len(gutter) < narrowest {
		timelines = timelines[:len(timelines)-1]
	}
	for _, t := range timelines {
		to := min(room/len(timelines)-len(gutter), widest)
		table.headings = append(table.headings, t.heading)
		for i, g := range gpus {
			table.rows[i] = append(table.rows[i], t.draw(s, g.Card, run.Model.Window, to))
		}
	}
	return table.String()
}
