package reclaim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	me, other = 1000, 1001
	ownPID    = 99
)

// machine is a host and its driver, for what real processes cannot be made to do, or not by the thousand.
type machine struct {
	ledger.Host // nil: the other methods are not needed

	self      procinfo.Self
	driver    string
	listsDead bool // the driver goes on listing a dead process whose memory is still held
	cards     []card
	chosen    []int // nil for all
	processes map[int]*process
	threads   map[int]int // the PID of each thread that is listed
	memory    []allocation

	signals  []string
	onSignal func(pid int, sig syscall.Signal) error
	onQuery  func()        // called before each reading of the cards
	stuck    chan struct{} // if set, Describe waits for it
}

type card struct {
	minor                   int
	name                    string
	lost, listFails, unseen bool
	leftover                int // MiB that no process holds
	busy, noPmon            bool
}

type process struct {
	procinfo.Process
	origin  procinfo.Origin
	minors  []int
	closed  bool // its open files cannot be read
	job     string
	opener  *process // who opened its device files
	busy    bool
	command string // if empty, its name and an argument
	env     []string
}

// allocation is memory that stays on a card until its owner and all the owner's heirs have gone.
type allocation struct {
	gpu, mebibytes int
	listedAs       int
	computes       bool
	owner          *process
	heirs          []*process
}

// newMachine has one card, and a listed job of 1000 MiB for each PID.
func newMachine(pids ...int) *machine {
	m := &machine{
		self:      procinfo.Self{PID: ownPID, UID: me, DeviceNodes: true},
		driver:    "550.163.01",
		cards:     []card{{}},
		processes: map[int]*process{},
		threads:   map[int]int{},
		onQuery:   func() {},
	}
	m.onSignal = func(pid int, _ syscall.Signal) error {
		m.remove(pid)
		return nil
	}
	m.start(1, 0, "init")
	m.start(ownPID, 1, "gpu")
	for _, pid := range pids {
		m.allocate(m.start(pid, 1, "train"), 0)
	}
	return m
}

// start runs a program in a process group of its own.
func (m *machine) start(pid, parent int, name string) *process {
	p := &process{
		Process: procinfo.Process{PID: pid, Start: uint64(len(m.processes) + 1), Parent: parent, UID: me, Name: name, State: procinfo.Running, Threads: 1},
		origin:  procinfo.Origin{Group: pid, Session: 1, Image: uint64(pid)<<20 + uint64(len(m.processes))},
	}
	m.processes[pid] = p
	return p
}

// fork makes a child that keeps its parent's device files, and with them its memory.
func (m *machine) fork(pid int, parent *process) *process {
	child := m.start(pid, parent.PID, parent.Name)
	child.UID = parent.UID
	child.origin = parent.origin
	child.origin.Forked = true
	child.minors = slices.Clone(parent.minors)
	child.opener = parent.opener
	child.job = parent.job
	for i, a := range m.memory {
		if a.owner == parent {
			m.memory[i].heirs = append(a.heirs, child)
		}
	}
	return child
}

func (m *machine) open(p *process, gpu int) {
	p.minors = append(p.minors, m.cards[gpu].minor)
	p.opener = p
}

func (m *machine) allocate(p *process, gpu int) *allocation {
	m.open(p, gpu)
	m.memory = append(m.memory, allocation{gpu: gpu, mebibytes: 1000, listedAs: p.PID, owner: p})
	return &m.memory[len(m.memory)-1]
}

func (m *machine) remove(pid int) { delete(m.processes, pid) }

func (m *machine) isAlive(p *process) bool { return m.processes[p.PID] == p }

// held returns the memory that is still on a card.
func (m *machine) held(gpu int) []allocation {
	return slices.DeleteFunc(slices.Clone(m.memory), func(a allocation) bool {
		return a.gpu != gpu || !m.isAlive(a.owner) && !slices.ContainsFunc(a.heirs, m.isAlive)
	})
}

