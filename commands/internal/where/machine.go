package where

import (
	"maps"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Host is the machine's processes: [procinfo.System], or the demo's. Its methods are called concurrently.
type Host interface {
	Self() procinfo.Self
	PIDs() ([]int, error)
	Lookup(pid int) (procinfo.Process, error)
	Origin(procinfo.Process) procinfo.Origin
	Environment(procinfo.Process) []string
	Describe(procinfo.Process) procinfo.Details
	UserNames(uids []uint32) map[uint32]string
}

// readDeadline is for command lines and environments, which are in the process's own memory.
const readDeadline = time.Second

// Machine is the tree of processes at one moment, which it divides into jobs.
type Machine struct {
	host     Host
	gpus     map[int][]int
	living   map[int]procinfo.Process
	children map[int][]int
	learnt   map[int]Launch
}

// ReadMachine lists the processes. gpus holds the cards of those that are on any, by PID.
func ReadMachine(host Host, gpus map[int][]int) (*Machine, error) {
	m := &Machine{host: host, gpus: gpus, living: map[int]procinfo.Process{}, children: map[int][]int{}, learnt: map[int]Launch{}}
	all, err := procinfo.All(host)
	self := host.Self().PID
	for _, p := range all {
		if !p.Exited() && p.PID != self {
			m.living[p.PID] = p
			m.children[p.Parent] = append(m.children[p.Parent], p.PID)
		}
	}
	return m, err
}

// Under returns those of the PIDs that are living, and all that is under them.
func (m *Machine) Under(pids ...int) []int {
	found := map[int]bool{}
	for queue := slices.Clone(pids); len(queue) > 0; queue = queue[1:] {
		if _, lives := m.living[queue[0]]; lives && !found[queue[0]] {
			found[queue[0]] = true
			queue = append(queue, m.children[queue[0]]...)
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// Processes describes living processes, in order, without looking at their stacks.
func (m *Machine) Processes(pids []int) []Process {
	m.learn(pids...)
	processes := make([]Process, len(pids))
	for i, pid := range pids {
		p := m.living[pid]
		processes[i] = Process{PID: pid, Parent: p.Parent, Name: p.Name, GPUs: m.gpus[pid], Launch: m.learnt[pid], Forked: m.host.Origin(p).Forked}
		processes[i].Stopped = p.State == procinfo.Stopped
	}
	return processes
}

// learn reads how processes were started, once and all at once. What misses the deadline stays unknown.
func (m *Machine) learn(pids ...int) {
	type answer struct {
		pid int
		Launch
	}
	answers := make(chan answer, len(pids))
	asked := 0
	for _, pid := range pids {
		p, lives := m.living[pid]
		if _, known := m.learnt[pid]; known || !lives {
			continue
		}
		m.learnt[pid] = Launch{Command: p.Name}
		asked++
		go func() { answers <- answer{pid, ReadLaunch(m.host, p)} }()
	}
	deadline := time.After(readDeadline)
	for range asked {
		select {
		case a := <-answers:
			m.learnt[a.pid] = a.Launch
		case <-deadline:
			return
		}
	}
}

// Jobs returns the processes of each job that one of these PIDs is part of, on whatever cards.
func (m *Machine) Jobs(pids []int) (jobs [][]int) {
	m.learn(pids...)
	for _, pid := range pids {
		_, lives := m.living[pid]
		if !lives || slices.ContainsFunc(jobs, func(job []int) bool { return slices.Contains(job, pid) }) {
			continue
		}
		job := m.launchedWith(m.head(pid))
		// An earlier PID may have been of a part of this job.
		jobs = slices.DeleteFunc(jobs, func(part []int) bool { return slices.Contains(job, part[0]) })
		jobs = append(jobs, job)
	}
	return jobs
}

// JobsUnder divides what is under a process. That is one job, unless its children are of several, as a shell's may be.
func (m *Machine) JobsUnder(pid int) [][]int {
	jobs := m.Jobs(m.children[pid])
	if len(jobs) < 2 || slices.Contains(slices.Concat(jobs...), pid) {
		return [][]int{m.Under(pid)}
	}
	return append(jobs, []int{pid})
}

// head climbs to the process that started this one as a part of itself: by forking, through
// multiprocessing, or while on a card, as Lightning's first rank starts the others.
func (m *Machine) head(pid int) int {
	for range m.living {
		parent, known := m.living[m.living[pid].Parent]
		isPart := m.Processes([]int{pid})[0].isChild() || len(m.gpus[parent.PID]) > 0
		// Whoever adopts an orphan is in another process group.
		if !known || !isPart || m.host.Origin(parent).Group != m.host.Origin(m.living[pid]).Group {
			break
		}
		pid = parent.PID
	}
	return pid
}

// launchedWith returns what is under a process, and under the other ranks of its launcher if it
// has one. That is the nearest ancestor whose children have different ranks. A wrapper on the way
// has the same rank as the process.
func (m *Machine) launchedWith(head int) []int {
	settings := m.learnt[head].Settings
	variable := settings.innermost()
	for pid, steps := head, 0; variable >= 0 && steps < len(m.living); steps++ {
		parent := m.living[pid].Parent
		m.learn(append(slices.Clone(m.children[parent]), parent)...)
		var tasks []int
		ranks := map[int]bool{}
		for _, sibling := range m.children[parent] {
			if s := m.learnt[sibling].Settings; s.innermost() == variable && m.living[sibling].UID == m.living[pid].UID {
				tasks = append(tasks, sibling)
				ranks[s[variable].Value] = true
			}
		}
		// Where a rank comes twice, these are of several jobs, or have only inherited it.
		if len(tasks) > 1 && len(ranks) == len(tasks) {
			return m.Under(tasks...)
		}
		if m.learnt[parent].Settings[variable] != settings[variable] {
			break
		}
		pid = parent
	}
	return m.Under(head)
}
