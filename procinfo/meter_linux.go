package procinfo

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// shortestLook is a little under a second, so that ticks of a second each get a look. Over
	// less, the kernel's clock ticks of 10 ms would be too coarse.
	shortestLook = 800 * time.Millisecond
	// filesPerSecond bounds the cost: looks are spaced out so that they open no more than this.
	filesPerSecond = 400
	// filesInHand pays for the first looks, which read every thread.
	filesInHand = 20_000
	// mostGlances at a thread's state between two looks, and the files that they may open in all.
	mostGlances = 8
	glanceFiles = 128
)

// Meter measures what processes and their descendants are busy with, from /proc and their cgroups.
// It needs no privileges, and limits its own cost by looking less often at larger jobs.
type Meter struct {
	files     kernelFiles
	sinceBoot func() time.Duration
	glance    func(threads []*meteredThread, times int)

	parents    map[int]int // of every process that we can see
	last       look
	loads      map[int]Load
	filesToUse float64
}

// look is what the meter read at one time.
type look struct {
	at        time.Duration
	processes map[int]*meteredProcess
	families  map[int][]*meteredProcess // each measured process, then its descendants
	idle      map[int]time.Duration
	quotas    map[cgroup]quotaStat
}

// NewMeter returns a meter that has not looked yet.
func NewMeter() *Meter {
	return &Meter{
		sinceBoot:  sinceBoot,
		filesToUse: filesInHand,
		glance:     func(threads []*meteredThread, times int) { go glance(kernelFiles{}, threads, times) },
	}
}

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // it cannot fail on a kernel that Go runs on
	return time.Duration(now.Nano())
}

// Measure returns, by PID, the loads between the last two looks, and looks again if that is due.
// A process has no load until its second look, or if it cannot be read.
func (m *Meter) Measure(pids []int) map[int]Load {
	if len(pids) == 0 {
		m.last = look{}
		return nil
	}
	now := m.sinceBoot()
	elapsed := now - m.last.at
	filesToUse := min(m.filesToUse+filesPerSecond*elapsed.Seconds(), filesInHand)
	if elapsed < shortestLook || filesToUse < 0 {
		return m.loads
	}

	m.files.opened = 0
	current := m.look(pids, now)
	m.loads = map[int]Load{}
	for pid, family := range current.families {
		groups := m.readQuotas(current, pid)
		if m.last.families[pid] != nil && m.last.processes[pid] == family[0] {
			m.loads[pid] = loadBetween(m.last, current, family, groups)
		}
	}
	m.last = current
	m.startGlances()
	m.filesToUse = filesToUse - float64(m.files.opened)
	return m.loads
}

func (m *Meter) look(pids []int, now time.Duration) look {
	current := look{
		at:        now,
		processes: map[int]*meteredProcess{},
		families:  map[int][]*meteredProcess{},
		idle:      parseIdleTimes(m.files.read("/proc/stat")),
		quotas:    map[cgroup]quotaStat{},
	}
	children := m.children()
	for _, pid := range pids {
		for waiting := []int{pid}; len(waiting) > 0; waiting = waiting[1:] {
			next := waiting[0]
			if current.processes[next] != nil || next != pid && slices.Contains(pids, next) {
				continue
			}
			if p := m.readProcess(next, now); p != nil {
				current.processes[next] = p
				current.families[pid] = append(current.families[pid], p)
				waiting = append(waiting, children[next]...)
			}
		}
	}
	return current
}

// children lists every process by its parent. Only processes that are new have to be read.
func (m *Meter) children() map[int][]int {
	parents := make(map[int]int, len(m.parents))
	children := map[int][]int{}
	for _, pid := range m.files.numbers("/proc") {
		parent, known := m.parents[pid]
		if !known {
			stat, _ := parseTaskStat(m.files.read(processDir(pid) + "/stat"))
			parent = stat.parent
		}
		parents[pid] = parent
		children[parent] = append(children[parent], pid)
	}
	m.parents = parents
	return children
}

// readProcess returns nil for a process that has gone.
func (m *Meter) readProcess(pid int, now time.Duration) *meteredProcess {
	stat, exists := parseTaskStat(m.files.read(processDir(pid) + "/stat"))
	if !exists {
		return nil
	}
	m.parents[pid] = stat.parent
	p := m.last.processes[pid]
	if p == nil || p.stat.started != stat.started {
		p = newMeteredProcess(pid, stat, m.last.at, now)
	}
	p.read(&m.files, stat, now)
	return p
}

// readQuotas adds a process's cgroups to a look, and returns them.
func (m *Meter) readQuotas(current look, pid int) []cgroup {
	groups := parseCPUCgroup(m.files.read(processDir(pid) + "/cgroup")).withAncestors()
	for _, group := range groups {
		if _, done := current.quotas[group]; !done {
			current.quotas[group] = group.read(&m.files)
		}
	}
	return groups
}

func (m *Meter) startGlances() {
	var suspects []*meteredThread
	for _, p := range m.last.processes {
		suspects = append(suspects, p.diskSuspects()...)
	}
	if len(suspects) == 0 || len(suspects) > glanceFiles {
		return // so many threads are a large enough sample at the looks alone
	}
	times := min(mostGlances, glanceFiles/len(suspects))
	m.files.opened += times * len(suspects)
	m.glance(suspects, times)
}
