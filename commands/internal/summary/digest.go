package summary

import (
	"slices"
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
	timed      bool
	start      time.Time
	length     float64
	interval   float64
	observed   float64 // the time with a utilisation reading
	filledAt   float64 // when its memory last rose by a step
	gaps       gaps
	health     health
	stall      hang.Status
	work       *work
	beforeHang *work // the work, should the card's last spin prove to be a hang
}

// Digest summarises each card of one log. Each part of a log that was appended to has its own.
func Digest(r *logs.Reader) []*GPU {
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
			cards[position] = new(card)
			cards[position].timeline.small = position >= cardsWithMost
			cards[position].clock.setInterval = part < len(r.Parts())
		}
		cards[position].add(r.Sample())
	}
	gpus = append(gpus, finishPart(r, part, cards, &faults)...)
	faults.warn(r)
	if empty := len(r.Parts()) - len(recordingsOf(gpus)); empty > 0 {
		r.Warn("the report leaves out " + words.Count(empty, "recording") + " in this log that ended before the first sample")
	}
	return gpus
}

func finishPart(r *logs.Reader, part int, cards []*card, faults *clockFaults) []*GPU {
	log := &recording{file: r.Name, namedIndex: r.IndexInName()}
	if parts := r.Parts(); part < len(parts) {
		log.recorded = true
		log.Recording = parts[part]
	}
	points := pointBudget / (r.Sources * (part + 1) * max(len(cards), 1))
	points = min(max(points, leastPoints), mostPoints)
	var last int64
	for position, c := range cards {
		if c == nil {
			continue
		}
		g := log.newGPU(r.Identify(position))
		c.finish(g, points)
		faults.add(&c.clock)
		last = max(last, c.clock.last)
	}
	log.measure(time.Unix(0, last))
	return log.gpus
}

// clockFaults counts what was wrong with a log's times, on the card that shows it most.
type clockFaults struct{ stepsBack, strays int }

func (f *clockFaults) add(c *clock) {
	f.stepsBack = max(f.stepsBack, c.stepsBack)
	f.strays = max(f.strays, c.strays)
}

func (f *clockFaults) warn(r *logs.Reader) {
	if f.stepsBack > 0 {
		r.Warn("the clock steps back " + words.Count(f.stepsBack, "time") + "; each such step is taken as one ordinary interval")
	}
	if f.strays > 0 {
		r.Warn("the log has " + words.Count(f.strays, "stray timestamp") + "; each such row is placed next to its neighbours")
	}
}

// finish reduces the card to its figures. The card is used up.
func (c *card) finish(g *GPU, points int) {
	c.endStretch()
	c.takeDelayedAtEnd()
	timed := 2*c.clock.samples > c.samples
	interval := 1.0
	if timed {
		interval = c.clock.interval()
	}
	c.hold(0, interval) // the last sample has no time after it, but counts in the means
	if c.splitter != nil {
		c.splitter.Flush()
	}
	c.timeline.flush()

	g.Samples = c.samples
	g.Duration = figureIf(c.clock.started, seconds(c.clock.elapsed))
	c.phases.finish(g, &c.clock)
	c.finishReadings(g)
	g.facts = facts{
		timed:    timed,
		start:    time.Unix(0, c.clock.first).UTC(),
		length:   c.at,
		interval: interval,
		gaps:     c.clock.gaps,
		health:   c.health,
		stall:    c.activity.Final(),
	}
	if timed && c.clock.samples == c.samples {
		g.facts.length = g.Duration.Value // the same, without the rounding of many additions
	}
	if interval <= sparseInterval {
		c.finishWork(g)
	}
	g.Timeline = pointsOf(c.timeline.spans, points)
}

func (c *card) finishReadings(g *GPU) {
	g.Total = inBytes(c.total.highest())
	g.JobPeak = inBytes(c.job.highest())
	g.AvgPower = c.power.mean()
	g.Energy = figureIf(c.power.n > 1 && c.clock.started, c.joules)
	g.MaxTemperature = c.health.temperature
	if c.health.reasons > 0 {
		share := float64(c.health.throttled) / float64(c.health.reasons)
		g.ThrottledPct = smi.Some(100 * share)
		g.Throttled = figureIf(c.clock.started, share*seconds(c.clock.elapsed-c.clock.gaps.total))
	}
}

func (c *card) finishWork(g *GPU) {
	spans := c.timeline.spans
	for i := range spans {
		g.facts.observed += spans[i].observed()
	}
	g.facts.filledAt = lastFilled(spans)
	if c.samples == 1 {
		return
	}
	finder := workFinder{holder: somebody, production: -1, oneJob: g.Rank.Known || g.usedByJob()}
	if g.usedByJob() {
		finder.holder = theJob
	}
	if g.Production != nil {
		finder.production = g.Init.Samples
	}
	g.facts.work = finder.find(spans)
	if stall := g.facts.stall; stall.Spun > 0 || stall.State == hang.Pinned {
		cut := slices.IndexFunc(spans, func(s span) bool { return s.at+s.seconds/2 >= stall.Since })
		g.facts.beforeHang = finder.find(spans[:max(cut, 0)])
	}
}
