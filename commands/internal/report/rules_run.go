package report

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file speak of a run as a whole.

// cardsOf returns the figures of some members.
func (r *Run) cardsOf(members []*phases.Member) []*Card {
	return slices.DeleteFunc(slices.Clone(r.Cards), func(c *Card) bool { return !slices.Contains(members, c.Member) })
}

// awaited names the cards that the others waited for in the hang, or is empty.
func (r *Run) awaited() string {
	cards := r.cardsOf(r.Model.Hang.Resting)
	switch {
	case len(cards) == 0, r.SuspectRank.Known:
		return ""
	case r.lostCard(cards) != nil:
		return NameCards(cards...) + " became unreadable first"
	case r.hungBeforeTheLog():
		return NameCards(cards...) + " at rest"
	}
	return NameCards(cards...) + " stopped first"
}

func (r *Run) hungBeforeTheLog() bool {
	return r.Model.Hang.From-r.Model.From <= r.Model.Slack() && r.Model.Held().From-r.Model.From < 1
}

func (r *Run) hang() *claim {
	h := r.Model.Hang
	if h == nil {
		return nil
	}
	c := &claim{id: Hang, severity: Error, at: h.From, wholeRun: true, brief: "the job " + r.HungText()}
	if len(h.Groups) > 0 {
		return r.withStacks(c)
	}
	which := "remaining"
	if h.To < r.Model.To {
		which = "next"
	}
	when := r.whenByTheClock(h.From)
	if r.hungBeforeTheLog() && !r.ExitStatus.Known { // a log with a status began with its job
		when = "before the log began"
		which = "whole"
	}
	c.figures = fmt.Sprintf(" %s: for the %s %s, %s", when, which, r.timeText(h.Seconds()), h.Describe())
	c.advice = "Look at the job's own output from that time."
	if d := r.death(); d != nil && (d.First != nil || r.Death.Known) {
		c.advice = r.deathText(d)
		return r.blame(c)
	}
	awaited := r.cardsOf(h.Resting)
	if len(awaited) == 0 {
		return c
	}
	c.card = awaited[0]
	switch during := c.card.Track.Sum(h.Window); {
	case r.lostCard(awaited) != nil:
		c.advice = "That card had become unreadable, so look for a driver error (Xid) in the system log."
	case during.State() == track.Empty:
		c.advice = "The memory there was given back, so that process has probably died. Look at its output."
	default:
		c.advice = "The others probably waited for what ran there, so look at its output."
	}
	return c
}

// lostCard returns one of the cards that stayed unreadable to the end, if there is one.
func (r *Run) lostCard(cards []*Card) *Card {
	for _, card := range cards {
		if c := r.readingsLost(card); c != nil && c.severity == Error {
			return card
		}
	}
	return nil
}

// spunSeconds is the length of all the standstills.
func (r *Run) spunSeconds() (seconds float64) {
	for _, s := range r.Model.Standstills {
		seconds += s.Seconds()
	}
	return seconds
}

// busyWindow is the work, with the standstills before and after it.
func (r *Run) busyWindow() track.Window {
	w := r.Model.Phase(phases.Work)
	for _, s := range r.Model.Standstills {
		if w.Seconds() == 0 {
			w = s.Window
		}
		w = w.With(s.Window)
	}
	return w
}

func (r *Run) mostlySpun() bool { return r.spunSeconds() > r.busyWindow().Seconds()/2 }

// spinning speaks of standstills that were no hang, if they cost much.
func (r *Run) spinning() *claim {
	const leastShare = 0.25
	spun := r.spunSeconds()
	costly := spun >= phases.Patience && spun >= leastShare*r.busyWindow().Seconds()
	onlySpun := spun > 0 && len(r.Model.Workers()) == 0
	if r.Outcome == Hung || !costly && !onlySpun {
		return nil
	}
	longest := slices.MaxFunc(r.Model.Standstills, func(a, b phases.Standstill) int { return int(a.Seconds() - b.Seconds()) })
	c := &claim{id: Spinning, severity: Warning, at: longest.From, wholeRun: true, brief: "the job seemed to stand still"}
	c.card = r.cardsOf(longest.Waiting)[0]
	c.figures = fmt.Sprintf(" for %s %s: %s", r.timeText(longest.Seconds()), r.from(longest.From), longest.Describe())
	if count := len(r.Model.Standstills); count > 1 {
		c.advice = fmt.Sprintf("That happened %d times, for %s in all.", count, r.timeText(spun))
	}
	if len(longest.Resting) == 0 {
		c.advice = words.Sentences(c.advice, "A card looks like that while it waits for another rank, or runs very small kernels.")
	}
	return c
}

