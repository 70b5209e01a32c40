package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

// pageRun is a run's section of the page.
type pageRun struct {
	Number   int
	Open     bool // of several runs, those that need a look are unfolded
	Headline string
	About    []string
	Split    *timeBars
	Stacks   []pageStack
	HotLines *pageTable  // nil if the run has none
	Charts   *pageCharts // nil if there is nothing to draw
	Tables   []*pageTable
	Facts    view.Facts
}

// timeBars shows where a run's time went, above the same for its baseline.
type timeBars struct {
	Bars  []timeBar
	Parts []view.TimePart
}

type timeBar struct {
	Name     string
	Segments []timeSegment
}

type timeSegment struct {
	view.TimePart
	Percent float64
}

func (r source) pageRun(position int, findings []pageFinding) pageRun {
	run := r.Runs[position]
	var baseline *report.Run
	if r.Comparison != nil && r.Run == run {
		baseline = r.Baseline
	}
	findings = slices.DeleteFunc(slices.Clone(findings), func(f pageFinding) bool { return f.Run != position })

	section := pageRun{
		Number:   position + 1,
		Open:     len(r.Runs) <= mostUnfoldedRuns || len(findings) > 0 || baseline != nil,
		Headline: run.Headline.String(),
		About:    about([]*report.Run{run}),
		Split:    newTimeBars(run, baseline),
		Stacks:   pageStacks(run.Groups),
		HotLines: hotLinesTable(run.HotLines),
		Charts:   newPageCharts(run, baseline, findings),
		Tables:   r.cardTables(run, findings),
		Facts:    view.RunFacts(run),
	}
	section.Facts.Add("logs", true, someNames(run.Files, "log"))
	if baseline != nil {
		section.Facts.Add("baseline", true, baseline.Headline.String()+" ("+someNames(baseline.Files, "log")+")")
	}
	return section
}

func newTimeBars(run, baseline *report.Run) *timeBars {
	bars := &timeBars{}
	longest := run.Duration.Value
	if baseline != nil {
		longest = max(longest, baseline.Duration.Value)
	}
	segments := timeSegments(run, longest)
	bars.Parts = view.TimeParts(run)
	switch {
	case len(segments) == 0:
	case baseline == nil || baseline.Time == nil:
		bars.Bars = []timeBar{{"", segments}}
	default:
		bars.Bars = []timeBar{{"baseline", timeSegments(baseline, longest)}, {"this run", segments}}
	}
	return bars
}

func timeSegments(run *report.Run, longest float64) (segments []timeSegment) {
	for _, part := range view.TimeParts(run) {
		if part.Seconds > 0 {
			segments = append(segments, timeSegment{part, 100 * part.Seconds / longest})
		}
	}
	return segments
}

func (r source) cardTables(run *report.Run, findings []pageFinding) []*pageTable {
	all := run.Shown()
	listed := all
	if len(all) > mostListedCards {
		listed = notableCards(all, findings)
	}
	table := newPageTable(view.CardRows(listed))
	if len(listed) < len(all) {
		table.Note = fmt.Sprintf("These are %d of the %d cards: the worst of each finding, then the least busy. "+
			"The JSON and CSV reports have them all.", len(listed), len(all))
	}
	tables := []*pageTable{table}
	if !r.FirstSample {
		return tables
	}
	for _, g := range listed {
		phases := newPageTable(view.PhaseRows(g.GPU))
		phases.Caption = g.Label.String()
		tables = append(tables, phases)
	}
	return tables
}

// notableCards chooses those to list of too many.
func notableCards(all []*report.Card, findings []pageFinding) (chosen []*report.Card) {
	add := func(cards []*report.Card) {
		for _, g := range cards {
			if len(chosen) < mostListedCards && !slices.Contains(chosen, g) {
				chosen = append(chosen, g)
			}
		}
	}
	for _, f := range findings {
		worst, _ := view.FirstFew(f.Cards, mostNames)
		add(worst)
	}
	add(slices.SortedStableFunc(slices.Values(all), func(a, b *report.Card) int {
		return cmp.Compare(a.All.Mean(track.Busy).Value, b.All.Mean(track.Busy).Value)
	}))
	return chosen
}
