package hotlines

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// retiredAfter leaves out a worker that has had nothing to do for so long, as those of a validation
// loader have during training.
const retiredAfter = 10 * time.Second

// target is a job that is being sampled.
type target struct {
	Job
	isWanted bool

	reader  *pystack.Reader
	process procinfo.Process
	main    *pystack.Process
	err     error // of the latest read
	workers map[int]*worker

	kinds        map[int]Kind // never changed in place, since it is published
	lead         int          // the thread that runs the loop
	nativeLoader bool
	// isKnownPython lets its workers be read. Where the kernel refuses, it logs each process that we try.
	isKnownPython bool

	sighted []smi.Sighting
}

type worker struct {
	process  *pystack.Process // nil for a thread, and until it is first read
	listedAt time.Time
	workedAt time.Time
}

func newTarget(reader *pystack.Reader, pid int) *target {
	t := &target{reader: reader, lead: pid, workers: map[int]*worker{}}
	t.process, _ = procinfo.System{}.Lookup(pid) // if it has gone, reading says so
	t.main = reader.Open(t.process)
	return t
}

// follow also gives a process that could not be read another try, since a wrapper may become Python.
func (t *target) follow(job Job) {
	t.Job = job
	t.isWanted = true
	t.err = nil
	now := time.Now()
	for _, id := range job.Workers {
		t.workers[id] = cmp.Or(t.workers[id], &worker{})
		t.workers[id].listedAt = now
	}
	// Workers that take turns come and go in the list, and opening one is dear.
	t.dropWorkers(now.Add(-retiredAfter))
}

func (t *target) dropWorkers(listedBy time.Time) {
	for id, w := range t.workers {
		if w.listedAt.After(listedBy) {
			continue
		}
		if w.process != nil {
			w.process.Close()
		}
		delete(t.workers, id)
	}
}

// release reports whether the target has been closed.
func (t *target) release() bool {
	if _, refused := errors.AsType[pystack.Refusal](t.err); refused {
		now, err := procinfo.System{}.Lookup(t.PID)
		if err == nil && now.Start == t.process.Start {
			return false
		}
	}
	t.dropWorkers(time.Now())
	t.main.Close()
	return true
}

func (t *target) isReadable() bool { return t.err == nil || errors.Is(t.err, pystack.ErrTorn) }

// read is a process's main thread that a round reads, and what to do with its stack.
type read struct {
	process *pystack.Process
	take    func(pystack.Sample)
}

// round sights the main thread of each job and one of its workers, so that the cost does not grow
// with their number. It returns that cost, and whether any job can be read.
func round(targets []*target) (frames int, goesOn bool) {
	var reads []read
	for _, t := range targets {
		if t.isReadable() {
			planned, cost := t.plan()
			reads = append(reads, planned...)
			frames += cost
		}
	}
	processes := make([]*pystack.Process, len(reads))
	for i, r := range reads {
		processes[i] = r.process
	}
	for i, sample := range pystack.SampleMain(processes, where.Enough) {
		reads[i].take(sample)
		frames += stackCost + len(sample.Stack)
	}
	for _, t := range targets {
		if errors.Is(t.err, pystack.ErrNotPython) || t.nativeLoader {
			t.learnNative()
		}
	}
	return roundCost + frames, slices.ContainsFunc(targets, (*target).isReadable)
}

// plan returns the reads that a job needs. If it needs other threads than the first, it reads them at once.
func (t *target) plan() (reads []read, frames int) {
	id := 0
	if len(t.Workers) > 0 {
		id = t.Workers[rand.N(len(t.Workers))]
	}
	isThread := slices.Contains(t.Threads, id)
	if t.lead != t.PID || isThread && t.kinds[id] == Python || t.hasNewThread() {
		frames = t.readThreads(id)
	} else {
		reads = append(reads, read{t.main, t.sightMain})
	}
	if id == 0 || isThread || !t.isKnownPython {
		return reads, frames
	}
	w := t.workers[id]
	if w.process == nil {
		process, _ := procinfo.System{}.Lookup(id)
		w.process = t.reader.Open(process)
		frames += openCost
	}
	return append(reads, read{w.process, func(s pystack.Sample) { t.sightWorker(w, s.Stack) }}), frames
}

func (t *target) sightMain(sample pystack.Sample) {
	t.err = sample.Err
	if len(sample.Stack) == 0 {
		return
	}
	t.isKnownPython = true
	t.nativeLoader = t.nativeLoader || where.UsesNativeLoader(sample.Stack)
	role := smi.RoleMain
	if where.AwaitsOthers(sample.Stack) {
		role = smi.RoleAwaiting
	}
	t.sight(role, where.PlaceOf(sample.Stack))
}

func (t *target) sightWorker(w *worker, stack pystack.Stack) {
	switch place := where.PlaceOf(stack); {
	case len(stack) == 0:
	case place.Own || !where.AwaitsOthers(stack):
		w.workedAt = time.Now()
		t.sight(smi.RoleWorker, place)
	case time.Since(w.workedAt) < retiredAfter:
		t.sight(smi.RoleIdle, where.Place{})
	}
}

func (t *target) sight(role smi.Role, p where.Place) {
	t.sighted = append(t.sighted, smi.Sight(smi.Spot{Role: role, Frame: p.At, Call: p.Call}, 1))
}