func (r *Run) failure() *claim {
	if r.Outcome != Failed {
		return nil
	}
	l := r.firstFailure()
	subject := "the job"
	if rank := r.firstFailedLog(); rank.Known {
		subject = fmt.Sprint("rank ", rank.Value)
	}
	c := &claim{id: Failure, severity: Error, at: l.Span.To, wholeRun: true, brief: subject + " failed"}
	after := r.timeText(c.at - r.Model.From)
	c.figures = fmt.Sprintf(" with exit status %d after %s", l.Exit.Value, after)
	c.advice = "The job's own output should say why."
	if signal, meaning := signalOf(l.Exit.Value); signal != "" {
		c.brief = subject + " was ended by " + signal
		c.figures = fmt.Sprintf(" (exit status %d) after %s", l.Exit.Value, after)
		c.advice = meaning
	}
	r.explainFailure(c)
	if lost := r.lostCard(r.Cards); lost != nil {
		c.advice = words.Sentences(words.Capital(NameCards(lost)), "had become unreadable, which may be the cause.", c.advice)
	}
	if own := slices.IndexFunc(r.Cards, func(card *Card) bool { return card.Log == l }); own >= 0 && len(r.Model.Logs) > 1 && c.card == nil {
		c.card = r.Cards[own]
	}
	return c
}

func (r *Run) cutOffClaim() *claim {
	l := r.cutOff()
	if l == nil || r.ExitStatus.Known {
		return nil
	}
	return &claim{
		id:       CutOff,
		severity: Warning,
		at:       l.Span.To,
		wholeRun: true,
		brief:    "the log is cut off",
		figures:  fmt.Sprintf(" %s: %s has no exit status", r.when(l.Span.To), filepath.Base(l.File)),
		advice:   "Either the job is still running, or gpu record was killed with it, as by SIGKILL or a node that went down.",
	}
}

// readSamples counts the card's samples that had readings.
func readSamples(c *Card) int {
	unread := 0.0
	if c.Track.Latest() == track.Unobserved && c.Track.IsTimed() {
		unread++ // the last sample, which is in no stretch
	}
	for _, stretch := range c.Track.Stretches(c.All.Window, isUnobserved) {
		unread += stretch.Samples
	}
	return max(int(c.All.Samples-unread+0.5), 0)
}

func isUnobserved(c *track.Cell) bool { return c.State() == track.Unobserved }

func (r *Run) hasEvidence(c *Card) bool {
	return readSamples(c) >= leastSamples && r.Model.Interval <= phases.Sparse
}

// isTooShort reports a run whose samples are too few, or too far apart, to say anything of it.
func (r *Run) isTooShort() bool { return !slices.ContainsFunc(r.Shown(), r.hasEvidence) }

func (r *Run) tooShort() *claim {
	if !r.isTooShort() {
		return nil
	}
	samples := 0
	for _, card := range r.Shown() {
		samples = max(samples, readSamples(card))
	}
	c := &claim{id: TooShort, severity: Note, at: r.Model.From, wholeRun: true}
	switch {
	case samples == 0:
		c.brief = "the log has no reading of utilisation, memory or power to judge a run by"
	case samples == 1 && r.Model.Seconds() <= 1 && !r.Model.Logs[0].Recorded:
		c.brief = "the log is one snapshot, which says nothing of a run"
	case r.Model.Interval > phases.Sparse:
		c.brief = "the samples are " + words.Duration(r.Model.Interval) + " apart, and nothing is known of the time between them"
	default:
		c.brief = fmt.Sprintf("no card has more than %s with readings, and it takes %d to judge a run", words.Count(samples, "sample"), leastSamples)
	}
	return c
}

// noJob explains utilisation on cards that no job was on.
func (r *Run) noJob() *claim {
	if len(r.Cards) > 0 || r.isTooShort() {
		return nil
	}
	for _, card := range r.Others {
		utilization := card.All.Mean(smi.Utilization).Value
		if !card.Counted || utilization < track.Noise {
			continue
		}
		reason := "with no memory in use"
		if card.All.High(smi.MemoryUsed).Value >= track.EmptyCard {
			reason = "as a desktop does, with no memory taken for it"
		}
		return &claim{
			id:       NoJob,
			severity: Note,
			at:       r.Model.From,
			wholeRun: true,
			card:     card,
			brief:    "no job was on " + NameCards(card),
			figures:  fmt.Sprintf(": it showed %.0f%% utilisation, but %s", utilization, reason),
		}
	}
	return nil
}
