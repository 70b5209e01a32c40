package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// signs is what the findings need beyond the report's own figures.
type signs struct {
	stalls, stalledSamples, activeSamples int
	longestStall                          float64 // seconds
	thermal                               bool
	lastUsed, lastFree                    float64 // MiB, when the card last worked; negative if unknown
	growth                                growth
	gaps                                  gaps
	stepsBack                             int
	jobLate                               float64 // seconds of production in which the job had yet to hold memory
	verdicts                              verdict.Tally
}

// card gathers one card's samples.
type card struct {
	samples          int
	init, production phase
	phase            *phase // the current one
	stretch          stretch
	productionAt     int64 // elapsed
	previousUsed     float64

	clock    clock
	timeline timeline

	lastWork      int // the number of the last sample in which the card worked
	lastWorkAt    int64
	busyLevel     float64 // of the last busy sample
	lowSince      int64
	lowStreak     int
	total, job    stat
	power         stat
	previousPower float64
	throttled     stat // 1 for each sample that was
	tracker       *verdict.Tracker
	verdicts      verdict.Run

	signs signs
}

func newCard() *card {
	c := new(card)
	c.phase = &c.init
	return c
}

// add runs for every row of every log.
func (c *card) add(s *smi.Sample) {
	var step *stepClass
	if !s.Time.IsZero() {
		step = c.clock.advance(s.Time.UnixNano())
	}
	used, free, utilization := reading(s, smi.MemoryUsed), reading(s, smi.MemoryFree), reading(s, smi.Utilization)
	if c.samples == c.timeline.end {
		c.closeStretch()
		c.timeline.extend(c.clock.elapsed)
	}
	if !c.producing() {
		// Production begins when the card works and its memory has stopped jumping.
		if utilization > 0 && (c.previousUsed <= 0 || 100*used <= 105*c.previousUsed) {
			c.closeStretch()
			c.phase = &c.production
		}
		c.previousUsed, c.productionAt = used, c.clock.elapsed
	}
	c.stretch.used.add(used)
	c.phase.free.add(free)
	if utilization >= 0 {
		c.stretch.utilization.add(utilization)
		c.phase.percents[int(utilization+0.5)]++
		if c.producing() {
			c.followWork(utilization, used, free)
		}
	}
	if total, known := s.Get(smi.MemoryTotal); known {
		c.total.add(total)
	}
	if job, known := s.Get(smi.JobMemory); known {
		if c.job.add(job); c.job.high == 0 && c.producing() {
			c.noteJobAbsent(used)
		}
	}
	if power, known := s.Get(smi.Power); known {
		if step != nil && c.power.n > 0 {
			step.joules += (power + c.previousPower) / 2 * seconds(c.clock.step)
		}
		c.power.add(power)
		c.stretch.power.add(power)
		c.previousPower = power
	}
	if reasons, known := s.Get(smi.ClockReasons); known {
		c.followThrottling(uint32(reasons))
	}
	if c.tracker != nil || s.HasCounters() {
		c.followVerdict(s)
	}
	c.phase.samples++
	c.samples++
}

// noteJobAbsent takes a production sample in which the job has yet to be listed. Soon after
// production began, only an empty card proves that the job was not there.
func (c *card) noteJobAbsent(used float64) {
	const (
		listingLag = 5  // seconds by which the job's memory can trail its first kernel
		empty      = 32 // MiB, less than a CUDA context
	)
	if late := seconds(c.clock.elapsed - c.productionAt); late > listingLag || used >= 0 && used < empty {
		c.signs.jobLate = late
	}
}

func (c *card) producing() bool { return c.phase == &c.production }

// closeStretch hands the latest samples to their phase and their bucket, which spares each row
// from being added to both.
func (c *card) closeStretch() {
	c.phase.used.merge(c.stretch.used)
	c.phase.utilization.merge(c.stretch.utilization)
	if n := len(c.timeline.buckets); n > 0 {
		c.timeline.buckets[n-1].merge(c.stretch)
	}
	c.stretch = stretch{}
}

