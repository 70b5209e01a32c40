package ranks

import (
	"errors"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
)

const (
	// A process that only waits uses less than this share of a core. Under torchrun and gloo, the launcher
	// and a waiting rank use about 1%.
	idleShare = 0.05
	// Work beyond that counts once it comes to this much, so that a monitor's bursts do not. With a short
	// timeout less does, down to a few of the kernel's ticks.
	realWork, leastWork = time.Second, 50 * time.Millisecond
	// Reading or writing this many bytes is as much work as a second of CPU, which a heartbeat's lines never come to.
	bytesPerSecond = 1 << 20
	// A thread that polls leaves its line for microseconds. One that has moved is still away after this long.
	blip = 5 * time.Millisecond
	// A wrapper may take some looks to load Python, and a launcher to show that it is one.
	firstReads = 8
)

// effort follows what a process uses, from look to look.
type effort struct {
	cpu         time.Duration
	traffic     procinfo.Traffic
	mainWritten int64
	naps        int64
	isReady     bool
	work        time.Duration // beyond the idle share, which drains it
}

// progress notes that the job has moved, or may have.
func (w *Watch) progress(now time.Time) {
	w.progressAt = now
	w.endStandstill(now)
}

func (w *Watch) stillFor() time.Duration {
	return max(min(w.lookedAt.Sub(w.progressAt), w.cards.StillFor), 0)
}

// stacksDecide reports whether all that drives the cards can be read, and speaks for itself.
func (w *Watch) stacksDecide() bool {
	drivers := w.those(func(p *process) bool { return p.isMain() || len(w.cards.Of[p.PID]) > 0 })
	return len(drivers) > 0 && !slices.ContainsFunc(drivers, func(p *process) bool {
		return p.stackErr != nil || len(p.stack) == 0 || where.Defers(p.stack)
	})
}

// isExcused reports a job that need not be looked at for progress.
func (w *Watch) isExcused() bool {
	switch {
	case !w.cards.Quiet, w.isStopped(), slices.ContainsFunc(w.mains(), func(p *process) bool { return where.InEventLoop(p.stack) }):
		return true
	case w.cards.Absent: // its work may be anywhere, unless these are ranks that have yet to meet
		return !w.stacksDecide() || !slices.ContainsFunc(w.processes, w.isLaunched)
	}
	return !w.stacksDecide() && !w.cards.Begun // loading can take any length of time
}

// isStopped reports a job that a signal or a debugger has stopped. One stopped rank among running
// ones does not count, since the others hang on it.
func (w *Watch) isStopped() bool {
	deciding := w.mains()
	if len(deciding) == 0 {
		deciding = []*process{w.root}
	}
	return !slices.ContainsFunc(deciding, func(p *process) bool { return p.activity.State != procinfo.Stopped })
}

// judge looks for progress since the last look, other than in the stacks.
func (w *Watch) judge(now time.Time) {
	if w.isExcused() || w.showsEffort(now.Sub(w.lookedAt)) {
		w.progress(now)
	}
	w.noteStandstill(now)
}

