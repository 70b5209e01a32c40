// Package ledger joins the driver's cards and processes with the host's owners, so that every MiB
// of a card's used memory is either a listed process's or unattributed.
package ledger

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Host is the machine's processes: [procinfo.System], or the demo's. Its methods are called concurrently.
type Host interface {
	Self() procinfo.Self
	PIDs() ([]int, error)
	Lookup(pid int) (procinfo.Process, error)
	ProcessOf(id int) (procinfo.Process, error)
	Origin(procinfo.Process) procinfo.Origin
	Environment(procinfo.Process) []string
	Describe(procinfo.Process) procinfo.Details
	Devices(procinfo.Process) (procinfo.Devices, error)
	HoldsDevice(procinfo.Process) (bool, error)
	PSS(procinfo.Process) (int64, bool)
	UserNames(uids []uint32) map[uint32]string
	UserID(name string) (uint32, bool)
	Signal(procinfo.Process, syscall.Signal) error
}

// GPU is one card's account.
type GPU struct {
	Index        int                 `json:"index"`
	UUID         string              `json:"uuid"`
	Name         string              `json:"name"`
	Used         smi.Optional[int64] `json:"memory_used_bytes"`
	Total        smi.Optional[int64] `json:"memory_total_bytes"`
	Unattributed smi.Optional[int64] `json:"unattributed_bytes"`
	Allowance    int64               `json:"allowance_bytes"` // unattributed memory that counts as the driver's
	Free         bool                `json:"free"`
	Reason       string              `json:"reason,omitempty"` // why it is not free
	MIG          bool                `json:"mig"`
	// Unreadable means that we cannot tell what is on the card.
	Unreadable bool `json:"unreadable"`
}

// Unexplained reports whether more memory is unattributed than the driver would take for itself.
func (g GPU) Unexplained() bool { return g.Unattributed.Value > g.Allowance }

// Ledger is the account of the chosen cards.
type Ledger struct {
	GPUs      []GPU
	Processes []Entry // on the chosen cards
	Warnings  []string
	Self      procinfo.Self

	host      Host
	client    *smi.Client
	cards     []smi.Card
	elsewhere []smi.Process // on the other cards
	table     *Table
	tableOnce sync.Once
}

// Chooser picks the cards that the user named.
type Chooser func([]smi.Card) ([]smi.Card, error)

// Read takes a snapshot of the machine and accounts for the chosen cards.
func Read(ctx context.Context, client *smi.Client, host Host, choose Chooser) (*Ledger, error) {
	snapshot, err := client.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	chosen, err := choose(snapshot.Cards)
	if err != nil {
		return nil, err
	}
	l := &Ledger{Self: host.Self(), host: host, client: client, cards: snapshot.Cards}
	var listed []smi.Process
	for _, p := range snapshot.Processes {
		if slices.ContainsFunc(chosen, func(c smi.Card) bool { return c.Index == p.GPU }) {
			listed = append(listed, p)
		} else {
			l.elsewhere = append(l.elsewhere, p)
		}
	}
	l.Processes = l.enter(listed)
	for _, card := range chosen {
		l.GPUs = append(l.GPUs, l.account(card, snapshot.Unlisted[card.Index]))
	}
	return l, nil
}

// Host returns the host that the ledger was read from.
func (l *Ledger) Host() Host { return l.host }

// On returns the processes listed on one card.
func (l *Ledger) On(gpu int) []Entry {
	return slices.DeleteFunc(slices.Clone(l.Processes), func(e Entry) bool { return e.GPU != gpu })
}

// Elsewhere returns the cards, other than the chosen ones, on which a PID is listed.
func (l *Ledger) Elsewhere(pid int) (gpus []int) {
	for _, p := range l.elsewhere {
		if p.PID == pid {
			gpus = append(gpus, p.GPU)
		}
	}
	return gpus
}

// Listed reports whether the driver lists the PID on any card.
func (l *Ledger) Listed(pid int) bool {
	return len(l.Elsewhere(pid)) > 0 || slices.ContainsFunc(l.Processes, func(e Entry) bool { return e.PID == pid })
}

// AllFree reports whether every chosen card is free.
func (l *Ledger) AllFree() bool {
	return !slices.ContainsFunc(l.GPUs, func(g GPU) bool { return !g.Free })
}

func (l *Ledger) warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

func (l *Ledger) account(card smi.Card, listFault string) GPU {
	g := GPU{
		Index: card.Index, UUID: card.UUID, Name: card.Name, MIG: card.MIG,
		Used: card.MemoryUsed, Total: card.MemoryTotal, Allowance: allowance(card),
	}
	switch {
	case card.Fault != "":
		l.warnf("%v", card.Err())
		g.Reason, g.Unreadable = "it cannot be read: "+card.Fault, true
		return g
	case listFault != "":
		l.warnf("GPU %d: its process list cannot be read (%s), so its users are missing", card.Index, listFault)
		g.Reason, g.Unreadable = "its process list cannot be read: "+listFault, true
		return g
	}

	var listed int64
	holders, unsized := 0, false
	for _, e := range l.On(card.Index) {
		listed += e.Memory.Value
		unsized = unsized || !e.Memory.Known
		if e.Spared == "" {
			holders++
		}
	}
	rest := max(0, g.Used.Value-listed) // the parts are rounded, and read a moment apart
	switch {
	case card.MemoryFault != "":
		l.warnf("GPU %d: its memory cannot be read (%s)", card.Index, card.MemoryFault)
	case !g.Used.Known:
		l.warnf("GPU %d reports no memory total; if it shares the host's memory, as a GB10 does, do not add GPU memory to host memory", card.Index)
	case unsized:
		l.warnf("GPU %d: the driver gives no memory for each process, as under WSL and WDDM", card.Index)
	default:
		g.Unattributed = smi.Some(rest)
	}
	switch {
	case holders == 1:
		g.Reason = "1 compute process is on it"
	case holders > 1:
		g.Reason = fmt.Sprintf("%d compute processes are on it", holders)
	case card.MemoryFault != "":
		g.Reason, g.Unreadable = "its memory cannot be read: "+card.MemoryFault, true
	case rest > g.Allowance && unsized:
		g.Reason = fmt.Sprintf("%d MiB is in use, and the driver does not say by whom", rest>>20)
	case rest > g.Allowance:
		g.Reason = fmt.Sprintf("%d MiB is held by no listed process", rest>>20)
	default:
		g.Free = true
	}
	return g
}

// allowance is about the size of one bare CUDA context on a large card: less is not worth hunting.
// Drivers before 510 have no separate figure for the memory they reserve, and count it as used.
func allowance(card smi.Card) int64 {
	bytes := int64(512 << 20)
	if card.MemoryTotal.Known {
		bytes = min(bytes, card.MemoryTotal.Value/20>>20<<20)
	}
	major, _, _ := strings.Cut(card.Driver, ".")
	if version, err := strconv.Atoi(major); err == nil && version < 510 {
		bytes *= 2
	}
	return bytes
}
