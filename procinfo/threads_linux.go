package procinfo

import (
	"math/rand/v2"
	"strings"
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

	states       stateTally
	seenAsleep   bool
	lastDiskPart float64
}

// read brings the thread up to date and reports whether it still exists. Its usage is what it has
// used since it was last read, as a share of the given time.
func (t *meteredThread) read(files *kernelFiles, now, elapsed time.Duration, processReads bool) bool {
	stat, exists := parseTaskStat(files.read(t.dir + "/stat"))
	if !exists {
		return false
	}
	if now <= t.awakeUntil {
		stat.state = t.stateWithFUSE(files, stat.state)
	}
	before := t.stat
	t.stat = stat
	t.readAt = now
	t.states.add(stat.state)
	seen := t.states.take()

	u := Usage{ID: t.id, Name: stat.name}
	u.CPU = min(percent(stat.cpu-before.cpu, elapsed), 100)
	active := u.CPU >= awakeShare || stat.state == Running || stat.state == Blocked
	if !active && now > t.awakeUntil {
		t.hasQueued = false
		t.usage = u
		return true
	}

	u.Queued = min(t.readQueue(files, elapsed), 100-u.CPU)
	// Some kernels keep no schedstats, and the others count a wait only once it has ended.
	uncounted := !t.hasQueued || u.CPU+u.Queued == 0
	neverSeenAsleep := before.state == Running && seen.asleep == 0
	if uncounted && neverSeenAsleep {
		u.Queued = 100 - u.CPU
	}
	u.Disk = t.diskPart(seen, processReads) * (100 - u.CPU - u.Queued)
	if active || u.CPU+u.Queued+u.Disk >= awakeShare {
		t.awakeUntil = now + awakeFor
	}
	t.usage = u
	return true
}

// stateWithFUSE counts a wait for a FUSE server as one for storage. The kernel shows it as ordinary
// sleep unless the read goes through the page cache. Only the thread's owner can see what it waits in.
func (t *meteredThread) stateWithFUSE(files *kernelFiles, state State) State {
	if state == Sleeping && strings.HasPrefix(files.read(t.dir+"/wchan"), "request_wait_answer") {
		return Blocked
	}
	return state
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

// diskPart estimates which part of the thread's sleep is uninterruptible. Sightings of it running
// are ignored: its time asleep is known exactly, and they are biased, since a short read ends
// while we take the core to look.
func (t *meteredThread) diskPart(seen sightings, processReads bool) float64 {
	switch {
	case seen.asleep > 0:
		t.lastDiskPart = float64(seen.diskWait) / float64(seen.asleep)
		t.seenAsleep = true
	case !t.seenAsleep && processReads:
		return 1
	}
	return t.lastDiskPart
}

// sightings counts how often a thread was seen not to be runnable.
type sightings struct {
	asleep   int
	diskWait int // of those, in an uninterruptible wait
}

// stateTally gathers sightings between two looks. Most kernels are run without delay accounting,
// so they are the only way to tell uninterruptible waits from other sleep.
type stateTally struct {
	mu   sync.Mutex
	seen sightings
}

func (s *stateTally) add(state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state != Running {
		s.seen.asleep++
	}
	if state == Blocked {
		s.seen.diskWait++
	}
}

// take returns the sightings since it was last called.
func (s *stateTally) take() sightings {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = sightings{}
	return seen
}

// glance notes the states of some threads several times over the coming second, and then ends.
// The pauses vary, so that they cannot keep step with a training loop.
func glance(files kernelFiles, threads []*meteredThread, times int) {
	pause := shortestLook / time.Duration(times+1)
	for range times {
		time.Sleep(pause/2 + rand.N(pause))
		for _, t := range threads {
			if stat, exists := parseTaskStat(files.read(t.dir + "/stat")); exists {
				t.states.add(t.stateWithFUSE(&files, stat.state))
			}
		}
	}
}
