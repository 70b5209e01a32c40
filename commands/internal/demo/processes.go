package demo

import (
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Self is the user called "you".
func (m *Machine) Self() procinfo.Self {
	return procinfo.Self{PID: ownPID, UID: you, DeviceNodes: true}
}

// PIDs lists the simulated processes.
func (m *Machine) PIDs() (pids []int, _ error) {
	for _, p := range m.living() {
		pids = append(pids, p.pid)
	}
	return pids, nil
}

// Lookup finds a simulated process.
func (m *Machine) Lookup(pid int) (procinfo.Process, error) {
	p, ok := m.find(pid)
	if !ok {
		return procinfo.Process{}, procinfo.ErrGone
	}
	return procinfo.Process{PID: pid, Parent: p.parent, UID: p.uid, Name: p.name, State: procinfo.Sleeping, Threads: 1}, nil
}

// ProcessOf is [Machine.Lookup], since no simulated thread is listed.
func (m *Machine) ProcessOf(id int) (procinfo.Process, error) { return m.Lookup(id) }

// Origin makes the data loaders forked workers, and gives every other process a group of its own.
func (m *Machine) Origin(of procinfo.Process) procinfo.Origin {
	if of.Name == "pt_data_worker" {
		return procinfo.Origin{Group: of.PID - 1, Forked: true}
	}
	return procinfo.Origin{Group: of.PID}
}

// Describe gives a simulated process's details.
func (m *Machine) Describe(of procinfo.Process) procinfo.Details {
	p, _ := m.find(of.PID)
	return procinfo.Details{Command: p.command, Started: m.started.Add(-p.age), RSS: p.hostMiB << 20, Scope: procinfo.Scope{Job: p.job}}
}

// DevicesUntil gives the card that a simulated process has open.
func (m *Machine) DevicesUntil(of procinfo.Process, _ func(procinfo.Devices) bool) (procinfo.Devices, error) {
	if p, ok := m.find(of.PID); ok && p.gpu != noCard {
		return procinfo.Devices{Any: true, Minors: []int{p.gpu}}, nil
	}
	return procinfo.Devices{}, nil
}

// SharesCards is never needed, since the simulated orphan is known by its name.
func (m *Machine) SharesCards(_, _ procinfo.Process) bool { return false }

// AtWork finds none, since the simulated suspect sleeps.
func (m *Machine) AtWork([]procinfo.Process) []procinfo.Process { return nil }

// PSS is readable for your own processes, as on a real machine.
func (m *Machine) PSS(of procinfo.Process) (int64, bool) {
	return m.Describe(of).RSS * 3 / 4, of.UID == you
}

// UserNames names every simulated user.
func (m *Machine) UserNames([]uint32) map[uint32]string {
	return map[uint32]string{root: "root", you: "you", alice: "alice", bob: "bob", chen: "chen"}
}

// UserID finds a simulated user.
func (m *Machine) UserID(name string) (uint32, bool) {
	for uid, known := range m.UserNames(nil) {
		if name == known || name == fmt.Sprint(uid) {
			return uid, true
		}
	}
	return 0, false
}

// Signal ends a simulated process of yours.
func (m *Machine) Signal(target procinfo.Process, _ syscall.Signal) error {
	if target.UID != you {
		return fs.ErrPermission
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.processes = slices.DeleteFunc(m.processes, func(p process) bool { return p.pid == target.PID })
	return nil
}
