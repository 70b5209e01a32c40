package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/smi"
)

// stretch is a short cut for long logs of only memory and utilisation, whose rows are read so fast
// that [card.take] would be most of the cost. While the card just goes on working, rows are added up
// once here, and handed to the phase, the timeline and the rest when something changes.
type stretch struct {
	room   int  // how many more rows it may take; 0 while the short cut does not apply
	pinned bool // the card's state, which the rows must keep

	used, free, utilization stat
	busy                    weighted
}

// beginStretch follows a row that was taken in full.
func (c *card) beginStretch() {
	state := c.timeline.streak.kind.state
	plain := c.splitter == nil && c.meter.power.n == 0 && c.job.n == 0 && c.health.reasons == 0 && !c.health.temperature.Known
	if plain && c.phases.wasBusy && state >= hang.Pinned && c.previous.used.Value >= noticeableMemory && c.activity.HasWorked() {
		c.stretch.room = c.timeline.room()
		c.stretch.pinned = state == hang.Pinned
	}
}

// extendStretch takes a sample an ordinary step after the last, or returns false.
func (c *card) extendStretch(s *smi.Sample, now int64) bool {
	st := &c.stretch
	used, _ := s.Get(smi.MemoryUsed)
	utilization, _ := s.Get(smi.Utilization)
	_, hasPower := s.Get(smi.Power)
	step := time.Duration(now - c.clock.last)
	goesOn := used >= noticeableMemory && utilization >= noiseUtilization && (utilization >= hang.PinnedUtilization) == st.pinned
	if !goesOn || hasPower || step < time.Millisecond {
		return false
	}
	c.clock.advance(step, now)
	c.at += seconds(step)
	c.samples++
	st.room--
	st.busy.add(c.previous.utilization.Value, seconds(step))
	st.used.add(used)
	st.free.addKnown(s.Reading(smi.MemoryFree))
	st.utilization.add(utilization)
	c.phases.production.percents[int(utilization+0.5)]++
	c.pause.add(utilization, c.at, &c.timeline.streak.stalls)
	c.previous.utilization.Value = utilization
	return true
}

func (c *card) endStretch() {
	st := &c.stretch
	st.room = 0
	rows := st.utilization.n
	if rows == 0 {
		return
	}
	production := &c.phases.production
	production.samples += rows
	production.used.merge(&st.used)
	production.free.merge(&st.free)
	production.utilization.merge(&st.utilization)
	c.phases.lastActiveAt = c.clock.elapsed

	streak := &c.timeline.streak
	streak.samples += rows
	streak.active += rows
	streak.seconds += st.busy.weight
	streak.weight += st.busy.weight
	streak.busy.merge(st.busy)
	streak.used.merge(&st.used)
	streak.utilization.merge(&st.utilization)

	c.health.readable += rows
	c.activity.GoOn(rows, c.at, st.busy.weight)
	*st = stretch{}
}
