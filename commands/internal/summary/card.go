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
	producing        bool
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

	signs signs
}

// add runs for every row of every log.
func (c *card) add(r *row) {
	var step *stepClass
	if r.at != untimed {
		step = c.clock.advance(r.at)
	}
	if !c.producing {
		// Production begins when the card works and its memory has stopped jumping.
		c.producing = r.utilization > 0 && (c.previousUsed <= 0 || 100*r.used <= 105*c.previousUsed)
		c.previousUsed, c.productionAt = r.used, c.clock.elapsed
	}
	p := &c.init
	if c.producing {
		p = &c.production
	}
	b := c.timeline.bucketFor(c.samples, c.clock.elapsed)
	p.used.add(r.used)
	b.used.add(r.used)
	p.free.add(r.free)
	c.total.add(r.total)
	if r.job == 0 && c.job.high == 0 && c.producing {
		c.signs.jobLate = seconds(c.clock.elapsed - c.productionAt)
	}
	c.job.add(r.job)
	if r.utilization >= 0 {
		p.utilization.add(r.utilization)
		b.utilization.add(r.utilization)
		p.percents[int(r.utilization+0.5)]++
		if c.producing {
			c.followWork(r)
		}
	}
	if r.power >= 0 {
		if step != nil && c.power.n > 0 {
			step.joules += (r.power + c.previousPower) / 2 * seconds(c.clock.step)
		}
		c.power.add(r.power)
		b.power.add(r.power)
		c.previousPower = r.power
	}
	if r.reasons >= 0 {
		c.followThrottling(uint32(r.reasons))
	}
	p.samples++
	c.samples++
}

// followWork notes when the card last worked, and each stall that it recovered from.
func (c *card) followWork(r *row) {
	const busy, noise = 30, 5 // %
	switch {
	case r.utilization >= busy:
		if c.lowStreak > 0 {
			c.signs.stalls++
			c.signs.stalledSamples += c.lowStreak
			c.signs.longestStall = max(c.signs.longestStall, seconds(c.clock.elapsed-c.lowSince))
		}
		c.busyLevel, c.lowStreak = r.utilization, 0
	case r.utilization < c.busyLevel/4:
		if c.lowStreak++; c.lowStreak == 1 {
			c.lowSince = c.clock.elapsed
		}
	}
	// After real work, a blip from a monitor or a desktop does not end the idle tail.
	if r.utilization >= noise || r.utilization > 0 && c.busyLevel == 0 {
		c.lastWork, c.lastWorkAt = c.samples, c.clock.elapsed
		if r.used >= c.signs.lastUsed/2 { // not the sample in which the job has already let go
			c.signs.lastUsed, c.signs.lastFree = r.used, r.free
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

func (c *card) finish(g *GPU, verdicts verdict.Tally) {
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
	if c.producing {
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
	c.signs.verdicts, g.Verdicts = verdicts, verdicts.Shares()
	g.Timeline = c.timeline.points(c.clock.started)
	if c.clock.started {
		g.start = time.Unix(0, c.clock.first)
		g.end = g.start.Add(time.Duration(c.clock.elapsed))
	}
	c.signs.stepsBack = c.clock.stepsBack
	g.signs = c.signs
}
