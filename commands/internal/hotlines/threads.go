package hotlines

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
)

// Kind is what a thread other than a process's first one is.
type Kind int

// The kinds of thread.
const (
	Unknown Kind = iota
	Driver       // it runs the loop, or a part of it, as the thread of PyTorch's backward pass does
	Python       // it runs other Python
	Helper       // it runs no Python in a job that loads its data in Python: OpenMP's, which spin when idle
	Native       // it is of a job that does not
)

func (t *target) hasNewThread() bool {
	return slices.ContainsFunc(t.Threads, func(id int) bool {
		_, met := t.kinds[id]
		return !met
	})
}

// readThreads sights the thread that runs the loop, and a worker if that is a thread. It returns the cost.
func (t *target) readThreads(workerID int) (frames int) {
	threads, err := t.main.Threads()
	if len(threads) == 0 {
		t.sightMain(pystack.Sample{Err: err})
		return stackCost
	}
	if t.hasNewThread() || !slices.ContainsFunc(threads, func(thread pystack.Thread) bool { return thread.ID == t.lead }) {
		t.learnKinds(threads)
	}
	for _, thread := range threads {
		frames += 2 * (stackCost + len(thread.Stack)) // each is walked twice
		switch {
		case thread.ID == t.lead:
			t.sightMain(pystack.Sample{Stack: thread.Stack})
		case thread.ID == workerID && workerID != 0:
			t.sightWorker(t.workers[workerID], thread.Stack)
		}
	}
	return frames
}

func (t *target) learnKinds(threads []pystack.Thread) {
	t.lead = t.PID
	if at := where.Leading(threads); slices.Contains(t.Threads, threads[at].ID) {
		t.lead = threads[at].ID
	}
	// Before 3.11 Python does not keep the ids of its threads.
	idsAreMissed := slices.ContainsFunc(threads, func(thread pystack.Thread) bool { return thread.ID == 0 && where.Leads(thread.Stack) })

	t.kinds = map[int]Kind{}
	for _, id := range t.Threads {
		switch at := slices.IndexFunc(threads, func(thread pystack.Thread) bool { return thread.ID == id }); {
		case at < 0 && idsAreMissed:
			t.kinds[id] = Unknown
		case at < 0:
			t.kinds[id] = Helper
		case id == t.lead, len(threads[at].Stack) == 0 && !threads[at].Torn:
			t.kinds[id] = Driver
		default:
			t.kinds[id] = Python
		}
	}
}

func (t *target) learnNative() {
	kinds := map[int]Kind{}
	for _, id := range t.Threads {
		kinds[id] = Native
		if known := t.kinds[id]; known == Driver || known == Python {
			kinds[id] = known
		}
	}
	t.kinds = kinds
}