func (m *machine) Self() procinfo.Self  { return m.self }
func (m *machine) PIDs() ([]int, error) { return slices.Sorted(maps.Keys(m.processes)), nil }

func (m *machine) UserNames([]uint32) map[uint32]string {
	return map[uint32]string{0: "root", me: "me", other: "other"}
}

func (m *machine) Lookup(pid int) (procinfo.Process, error) {
	p, ok := m.processes[pid]
	if !ok {
		return procinfo.Process{}, procinfo.ErrGone
	}
	found := p.Process
	if parent, ok := m.processes[p.Parent]; p.Parent != 0 && (!ok || parent.Start > p.Start) {
		found.Parent = 1
	}
	return found, nil
}

func (m *machine) ProcessOf(id int) (procinfo.Process, error) {
	if pid, isThread := m.threads[id]; isThread {
		return m.Lookup(pid)
	}
	return m.Lookup(id)
}

func (m *machine) find(p procinfo.Process) process {
	if found, ok := m.processes[p.PID]; ok {
		return *found
	}
	return process{}
}

func (m *machine) Origin(p procinfo.Process) procinfo.Origin { return m.find(p).origin }
func (m *machine) Environment(p procinfo.Process) []string   { return m.find(p).env }

func (m *machine) DevicesUntil(of procinfo.Process, _ func(procinfo.Devices) bool) (procinfo.Devices, error) {
	p := m.find(of)
	if p.closed {
		return procinfo.Devices{}, procinfo.ErrHidden
	}
	return procinfo.Devices{Any: len(p.minors) > 0, Minors: distinct(p.minors)}, nil
}

func (m *machine) SharesCards(a, b procinfo.Process) bool {
	return m.find(a).opener == m.find(b).opener
}

func (m *machine) AtWork(processes []procinfo.Process) []procinfo.Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p procinfo.Process) bool { return !m.find(p).busy })
}

func (m *machine) Describe(p procinfo.Process) procinfo.Details {
	if m.stuck != nil {
		<-m.stuck
		return procinfo.Details{}
	}
	return procinfo.Details{Command: cmp.Or(m.find(p).command, p.Name+" --lr 1"), Scope: procinfo.Scope{Job: m.find(p).job}, WaitChannel: "request_wait_answer", Started: time.Now()}
}

func (m *machine) Signal(p procinfo.Process, sig syscall.Signal) error {
	m.signals = append(m.signals, fmt.Sprintf("%d>%d", sig, p.PID))
	return m.onSignal(p.PID, sig)
}

// answer is nvidia-smi. A card's UUID and bus id are made of its index.
func (m *machine) answer(_ context.Context, args []string, out io.Writer) int {
	heading, row := "gpu_uuid, pid, used_gpu_memory [MiB]", m.processRows
	switch {
	case args[0] == "pmon":
		heading, row = "#Time gpu pid sm command", m.pmonRows
	case args[0] == "--query-gpu=pci.bus_id,utilization.gpu":
		heading, row = "pci.bus_id, utilization.gpu [%]", m.utilizationRow
	case strings.HasPrefix(args[0], "--query-gpu"):
		heading, row = "index, uuid, pci.bus_id, driver_version, memory.used [MiB], memory.total [MiB], name", m.cardRow
	case slices.Contains(args, "-x"):
		heading, row = "<nvidia_smi_log>", m.minorElement
		defer fmt.Fprintln(out, "</nvidia_smi_log>")
	case args[0] == "-q":
		heading, row = "", func(gpu int) string { return fmt.Sprintf("GPU 0:%d\n", gpu) }
	}
	fmt.Fprintln(out, heading)
	for gpu, c := range m.cards {
		if !c.unseen {
			fmt.Fprint(out, row(gpu))
		}
	}
	return 0
}

