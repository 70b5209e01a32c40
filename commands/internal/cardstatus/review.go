package cardstatus

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// These complete "the card is".
const (
	spinningPhrase = "at 100% with no sign of real work"
	lostPhrase     = "unreadable at the end"
)

// Review explains the runs of a report: each of their cards gets an answer.
func Review(r *report.Report, o *Options) []Status {
	all := []Status{}
	for position, run := range r.Runs {
		var statuses []Status
		for _, c := range run.Cards {
			statuses = append(statuses, o.review(run, c))
		}
		markOutliers(statuses)
		markTroubles(run, statuses)
		for _, c := range run.Others {
			s := o.review(run, c)
			s.NotUsedByJob = len(run.Cards) > 0
			statuses = append(statuses, s)
		}
		slices.SortStableFunc(statuses, func(a, b Status) int { return card.Compare(a.card, b.card) })
		for i := range statuses {
			if len(r.Runs) > 1 && !statuses[i].NotUsedByJob {
				statuses[i].Run = smi.Some(position)
			}
		}
		all = append(all, statuses...)
	}
	return all
}

func (o *Options) review(run *report.Run, c *report.Card) Status {
	judged, isWork := judgedWindow(run, c)
	d, tally := verdict.Review(c.Track, judged, &o.Thresholds)
	switch {
	case c.Work != nil && d.Verdict == verdict.Idle:
		d.Verdict = verdict.Starved // light work is still work
	case !isWork && c.All.Mean(track.Busy).Known && d.Verdict != verdict.Communication:
		d = verdict.AtRest(c.Track, c.All, &o.Thresholds) // activity that is no work is that of loading, or of a desktop
		tally = verdict.Tally{verdict.Idle: max(c.All.Observed(), 1e-9)}
	}
	// The rest of the card's time is idle, unless it has no readings.
	for _, outside := range []track.Window{{From: c.All.From, To: judged.From}, {From: judged.To, To: c.All.To}} {
		rest := c.Track.Sum(outside.Within(c.All.Window))
		tally[verdict.Idle] += rest.Observed()
	}
	if unobserved := c.All.In[track.Unobserved]; unobserved >= c.Track.Interval()/2 {
		tally[verdict.Unknown] += unobserved
	}

	s := o.newStatus(c.Identity, c.Label, &d)
	s.card = c.Card.Card
	s.File = c.File
	s.PIDs = append(s.PIDs, c.PIDs()...)
	s.Shares = tally.Shares()
	s.explainTime(c.Track, HostAsLogged)
	return s
}

// judgedWindow is the card's work. Without any it is where the card spun, or else all its time, which
// is worth judging if the log is too short to find work in, or the card is busy for no job that it shows.
func judgedWindow(run *report.Run, c *report.Card) (w track.Window, isWork bool) {
	if c.Work != nil {
		return c.Work.Window, true
	}
	for _, s := range run.Model.Standstills {
		if slices.Contains(s.Waiting, c.Member) {
			return s.Window, true
		}
	}
	return c.All.Window, run.Has(report.TooShort) || c.All.Mean(track.Busy).Value >= 50
}

// markTroubles takes the hangs, the long spins and the lost cards from the run's findings. The
// statuses are those of its cards.
func markTroubles(run *report.Run, statuses []Status) {
	for _, f := range slices.Backward(run.Folded) { // so that the worst stays
		for i, c := range run.Cards {
			waited := func(s phases.Standstill) bool { return slices.Contains(s.Waiting, c.Member) }
			switch {
			case f.ID == report.Hang:
				statuses[i].noteTrouble("in a job that "+run.HungText(), f.Message)
			case f.ID == report.Spinning && slices.ContainsFunc(run.Model.Standstills, waited):
				statuses[i].noteTrouble(spinningPhrase, f.Message)
			case f.ID == report.ReadingsLost && f.Severity == report.Error && slices.Contains(f.Cards, c):
				statuses[i].noteTrouble(lostPhrase, f.Message)
			}
		}
	}
}

func describeNow(run *phases.Run, s *phases.Standstill) string {
	lead := "For at least the last "
	if s.From > run.From {
		lead = "For the last "
	}
	return lead + words.Duration(run.To-s.From) + ", " + s.Describe() + "."
}
