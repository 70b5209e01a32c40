package board

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// spell is the time that a card spent under one verdict, on one basis.
type spell struct{ sums, known []float64 }

type spellKey struct {
	basis   verdict.Basis
	verdict verdict.Verdict
}

type loggedCard struct {
	tracker   verdict.Tracker
	run       verdict.Run
	spells    map[spellKey]spell
	flags     []verdict.Flag
	usedByJob bool
}

// Review gives each card of a saved log its share of time under each verdict. The metrics are
// means over the time under the card's own verdict. Identify names the card at a position.
func (b *Board) Review(log *smilog.Reader, identify func(position int) smi.Identity) ([]Status, error) {
	var cards []*loggedCard
	fields := b.fields()
	for log.Next() {
		for log.Card() >= len(cards) {
			cards = append(cards, &loggedCard{tracker: verdict.Tracker{Thresholds: b.Thresholds}, spells: map[spellKey]spell{}})
		}
		cards[log.Card()].add(log.Sample(), fields)
	}
	if err := log.Err(); err != nil {
		return nil, err
	}
	jobSeen := slices.ContainsFunc(cards, func(c *loggedCard) bool { return c.usedByJob })
	statuses := make([]Status, len(cards))
	for i, c := range cards {
		statuses[i] = c.status(identify(i), fields)
		statuses[i].NotOwn = jobSeen && !c.usedByJob
	}
	markOutliers(statuses)
	return statuses, nil
}

func (c *loggedCard) add(s *smi.Sample, fields []smi.Field) {
	c.tracker.Add(s)
	d := c.tracker.Steady()
	c.run.Add(d)
	c.usedByJob = c.usedByJob || s.Reading(smi.JobMemory).Value > 0
	key := spellKey{d.Basis, d.Verdict}
	if c.spells[key].sums == nil {
		c.spells[key] = spell{make([]float64, len(fields)), make([]float64, len(fields))}
	}
	spell := c.spells[key]
	for i, f := range fields {
		if v, known := s.Get(f); known && (f < smi.Engine || d.Basis == verdict.Counters) {
			spell.sums[i], spell.known[i] = spell.sums[i]+v, spell.known[i]+1
		}
	}
	for _, flag := range d.Flags {
		if !slices.Contains(c.flags, flag) {
			c.flags = append(c.flags, flag)
		}
	}
}

func (c *loggedCard) status(id smi.Identity, fields []smi.Field) Status {
	const mostlyIdle = 80 // % of the log; short of that, the work is what needs explaining
	tally, basis := c.run.Tally()
	shares := tally.Shares()
	main := shares[0].Verdict
	if main == verdict.Idle && shares[0].Percent < mostlyIdle {
		main = shares[1].Verdict
	}
	spell, ok := c.spells[spellKey{basis, main}]
	if !ok { // all its idle time had counters, which the coarse answer has taken over
		spell = c.spells[spellKey{verdict.Counters, main}]
	}

	var (
		means   smi.Sample
		metrics Metrics
	)
	for i, f := range fields {
		if spell.known[i] > 0 {
			means.Set(f, math.Round(100*spell.sums[i]/spell.known[i])/100)
		}
		metrics = append(metrics, Metric{f, means.Reading(f)})
	}
	t := verdict.Tracker{Thresholds: verdict.Defaults()}
	t.Add(&means)
	s := describe(id, verdict.Diagnosis{Verdict: main, Basis: basis, Flags: c.flags, Mean: t.Latest().Mean})
	s.Metrics, s.Shares = metrics, shares
	return s
}
