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
	// Looks are spaced out to open no more files a second than this allows. A file costs about
	// 25 µs, so that is 0.2% of a core for 8 processes, and 1% at the most.
	baseFiles       = 40
	filesPerProcess = 5
	mostFiles       = 400
	// promptLooks come without delay whatever they cost, so that a first answer is quick.
	promptLooks = 6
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

	tree  processTree
	last  look
	loads map[int]Load
	looks int
	due   time.Duration // of the next look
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
		sinceBoot: sinceBoot,
		glance:    func(threads []*meteredThread, times int) { go glance(kernelFiles{}, threads, times) },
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
		m.loads = nil
		m.looks = 0
		return nil
	}
	now := m.sinceBoot()
	if now < m.due {
		return m.loads
	}

	m.files.opened = 0
	current := m.look(pids, now)
	m.loads = map[int]Load{}
	for pid, family := range current.families {
		m.readQuotas(current, family[0])
		if m.last.families[pid] != nil && m.last.processes[pid] == family[0] {
			m.loads[pid] = loadBetween(m.last, current, family)
		}
	}
	m.last = current
	m.startGlances()
	m.looks++
	m.due = now + m.pause()
	return m.loads
}

// pause is how long it takes to pay for the latest look.
func (m *Meter) pause() time.Duration {
	if m.looks < promptLooks {
		return shortestLook
	}
	filesPerSecond := min(baseFiles+filesPerProcess*len(m.last.processes), mostFiles)
	return max(shortestLook, time.Second*time.Duration(m.files.opened)/time.Duration(filesPerSecond))
}

func (m *Meter) look(pids []int, now time.Duration) look {
	machine := m.files.read("/proc/stat")
	m.tree.update(&m.files, valueOf(machine, "processes "))
	current := look{
		at:        now,
		processes: map[int]*meteredProcess{},
		families:  map[int][]*meteredProcess{},
		idle:      parseIdleTimes(machine),
		quotas:    map[cgroup]quotaStat{},
	}
	for _, pid := range pids {
		for waiting := []int{pid}; len(waiting) > 0; waiting = waiting[1:] {
			next := waiting[0]
			if current.processes[next] != nil || next != pid && slices.Contains(pids, next) {
				continue
			}
			if p := m.readProcess(next, now); p != nil {
				current.processes[next] = p
				current.families[pid] = append(current.families[pid], p)
				waiting = append(waiting, m.tree.children[next]...)
			}
		}
	}
	return current
}

// readProcess returns nil for a process that has gone.
func (m *Meter) readProcess(pid int, now time.Duration) *meteredProcess {
	stat, exists := parseTaskStat(m.files.read(processDir(pid) + "/stat"))
	if !exists {
		return nil
	}
	m.tree.parents[pid] = stat.parent
	p := m.last.processes[pid]
	if p == nil || p.stat.started != stat.started {
		p = newMeteredProcess(pid, stat, m.last.at, now)
	}
	p.read(&m.files, stat, now)
	return p
}

// readQuotas adds a process's cgroups to a look. Those without a quota are passed over until the
// process is next scanned.
func (m *Meter) readQuotas(current look, p *meteredProcess) {
	if p.scannedAt == current.at {
		p.cgroups = parseCgroup(m.files.read(processDir(p.pid)+"/cgroup"), "cpu").withAncestors()
	}
	for _, group := range p.cgroups {
		if _, done := current.quotas[group]; !done {
			current.quotas[group] = group.read(&m.files)
		}
	}
	p.cgroups = slices.DeleteFunc(p.cgroups, func(g cgroup) bool { return current.quotas[g].cores == 0 })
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
	m.files.opened += 2 * times * len(suspects) // a sleeper takes two
	m.glance(suspects, times)
}

// processTree knows the parent of every process that we can see.
type processTree struct {
	forks    string // the machine's count of them when the tree was made
	parents  map[int]int
	children map[int][]int
}

// update reads only the processes that are new, and nothing if the machine has not forked.
func (t *processTree) update(files *kernelFiles, forks string) {
	if forks == t.forks && wholeNumber(forks) > 0 {
		return
	}
	known := t.parents
	*t = processTree{forks: forks, parents: make(map[int]int, len(known)), children: map[int][]int{}}
	for _, pid := range files.numbers("/proc") {
		parent, met := known[pid]
		if !met {
			stat, _ := parseTaskStat(files.read(processDir(pid) + "/stat"))
			parent = stat.parent
		}
		t.parents[pid] = parent
		t.children[parent] = append(t.children[parent], pid)
	}
}
