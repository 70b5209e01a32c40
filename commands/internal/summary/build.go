package summary

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
)

// Build makes one report of the cards of any number of logs, and returns remarks on how they fit
// together. A card that keep refuses is left out, but still shows where a recorded job ran.
func Build(gpus []*GPU, keep func(smi.Identity) bool) (Report, []string) {
	report := Report{Runs: []*Run{}, Findings: []Finding{}, GPUs: []*GPU{}}
	var unseenOn []string
	var runs []material
	for _, together := range groupRuns(logsOf(gpus)) {
		cards := countOnce(together)
		unseenOn = append(unseenOn, narrowToJob(cards)...)
		cards = slices.DeleteFunc(cards, func(g *GPU) bool { return keep != nil && !keep(g.Identity()) })
		if len(cards) == 0 {
			continue
		}
		sortCards(cards)
		for i, label := range logs.Labels(asCards(cards)) {
			cards[i].Label = cards[i].withAllRanks(label)
		}
		report.GPUs = append(report.GPUs, cards...)
		runs = append(runs, divide(material{together, cards})...)
	}
	slices.SortStableFunc(runs, func(a, b material) int { return a.logs[0].start.Compare(b.logs[0].start) })
	for _, m := range runs {
		report.addRun(m)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return worseFirst(a.Severity, b.Severity) })
	slices.SortStableFunc(report.Folded, func(a, b Folded) int { return worseFirst(a.Severity, b.Severity) })
	for i, name := range logs.ShortFiles(asCards(report.GPUs)) {
		report.GPUs[i].ShortFile = name
	}
	counted := slices.DeleteFunc(slices.Clone(report.GPUs), func(g *GPU) bool { return !g.Counted })
	report.Combined = combine(counted)
	return report, unseenRemarks(unseenOn)
}

func (r *Report) addRun(m material) {
	position := len(r.Runs)
	run := newRun(position, m.logs, m.cards)
	findings := run.findings(position)
	folded := fold(findings)
	run.Headline = run.headline(folded)

	r.Runs = append(r.Runs, run)
	r.Findings = append(r.Findings, findings...)
	r.Folded = append(r.Folded, folded...)
}

func asCards(gpus []*GPU) []logs.Card {
	cards := make([]logs.Card, len(gpus))
	for i, g := range gpus {
		cards[i] = logs.Card{Identity: g.Identity(), Rank: g.Rank, File: g.File}
	}
	return cards
}

func sortCards(gpus []*GPU) {
	slices.SortStableFunc(gpus, func(a, b *GPU) int {
		return cmp.Or(knownFirst(a.Rank, b.Rank), cmp.Compare(a.Host, b.Host), cmp.Compare(a.File, b.File), knownFirst(a.Index, b.Index))
	})
}

func knownFirst(a, b smi.Optional[int]) int {
	return cmp.Or(trueFirst(a.Known, b.Known), cmp.Compare(a.Value, b.Value))
}

func unseenRemarks(hosts []string) []string {
	hosts = distinct(hosts)
	switch len(hosts) {
	case 0:
		return nil
	case 1:
		return []string{"the job was never seen on any card of " + cmp.Or(hosts[0], "its host") + ", so all recorded cards count"}
	}
	return []string{fmt.Sprintf("the job was never seen on any card of %d hosts, such as %s, so all their recorded cards count", len(hosts), hosts[0])}
}

// distinct sorts the names and drops repeats. It never returns nil.
func distinct(names []string) []string {
	names = append([]string{}, names...)
	slices.Sort(names)
	return slices.Compact(names)
}
