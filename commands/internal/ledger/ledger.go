// Package ledger joins the driver's cards and processes with the host's owners, so that every MiB
// of a card's used memory is either a listed process's or unattributed.
package ledger

import (
	"context"
	"fmt"
	"slices"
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
	DevicesUntil(p procinfo.Process, enough func(procinfo.Devices) bool) (procinfo.Devices, error)
	SharesCards(p, other procinfo.Process) bool
	AtWork([]procinfo.Process) []procinfo.Process
	PSS(procinfo.Process) (int64, bool)
	UserNames(uids []uint32) map[uint32]string
	UserID(name string) (uint32, bool)
	Signal(procinfo.Process, syscall.Signal) error
}

// Ledger is the account of the chosen cards.
type Ledger struct {
	GPUs      []GPU
	Processes []Entry // on the chosen cards
	Waiting   []Waiter
	Warnings  []string
	Self      procinfo.Self

	host         Host
	client       *smi.Client
	resolver     *resolver
	cards        []smi.Card     // all of the machine's
	listed       []Entry        // on all the cards, chosen or not
	gpusOf       map[int][]int  // the cards of each living listed process, by PID
	foreign      map[int]bool   // the cards that list a PID of another namespace, which could be any process here
	jobNumbers   map[int]string // what JobNumber has learnt, by PID
	table        func() *Table
	ownAncestors func() []int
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
	l := &Ledger{
		Warnings:   client.TakeWarnings(),
		host:       host,
		client:     client,
		resolver:   newResolver(ctx, client, host, snapshot.Cards),
		cards:      snapshot.Cards,
		gpusOf:     map[int][]int{},
		foreign:    map[int]bool{},
		jobNumbers: map[int]string{},
	}
	l.Self = l.resolver.self
	l.table = sync.OnceValue(l.readTable)
	l.ownAncestors = sync.OnceValue(func() []int { return Ancestors(host, l.Self.PID) })
	l.listed = l.enter(snapshot.Processes)
	l.markShares(ctx)
	for _, e := range l.listed {
		switch {
		case e.Standing == Foreign:
			l.foreign[e.GPU] = true
		case !e.IsDead():
			l.gpusOf[e.PID] = append(l.gpusOf[e.PID], e.GPU)
		}
		if slices.ContainsFunc(chosen, func(c smi.Card) bool { return c.Index == e.GPU }) {
			l.Processes = append(l.Processes, e)
		}
	}
	for _, card := range chosen {
		l.GPUs = append(l.GPUs, l.account(card))
	}
	return l, nil
}

// Host returns the host that the ledger was read from.
func (l *Ledger) Host() Host { return l.host }

// GPU returns a card's account, if the card was chosen.
func (l *Ledger) GPU(index int) (GPU, bool) {
	at := slices.IndexFunc(l.GPUs, func(g GPU) bool { return g.Index == index })
	if at < 0 {
		return GPU{}, false
	}
	return l.GPUs[at], true
}

// On returns the processes listed on one card.
func (l *Ledger) On(gpu int) (entries []Entry) {
	for _, e := range l.Processes {
		if e.GPU == gpu {
			entries = append(entries, e)
		}
	}
	return entries
}

// living returns the living processes in sight that the driver lists, once for each of their cards.
func (l *Ledger) living() []Entry {
	return slices.DeleteFunc(slices.Clone(l.listed), func(e Entry) bool { return !e.IsLiving() })
}

// Listed reports whether the PID is a living process that the driver lists, on any card.
func (l *Ledger) Listed(pid int) bool { return len(l.gpusOf[pid]) > 0 }

// HasListedProcess reports whether a user may have a living process listed, on any card.
func (l *Ledger) HasListedProcess(uid uint32) bool {
	return len(l.foreign) > 0 || slices.ContainsFunc(l.living(), func(e Entry) bool { return e.UID.Value == uid })
}

// SplitChosen divides cards into the chosen ones and the others.
func (l *Ledger) SplitChosen(gpus []int) (chosen, others []int) {
	for _, gpu := range gpus {
		if _, ok := l.GPU(gpu); ok {
			chosen = append(chosen, gpu)
		} else {
			others = append(others, gpu)
		}
	}
	return chosen, others
}

func (l *Ledger) warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}