// showsEffort reports output that counts, or real work on the host.
func (w *Watch) showsEffort(elapsed time.Duration) (shown bool) {
	anyOutputCounts := !w.stacksDecide()
	spinning := slices.Clone(w.cards.FlatOut)
	for _, p := range w.processes {
		before := p.effort
		traffic, known := w.system.Traffic(p.Process)
		p.effort.traffic = traffic
		p.effort.cpu = p.activity.CPU
		shown = w.hasWoken(p) || shown
		switch main := w.mainOf(p); {
		case !known && len(w.cards.Of[p.PID]) > 0: // it may be writing
			shown = true
		case anyOutputCounts, main != nil && main.waits:
			shown = shown || traffic.Written != before.traffic.Written
		case main == p, main == nil && len(p.stack) > 0: // what a rank starts may be its logger
			own, _ := w.system.MainTraffic(p.Process)
			p.effort.mainWritten = own.Written
			shown = shown || own.Written != before.mainWritten
		}

		idle := time.Duration(idleShare * float64(elapsed))
		cpu := p.effort.cpu - before.cpu
		p.effort.isReady = p.activity.State == procinfo.Running
		if p.effort.isReady && before.isReady { // it would use a core if it got one
			cpu = max(cpu, elapsed)
		}
		// A rank spins on a core while it waits for its card, so each card that is flat out explains one.
		if card := slices.IndexFunc(spinning, func(gpu int) bool { return w.mayDrive(p, gpu) }); card >= 0 && cpu > idle {
			spinning = slices.Delete(spinning, card, card+1)
			cpu = 0
		}
		bytes := traffic.Read - before.traffic.Read + traffic.Written - before.traffic.Written
		work := cpu + time.Duration(min(float64(bytes)/bytesPerSecond, 1e6)*float64(time.Second))
		p.effort.work = min(max(before.work+work-idle, 0), w.enough)
		shown = shown || p.effort.work == w.enough
	}
	return shown
}

func (w *Watch) mayDrive(p *process, gpu int) bool {
	if len(w.cards.Of) > 0 {
		return slices.Contains(w.cards.Of[p.PID], gpu)
	}
	return p.isMain() || len(w.mains()) == 0
}

// worthReading is the processes that drive the cards, and those whose stacks have yet to tell what they
// are. While the job may be standing still it is the others too, but of the workers only those awaited.
func (w *Watch) worthReading() []*process {
	isExcused := w.isExcused()
	return w.those(func(p *process) bool {
		isNew := !p.activity.Forked && p.reads < firstReads
		return p.isMain() || len(p.gpus) > 0 || isNew || !isExcused && (p.member.Role != where.Worker || w.isAwaited(p))
	})
}

func (w *Watch) isAwaited(worker *process) bool {
	main := w.mainOf(worker)
	return main != nil && where.PlaceOf(main.stack).Call == where.DataLoader
}

// sampleStacks reads the main threads of some processes, and takes a move for progress.
func (w *Watch) sampleStacks(now time.Time, processes []*process) {
	w.sampledAt = now
	isExcused := w.isExcused()
	var away []*process
	for i, sample := range sampleMain(processes) {
		p := processes[i]
		if !isExcused && p.reads > 0 && p.hasMoved(sample) {
			away = append(away, p)
		} else {
			w.takeSample(p, sample, now)
		}
	}
	if len(away) == 0 {
		return
	}
	time.Sleep(blip)
	for i, sample := range sampleMain(away) {
		if away[i].hasMoved(sample) {
			w.progress(now)
		}
		w.takeSample(away[i], sample, now)
	}
}

func sampleMain(processes []*process) []pystack.Sample {
	handles := make([]*pystack.Process, len(processes))
	for i, p := range processes {
		handles[i] = p.python
	}
	return pystack.SampleMain(handles, nil)
}

// hasMoved goes by the whole stack of a main process, which may be all a library's. Of any other it
// goes by the user's own code, since launchers and idle workers poll.
func (p *process) hasMoved(sample pystack.Sample) bool {
	switch {
	case sample.Err != nil:
		return p.isMain() && errors.Is(sample.Err, pystack.ErrTorn)
	case p.isMain():
		return !slices.Equal(sample.Stack, p.stack)
	}
	before, after := where.PlaceOf(p.stack), where.PlaceOf(sample.Stack)
	return (before.Own || after.Own) && before.At != after.At
}

func (w *Watch) takeSample(p *process, sample pystack.Sample, now time.Time) {
	p.reads++
	w.recast = w.recast || p.reads <= firstReads
	if errors.Is(sample.Err, pystack.ErrTorn) {
		p.inScriptAt = now
		return
	}
	p.stack = sample.Stack
	p.stackErr = sample.Err
	if n := len(p.stack); n > 0 && (p.stack[n-1].Function == "<module>" || p.stack[n-1].Function == "_run_module_as_main") {
		p.inScriptAt = now
	}
}
