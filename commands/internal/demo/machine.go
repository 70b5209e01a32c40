// Package demo is the simulated machine behind --demo. It stands in for nvidia-smi, whose text it
// writes for the real parsers to read, and for the host's processes.
package demo

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

const (
	driver = "550.163.01"

	root  = 0
	you   = 1000
	alice = 1001
	bob   = 1002
	chen  = 1003

	ownPID = 60001
)

type card struct {
	name            string
	total, reserved int // MiB
	leftover        int // MiB that an unlisted process holds
	eccErrors       int // uncorrected
	powerLimit      float64
	clock           int // MHz
	load            func(second int) load
}

type process struct {
	pid, parent int
	uid         uint32
	name        string
	command     string
	age         time.Duration
	hostMiB     int64
	job         string
	gpu         int // -1 for none
	gpuMiB      int // 0 for a process that only has the card open
	kind        string
}

// Machine has eight cards and four users.
type Machine struct {
	cards   []card
	started time.Time

	mu        sync.Mutex
	processes []process
}

// New returns the machine as it is before anything is killed.
func New() *Machine {
	h100 := func(load func(int) load) card {
		return card{name: "NVIDIA H100 80GB HBM3", total: 81559, reserved: 552, powerLimit: 700, clock: 1980, load: load}
	}
	m := &Machine{started: time.Now(), cards: []card{
		h100(walk), h100(steady("idle")),
		h100(steady("tensor")), h100(steady("tensor")), h100(steady("starved")), h100(steady("tensor")),
		{name: "NVIDIA A100-SXM4-40GB", total: 40960, reserved: 634, powerLimit: 400, clock: 1410, load: steady("coarse")},
		h100(steady("idle")),
	}}
	m.cards[1].leftover = 23552
	m.cards[5].eccErrors = 2
	m.processes = []process{
		{1, 0, root, "systemd", "/sbin/init", 900 * time.Hour, 14, "", -1, 0, ""},
		{ownPID, 1, you, "gpu", "gpu", 0, 9, "", -1, 0, ""},
		{2210, 1, root, "Xorg", "/usr/lib/xorg/Xorg :0", 900 * time.Hour, 96, "", 7, 4, "G"},
		{41207, 1, you, "python", "python finetune.py --lr 3e-5", 47 * time.Minute, 9420, "", 0, 38912, "C"},
		{41260, 41207, you, "pt_data_worker", "python finetune.py --lr 3e-5", 46 * time.Minute, 2210, "", 0, 0, ""},
		{38114, 1, you, "pt_data_worker", "python sweep.py --trial 17", 19 * time.Hour, 3105, "", 1, 0, ""},
		{52330, 1, bob, "vllm", "vllm serve llama-8b --port 8000", 74 * time.Hour, 6890, "", 6, 30720, "C"},
		{57702, 1, chen, "python", "python -m ipykernel_launcher", 5 * time.Hour, 2740, "", 6, 5120, "C"},
	}
	for rank := range 4 {
		m.processes = append(m.processes, process{
			48100 + rank, 1, alice, "python", "python pretrain.py --config 7b.yaml", 6 * time.Hour, 14200, "88213", 2 + rank, 66560, "C",
		})
	}
	return m
}

func (m *Machine) living() []process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.processes)
}

func (m *Machine) find(pid int) (process, bool) {
	for _, p := range m.living() {
		if p.pid == pid {
			return p, true
		}
	}
	return process{}, false
}

// usedMiB counts a card's leftover for as long as anything has the card open.
func (m *Machine) usedMiB(gpu int) (used int) {
	leftover := 0
	for _, p := range m.living() {
		if p.gpu == gpu {
			used, leftover = used+p.gpuMiB, m.cards[gpu].leftover
		}
	}
	return used + leftover
}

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

// Environment is empty.
func (m *Machine) Environment(procinfo.Process) []string { return nil }

// Describe gives a simulated process's details.
func (m *Machine) Describe(of procinfo.Process) procinfo.Details {
	p, _ := m.find(of.PID)
	return procinfo.Details{Command: p.command, Started: m.started.Add(-p.age), RSS: p.hostMiB << 20, Scope: procinfo.Scope{Job: p.job}}
}

// Devices gives the card that a simulated process has open.
func (m *Machine) Devices(of procinfo.Process) (procinfo.Devices, error) {
	if p, ok := m.find(of.PID); ok && p.gpu >= 0 {
		return procinfo.Devices{Any: true, Minors: []int{p.gpu}}, nil
	}
	return procinfo.Devices{}, nil
}

// HoldsDevice is the Any of [Machine.Devices].
func (m *Machine) HoldsDevice(of procinfo.Process) (bool, error) {
	held, err := m.Devices(of)
	return held.Any, err
}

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
