package summary

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// The rules in this file speak of a run as a whole.

func (r *Run) hangClaim() *claim {
	h := r.hang
	if h == nil {
		return nil
	}
	c := &claim{severity: Error, at: h.since, wholeRun: true, brief: "the job probably hung"}
	if h.unseen {
		c.detail = "The job was ended by --hang-timeout " + r.when(h.since) + ", after its log had ended"
		c.advice = "Look at the end of the job's own output."
		return c
	}
	waiting := words.Count(h.waiting, "card")
	if len(h.cards) == 1 {
		waiting = "the card"
	}
	evidence := "the cards did nothing"
	switch {
	case h.spinning:
		evidence = waiting + " showed about 100% utilisation with no sign of real work"
	case h.waiting > 0:
		evidence = waiting + " stayed at about 100% utilisation after others had stopped"
	}
	which := "remaining"
	if h.until < r.length {
		which = "next"
	}
	c.detail = fmt.Sprintf("The job%s probably hung %s: for the %s %s, %s",
		r.whereHung(), r.whenByTheClock(h.since), which, r.timeText(h.until-h.since), evidence)
	c.advice = "Look at the job's own output from that time, or take a stack trace of its processes."
	if len(h.first) > 0 {
		c.card = h.first[0]
		c.advice = capital(r.firstToStop()) + ", and the rest of the job probably waited. " + r.adviceOnFirstToStop()
	}
	return c
}

func (r *Run) firstToStop() string {
	if r.lostCard(r.hang.first) != nil {
		return NameCards(r.hang.first) + " became unreadable first"
	}
	return NameCards(r.hang.first) + " stopped first"
}

func (r *Run) adviceOnFirstToStop() string {
	switch {
	case r.lostCard(r.hang.first) != nil:
		return "The cause is probably the card or its driver, not the job."
	case r.hang.first[0].facts.stall.Released:
		return "The memory there was given back, so that process has probably died. Look at its output."
	}
	return "Look at the output of what ran there."
}

// lostCard returns one of the cards that stayed unreadable to the end, if there is one.
func (r *Run) lostCard(gpus []*GPU) *GPU {
	for _, g := range gpus {
		if c := r.readingsLost(g); c != nil && c.severity == Error {
			return g
		}
	}
	return nil
}

func (r *Run) failureClaim() *claim {
	if r.Outcome != Failed {
		return nil
	}
	l := r.firstFailure()
	status := l.Exit.Value
	subject := "The job"
	othersDiffer := slices.ContainsFunc(r.logs, func(other *recording) bool {
		return other.Exit != l.Exit || other.end.Sub(l.end).Seconds() > r.slack()
	})
	if l.rank().Known && othersDiffer {
		subject = fmt.Sprint("Rank ", l.rank().Value)
	}
	c := &claim{severity: Error, at: r.since(l.end), wholeRun: true, brief: "the job failed"}
	c.detail = fmt.Sprintf("%s failed with exit status %d after %s", subject, status, r.timeText(c.at))
	c.advice = "Its own output should say why."
	if g := r.filledUpAt(c.at); g != nil {
		c.advice = sentences(capital(NameCards([]*GPU{g})), "had just filled up, so it may have run out of memory.", c.advice)
	}
	if signal, meaning := signalOf(status); signal != "" {
		c.detail = fmt.Sprintf("%s was ended by %s (exit status %d) after %s", subject, signal, status, r.timeText(c.at))
		c.advice = meaning
	}
	if g := r.lostCard(r.Cards); g != nil {
		c.advice = sentences(capital(NameCards([]*GPU{g})), "had become unreadable, which may be the cause.", c.advice)
	}
	if own := slices.IndexFunc(r.Cards, func(g *GPU) bool { return g.log == l }); own >= 0 && len(r.logs) > 1 {
		c.card = r.Cards[own]
	}
	return c
}

// filledUpAt returns a card whose memory reached a peak close to its size shortly before a time.
func (r *Run) filledUpAt(at float64) *GPU {
	for _, g := range r.Cards {
		share, known := g.peakShare()
		if known && share >= nearFull && at-g.peakAt() <= max(loadingSeconds, r.slack(), r.length/100) {
			return g
		}
	}
	return nil
}

func (r *Run) cutOffClaim() *claim {
	l := r.cutOff()
	if l == nil || r.ExitStatus.Known {
		return nil
	}
	at := r.since(l.end)
	return &claim{
		severity: Warning,
		at:       at,
		wholeRun: true,
		brief:    "the log is cut off",
		detail:   fmt.Sprintf("The log %s is cut off %s, with no exit status", filepath.Base(l.file), r.when(at)),
		advice:   "Either the job is still running, or gpu record was killed with it, as by SIGKILL or a node that went down.",
	}
}

func (r *Run) tooShortClaim() *claim {
	if !r.isTooShort() {
		return nil
	}
	samples := 0
	for _, g := range slices.Concat(r.Cards, r.Others) {
		samples = max(samples, g.facts.health.readable)
	}
	c := &claim{severity: Note, wholeRun: true}
	switch {
	case samples == 0:
		c.detail = "The log has no reading of utilisation, memory or power to judge a run by"
	case samples == 1 && r.length < 1 && !r.logs[0].recorded:
		c.detail = "The log is one snapshot, which says nothing of a run"
	case r.interval > sparseInterval:
		c.detail = fmt.Sprintf("The samples are %s apart, and nothing is known of the time between them", words.Duration(r.interval))
	default:
		c.detail = fmt.Sprintf("No card has more than %s with readings, and it takes %d to judge a run", words.Count(samples, "sample"), leastSamples)
	}
	return c
}

// noJobClaim explains utilisation on cards that nothing was loaded on.
func (r *Run) noJobClaim() *claim {
	if len(r.Cards) > 0 || r.isTooShort() {
		return nil
	}
	for _, g := range r.Others {
		if utilization := g.Overall.AvgUtilization.Value; g.Counted && utilization >= noiseUtilization {
			reason := "with no memory in use"
			if g.isDisplay() {
				reason = "at its resting clock, as when it draws a desktop"
			}
			return &claim{
				severity: Note,
				wholeRun: true,
				card:     g,
				detail:   fmt.Sprintf("No job was on %s: it showed %.0f%% utilisation, but %s", NameCards([]*GPU{g}), utilization, reason),
			}
		}
	}
	return nil
}
