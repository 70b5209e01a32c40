package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
)

// pageRun is a run's section of the page.
type pageRun struct {
	Number   int
	Open     bool // of several runs, those that need a look are unfolded
	Headline string
	About    []string
	Split    *timeBars
	Groups   []where.Group // of processes that stood at one place
	HotLines *pageTable    // nil if the run has none
	Charts   *pageCharts   // nil if there is nothing to draw
	Tables   []pageTable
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

func (p page) section(position int) pageRun {
	run := p.Runs[position]
	var baseline *report.Run
	if p.Comparison != nil && p.Run == run {
		baseline = p.Baseline
	}
	findings := slices.DeleteFunc(slices.Clone(p.Shown), func(f pageFinding) bool { return f.Run != position })

	section := pageRun{
		Number:   position + 1,
		Open:     len(p.Runs) <= mostUnfoldedRuns || len(findings) > 0 || baseline != nil,
		Headline: run.Headline.String(),
		About:    about([]*report.Run{run}),
		Split:    newTimeBars(run, baseline),
		Groups:   run.Groups,
		HotLines: hotLinesTable(run.HotLines),
		Charts:   newPageCharts(run, baseline, findings),
		Tables:   p.cardTables(run),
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

func (p page) cardTables(run *report.Run) []pageTable {
	cards := run.Shown()
	var note string
	if len(cards) > mostListedCards {
		note = fmt.Sprintf("These are the least busy %d of the %d cards. The JSON and CSV reports have them all.", mostListedCards, len(cards))
		cards = slices.SortedStableFunc(slices.Values(cards), func(a, b *report.Card) int {
			return cmp.Compare(a.All.Mean(track.Busy).Value, b.All.Mean(track.Busy).Value)
		})[:mostListedCards]
	}
	tables := []pageTable{{Rows: view.CardRows(cards), Note: note}}
	if p.FirstSample {
		for _, g := range cards {
			tables = append(tables, pageTable{Caption: g.Label.String(), Rows: view.PhaseRows(g.GPU)})
		}
	}
	return tables
}