// followVerdict counts the samples by verdict, from the card's first counters on.
func (c *card) followVerdict(s *smi.Sample) {
	if c.tracker == nil {
		c.tracker = &verdict.Tracker{Thresholds: verdict.Defaults()}
	}
	c.tracker.Add(s)
	c.verdicts.Add(c.tracker.Steady())
}

// reading is negative if it is unknown.
func reading(s *smi.Sample, f smi.Field) float64 {
	if v, known := s.Get(f); known {
		return v
	}
	return -1
}

// followWork notes when the card last worked, and each stall that it recovered from.
func (c *card) followWork(utilization, used, free float64) {
	const busy, noise = 30, 5 // %
	switch {
	case utilization >= busy:
		if c.lowStreak > 0 {
			c.signs.stalls++
			c.signs.stalledSamples += c.lowStreak
			c.signs.longestStall = max(c.signs.longestStall, seconds(c.clock.elapsed-c.lowSince))
		}
		c.busyLevel, c.lowStreak = utilization, 0
	case utilization < c.busyLevel/4:
		if c.lowStreak++; c.lowStreak == 1 {
			c.lowSince = c.clock.elapsed
		}
	}
	// After real work, a blip from a monitor or a desktop does not end the idle tail.
	if utilization >= noise || utilization > 0 && c.busyLevel == 0 {
		c.lastWork, c.lastWorkAt = c.samples, c.clock.elapsed
		if used >= c.signs.lastUsed/2 { // not the sample in which the job has already let go
			c.signs.lastUsed, c.signs.lastFree = used, free
		}
	}
}

func (c *card) followThrottling(reasons uint32) {
	const (
		heat     = smi.ReasonThermal | smi.ReasonHardwareThermal
		slowdown = heat | smi.ReasonPowerCap | smi.ReasonSlowdown | smi.ReasonPowerBrake
	)
	c.throttled.add(float64(min(reasons&slowdown, 1)))
	c.signs.thermal = c.signs.thermal || reasons&heat != 0
}

func (c *card) finish(g *GPU) {
	c.closeStretch()
	span := func(nanoseconds int64) Figure {
		if !c.clock.started {
			return Figure{}
		}
		return smi.Some(seconds(nanoseconds))
	}
	g.Samples, g.Duration = c.samples, span(c.clock.elapsed)
	g.Init = c.init.stats(span(c.productionAt))
	overall := c.init
	overall.merge(&c.production)
	g.Overall = overall.stats(g.Duration)
	if c.producing() {
		g.Production = new(c.production.stats(span(c.clock.elapsed - c.productionAt)))
		g.IdleTail = span(c.clock.elapsed - c.lastWorkAt)
		c.signs.activeSamples = c.lastWork - c.init.samples + 1
		c.signs.growth = c.timeline.leakBetween(c.init.samples, c.lastWork)
	}

	var joules float64
	c.signs.gaps, joules = c.clock.split()
	if g.AvgPower = c.power.mean(); c.power.n > 1 && c.clock.started {
		g.Energy = smi.Some(joules)
	}
	if share := c.throttled.mean(); share.Known {
		g.ThrottledPct = smi.Some(100 * share.Value)
		if c.clock.started {
			g.Throttled = smi.Some(share.Value * (g.Duration.Value - c.signs.gaps.total))
		}
	}
	g.Total, g.JobPeak = inBytes(c.total.highest()), inBytes(c.job.highest())
	if tally, basis := c.verdicts.Tally(); basis == verdict.Counters {
		c.signs.verdicts = tally
	}
	g.Verdicts = c.signs.verdicts.Shares()
	g.Timeline = c.timeline.points(c.clock.started)
	if c.clock.started {
		g.start = time.Unix(0, c.clock.first)
		g.end = g.start.Add(time.Duration(c.clock.elapsed))
	}
	c.signs.stepsBack = c.clock.stepsBack
	g.signs = c.signs
}
