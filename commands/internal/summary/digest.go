package summary

import (
	"slices"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// A report keeps about this many points in all, however many cards share them.
const (
	pointBudget = 200_000
	mostPoints  = 360
	leastPoints = 12
)

// facts is what judging a run needs of a card, beyond the report's own figures. Times are seconds
// from the card's first sample, or samples if the log has no times.
type facts struct {
	timed        bool
	followsNoJob bool
	drew         bool
	start        time.Time
	from         float64 // where the card's part in the run begins, if the log has several jobs
	length       float64
	interval     float64
	observed     float64 // the time with a utilisation reading
	filledAt     float64 // when its memory last rose by a step
	gaps         gaps
	health       health
	stall        hang.Status
	work         *work
	beforeHang   *work // the work, should the card's last spin prove to be a hang
	held         *held // nil unless the log is of the machine, and something was on the card
}

// Digest summarises each card of one log. Each part of a log that was appended to has its own.
func Digest(r *logs.Reader) []*GPU { return DigestBeside(r, nil) }

// DigestBeside also calls other at each sample, for a caller that needs the same pass over the log.
func DigestBeside(r *logs.Reader, other func()) []*GPU {
	var gpus []*GPU
	var cards []*card // by position in the log; nil for one that this part has not had
	var faults clockFaults
	part := 0
	for r.Next() {
		if r.Part() != part {
			gpus = append(gpus, finishPart(r, part, cards, &faults)...)
			cards = nil
			part = r.Part()
		}
		position := r.Card()
		for position >= len(cards) {
			cards = append(cards, nil)
		}
		if cards[position] == nil {
			cards[position] = newCard(r, position)
		}
		cards[position].add(r.Sample())
		if other != nil {
			other()
		}
	}
	gpus = append(gpus, finishPart(r, part, cards, &faults)...)
	faults.warn(r)
	if empty := len(r.Parts()) - len(logsOf(gpus)); empty > 0 {
		r.Warn("the report leaves out " + words.Count(empty, "recording") + " in this log that ended before the first sample")
	}
	return gpus
}

// usedCards has cards that are finished. With their spans they would be much of the garbage of many small logs.
var usedCards sync.Pool

func newCard(r *logs.Reader, position int) *card {
	c, ok := usedCards.Get().(*card)
	if !ok {
		c = new(card)
	}
	spans := c.timeline.spans[:0]
	*c = card{sources: r.Sources, followsNoJob: !r.Identify(position).Rank.Known}
	c.timeline.spans = spans
	c.timeline.small = position >= cardsWithMost
	if parts := r.Parts(); r.Part() < len(parts) {
		recording := &parts[r.Part()]
		c.clock.setInterval = true
		c.followsNoJob = c.followsNoJob && !recording.FollowsJob && recording.Program == "" && !recording.Rank.Known
	}
	return c
}

// pointsFor is the number of points for each of so many timelines.
func pointsFor(timelines int) int {
	return min(max(pointBudget/max(timelines, 1), leastPoints), mostPoints)
}

func finishPart(r *logs.Reader, part int, cards []*card, faults *clockFaults) []*GPU {
	log := &recording{file: r.Name, namedIndex: r.IndexInName()}
	if parts := r.Parts(); part < len(parts) {
		log.recorded = true
		log.Recording = parts[part]
	}
	points := pointsFor(r.Sources * (part + 1) * len(cards))
	var last int64
	for position, c := range cards {
		if c == nil {
			continue
		}
		g := log.newGPU(r.Identify(position))
		c.finish(g, points)
		faults.add(&c.clock)
		last = max(last, c.clock.last)
		usedCards.Put(c)
	}
	log.measure(time.Unix(0, last))
	return log.gpus
}

// clockFaults counts what was wrong with a log's times, on the card that shows it most.
type clockFaults struct{ stepsBack, newCalendars, strays int }

func (f *clockFaults) add(c *clock) {
	f.stepsBack = max(f.stepsBack, c.stepsBack)
	f.newCalendars = max(f.newCalendars, c.newCalendars)
	f.strays = max(f.strays, c.strays)
}

func (f *clockFaults) warn(r *logs.Reader) {
	if f.stepsBack > 0 {
		r.Warn("the clock steps back " + words.Count(f.stepsBack, "time") + "; each such step is taken as one ordinary interval")
	}
	if f.newCalendars > 0 {
		r.Warn("the times leap on by years, as when the later ones have a date; that step is taken as one ordinary interval")
	}
	if f.strays > 0 {
		r.Warn("the log has " + words.Count(f.strays, "stray timestamp") + "; each such row is placed next to its neighbours")
	}
}

func (c *card) isTimed() bool { return 2*c.clock.samples > c.samples }

// interval is the usual time between samples, or 1 if time is counted in samples.
func (c *card) interval() float64 {
	if !c.isTimed() {
		return 1
	}
	return c.clock.interval()
}

// finish reduces the card to its figures. The card is used up.
func (c *card) finish(g *GPU, points int) {
	c.endStretch()
	c.takeDelayedAtEnd()
	c.hold(0, c.interval()) // the last sample has no time after it, but counts in the means

	g.Samples = c.samples
	g.Duration = figureIf(c.clock.started, seconds(c.clock.elapsed))
	g.Total = inBytes(c.total.highest())
	g.JobPeak = inBytes(c.job.highest())
	g.AvgPower = c.meter.power.mean()
	g.Energy = figureIf(c.meter.power.n > 1 && c.clock.started, c.meter.joules)
	c.phases.finish(g, &c.clock)
	c.finishHealth(g)

	finder := workFinder{holder: somebody, production: c.phases.firstProductionSample(), oneJob: g.Rank.Known || g.usedByJob()}
	if g.usedByJob() {
		finder.holder = theJob
	}
	g.facts = c.measure(finder, c.activity.Final())
	if c.isTimed() && c.clock.samples == c.samples {
		g.facts.length = g.Duration.Value // the same, without the rounding of many additions
	}
	g.Timeline = pointsOf(c.timeline.spans, points)
	if len(c.stays) > 0 {
		g.takeStays(append(c.stays, stay{g.facts, g.Timeline}))
	}
}

// takeStays leaves the card itself with only what holds for all its jobs.
func (g *GPU) takeStays(stays []stay) {
	g.stays = stays
	g.facts = facts{timed: true, followsNoJob: true, start: g.facts.start, length: g.facts.length, interval: g.facts.interval}
	g.Timeline = nil
	var previous *held
	for _, s := range stays {
		g.Timeline = append(g.Timeline, s.timeline...)
		h := s.facts.held
		if h != nil && previous != nil {
			previous.freeUntil = h.from
			h.freeFrom = previous.to
		}
		previous = h
	}
}

func (c *card) finishHealth(g *GPU) {
	var temperature stat
	var reasons, throttled int
	add := func(h *health) {
		temperature.addKnown(h.temperature)
		reasons += h.reasons
		throttled += h.throttled
	}
	for i := range c.stays {
		add(&c.stays[i].facts.health)
	}
	add(&c.health)
	g.MaxTemperature = temperature.highest()
	if reasons > 0 {
		share := float64(throttled) / float64(reasons)
		g.ThrottledPct = smi.Some(100 * share)
		g.Throttled = figureIf(c.clock.started, share*seconds(c.clock.elapsed-c.clock.gapTime))
	}
}

// measure closes the timeline, and returns the facts of what it holds.
func (c *card) measure(finder workFinder, stall hang.Status) facts {
	if c.splitter != nil {
		c.splitter.Flush()
	}
	c.timeline.flush()
	spans := c.timeline.spans
	f := facts{
		timed:        c.isTimed(),
		followsNoJob: c.followsNoJob && c.isTimed(),
		drew:         c.drew,
		start:        time.Unix(0, c.clock.first).UTC(),
		length:       c.at,
		interval:     c.interval(),
		gaps:         c.gaps,
		health:       c.health,
		stall:        stall,
	}
	if f.interval <= sparseInterval {
		for i := range spans {
			f.observed += spans[i].observed()
		}
		f.filledAt = lastFilled(spans)
	}
	if f.interval <= sparseInterval && c.samples > 1 {
		f.work = finder.find(spans)
	}
	if f.work != nil && (stall.Spun > 0 || stall.State == hang.Pinned) {
		cut := slices.IndexFunc(spans, func(s span) bool { return s.at+s.seconds/2 >= stall.Since })
		f.beforeHang = finder.find(spans[:max(cut, 0)])
	}
	if f.followsNoJob {
		f.held = findHeld(spans, f.work)
	}
	if f.held != nil {
		f.held.stall = c.occupancy.stallAsLeft
	}
	return f
}
