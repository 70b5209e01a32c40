package board

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// spell is the time that a card spent under one verdict, on one basis.
type spell struct {
	samples     int
	sums, known []float64
}

type spellKey struct {
	basis   verdict.Basis
	verdict verdict.Verdict
}

type loggedCard struct {
	tracker verdict.Tracker
	spells  map[spellKey]*spell
	flags   []verdict.Flag
}

// Numbered gives a card of a log its position as index, if the log has none.
func Numbered(id smi.Identity, position int) smi.Identity {
	if !id.Index.Known {
		id.Index = smi.Some(position)
	}
	return id
}

// Review gives each card of a saved log its share of time under each verdict. The metrics are
// means over the time under the commonest one.
func (b *Board) Review(log *smilog.Reader) ([]Status, error) {
	var cards []*loggedCard
	fields := b.fields()
	for log.Next() {
		for log.Card() >= len(cards) {
			cards = append(cards, &loggedCard{tracker: verdict.Tracker{Thresholds: b.Thresholds}, spells: map[spellKey]*spell{}})
		}
		cards[log.Card()].add(log.Sample(), fields)
	}
	if err := log.Err(); err != nil {
		return nil, err
	}
	var statuses []Status
	for i, c := range cards {
		statuses = append(statuses, c.status(Numbered(log.Cards()[i].Identity, i), fields))
	}
	markOutliers(statuses)
	return statuses, nil
}

func (c *loggedCard) add(s *smi.Sample, fields []smi.Field) {
	c.tracker.Add(s)
	d := c.tracker.Steady()
	key := spellKey{d.Basis, d.Verdict}
	if c.spells[key] == nil {
		c.spells[key] = &spell{sums: make([]float64, len(fields)), known: make([]float64, len(fields))}
	}
	spell := c.spells[key]
	spell.samples++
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
	// Where counters speak for the log, the seconds before they warmed up do not count. Counters
	// that only ever say idle beside coarse signs of work are stuck at 0, and do not speak for it.
	const warmUp = 5 // samples
	tallies := map[verdict.Basis]verdict.Tally{verdict.Counters: {}, verdict.Coarse: {}}
	coarseWork := 0
	for key, spell := range c.spells {
		if tallies[key.basis][key.verdict] = spell.samples; key.basis == verdict.Coarse && key.verdict != verdict.Idle {
			coarseWork += spell.samples
		}
	}
	basis, counted := verdict.Counters, tallies[verdict.Counters]
	if idle := counted[verdict.Idle]; len(counted) == 0 || len(counted) == 1 && idle > 0 && coarseWork > warmUp {
		basis = verdict.Coarse
		tallies[basis][verdict.Idle] += idle
	}
	shares := tallies[basis].Shares()
	commonest := c.spells[spellKey{basis, shares[0].Verdict}]
	if commonest == nil {
		commonest = c.spells[spellKey{verdict.Counters, verdict.Idle}]
	}

	var (
		means   smi.Sample
		metrics Metrics
	)
	for i, f := range fields {
		if commonest.known[i] > 0 {
			means.Set(f, math.Round(100*commonest.sums[i]/commonest.known[i])/100)
		}
		metrics = append(metrics, Metric{f, means.Reading(f)})
	}
	s := describe(id, verdict.Diagnosis{Verdict: shares[0].Verdict, Basis: basis, Flags: c.flags, Mean: verdict.Read(&means)})
	s.Metrics, s.Shares = metrics, shares
	return s
}