func (m *machine) cardRow(gpu int) string {
	mebibytes := m.cards[gpu].leftover
	for _, a := range m.held(gpu) {
		mebibytes += a.mebibytes
	}
	used := fmt.Sprint(mebibytes, " MiB")
	if m.cards[gpu].lost {
		used = "[GPU is lost]"
	}
	return fmt.Sprintf("%d, GPU-%[1]d, 0:%[1]d, %s, %s, 81559 MiB, %s\n", gpu, m.driver, used, m.cards[gpu].name)
}

func (m *machine) utilizationRow(gpu int) string {
	if m.cards[gpu].busy || slices.ContainsFunc(m.held(gpu), func(a allocation) bool { return a.computes }) {
		return fmt.Sprintf("0:%d, 99 %%\n", gpu)
	}
	return fmt.Sprintf("0:%d, 0 %%\n", gpu)
}

func (m *machine) pmonRows(gpu int) (rows string) {
	for _, a := range m.held(gpu) {
		if a.computes && !m.cards[gpu].noPmon {
			rows += fmt.Sprintf("12:00:00 %d %d 99 train\n", gpu, a.listedAs)
		}
	}
	return rows
}

func (m *machine) minorElement(gpu int) string {
	if m.cards[gpu].lost {
		return ""
	}
	return fmt.Sprintf(`<gpu id="0:%d"><minor_number>%d</minor_number></gpu>`, gpu, m.cards[gpu].minor)
}

func (m *machine) processRows(gpu int) (rows string) {
	if m.cards[gpu].listFails {
		return fmt.Sprintf("GPU-%d, [Timeout], [Timeout]\n", gpu)
	}
	for _, a := range m.held(gpu) {
		if m.isAlive(a.owner) || m.listsDead {
			rows += fmt.Sprintf("GPU-%d, %d, %d MiB\n", gpu, a.listedAs, a.mebibytes)
		}
	}
	return rows
}

func (m *machine) read(ctx context.Context) (*ledger.Ledger, error) {
	m.onQuery()
	return ledger.Read(ctx, &smi.Client{Simulate: m.answer}, m, func(cards []smi.Card) ([]smi.Card, error) {
		return slices.DeleteFunc(slices.Clone(cards), func(c smi.Card) bool {
			return m.chosen != nil && !slices.Contains(m.chosen, c.Index)
		}), nil
	})
}

func (m *machine) survey(t testing.TB) Survey {
	t.Helper()
	l, err := m.read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return NewSurvey(l)
}

// kill goes through every step.
func (m *machine) kill(t testing.TB, scope Scope, timing Timing) Result {
	t.Helper()
	result, err := m.killUntil(t.Context(), t, scope, timing)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (m *machine) killUntil(ctx context.Context, t testing.TB, scope Scope, timing Timing) (Result, error) {
	t.Helper()
	scope.Me = me
	before := m.survey(t)
	scope = scope.Among(before)
	return Kill{Scope: scope, Timing: timing, Read: m.read}.Execute(ctx, before, Plan(before, scope))
}

func (m *machine) wantSignals(t testing.TB, want string) {
	t.Helper()
	if got := strings.Join(m.signals, " "); got != want {
		t.Errorf("signals %q, want %q", got, want)
	}
}

func (r Result) want(t testing.TB, pid int, outcome Outcome, reason string) {
	t.Helper()
	at, found := positions(r.Actions)[pid]
	if !found || r.Actions[at].Outcome != outcome || !strings.Contains(r.Actions[at].Reason, reason) {
		t.Errorf("process %d should be %s (%s): %+v", pid, outcome, reason, r.Actions)
	}
}

// wantShortfall takes an empty part for success.
func (r Result) wantShortfall(t testing.TB, part string) {
	t.Helper()
	if !strings.Contains(r.Shortfall, part) || part == "" && r.Shortfall != "" {
		t.Errorf("shortfall %q, want %q", r.Shortfall, part)
	}
}

var (
	hasty = Timing{Grace: time.Nanosecond, Settle: time.Nanosecond, Restart: time.Nanosecond}
	// A test that waited one of these out would time out.
	patient = Timing{Grace: time.Hour, Settle: time.Hour, Restart: time.Hour}
)
