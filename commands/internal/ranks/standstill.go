package ranks

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// Suspicion is when stacks are first taken, long before they would be logged: a collective's own
	// time-out may end the job at any moment.
	Suspicion = 3 * time.Second
	// longSpin is longer than cards wait for each other in most steps and checkpoints, which would fill the log.
	longSpin = 30 * time.Second
	// aftermath is how long a job can take to die of something. torchrun waits 30 s for a rank to end.
	aftermath = time.Minute
)

// standstill is a time in which the job made no progress.
type standstill struct {
	from, to time.Time        // to is zero while it lasts
	stacks   []smilog.Process // empty if none could be read
	logged   bool
	crashed  bool // a rank ran out of GPU memory, left its script, and hangs on its way out
}

func (s *standstill) lasts() bool { return s != nil && s.to.IsZero() }

// reaches reports whether the standstill lasted until about some time, or later.
func (s *standstill) reaches(t time.Time) bool {
	return s != nil && (s.lasts() || t.Sub(s.to) < aftermath)
}

func (w *Watch) noteStandstill(now time.Time) {
	if w.stillFor() >= Suspicion && !w.standstill.lasts() {
		w.beginStandstill(now)
	}
	// A rank that retries for ever makes progress of a kind, while the cards of the others spin.
	spins := len(w.cards.FlatOut) > 0 && w.cards.StillFor >= longSpin
	if spins && !w.spinLogged && !w.standstill.lasts() {
		w.note(smilog.EventSpin, now, "", w.takeStacks()...)
	}
	w.spinLogged = spins && (w.spinLogged || !w.standstill.lasts())
}

func (w *Watch) beginStandstill(now time.Time) {
	// The ranks that are left of a hung job say less than all of them did.
	if failed := w.attempt.failed(); len(failed) > 0 && w.standstill.reaches(now) && w.standstill.from.Before(failed[0].exit.at.Add(-Suspicion)) {
		w.standstill.to = time.Time{}
		w.standstill.logged = false
		return
	}
	w.standstill = &standstill{from: now.Add(-w.stillFor()), stacks: w.takeStacks()}
	hasLeft := func(p *process) bool { return !p.inScriptAt.IsZero() && p.inScriptAt.Before(w.standstill.from) }
	w.standstill.crashed = slices.ContainsFunc(w.mains(), hasLeft) && causeInAll(w.stderr.read()) == phases.GPUOutOfMemory
}

func (w *Watch) endStandstill(now time.Time) {
	if !w.standstill.lasts() {
		return
	}
	w.standstill.to = now
	if w.standstill.logged {
		w.note(smilog.EventMoved, now, "")
	}
}

// LogStandstill takes the stacks of a job that stands still, unless it has logged them already, and
// says where the job stands. That is nothing if no stack can be read.
func (w *Watch) LogStandstill() []where.Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.standstill.lasts() {
		w.beginStandstill(w.lookedAt)
	} else if !w.standstill.logged && len(w.attempt.failed()) == 0 {
		w.standstill.stacks = w.takeStacks()
	}
	w.logStandstill()
	return where.FromLog(w.standstill.stacks)
}

func (w *Watch) logStandstill() {
	s := w.standstill
	if s.logged || len(s.stacks) == 0 {
		return
	}
	s.logged = true
	w.noteLeavers(s.from.Add(Suspicion))
	w.note(smilog.EventStuck, s.from, "", s.stacks...)
	if !s.lasts() {
		w.note(smilog.EventMoved, s.to, "")
	}
}

// takeStacks reads the main processes, and then the workers for which those wait.
func (w *Watch) takeStacks() (taken []smilog.Process) {
	isRead := false
	for _, p := range w.mains() {
		main := w.withStack(p)
		isRead = isRead || len(main.Stack) > 0
		taken = append(taken, main)
	}
	for _, p := range w.processes {
		if p.member.Role == where.Worker && w.isAwaited(p) {
			taken = append(taken, w.withStack(p))
		}
	}
	if !isRead {
		return nil
	}
	return taken
}

func (w *Watch) withStack(p *process) smilog.Process {
	logged := p.logged()
	logged.Stopped = p.activity.State == procinfo.Stopped
	logged.WorldSize = p.launch.WorldSize
	stack := p.stack
	if !where.Leads(stack) {
		if threads, _ := p.python.Threads(); len(threads) > 0 {
			stack = threads[where.Leading(threads)].Stack
		}
	}
	logged.Stack = shorten(where.Trim(stack))
	if len(p.gpus) == 1 {
		rests, known := w.cards.Rest[p.gpus[0]]
		logged.Rests = smi.Optional[bool]{Value: rests, Known: known}
	}
	return logged
}

// shorten drops the middle of a long library call, so that the log has room for the user's own frames.
func shorten(stack pystack.Stack) pystack.Stack {
	const keptAtEachEnd = smilog.MaxFrames / 3
	own := slices.IndexFunc(stack, where.IsOwn)
	if len(stack) <= smilog.MaxFrames || own <= 2*keptAtEachEnd {
		return stack
	}
	return slices.Concat(stack[:keptAtEachEnd], stack[own-keptAtEachEnd:])
}
