package summary

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at how busy one card was, and with whose work.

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
	course := ", " + r.from(at)
	if fall, found := g.findFall(); found {
		at = g.Offset + fall.at
		course = fmt.Sprintf(": utilisation fell from %.0f%% to %.0f%% %s", fall.before, fall.after, r.when(at))
	}
	waiting := 100 - w.utilization()
	c := &claim{
		severity: Warning,
		at:       at,
		weight:   waiting,
		brief:    "spent much of the work waiting",
		detail: fmt.Sprintf("waited %.0f%% of the time during the work%s. At most %.1f× faster if it never waited",
			waiting, course, verdict.MaxSpeedup(smi.Some(w.utilization())).Value),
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

// slowStartUp needs to know when the job came, which a card that was in use from the start does not show.
func (r *Run) slowStartUp(g *GPU) *claim {
	w := g.facts.work
	if w == nil || !g.facts.timed {
		return nil
	}
	came := g.facts.from
	if h := g.facts.held; h != nil && h.arrived {
		came = h.from
	} else if !g.usedByJob() && !g.Rank.Known {
		return nil
	}
	waited := min(w.startUp, w.start-came)
	if waited < max(slowStartUpSeconds, slowStartUpShare*r.length) {
		return nil
	}
	at := g.Offset + came
	return &claim{
		severity: Warning,
		at:       at,
		weight:   waited,
		brief:    "waited long for the work to begin",
		detail:   fmt.Sprintf("waited %s for the work to begin, %s: %s of the run", r.timeText(waited), r.from(at), percent(waited/r.length)),
		advice:   "Move what comes first, such as preparing the data, to a job without a card.",
	}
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
		c.detail = fmt.Sprintf("stalled %d times, for %.0f%% of the work; the longest stall was %s %s",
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

// othersMemory is the least that other processes must have held while the recorded job worked, in bytes.
func (g *GPU) othersMemory() int64 {
	w := g.facts.work
	if w == nil || !g.usedByJob() || len(g.AlsoIn) > 0 {
		return 0
	}
	others := inBytes(w.peak).Value - g.JobPeak.Value
	// What was not there before the job came may be its own, as managed memory is.
	return min(others, inBytes(w.earlier.used.highest()).Value)
}

// hadBusyNeighbour reports a card that was working before the job came, for a process that stayed.
func (g *GPU) hadBusyNeighbour() bool {
	return g.othersMemory() >= neighbourMemory*mebibyte && g.facts.work.earlier.utilization.mean().Value >= busyUtilization
}

func (r *Run) sharedCard(g *GPU) *claim {
	others := g.othersMemory()
	if others < neighbourMemory*mebibyte {
		return nil
	}
	c := &claim{severity: Note, at: g.begin(), weight: float64(others), brief: "had other processes on it"}
	c.detail = fmt.Sprintf("%s %s, with %s beside the job's %s", c.brief, r.from(c.at), words.Gibibytes(others), words.Gibibytes(g.JobPeak.Value))
	c.advice = "The figures are the whole card's."
	if g.hadBusyNeighbour() {
		c.severity = Warning
		c.advice = "They were working before the job came, so the utilisation, like the other figures, may be theirs."
	}
	return c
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
