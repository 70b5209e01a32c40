// Package board keeps what `gpu bound` knows about each card, in constant memory.
package board

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Status is the answer for one card.
type Status struct {
	Index    int             `json:"index"`
	UUID     string          `json:"uuid,omitempty"`
	Name     string          `json:"name,omitempty"`
	Verdict  verdict.Verdict `json:"verdict"`
	Basis    verdict.Basis   `json:"basis"`
	Flags    []verdict.Flag  `json:"flags"`
	Metrics  Metrics         `json:"metrics"`
	Evidence string          `json:"evidence"`
	Missing  []string        `json:"missing"`
	Advice   string          `json:"advice"`
	Differs  string          `json:"differs,omitempty"` // how it stands out from the other busy cards
	Stale    bool            `json:"stale,omitempty"`
	Stuck    bool            `json:"counters_stuck,omitempty"`
	Unsteady bool            `json:"unsteady,omitempty"` // the load started or stopped within the window
	// The rest is set for a saved log, whose verdict is the commonest one while the card worked.
	NotOwn bool            `json:"not_used_by_job,omitempty"`
	File   string          `json:"file,omitempty"`
	Shares []verdict.Share `json:"verdicts,omitempty"`

	smActive float64
}

// Board is the cards of one machine or one log.
type Board struct {
	Counters   []smi.Field
	Thresholds verdict.Thresholds
	History    int // samples in the averages and maxima
	// OneShot gives what the rules say now, rather than a verdict held steady over time.
	OneShot bool

	cards     []*card
	warmingUp bool
}

type card struct {
	smi.Identity
	tracker verdict.Tracker
	history history
	absent  bool // from the latest tick
}

func (b *Board) fields() []smi.Field {
	return append([]smi.Field{
		smi.Utilization, smi.MemoryUtilization, smi.Power, smi.PowerLimit,
		smi.Temperature, smi.MemoryTemperature, smi.MemoryUsed, smi.MemoryTotal,
	}, b.Counters...)
}

// Expect lists a card before its first sample, at the next position.
func (b *Board) Expect(id smi.Identity) {
	b.cards = append(b.cards, &card{
		Identity: id, absent: true,
		tracker: verdict.Tracker{Thresholds: b.Thresholds},
		history: history{fields: b.fields(), capacity: max(b.History, verdict.WindowSeconds)},
	})
}

// Len is the number of cards.
func (b *Board) Len() int { return len(b.cards) }

// Add takes a sample of the card at a position.
func (b *Board) Add(position int, s *smi.Sample) {
	c := b.cards[position]
	c.tracker.Add(s)
	c.absent = false
	c.history.add(s, c.tracker.Stuck())
}

// Tick takes a round of live samples. Cards that are not in it become stale.
func (b *Board) Tick(t smi.Tick) {
	b.warmingUp = t.WarmingUp
	for position, c := range b.cards {
		at := slices.IndexFunc(t.Samples, func(s smi.Sample) bool { return s.Index == c.Index })
		if c.absent = at < 0 || isLost(&t.Samples[at]); !c.absent {
			b.Add(position, &t.Samples[at])
		}
	}
}

func isLost(s *smi.Sample) bool {
	return !s.HasCounters() && !slices.ContainsFunc([]smi.Field{smi.Utilization, smi.MemoryUsed, smi.Power, smi.Temperature},
		func(f smi.Field) bool { return s.Reading(f).Known })
}

// Statuses gives every card's answer.
func (b *Board) Statuses() []Status {
	statuses := make([]Status, len(b.cards))
	for i, c := range b.cards {
		statuses[i] = b.status(c)
	}
	markOutliers(statuses)
	return statuses
}

func (b *Board) status(c *card) Status {
	d := c.tracker.Steady()
	if b.OneShot {
		d = c.tracker.Latest()
	}
	if c.absent {
		d = verdict.Diagnosis{Verdict: verdict.Unknown, Basis: verdict.Coarse}
	}
	s := describe(c.Identity, d)
	s.Unsteady = d.Unsteady && b.OneShot
	for i, f := range c.history.fields {
		mean, _ := c.history.stats(i, verdict.WindowSeconds)
		if c.absent || d.Basis == verdict.Coarse && slices.Contains(b.Counters, f) {
			mean = smi.Optional[float64]{}
		}
		s.Metrics = append(s.Metrics, Metric{f, mean})
	}
	switch {
	case c.absent:
		s.Stale, s.Advice = true, "There is no current reading of this card."
	case d.Basis == verdict.Coarse && b.warmingUp && !b.OneShot:
		s.Verdict, s.Evidence, s.Advice = verdict.Unknown, "warming up", "Waiting for the first counters."
	case d.Basis == verdict.Coarse && c.tracker.Stuck():
		s.Stuck, s.Missing = true, []string{"GPM counters, which read 0 while the card is busy"}
	}
	return s
}

func describe(id smi.Identity, d verdict.Diagnosis) Status {
	s := Status{
		Index: id.Index.Value, UUID: id.UUID, Name: id.Name, Verdict: d.Verdict, Basis: d.Basis,
		Flags: append([]verdict.Flag{}, d.Flags...), Evidence: d.Evidence(), Advice: d.Advice(),
		Missing: append([]string{}, d.Missing()...), smActive: d.Mean.Get(verdict.SM).Value,
	}
	if d.Basis == verdict.Coarse {
		s.Missing = []string{"GPM counters"}
	}
	return s
}

// Gauge is one reading now and over the history.
type Gauge struct {
	Field         smi.Field
	Now, Avg, Max smi.Optional[float64]
}

// Detail gives the gauges and the trail of the card at a position.
func (b *Board) Detail(position int) (gauges []Gauge, trail []verdict.Readings) {
	c := b.cards[position]
	for i, f := range c.history.fields {
		g := Gauge{Field: f}
		g.Avg, g.Max = c.history.stats(i, b.History)
		if !c.absent {
			g.Now, _ = c.history.stats(i, 1)
		}
		gauges = append(gauges, g)
	}
	return gauges, slices.Clone(c.tracker.Trail())
}
