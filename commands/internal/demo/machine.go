// Package demo is the simulated machine behind --demo. It stands in for nvidia-smi, whose text it
// writes for the real parsers to read, and for the host's processes.
package demo

import (
	"slices"
	"sync"
	"time"
)

const (
	driver = "550.163.01"

	root  = 0
	you   = 1000
	alice = 1001
	bob   = 1002
	chen  = 1003

	ownPID = 60001
	noCard = -1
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
	gpu         int // or noCard
	gpuMiB      int // 0 for a process that only has the card open
	kind        string
}

// Machine has eight cards and four users.
type Machine struct {
	Name    string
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
	m := &Machine{Name: "demo", started: time.Now(), cards: []card{
		h100(walk), h100(steady("idle")),
		h100(steady("tensor")), h100(steady("tensor")), h100(steady("starved")), h100(steady("tensor")),
		{name: "NVIDIA A100-SXM4-40GB", total: 40960, reserved: 634, powerLimit: 400, clock: 1410, load: steady("coarse")},
		h100(steady("idle")),
	}}
	m.cards[1].leftover = 23552
	m.cards[5].eccErrors = 2
	m.processes = startingProcesses()
	return m
}

func startingProcesses() []process {
	processes := []process{
		{pid: 1, uid: root, name: "systemd", command: "/sbin/init", age: 900 * time.Hour, hostMiB: 14, gpu: noCard},
		{pid: ownPID, parent: 1, uid: you, name: "gpu", command: "gpu", hostMiB: 9, gpu: noCard},
		{
			pid: 2210, parent: 1, uid: root, name: "Xorg", command: "/usr/lib/xorg/Xorg :0",
			age: 900 * time.Hour, hostMiB: 96, gpu: 7, gpuMiB: 4, kind: "G",
		},
		{
			pid: 41207, parent: 1, uid: you, name: "python", command: "python finetune.py --lr 3e-5",
			age: 47 * time.Minute, hostMiB: 9420, gpu: 0, gpuMiB: 38912, kind: "C",
		},
		{
			pid: 41260, parent: 41207, uid: you, name: "pt_data_worker", command: "python finetune.py --lr 3e-5",
			age: 46 * time.Minute, hostMiB: 2210, gpu: 0,
		},
		{
			pid: 38114, parent: 1, uid: you, name: "pt_data_worker", command: "python sweep.py --trial 17",
			age: 19 * time.Hour, hostMiB: 3105, gpu: 1,
		},
		{
			pid: 52330, parent: 1, uid: bob, name: "vllm", command: "vllm serve llama-8b --port 8000",
			age: 74 * time.Hour, hostMiB: 6890, gpu: 6, gpuMiB: 30720, kind: "C",
		},
		{
			pid: 57702, parent: 1, uid: chen, name: "python", command: "python -m ipykernel_launcher",
			age: 5 * time.Hour, hostMiB: 2740, gpu: 6, gpuMiB: 5120, kind: "C",
		},
	}
	for rank := range 4 {
		processes = append(processes, process{
			pid: 48100 + rank, parent: 1, uid: alice, name: "python", command: "python pretrain.py --config 7b.yaml",
			age: 6 * time.Hour, hostMiB: 14200, job: "88213", gpu: 2 + rank, gpuMiB: 66560, kind: "C",
		})
	}
	return processes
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
			used += p.gpuMiB
			leftover = m.cards[gpu].leftover
		}
	}
	return used + leftover
}
