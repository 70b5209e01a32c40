package report

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Hung      Outcome = "hung"
	Unknown   Outcome = "unknown"
)

func (r *Run) decideOutcome() {
	r.Outcome = Unknown
	switch {
	case r.Model.Failed():
		r.Outcome = Failed
		r.ExitStatus = r.firstFailure().Exit
		r.ExitSignal, _ = signalOf(r.ExitStatus.Value)
	case r.Model.Succeeded():
		r.Outcome = Succeeded
		r.ExitStatus.Known = true
	}
	if r.Model.Hang != nil {
		r.Outcome = Hung
	}
}

// HungText says "hung" only where that was read, and not inferred. The run must have hung.
func (r *Run) HungText() string {
	if r.Model.Hang.Certain {
		return "hung"
	}
	return "probably hung"
}

func (r *Run) endedBadly() bool { return r.Outcome == Failed || r.Outcome == Hung }

// firstFailure prefers a rank that failed by itself to those that the launcher then ended.
func (r *Run) firstFailure() *phases.Log {
	failed := slices.DeleteFunc(slices.Clone(r.Model.Logs), func(l *phases.Log) bool { return l.Exit.Value == 0 })
	end := func(l *phases.Log) float64 {
		if phases.IsEndedFromOutside(l.Exit.Value) {
			return l.Span.To + r.Model.Slack()
		}
		return l.Span.To
	}
	first := failed[0]
	for _, l := range failed {
		if end(l) < end(first) {
			first = l
		}
	}
	return first
}

// firstFailedLog names the rank whose own log ended worse or sooner than the others'.
func (r *Run) firstFailedLog() smi.Optional[int] {
	l := r.firstFailure()
	othersDiffer := slices.ContainsFunc(r.Model.Logs, func(other *phases.Log) bool {
		return other.Exit != l.Exit || other.Span.To-l.Span.To > r.Model.Slack()
	})
	// Under srun, the log of a host's launcher has that host's number for a rank.
	launches := slices.ContainsFunc(l.Cards, func(c *phases.Card) bool { return c.Rank() != l.OfRank() || len(c.Ranks) > 1 })
	// With uneven inputs, a rank fails for want of one that has finished.
	wasLeft := !phases.IsEndedFromOutside(l.Exit.Value) && slices.ContainsFunc(r.Model.Logs, func(other *phases.Log) bool {
		return other.Exit == smi.Some(0) && other.Span.To-l.Span.To <= r.Model.Slack()
	})
	if !othersDiffer || wasLeft || launches && l.Recorded {
		return smi.Optional[int]{}
	}
	return l.OfRank()
}

// cutOff returns a log of gpu record that has no closing line, if there is one.
func (r *Run) cutOff() *phases.Log {
	for _, l := range r.Model.Logs {
		if l.Recorded && l.Unfinished {
			return l
		}
	}
	return nil
}

func (r *Run) wasTimedOut() bool {
	_, _, timedOut := r.Model.Event(smilog.EventHangTimeout)
	return timedOut
}

// A shell reports death by a signal as 128 plus its number.
const exitSignalBase = 128

// signalOf names the signal behind an exit status, and what usually sends it. Both are empty for an
// ordinary status. The numbers are the same on Linux and macOS, but for SIGBUS, which is Linux's.
func signalOf(status int) (name, meaning string) {
	switch status - exitSignalBase {
	case 1:
		return "SIGHUP", "Its terminal or connection was closed."
	case 2:
		return "SIGINT", "That is what Ctrl-C sends."
	case 6:
		return "SIGABRT", "The program aborted itself; its own output should say why."
	case 7:
		return "SIGBUS", "That often means that shared memory (/dev/shm) was full."
	case 9:
		return "SIGKILL", "That is what the kernel sends when host memory runs out, and a scheduler when SIGTERM is ignored."
	case 11:
		return "SIGSEGV", "The program crashed."
	case 15:
		return "SIGTERM", "That is what scancel, a scheduler's time limit and a plain kill send."
	}
	return "", ""
}
