package cardstatus

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// chartSamples is more than the widest chart has room for.
const chartSamples = 100

// Monitor follows the present state of some cards.
type Monitor struct {
	Options
	Sight HostSight
	// OneShot gives what the rules say now, rather than a verdict held steady over time.
	OneShot bool

	cards     []*monitoredCard
	warmingUp bool
}

type monitoredCard struct {
	smi.Identity
	label string
	// whyUnknown is what is known to keep the card from giving readings.
	whyUnknown string
	tracker    verdict.Tracker
	history    history
	host       [verdict.TrailSeconds]hostcause.Means // a ring, in step with the history
	absent     bool                                  // from the latest tick
}

// Expect lists a card before its first sample, at the next position.
func (m *Monitor) Expect(id smi.Identity, label string) {
	m.cards = append(m.cards, &monitoredCard{
		Identity: id,
		label:    label,
		absent:   true,
		tracker:  verdict.Tracker{Thresholds: m.Thresholds},
		history:  history{columns: m.columns(), capacity: max(m.History, chartSamples)},
	})
}

// ExpectCards lists the cards of the live machine.
func (m *Monitor) ExpectCards(cards []smi.Card) {
	for _, card := range cards {
		m.Expect(card.Identity(), fmt.Sprint("GPU ", card.Index))
		m.cards[len(m.cards)-1].whyUnknown = whyUnknown(card)
	}
}

func whyUnknown(card smi.Card) string {
	switch {
	case card.NeedsReset:
		return "The card needs a reset, and gives no readings until it has had one. Ask whoever runs the machine."
	case card.MIG:
		return "Too little was measured to say: under MIG a card gives no utilisation, so it takes GPM counters."
	}
	return ""
}

// Len is the number of cards.
func (m *Monitor) Len() int { return len(m.cards) }

// Add takes a sample of the card at a position.
func (m *Monitor) Add(position int, s *smi.Sample) {
	c := m.cards[position]
	c.absent = false
	if !c.tracker.Add(s) {
		return
	}
	host := &c.host[c.history.added%len(c.host)]
	*host = hostcause.Means{}
	host.Add(s, 1)
	c.history.add(s, c.tracker.Stuck())
}

// Tick takes a round of live samples. Cards that are not in it become stale.
func (m *Monitor) Tick(t smi.Tick) {
	m.warmingUp = t.WarmingUp
	byIndex := make(map[int]*smi.Sample, len(t.Samples))
	for i := range t.Samples {
		byIndex[t.Samples[i].Index.Value] = &t.Samples[i]
	}
	for position, c := range m.cards {
		if s := byIndex[c.Index.Value]; s != nil && hasReadings(s) {
			m.Add(position, s)
		} else {
			c.absent = true
		}
	}
}

func hasReadings(s *smi.Sample) bool {
	known := func(f smi.Field) bool { return s.Reading(f).Known }
	return s.HasCounters() || slices.ContainsFunc([]smi.Field{smi.Utilization, smi.MemoryUsed, smi.Power, smi.Temperature}, known)
}

// Statuses gives every card's answer.
func (m *Monitor) Statuses() []Status { return m.statusesOf(m.cards) }

func (m *Monitor) statusesOf(cards []*monitoredCard) []Status {
	statuses := make([]Status, len(cards))
	for i, c := range cards {
		statuses[i] = m.status(c)
	}
	markOutliers(statuses, &m.Thresholds)
	return statuses
}

func (m *Monitor) status(c *monitoredCard) Status {
	d := c.tracker.Steady()
	switch {
	case c.absent:
		d = verdict.Diagnosis{Verdict: verdict.Unknown, Basis: verdict.Coarse}
	case m.OneShot:
		d = c.tracker.Latest()
	}
	host := c.coverPauses(&d)
	s := newStatus(c.Identity, c.label, &d)
	s.Metrics = c.metrics(d.Basis)
	switch {
	case c.absent:
		s.Stale = true
		s.Advice = "There is no current reading of this card."
	case d.Basis == verdict.Coarse && m.warmingUp && !m.OneShot:
		s.Verdict = verdict.Unknown
		s.Evidence = "warming up"
		s.Advice = "Waiting for the first counters."
	default:
		s.Unsteady = d.Unsteady && m.OneShot
		s.explainTime(&host, m.Sight)
		if d.Basis == verdict.Coarse && c.tracker.Stuck() {
			s.markStuck()
		}
		unmeasured := d.Verdict == verdict.Unknown && !s.Time.NoKernel.Known && !s.Time.ActiveSMs.Known
		if unmeasured && c.whyUnknown != "" {
			s.Advice = c.whyUnknown
		}
	}
	return s
}

// coverPauses returns what the host did over the verdict's own seconds. If the work comes in bursts,
// those may lie wholly within a burst or a gap, so it widens the diagnosis and the host to the trail.
func (c *monitoredCard) coverPauses(d *verdict.Diagnosis) hostcause.Means {
	rows := min(verdict.WindowSeconds, len(c.tracker.Trail()))
	if d.Has(verdict.Stalled) {
		var overall verdict.Readings
		overall, rows = c.tracker.SinceWorkBegan()
		d.Overall = &overall
	}
	var host hostcause.Means
	for back := 1; back <= rows; back++ {
		host.Merge(&c.host[(c.history.added-back)%len(c.host)])
	}
	return host
}

func (c *monitoredCard) metrics(basis verdict.Basis) Metrics {
	metrics := make(Metrics, len(c.history.columns))
	for i, column := range c.history.columns {
		metrics[i].Column = column
		if !c.absent && (basis == verdict.Counters || !column.Field.IsCounter()) {
			metrics[i].Mean, _ = meanAndMax(c.history.last(i, verdict.WindowSeconds))
		}
	}
	return metrics
}

// Gauge is one reading now and over the history.
type Gauge struct {
	Column
	Now, Avg, Max smi.Optional[float64]
	Recent        []smi.Optional[float64] // oldest first
}

// Detail is what the screen shows of the selected card, besides its status.
type Detail struct {
	Gauges []Gauge
	Trail  []verdict.Readings
}

// Gauge returns the gauge of a field, which is empty if the field is not measured.
func (d Detail) Gauge(f smi.Field) Gauge {
	for _, g := range d.Gauges {
		if g.Field == f {
			return g
		}
	}
	return Gauge{}
}

// Detail describes the card at a position. Later samples do not change what it returns.
func (m *Monitor) Detail(position int) Detail {
	c := m.cards[position]
	detail := Detail{Trail: slices.Clone(c.tracker.Trail())}
	for i, column := range c.history.columns {
		g := Gauge{Column: column, Recent: c.history.last(i, chartSamples)}
		g.Avg, g.Max = meanAndMax(c.history.last(i, m.History))
		if !c.absent {
			g.Now = g.Recent[len(g.Recent)-1]
		}
		detail.Gauges = append(detail.Gauges, g)
	}
	return detail
}
