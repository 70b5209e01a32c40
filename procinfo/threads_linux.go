package procinfo

import (
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// awakeShare is the percentage of the time from which a thread is read at every look.
	awakeShare = 5
	// awakeFor keeps a thread awake through the pauses between its batches.
	awakeFor = 10 * time.Second
)

// meteredThread is a thread as it was last read.
type meteredThread struct {
	id         int
	dir        string
	stat       taskStat
	readAt     time.Duration // since boot, as are the meter's other times
	awakeUntil time.Duration
	queued     time.Duration
	hasQueued  bool // queued is as of readAt
	usage      Usage
	states     stateTally
}

// read brings the thread up to date and reports whether it still exists. Its usage is what it has
// used since it was last read, as a share of the given time.
func (t *meteredThread) read(files *kernelFiles, now, elapsed time.Duration) bool {
	stat, exists := parseTaskStat(files.read(t.dir + "/stat"))
	if !exists {
		return false
	}
	before := t.stat
	t.stat = stat
	t.readAt = now
	t.states.add(stat.state)

	u := Usage{ID: t.id, Name: stat.name}
	u.CPU = min(percent(stat.cpu-before.cpu, elapsed), 100)
	u.Kernel = min(percent(stat.kernel-before.kernel, elapsed), u.CPU)
	active := u.CPU >= awakeShare || stat.state == stateRunnable || stat.state == stateDiskWait
	if !active && now > t.awakeUntil {
		t.hasQueued = false
		t.usage = u
		return true
	}

	runnable, diskWait := t.states.take()
	u.Queued = min(t.readQueue(files, elapsed), 100-u.CPU)
	// Some kernels keep no schedstats, and the others count a wait only once it has ended.
	uncounted := !t.hasQueued || u.CPU+u.Queued == 0
	neverSeenAsleep := before.state == stateRunnable && runnable == 100
	if uncounted && neverSeenAsleep {
		u.Queued = 100 - u.CPU
	}
	u.Disk = min(diskWait, 100-u.CPU-u.Queued)
	if active || u.CPU+u.Queued+u.Disk >= awakeShare {
		t.awakeUntil = now + awakeFor
	}
	t.usage = u
	return true
}

// readQueue returns the share of the time that the thread has waited for a core.
func (t *meteredThread) readQueue(files *kernelFiles, elapsed time.Duration) float64 {
	before, hadQueued := t.queued, t.hasQueued
	t.queued, t.hasQueued = parseQueueTime(files.read(t.dir + "/schedstat"))
	if !hadQueued {
		return 0
	}
	return percent(t.queued-before, elapsed)
}

// stateTally counts the states in which a thread was seen. Most kernels are run without delay
// accounting, so this is the only measure of the time in uninterruptible waits.
type stateTally struct {
	mu                       sync.Mutex
	seen, runnable, diskWait float64
}

func (s *stateTally) add(state byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen++
	switch state {
	case stateRunnable:
		s.runnable++
	case stateDiskWait:
		s.diskWait++
	}
}

// take returns the percentages since it was last called.
func (s *stateTally) take() (runnable, diskWait float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runnable = 100 * s.runnable / s.seen
	diskWait = 100 * s.diskWait / s.seen
	s.seen, s.runnable, s.diskWait = 0, 0, 0
	return runnable, diskWait
}

// glance notes the states of some threads several times over the coming second, and then ends.
// The pauses vary, so that they cannot keep step with a training loop.
func glance(files kernelFiles, threads []*meteredThread, times int) {
	pause := shortestLook / time.Duration(times+1)
	for range times {
		time.Sleep(pause/2 + rand.N(pause))
		for _, t := range threads {
			if stat, exists := parseTaskStat(files.read(t.dir + "/stat")); exists {
				t.states.add(stat.state)
			}
		}
	}
}
