package summary

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

// The rules in this file speak of utilisation that was no work, where the job is not known to have hung.

func (r *Run) spinning(g *GPU) *claim {
	w := g.sustainedWork()
	if w == nil || !g.facts.timed {
		return nil
	}
	stall := g.facts.stall
	c := &claim{severity: Warning, brief: "showed about 100% utilisation with no sign of real work"}
	c.advice = "That is how a card waits for another, so look at what the job's other processes did then."
	switch {
	case g.neverStrained():
		c.at = g.Offset + w.start
		c.weight = w.observed
		c.detail = c.brief + ", " + r.from(c.at)
		c.advice = "The job may have hung before the log began, or as it started. If it did make progress, its kernels are very small."
		hasIdleCard := slices.ContainsFunc(r.Cards, func(other *GPU) bool { return other.facts.work == nil })
		if r.Outcome != Failed && !hasIdleCard {
			c.severity = Note
		}
	case w.spun >= max(hang.Patience, longPauseShare*w.observed):
		c.at = g.Offset + w.spunAt
		c.weight = w.spun
		c.detail = fmt.Sprintf("%s for %s, first %s", c.brief, r.timeText(w.spun), r.when(c.at))
	case r.Outcome == Failed && stall.State == hang.Spinning && stall.Spun >= max(hang.Patience, 2*stall.LongestPause):
		c.at = g.Offset + stall.Since
		c.weight = stall.Spun
		c.detail = fmt.Sprintf("%s for the last %s, %s", c.brief, r.timeText(stall.Lasted), r.from(c.at))
	default:
		return r.stayedPinned(g)
	}
	return c
}

// stayedPinned speaks of a log with utilisation alone, which cannot tell a hang of all cards from hard work.
func (r *Run) stayedPinned(g *GPU) *claim {
	const flat = 99.5 // %
	stall := g.facts.stall
	before := g.facts.beforeHang
	if r.Outcome == Succeeded || r.hang != nil || stall.State != hang.Pinned || before == nil {
		return nil
	}
	lasted := stall.Lasted >= max(endedHang, endedHangShare*r.length)
	differs := before.observed >= hang.Patience && before.utilization() < hang.PinnedUtilization
	since := g.utilizationBetween(stall.Since, stall.Until)
	if !lasted || !differs || since.mean().Value < flat {
		return nil
	}
	const brief = "stayed at 100% utilisation without a dip"
	at := g.Offset + stall.Since
	return &claim{
		severity: Note,
		at:       at,
		weight:   stall.Lasted,
		brief:    brief,
		detail:   fmt.Sprintf("%s %s, unlike before", brief, r.from(at)),
		advice:   "A hang looks like that too, and this log cannot tell it from work. gpu record logs the readings that can.",
	}
}

// onlySpun reports a run whose working cards all look as in a hang, from their first sample on.
func (r *Run) onlySpun() bool {
	working := slices.DeleteFunc(slices.Clone(r.Cards), func(g *GPU) bool { return g.facts.work == nil })
	return len(working) > 0 && !slices.ContainsFunc(working, func(g *GPU) bool { return !g.neverStrained() })
}

// neverStrained reports work that all looks like a hang. With no earlier work to compare it with,
// it cannot be told from very small kernels.
func (g *GPU) neverStrained() bool {
	const idleMemory, throughout = 0.5, 90 // %
	w := g.facts.work
	memory := w.memoryActivity.mean()
	if w.observed < shortestHang || w.utilization() < hang.PinnedUtilization || !memory.Known || memory.Value >= idleMemory {
		return false
	}
	tally, _ := w.verdicts.Tally()
	return tally.Percent(verdict.Underfilled) >= throughout
}
