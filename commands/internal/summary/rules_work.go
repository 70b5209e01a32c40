package summary

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at how busy one card was, and at its memory.

// sustainedWork returns nil unless the card worked for enough samples to judge its work by.
func (g *GPU) sustainedWork() *work {
	if w := g.facts.work; w != nil && w.samples >= leastSamples {
		return w
	}
	return nil
}

// isStillLoading reports a card that has not worked, but took memory so shortly before the run's
// logs end that it may have been about to.
func (r *Run) isStillLoading(g *GPU) bool {
	f := &g.facts
	if f.work != nil || f.filledAt == 0 || f.observed == 0 || r.Outcome == Succeeded {
		return false
	}
	return r.length-(g.Offset+f.filledAt) <= loadingSeconds
}

func (r *Run) lowUtilization(g *GPU) *claim {
	w := g.facts.work
	if w == nil || !w.isLow() {
		return nil
	}
	at := g.Offset + w.start
	waiting := 100 - w.utilization()
	c := &claim{
		severity: Warning,
		at:       at,
		weight:   waiting,
		brief:    "spent much of the working time waiting",
		detail: fmt.Sprintf("waited %.0f%% of the working time, %s. Without that it could be at most %.1f× as fast",
			waiting, r.from(at), verdict.MaxSpeedup(smi.Some(w.utilization())).Value),
		advice: "Look at what the host does meanwhile, such as reading input.",
	}
	switch {
	case w.host != nil:
		c.advice = sentences(w.host.Evidence.Text, w.host.Advice)
		if w.host.Evidence == r.Evidence {
			c.weight += 100 // so that the folded line shows the card whose cause the run names
		}
	case !g.log.FollowsJob:
		c.advice += " To learn the cause, run the job under gpu record."
	}
	return c
}

func (r *Run) stalls(g *GPU) *claim {
	w := g.sustainedWork()
	if w == nil || g.facts.interval > stallInterval {
		return nil
	}
	s := w.stalls
	waiting := w.observed * (100 - w.utilization()) / 100
	c := &claim{severity: Warning, at: g.Offset + s.longestAt, weight: s.seconds, brief: "stalled during the work"}
	switch {
	case s.count >= leastStalls && s.seconds >= max(stalledShare*w.observed, stallsExplain*waiting):
		c.detail = fmt.Sprintf("stalled %d times, for %.0f%% of the working time; the longest stall was %s %s",
			s.count, 100*s.seconds/w.observed, r.timeText(s.longest), r.when(c.at))
		c.advice = "Look at what the job does between its steps, such as reading input or writing results."
	case s.longest >= max(idleTailSeconds, longPauseShare*w.observed):
		c.detail = fmt.Sprintf("stalled for %s %s, and then went on", r.timeText(s.longest), r.when(c.at))
		c.advice = "Look for slow output, or a step that needs no GPU."
	default:
		return nil
	}
	return c
}

// spinning speaks of utilisation that was no work, though the job is not known to have hung.
func (r *Run) spinning(g *GPU) *claim {
	w := g.sustainedWork()
	if w == nil || !g.facts.timed || w.observed < hang.Patience {
		return nil
	}
	c := &claim{severity: Warning, brief: "showed about 100% utilisation with no sign of real work"}
	switch {
	case g.neverStrained():
		c.at = g.Offset + w.start
		c.weight = w.observed
		c.detail = c.brief + ", " + r.from(c.at)
		c.advice = "The job may never have begun, as when its processes wait for each other. If it did make progress, its kernels are very small."
		if r.Outcome != Failed {
			c.severity = Note
		}
	case w.spun >= max(hang.Patience, longPauseShare*w.observed):
		c.at = g.Offset + w.spunAt
		c.weight = w.spun
		c.detail = fmt.Sprintf("%s for %s, first %s", c.brief, r.timeText(w.spun), r.when(c.at))
		c.advice = "That is how a card waits for another, so look at what the job's other processes did then."
	default:
		return nil
	}
	return c
}

// neverStrained reports work that all looks like a hang. With no earlier work to compare it with,
// it cannot be told from very small kernels.
func (g *GPU) neverStrained() bool {
	const idleMemory, throughout = 0.5, 90 // %
	w := g.facts.work
	memory := w.memoryActivity.mean()
	if w.utilization() < hang.PinnedUtilization || !memory.Known || memory.Value >= idleMemory {
		return false
	}
	tally, _ := w.verdicts.Tally()
	return tally.Percent(verdict.Underfilled) >= throughout
}

func (r *Run) severalJobs(g *GPU) *claim {
	w := g.facts.work
	if w == nil {
		return nil
	}
	if w.vacant <= r.slack() {
		return r.cameLater(g)
	}
	at := g.Offset + w.vacantAt
	return &claim{
		severity: Note,
		at:       at,
		weight:   w.vacant,
		brief:    "stood nearly empty between stretches of work",
		detail:   fmt.Sprintf("stood nearly empty between stretches of work, first %s", r.when(at)),
		advice:   "The log probably covers several jobs, and the figures are of them all. The time between them does not count as waiting.",
	}
}

// cameLater speaks of a card in a log of the machine that was taken when others had long been at work.
func (r *Run) cameLater(g *GPU) *claim {
	if g.facts.held == nil || len(r.peers) < 2 {
		return nil
	}
	first := r.peers[0][0]
	at := g.Offset + g.facts.held.from
	if at-(first.Offset+first.facts.work.start) <= max(launchSeconds, r.slack()) {
		return nil
	}
	const brief = "came into use when other cards were long at work"
	return &claim{
		severity: Note,
		at:       at,
		brief:    brief,
		detail:   brief + ", " + r.when(at),
		advice:   "The log probably covers several jobs, and the figures are of them all. Choose one job's cards with -i.",
	}
}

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
