package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// card gathers one card's samples. Everything in this file runs for every row of every log, so it
// only adds up, and the judging is left until the log has ended.
type card struct {
	samples  int
	at       float64     // seconds from the first sample; a row without a time counts as one
	delayed  *smi.Sample // its time jumped, and the next sample will tell why
	previous row
	stretch  stretch

	// followsNoJob means that the log is of the machine, so the card may have one job after another.
	followsNoJob bool
	sources      int // how many logs are read with this one

	clock   clock
	phases  phases
	sampler sampler

	total, job stat
	meter      meter

	occupancy occupancy
	stays     []stay // of the jobs that have left. The rest is of the present job.

	timeline timeline
	activity hang.Card
	pause    pause
	health   health
	splitter *verdict.Splitter // nil until the log has readings to judge by
	gaps     gaps
	drew     bool // it showed utilisation at its resting clock, as a desktop does
}

// row is the readings that most logs have.
type row struct{ used, free, utilization, power Figure }

func (c *card) add(s *smi.Sample) {
	if s.Time.IsZero() {
		c.endStretch()
		c.takeDelayedAtEnd()
		c.take(s, c.clock.skip())
		return
	}
	now := s.Time.UnixNano()
	if c.stretch.room > 0 && c.clock.isOrdinary(now) && c.extendStretch(s, now) {
		return
	}
	c.endStretch()
	if c.delayed != nil {
		c.take(c.delayed, c.clock.jump(c.delayed.Time.UnixNano(), now))
		c.delayed = nil
	}
	switch {
	case !c.clock.started:
		c.clock.start(now)
		c.take(s, tick{})
	case c.clock.isOrdinary(now):
		c.take(s, c.clock.advance(time.Duration(now-c.clock.last), now))
		c.beginStretch()
	default:
		c.delayed = new(*s)
	}
}

func (c *card) takeDelayedAtEnd() {
	if c.delayed != nil {
		c.take(c.delayed, c.clock.jumpAtEnd(c.delayed.Time.UnixNano()))
		c.delayed = nil
	}
}

func (c *card) take(s *smi.Sample, t tick) {
	step := c.passTime(t)
	r := &c.previous
	c.meter.add(s.Reading(smi.Power), step, !t.untimed)
	if used, known := s.Get(smi.MemoryUsed); known && (t.gap || (used < noticeableMemory) != c.occupancy.empty) {
		c.followOccupancy(used, t.gap)
	}
	r.used = s.Reading(smi.MemoryUsed)
	r.free = s.Reading(smi.MemoryFree)
	r.utilization = s.Reading(smi.Utilization)
	r.power = s.Reading(smi.Power)
	c.total.addKnown(s.Reading(smi.MemoryTotal))
	c.phases.add(r, c.clock.elapsed)
	c.health.add(s, r, c.at)

	state := c.activity.Add(s, c.at, step)
	if state == hang.Spinning && c.timeline.streak.kind.state != state && c.splitter != nil {
		c.splitter.Flush() // so that no verdict of the work reaches into a hang
	}
	current := c.timeline.open(kind{state, c.holderOf(s, r)}, c.samples, c.at)
	current.samples++
	current.used.addKnown(r.used)
	if r.utilization.Known {
		current.utilization.add(r.utilization.Value)
		if r.utilization.Value > 0 {
			current.active++
		}
		c.pause.add(r.utilization.Value, c.at, &current.stalls)
	} else {
		c.pause = pause{}
	}
	if c.splitter != nil || hasDetails(s) {
		c.addDetails(s, current)
	}
	c.samples++
}

// passTime lets the previous sample stand until this one, and returns the seconds that were observed.
func (c *card) passTime(t tick) float64 {
	if c.samples == 0 {
		return 0
	}
	step := seconds(t.step)
	if !t.gap {
		c.hold(step, step)
		c.at += step
		return step
	}
	held := seconds(c.clock.step)
	c.hold(held, held)
	if c.splitter != nil {
		c.splitter.Flush()
	}
	c.timeline.addGap(c.samples, c.at+held, step-held)
	c.gaps.add(c.at, step)
	c.pause = pause{}
	c.at += step
	return 0
}

// hold credits the previous sample with a time, and with a weight in the means.
func (c *card) hold(seconds, weight float64) {
	const leastWeight = 1e-4 // rows can share a timestamp, and must still have a mean
	if weight < leastWeight {
		weight = leastWeight
	}
	s := &c.timeline.streak
	s.seconds += seconds
	s.weight += weight
	if c.previous.utilization.Known {
		s.busy.add(c.previous.utilization.Value, weight)
	}
	if c.previous.power.Known {
		s.power.add(c.previous.power.Value, weight)
	}
}

func (c *card) holderOf(s *smi.Sample, r *row) holder {
	job, known := s.Get(smi.JobMemory)
	if known {
		c.job.add(job)
	}
	switch {
	case job > 0:
		return theJob
	case r.used.Known && r.used.Value < emptyCard:
		return nobody
	case r.used.Value < neighbourMemory && drawsDesktop(s, r):
		c.drew = c.drew || r.utilization.Value > 0
		return nobody
	case !known && c.timeline.streak.kind.holder == theJob:
		return theJob // one failed listing of the processes does not end the job
	}
	return somebody
}

// busyUtilization is the least from which a drop is a stall, and not noise.
const busyUtilization = 30 // %

// gaps is the time in which nothing was recorded.
type gaps struct {
	count                     int
	total, longest, longestAt float64
}

func (g *gaps) add(at, seconds float64) {
	g.count++
	g.total += seconds
	if seconds > g.longest {
		g.longest = seconds
		g.longestAt = at
	}
}

// pause follows a drop in utilisation until the card comes back from it.
type pause struct {
	level  float64 // of the last busy sample
	paused bool
	since  float64
}

func (p *pause) add(utilization, at float64, ended *stalls) {
	switch {
	case p.paused && utilization >= p.level/3:
		length := at - p.since
		ended.merge(&stalls{count: 1, seconds: length, longest: length, longestAt: p.since})
		p.paused = false
	case !p.paused && utilization < p.level/4:
		p.paused = true
		p.since = at
	}
	if utilization >= busyUtilization {
		p.level = utilization
	}
}
