package rigtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Crowding finds out, without the product, whether other work on this machine keeps a job from its
// cores. Where it does, cpu_contention is a right answer whatever the job was meant to show.
type Crowding struct {
	first, last map[string]schedule // by thread
	stop, done  chan struct{}
}

// schedule is the nanoseconds for which a thread has run, and has waited for a core.
type schedule struct{ ran, queued int64 }

// WatchCrowding follows a process and its descendants until [Crowding.Stop].
func WatchCrowding(pid int) *Crowding {
	c := &Crowding{first: map[string]schedule{}, last: map[string]schedule{}, stop: make(chan struct{}), done: make(chan struct{})}
	readSchedules(pid, c.first)
	go func() {
		defer close(c.done)
		for stopped := false; !stopped; readSchedules(pid, c.last) {
			select {
			case <-c.stop:
				stopped = true
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return c
}

// Stop reports whether the job queued for more than a third as long as it ran. The product takes
// over twice that to speak of contention, which leaves room for its shorter window.
func (c *Crowding) Stop() (crowded bool) {
	close(c.stop)
	<-c.done
	var ran, queued int64
	for thread, last := range c.last {
		ran += last.ran - c.first[thread].ran
		queued += last.queued - c.first[thread].queued
	}
	return 3*queued > ran
}

func readSchedules(root int, into map[string]schedule) {
	children := map[int][]int{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		var pid, parent int
		var state string
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &pid)
		if _, err := fmt.Sscan(string(text[bytes.LastIndexByte(text, ')')+1:]), &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	for family := []int{root}; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", family[0]))
		for _, path := range threads {
			var s schedule
			text, _ := os.ReadFile(path)
			if _, err := fmt.Sscan(string(text), &s.ran, &s.queued); err == nil {
				into[path] = s
			}
		}
	}
}
