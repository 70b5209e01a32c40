package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// signs is what the findings need beyond the report's own figures.
type signs struct {
	stalls, stalledSamples, activeSamples int
	thermal                               bool
	lastUsed, lastFree                    Figure // MiB, when the card last worked
	growth                                growth
	gaps                                  gaps
	stepsBack                             int
	verdicts                              verdict.Tally
}

// card gathers one card's samples.
type card struct {
	samples          int
	init, production phase
	producing        bool
	productionAt     int64   // elapsed
	previousUsed     float64 // 0 when unknown, which the rule treats alike

	clock    clock
	timeline timeline

	lastWork      int // the number of the last sample with any utilisation
	lastWorkAt    int64
	busy          bool
	lowStreak     int
	total, job    stat
	power         stat
	previousPower Figure
	throttled     stat // 1 for each sample that was

	tracker       *verdict.Tracker
	verdicts      verdict.Tally
	countersMoved bool
	signs         signs
}

// add runs for every row of every log.
func (c *card) add(s *smi.Sample) {
	var step *stepClass
	if !s.Time.IsZero() {
		step = c.clock.advance(s.Time)
	}
	used, hasUsed := s.Get(smi.MemoryUsed)
	utilization, hasUtilization := s.Get(smi.Utilization)
	if !c.producing {
		// Production begins when the card works and its memory has stopped jumping.
		c.producing = utilization > 0 && (c.previousUsed == 0 || 100*used <= 105*c.previousUsed)
		c.previousUsed, c.productionAt = used, c.clock.elapsed
	}
	p := &c.init
	if c.producing {
		p = &c.production
	}
	b := c.timeline.bucketFor(c.samples, c.clock.elapsed)
	if hasUsed {
		p.used.add(used)
		b.used.add(used)
	}
	p.free.addKnown(s.Reading(smi.MemoryFree))
	if hasUtilization {
		p.utilization.add(utilization)
		b.utilization.add(utilization)
		p.percents[int(utilization+0.5)]++
		if c.producing {
			c.followWork(utilization, s)
		}
	}
	c.total.addKnown(s.Reading(smi.MemoryTotal))
	c.job.addKnown(s.Reading(smi.JobMemory))
	if watts, known := s.Get(smi.Power); known {
		c.power.add(watts)
		b.power.add(watts)
		if step != nil && c.previousPower.Known {
			step.joules += (watts + c.previousPower.Value) / 2 * seconds(c.clock.step)
		}
		c.previousPower = smi.Some(watts)
	}
	if reasons, known := s.Get(smi.ClockReasons); known {
		c.followThrottling(uint32(reasons))
	}
	if s.HasCounters() || c.tracker != nil {
		c.followVerdict(s)
	}
	p.samples++
	c.samples++
}

// followWork notes when the card last worked, and each stall that it recovered from.
func (c *card) followWork(utilization float64, s *smi.Sample) {
	const low, busy = 20, 50 // %
	if utilization > 0 {
		c.lastWork, c.lastWorkAt = c.samples, c.clock.elapsed
		c.signs.lastUsed, c.signs.lastFree = s.Reading(smi.MemoryUsed), s.Reading(smi.MemoryFree)
	}
	switch {
	case utilization >= busy:
		if c.lowStreak > 0 {
			c.signs.stalls++
			c.signs.stalledSamples += c.lowStreak
		}
		c.busy, c.lowStreak = true, 0
	case utilization < low && c.busy:
		c.lowStreak++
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

func (c *card) followVerdict(s *smi.Sample) {
	if c.tracker == nil {
		c.tracker, c.verdicts = &verdict.Tracker{Thresholds: verdict.Defaults()}, verdict.Tally{}
	}
	c.tracker.Add(s)
	now := c.tracker.Steady().Verdict
	c.verdicts[now]++
	c.countersMoved = c.countersMoved || now != verdict.Idle && s.HasCounters() && !verdict.Stuck(s) && s.Reading(smi.Utilization) != smi.Some(0.0)
}

func (c *card) finish(g *GPU) {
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
		c.signs.growth = c.timeline.growthBetween(c.init.samples, c.lastWork)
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
	// Counters that stayed at 0 while the card worked measured nothing.
	if onlyIdle := len(c.verdicts) == 1 && c.verdicts[verdict.Idle] > 0; c.countersMoved || onlyIdle {
		c.signs.verdicts = c.verdicts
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
