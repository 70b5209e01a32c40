package reclaim

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// machine is a host with one card, for what real processes cannot be made to do.
// Each of its processes is listed with 1000 MiB.
type machine struct {
	ledger.Host // nil: the other methods are not needed

	mu        sync.Mutex
	processes map[int]procinfo.Process
	signals   []string
	onSignal  func(pid int, sig syscall.Signal) error
	stuck     chan struct{} // if set, Describe waits for it
	lingering int           // readings for which 1000 MiB stay in use after the last process
}

func newMachine(pids ...int) *machine {
	m := &machine{processes: map[int]procinfo.Process{}}
	for _, pid := range pids {
		m.processes[pid] = procinfo.Process{PID: pid, Start: 1, Name: "train", State: procinfo.Running, Threads: 1}
	}
	m.onSignal = func(pid int, _ syscall.Signal) error {
		delete(m.processes, pid)
		return nil
	}
	return m
}

func (m *machine) Self() procinfo.Self                  { return procinfo.Self{PID: 99} }
func (m *machine) UserNames([]uint32) map[uint32]string { return map[uint32]string{0: "root"} }
func (m *machine) PIDs() ([]int, error)                 { return slices.Sorted(maps.Keys(m.processes)), nil }

func (m *machine) Devices(procinfo.Process) (procinfo.Devices, error) { return procinfo.Devices{}, nil }

func (m *machine) HoldsDevice(procinfo.Process) (bool, error) { return false, nil }

func (m *machine) Lookup(pid int) (procinfo.Process, error) {
	if p, ok := m.processes[pid]; ok {
		return p, nil
	}
	return procinfo.Process{}, procinfo.ErrGone
}

func (m *machine) Describe(p procinfo.Process) procinfo.Details {
	if m.stuck != nil {
		<-m.stuck
	}
	return procinfo.Details{Command: fmt.Sprint("train ", p.PID), WaitChannel: "request_wait_answer"}
}

func (m *machine) Signal(p procinfo.Process, sig syscall.Signal) error {
	m.signals = append(m.signals, fmt.Sprintf("%d>%d", sig, p.PID))
	return m.onSignal(p.PID, sig)
}

func (m *machine) answer(_ context.Context, args []string, stdout io.Writer) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case strings.HasPrefix(args[0], "--query-gpu"):
		used := 1000 * len(m.processes)
		if used == 0 && m.lingering > 0 {
			used, m.lingering = 1000, m.lingering-1
		}
		fmt.Fprintf(stdout, "index, uuid, pci.bus_id, memory.used [MiB]\n0, GPU-a, 0:1, %d MiB\n", used)
	case slices.Contains(args, "-x"):
		fmt.Fprintln(stdout, "<nvidia_smi_log/>")
	case args[0] == "-q":
		fmt.Fprintln(stdout, "GPU 0:1")
	default:
		fmt.Fprintln(stdout, "gpu_uuid, pid, used_gpu_memory [MiB]")
		for pid := range m.processes {
			fmt.Fprintf(stdout, "GPU-a, %d, 1000 MiB\n", pid)
		}
	}
	return 0
}

func (m *machine) read(ctx context.Context) (*ledger.Ledger, error) { return m.readOn(ctx, m) }

func (m *machine) readOn(ctx context.Context, host ledger.Host) (*ledger.Ledger, error) {
	return ledger.Read(ctx, &smi.Client{Simulate: m.answer}, host, func(cards []smi.Card) ([]smi.Card, error) { return cards, nil })
}

// reclaim goes through every step, and returns the outcomes and the shortfall.
func (m *machine) reclaim(ctx context.Context, t *testing.T, timing Timing) ([]Action, string) {
	t.Helper()
	before, err := m.read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	plan := Plan(before, ledger.Search{}, Scope{})
	Kill(ctx, before, plan, timing)
	after, err := Settle(t.Context(), before, plan, timing.Settle, m.read)
	if err != nil {
		t.Fatal(err)
	}
	plan = Explain(before, after, ledger.Search{}, plan, Scope{})
	return plan, Shortfall(after, plan, Scope{})
}

var (
	hasty   = Timing{Grace: time.Millisecond, Settle: time.Millisecond}
	patient = Timing{Grace: time.Hour, Settle: time.Hour} // a test that waited this out would time out
)
