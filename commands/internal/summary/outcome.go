package summary

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func (r *Run) decideOutcome() {
	r.Outcome = Unknown
	failure := r.firstFailure()
	switch {
	case failure != nil:
		r.Outcome = Failed
		r.ExitStatus = failure.Exit
		r.ExitSignal, _ = signalOf(failure.Exit.Value)
	case r.allSucceeded():
		r.Outcome = Succeeded
		r.ExitStatus.Known = true
	}
	for _, peers := range r.peers {
		if r.hang == nil && peers[0].hasEvidence() {
			r.hang = r.findHang(peers)
		}
	}
	if r.hang != nil {
		r.hang = cmp.Or(r.findHang(r.stoppedWith(r.hang)), r.hang)
	}
	if r.hang == nil && r.wasTimedOut() {
		r.hang = r.timeoutHang()
	}
	if r.hang == nil {
		return
	}
	r.Outcome = Hung
	for g := range r.hang.cards {
		g.endWorkAt(r.hang.since - g.Offset)
	}
}

// firstFailure prefers a rank that failed by itself to those that the launcher then ended.
func (r *Run) firstFailure() (first *recording) {
	for _, l := range r.logs {
		if l.Exit.Value == 0 {
			continue
		}
		if first == nil {
			first = l
			continue
		}
		order := trueFirst(!isEndedFromOutside(l.Exit.Value), !isEndedFromOutside(first.Exit.Value))
		muchEarlier := first.end.Sub(l.end).Seconds() > r.slack()
		muchLater := l.end.Sub(first.end).Seconds() > r.slack()
		if muchEarlier || !muchLater && (order < 0 || order == 0 && l.end.Before(first.end)) {
			first = l
		}
	}
	return first
}

// allSucceeded passes over logs that followed no command, such as nvidia-smi's own beside ours.
func (r *Run) allSucceeded() bool {
	return r.cutOff() == nil && slices.ContainsFunc(r.logs, func(l *recording) bool { return l.Exit.Known })
}

// cutOff returns a log of gpu record that has no closing line, if there is one.
func (r *Run) cutOff() *recording {
	for _, l := range r.logs {
		if l.recorded && l.Unfinished {
			return l
		}
	}
	return nil
}

func (r *Run) wasTimedOut() bool {
	return slices.ContainsFunc(r.logs, func(l *recording) bool {
		_, timedOut := l.Event(smilog.EventHangTimeout)
		return timedOut
	})
}

// A shell reports death by a signal as 128 plus its number.
const (
	exitSignalBase = 128
	exitInterrupt  = exitSignalBase + 2
	exitKill       = exitSignalBase + 9
	exitTerminate  = exitSignalBase + 15
)

func isEndedFromOutside(status int) bool {
	return status == exitInterrupt || status == exitKill || status == exitTerminate
}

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
