package ranks

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
)

// hasWoken reports a thread that speaks for the job, and that has run since the last look. One that is stuck
// in a call never does. A download or a loop of requests is always at one line too, and its bytes are in no counter.
func (w *Watch) hasWoken(p *process) bool {
	before := p.effort.naps
	p.effort.naps = 0
	lacksID := false
	for _, thread := range w.speakers(p) {
		switch {
		case where.Polls(thread.Stack):
		case thread.ID == 0: // Python before 3.11 does not say which it is
			lacksID = true
		default:
			p.effort.naps += w.system.Naps(p.Process, thread.ID)
		}
	}
	if lacksID {
		p.effort.naps += w.system.LaterNaps(p.Process)
	}
	return p.effort.naps != before
}

// speakers returns the first thread of a main process, and of whatever that waits for. If it waits, its
// other threads speak too.
func (w *Watch) speakers(p *process) []pystack.Thread {
	first := []pystack.Thread{{ID: p.PID, Stack: p.stack}}
	switch main := w.mainOf(p); {
	case main == p:
	case p.member.Role == where.Worker && w.isAwaited(p), p.member.Role != where.Worker && main != nil && main.waits:
		return first
	default:
		return nil
	}
	// The driver may wake a thread that waits for its card.
	awaitsCard := slices.ContainsFunc(w.cards.FlatOut, func(gpu int) bool { return w.mayDrive(p, gpu) })
	if awaitsCard {
		first = nil
	}
	if len(p.stack) == 0 {
		return first
	}
	// A call of os.system or time.sleep has no frame.
	p.waits = where.Defers(p.stack) || !awaitsCard && !where.Polls(p.stack) && w.system.Pauses(p.Process)
	if !p.waits && where.Leads(p.stack) {
		return first
	}
	threads, _ := p.python.Threads()
	p.waits = p.waits || where.Leading(threads) > 0
	if !p.waits || len(threads) == 0 {
		return first
	}
	return append(first, threads[1:]...)
}
