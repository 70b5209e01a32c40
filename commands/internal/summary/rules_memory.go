package summary

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// The rules in this file look at one card's memory.

// peakAt is when the card's memory was fullest, from the start of the run.
func (g *GPU) peakAt() float64 {
	var peak Point
	for _, p := range g.Timeline {
		if p.UsedHigh > peak.UsedHigh {
			peak = p
		}
	}
	return g.Offset + float64(peak.At)
}

// peakShare is false if the log does not tell.
func (g *GPU) peakShare() (float64, bool) {
	return float64(g.Overall.MaxUsed.Value) / float64(g.Capacity()), g.Overall.MaxUsed.Known && g.Capacity() > 0
}

func (r *Run) nearOOM(g *GPU) *claim {
	share, known := g.peakShare()
	if !known || share < nearFull {
		return nil
	}
	peak := g.Overall.MaxUsed.Value
	c := &claim{severity: Warning, at: g.peakAt(), weight: share, brief: "came close to running out of memory"}
	c.detail = fmt.Sprintf("%s %s: %s (%.0f%%)", c.brief, r.when(c.at), words.GibibytesOf(peak, g.Capacity()), 100*share)
	c.advice = "Unless the program reserves it on purpose, as JAX and vLLM do, put less on each card."
	if own := g.JobPeak.Value; own > 0 && own < peak*9/10 {
		c.advice = "The job itself held at most " + words.Gibibytes(own) + ": run gpu users to see who else is on the card."
	}
	return c
}

func (r *Run) memoryGrowth(g *GPU) *claim {
	w := g.sustainedWork()
	if w == nil || w.growth.seconds < leakSeconds {
		return nil
	}
	growth := w.growth
	if growth.mebibytes < max(noticeableMemory, leakShare*float64(g.Capacity())/mebibyte) {
		return nil
	}
	c := &claim{
		severity: Warning,
		at:       g.Offset + growth.since,
		weight:   growth.mebibytes,
		brief:    "took steadily more memory",
		advice:   "Look for allocations that are kept from step to step.",
	}
	if !g.facts.timed {
		c.detail = fmt.Sprintf("%s %s, over %s in all", c.brief, r.from(c.at), words.Gibibytes(int64(growth.mebibytes*mebibyte)))
		return c
	}
	perSecond := growth.mebibytes / growth.seconds
	rate := words.Gibibytes(int64(60*perSecond*mebibyte)) + " a minute"
	if 60*perSecond < 100 {
		rate = words.Gibibytes(int64(3600*perSecond*mebibyte)) + " an hour"
	}
	c.detail = fmt.Sprintf("%s %s, %s", c.brief, r.from(c.at), rate)
	if g.Capacity() > 0 {
		left := max(float64(g.Capacity())/mebibyte-growth.reached, 0)
		c.detail += "; at that rate it would run out in another " + words.Duration(left/perSecond)
	}
	return c
}

func (r *Run) startUpPeak(g *GPU) *claim {
	w := g.sustainedWork()
	if w == nil || !w.peak.Known {
		return nil
	}
	early := w.startUpPeak.Value
	if early < startUpExcess*w.peak.Value || early-w.peak.Value < noticeableMemory {
		return nil
	}
	at := min(g.peakAt(), g.Offset+w.start)
	return &claim{
		severity: Note,
		at:       at,
		weight:   early,
		brief:    "needed more memory to start than to work",
		detail: fmt.Sprintf("peaked at %s during start-up, %s, and needed only %s to work",
			words.Gibibytes(inBytes(w.startUpPeak).Value), r.when(at), words.Gibibytes(inBytes(w.peak).Value)),
		advice: "Start-up decides whether the job fits, so loading in smaller pieces would leave more room.",
	}
}

func (r *Run) oversized(g *GPU) *claim {
	w := g.sustainedWork()
	share, known := g.peakShare()
	// A job that ended badly may never have reached its full size.
	if w == nil || !known || r.endedBadly() || w.observed < adviceLength || g.isSaturated() {
		return nil
	}
	if share >= smallShare || share >= tinyShare && w.utilization() >= lightUse {
		return nil
	}
	at := g.peakAt()
	return &claim{
		severity: Note,
		at:       at,
		weight:   -share,
		brief:    "had far more memory than the job needed",
		detail: fmt.Sprintf("had far more memory than the job needed: the peak, %s, was %s",
			r.when(at), words.GibibytesOf(g.Overall.MaxUsed.Value, g.Capacity())),
		advice: "A smaller card, or a share of one, would hold it.",
	}
}

// isSaturated reports work that fills the card's arithmetic or bandwidth. It needs the card,
// however little memory it takes.
func (g *GPU) isSaturated() bool {
	tally, _ := workVerdicts([]*GPU{g})
	saturated := 0.0
	for _, share := range tally.Shares() {
		switch share.Verdict {
		case verdict.Tensor, verdict.Memory, verdict.FP32, verdict.FP64, verdict.FP16, verdict.Busy:
			saturated += share.Percent
		}
	}
	return saturated > 50
}
