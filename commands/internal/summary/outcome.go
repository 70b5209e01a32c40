package summary

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// A job that spins for most of its log has hung after this many seconds already.
	shortestHang = 30
	// A job that ends well after spinning was waiting for a last checkpoint, unless it spun for this
	// many seconds, which is when NCCL gives up, and for this share of the run.
	endedHang, endedHangShare = 600, 0.25
)

// hangReport is the hang of a run.
type hangReport struct {
	since    float64 // from the start of the run
	cards    map[*GPU]bool
	first    []*GPU // none if they stopped together
	waiting  int    // cards that stayed at about 100%
	spinning bool   // power or memory activity shows that those did nothing
	timedOut bool   // --hang-timeout ended the job
}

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
	if r.wasTimedOut() {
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

func (r *Run) findHang(peers []*GPU) *hangReport {
	statuses := make([]hang.Status, len(peers))
	for i, g := range peers {
		statuses[i] = g.facts.stall
		statuses[i].Since += g.Offset
		statuses[i].Until += g.Offset
	}
	patience := min(hang.Patience, max(shortestHang, r.length/2))
	h, found := hang.Find(statuses, r.interval, patience)
	if !found || !h.Spinning && !looksLikeOneJob(peers) {
		return nil
	}
	endedWell := r.Outcome == Succeeded || r.Outcome == Unknown && h.Over
	if endedWell && h.Waited < max(endedHang, endedHangShare*r.length) {
		return nil
	}
	report := &hangReport{since: h.Since, cards: map[*GPU]bool{}, waiting: h.Waiting, spinning: h.Spinning}
	for _, g := range peers {
		report.cards[g] = true
	}
	for _, position := range h.First {
		report.first = append(report.first, peers[position])
	}
	return report
}

// timeoutHang is the hang that gpu record acted on, which may have been short, or all rest.
func (r *Run) timeoutHang() *hangReport {
	report := r.hang
	if report == nil {
		report = &hangReport{cards: map[*GPU]bool{}}
		for _, g := range r.Cards {
			if g.facts.work == nil {
				continue
			}
			report.cards[g] = true
			report.since = max(report.since, g.Offset+g.facts.stall.Since)
			if g.facts.stall.Spun > 0 {
				report.waiting++
				report.spinning = true
			}
		}
	}
	report.timedOut = true
	return report
}

// endWorkAt takes the hang out of the card's work.
func (g *GPU) endWorkAt(hangStart float64) {
	f := &g.facts
	w := f.beforeHang
	if f.stall.State != hang.Pinned {
		if w != nil {
			f.work = w
		}
		return
	}
	// Until the hang began, being pinned was work.
	if w == nil {
		w = f.work
		w.observed = max(w.observed-(w.end-hangStart), 0)
	} else {
		pinned := max(hangStart-f.stall.Since, 0)
		w.busy.add(100, pinned)
		w.observed += pinned + max(f.stall.Since-w.end, 0)
	}
	w.end = max(hangStart, w.start)
	f.work = w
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
