package summary

import (
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// jobCost is the time and energy of a run, without what a logger saw after the job had gone.
type jobCost struct {
	duration, energy Figure
	leftOut          float64 // seconds after the job
	leadIn           float64 // seconds before any card was taken, which may or may not be the job's
}

func (r *Run) jobCost() jobCost {
	cost := jobCost{duration: r.Duration, energy: r.Energy}
	came := math.Inf(1)
	gone := 0.0
	for _, g := range r.Cards {
		h := g.facts.held
		if h == nil { // the log is the job's own
			return cost
		}
		came = min(came, g.Offset+h.from)
		gone = max(gone, g.Offset+g.leftAt())
	}
	if len(r.Cards) == 0 || r.ExitStatus.Known {
		return cost
	}
	if came > launchSeconds {
		cost.leadIn = came
	}
	if r.length-gone <= max(launchSeconds, r.slack()) {
		return cost
	}
	cost.leftOut = r.length - gone
	cost.duration.Value = rounded(gone)
	for _, g := range r.Cards {
		cost.energy.Value -= g.energyAfter(gone - g.Offset)
	}
	return cost
}

// leftAt is when the job left a card in a log of the machine, or else the end of that log.
func (g *GPU) leftAt() float64 {
	f := &g.facts
	if !f.held.left && f.work != nil && g.gaveMemoryBack() {
		return f.work.end // the card is never empty, as a desktop's is not
	}
	return f.held.to
}

func (g *GPU) energyAfter(at float64) (joules float64) {
	for _, p := range pointsBetween(g.Timeline, at, math.Inf(1)) {
		if watts := float64(p.Power); !math.IsNaN(watts) {
			joules += watts * float64(p.Seconds)
		}
	}
	return joules
}

func (c jobCost) remarks(whose string) (remarks []string) {
	if c.leadIn > 0 {
		remarks = append(remarks, whose+" log begins "+words.Duration(c.leadIn)+" before the job took any memory; that is compared as start-up")
	}
	if c.leftOut > 0 {
		remarks = append(remarks, whose+" log goes on for "+words.Duration(c.leftOut)+" after the job; that is left out of the comparison")
	}
	return remarks
}
