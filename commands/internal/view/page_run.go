package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
)

// pageRun is a run's section of the page.
type pageRun struct {
	Number   int
	Open     bool // of several runs, those that need a look are unfolded
	Headline string
	About    []string
	Split    *timeBars
	Charts   *pageCharts // nil if there is nothing to draw
	Tables   []*pageTable
	Facts    facts
}

// timeBars shows where a run's time went, above the same for its baseline.
type timeBars struct {
	Bars  []timeBar
	Parts []timePart
}

type timeBar struct {
	Name     string
	Segments []timeSegment
}

type timeSegment struct {
	timePart
	Percent float64
}

// timePart is a phrase of the report's second line, with the class that colours it if it is a time.
type timePart struct{ Class, Text string }

func (r Analysis) pageRun(position int, findings []pageFinding) pageRun {
	run := r.Runs[position]
	var baseline *summary.Run
	if r.Comparison != nil && r.Run == run {
		baseline = r.Baseline
	}
	findings = slices.DeleteFunc(slices.Clone(findings), func(f pageFinding) bool { return f.Run != position })

	section := pageRun{
		Number:   position + 1,
		Open:     len(r.Runs) <= mostUnfoldedRuns || len(findings) > 0 || baseline != nil,
		Headline: run.Headline,
		About:    about([]*summary.Run{run}),
		Split:    newTimeBars(run, baseline),
		Charts:   newPageCharts(run, baseline, findings),
		Tables:   r.cardTables(run, findings),
		Facts:    runFacts(run),
	}
	section.Facts.add("logs", true, someNames(run.Files, "log"))
	if baseline != nil {
		section.Facts.add("baseline", true, baseline.Headline+" ("+someNames(baseline.Files, "log")+")")
	}
	return section
}

func newTimeBars(run, baseline *summary.Run) *timeBars {
	bars := &timeBars{}
	longest := run.Duration.Value
	if baseline != nil {
		longest = max(longest, baseline.Duration.Value)
	}
	segments := timeSegments(run, longest)
	for _, text := range timeParts(run) {
		part := timePart{Text: text}
		if at := slices.IndexFunc(segments, func(s timeSegment) bool { return s.Text == text }); at >= 0 {
			part = segments[at].timePart
		}
		bars.Parts = append(bars.Parts, part)
	}
	switch {
	case len(segments) == 0:
	case baseline == nil || baseline.Time == nil:
		bars.Bars = []timeBar{{"", segments}}
	default:
		bars.Bars = []timeBar{{"baseline", timeSegments(baseline, longest)}, {"this run", segments}}
	}
	return bars
}

func timeSegments(run *summary.Run, longest float64) (segments []timeSegment) {
	if run.Time == nil || run.GPUCount == 0 {
		return nil
	}
	for _, share := range timeShares(run.Time) {
		if share.seconds > 0 {
			part := timePart{share.class, share.text()}
			segments = append(segments, timeSegment{part, 100 * share.seconds / longest})
		}
	}
	return segments
}

func (r Analysis) cardTables(run *summary.Run, findings []pageFinding) []*pageTable {
	all := shownCards(run)
	listed := all
	if len(all) > mostListedCards {
		listed = notableCards(all, findings)
	}
	table := newPageTable(cardRows(listed))
	if len(listed) < len(all) {
		table.Note = fmt.Sprintf("These are %d of the %d cards: the worst of each finding, then the least busy. "+
			"The JSON and CSV reports have them all.", len(listed), len(all))
	}
	tables := []*pageTable{table}
	if !r.FirstSample {
		return tables
	}
	for _, g := range listed {
		phases := newPageTable(phaseRows(g.Whole()))
		phases.Caption = g.Label
		tables = append(tables, phases)
	}
	return tables
}

// notableCards chooses those to list of too many.
func notableCards(all []*summary.GPU, findings []pageFinding) (chosen []*summary.GPU) {
	add := func(cards []*summary.GPU) {
		for _, g := range cards {
			if len(chosen) < mostListedCards && !slices.Contains(chosen, g) {
				chosen = append(chosen, g)
			}
		}
	}
	for _, f := range findings {
		worst, _ := firstFew(f.Cards, mostNames)
		add(worst)
	}
	add(slices.SortedStableFunc(slices.Values(all), func(a, b *summary.GPU) int {
		return cmp.Compare(a.Overall.AvgUtilization.Value, b.Overall.AvgUtilization.Value)
	}))
	return chosen
}
