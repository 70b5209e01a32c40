package cardstatus

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// chartSamples is more than the widest chart has room for.
	chartSamples = 100
	// leastHistory is the samples that it takes to see a hang, with the work before it.
	leastHistory = 300
	trackBytes   = 1 << 20
)

// Monitor follows the present state of some cards.
type Monitor struct {
	Options
	Sight HostSight
	// OneShot gives what the rules say now, rather than a verdict held steady over time.
	OneShot bool
	// Detailed gives each status its [Detail], for the screen.
	Detailed bool

	cards       []*monitoredCard
	warmingUp   bool
	standstills map[int]*watchdog.Standstill // see [watchdog.Sight]
}

type monitoredCard struct {
	smi.Identity
	label card.Label
	// whyUnknown is what is known to keep the card from giving readings.
	whyUnknown string
	track      *track.Track
	pids       []int
	absent     bool // from the latest tick
}

// expect lists a card before its first sample.
func (m *Monitor) expect(id smi.Identity, label card.Label) *monitoredCard {
	t := track.New(track.Options{Bytes: trackBytes, Keep: max(m.History, leastHistory)})
	c := &monitoredCard{Identity: id, label: label, absent: true, track: t}
	m.cards = append(m.cards, c)
	return c
}

func whyUnknown(c smi.Card) string {
	switch {
	case c.NeedsReset:
		return "The card needs a reset, and gives no readings until it has had one. Ask whoever runs the machine."
	case c.MIG:
		return "Too little was measured to say: under MIG a card gives no utilisation, so it takes GPM counters."
	}
	return ""
}

// Track returns the readings of the card at a position.
func (m *Monitor) Track(position int) *track.Track { return m.cards[position].track }

func (c *monitoredCard) add(s *smi.Sample) {
	c.absent = false
	c.pids = s.PIDs
	c.track.Add(s)
}

// Tick takes a round of live samples. Cards that are not in it become stale.
func (m *Monitor) Tick(t feed.Tick) {
	m.standstills = t.Jobs.Standstills
	m.warmingUp = t.WarmingUp
	byIndex := make(map[int]*smi.Sample, len(t.Samples))
	for i := range t.Samples {
		byIndex[t.Samples[i].Index.Value] = &t.Samples[i]
	}
	for _, c := range m.cards {
		s := byIndex[c.Index.Value]
		switch {
		case s != nil:
			c.add(s)
		case len(t.Samples) > 0: // an empty sample keeps the cards' tracks side by side
			c.add(&smi.Sample{Time: t.Samples[0].Time})
		}
		c.absent = s == nil || !hasReadings(s)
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
		if m.Detailed {
			statuses[i].Detail = m.detail(c)
		}
	}
	markOutliers(statuses)
	m.inferStandstills(cards, statuses)
	for i := range statuses {
		if read := m.standstills[statuses[i].Index]; read != nil {
			statuses[i].noteStandstill(read)
		}
	}
	return statuses
}

func (m *Monitor) status(c *monitoredCard) Status {
	var d verdict.Diagnosis
	switch {
	case c.absent:
		d = verdict.Unmeasured(&m.Thresholds)
	case m.OneShot:
		d = verdict.Now(c.track, &m.Thresholds)
	default:
		d = verdict.Steady(c.track, &m.Thresholds)
	}
	s := m.newStatus(c.Identity, c.label, &d)
	s.PIDs = append(s.PIDs, c.pids...)
	switch {
	case c.absent:
		s.Stale = true
		s.Advice = "There is no current reading of this card."
	case d.Basis == verdict.Coarse && m.warmingUp && !m.OneShot:
		s.Verdict = verdict.Unknown
		s.WarmingUp = true
		s.Evidence = "warming up"
		s.Advice = "Waiting for the first counters."
	default:
		s.Unsteady = d.Unsteady && m.OneShot
		s.explainTime(c.track, m.Sight)
		unmeasured := d.Verdict == verdict.Unknown && !s.Time.NoKernel.Known && !s.Time.ActiveSMs.Known
		if unmeasured && c.whyUnknown != "" {
			s.Advice = c.whyUnknown
		}
	}
	return s
}

// inferStandstills asks of the tracks so far what gpu analyze would ask of their log. It calls one a hang
// no sooner than gpu record would, and only where the job's progress cannot be read.
func (m *Monitor) inferStandstills(cards []*monitoredCard, statuses []Status) {
	if !slices.ContainsFunc(cards, func(c *monitoredCard) bool { return c.track.Latest().IsFlatOut() }) {
		return
	}
	live := make([]*phases.Card, len(cards))
	for i, c := range cards {
		live[i] = &phases.Card{Label: c.label, Track: c.track}
	}
	for _, run := range phases.Live(live, false) {
		standstill := run.StandstillNow()
		if standstill == nil {
			continue
		}
		for _, member := range slices.Concat(standstill.Waiting, standstill.Resting) {
			s := &statuses[slices.Index(live, member.Card)]
			_, isRead := m.standstills[s.Index]
			s.noteStandstill(&watchdog.Standstill{
				Seconds: math.Round(standstill.Seconds()),
				Hung:    run.Hang != nil && standstill.Seconds() >= phases.Patience && !isRead,
				Groups:  []where.Group{},
				Text:    describeNow(run, standstill),
			})
		}
	}
}

// Gauge is one reading now and over the history.
type Gauge struct {
	Column
	Now, Avg, Max smi.Optional[float64]
	Recent        []smi.Optional[float64] // oldest first; only for the three that are charted
}

// Detail is what the screen shows of the selected card alone.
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

// detail shares nothing with the track, so later samples do not change it.
func (m *Monitor) detail(c *monitoredCard) (detail Detail) {
	t := c.track
	trail := t.Between(t.Last(verdict.TrailSeconds))
	detail.Trail = make([]verdict.Readings, len(trail))
	for i := range trail {
		detail.Trail[i] = verdict.Read(t, &trail[i], &m.Thresholds)
	}
	recent := t.Cells()[max(len(t.Cells())-chartSamples, 0):]
	history := t.Sum(t.Last(float64(m.History) * t.Interval()))
	for _, column := range m.columns() {
		g := Gauge{Column: column, Avg: history.Mean(column.Field), Max: history.High(column.Field)}
		if f := column.Field; f == smi.Utilization || f == smi.Power || f == smi.SMClock {
			g.Recent = make([]smi.Optional[float64], len(recent))
			for i := range recent {
				g.Recent[i] = recent[i].Mean(f)
			}
		}
		if !c.absent {
			g.Now = recent[len(recent)-1].Mean(column.Field)
		}
		detail.Gauges = append(detail.Gauges, g)
	}
	return detail
}
