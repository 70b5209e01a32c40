package ledger

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Status is what a [Suspect] turns out to be.
type Status string

// The statuses.
const (
	Orphan   Status = "orphan"   // evidence ties it to a job that has died
	Doubtful Status = "doubtful" // it could be part of a healthy job
	Cleared  Status = "cleared"  // it has a good reason to have the card open
)

// Suspect has a card with leftover memory open, and is not listed on any card.
type Suspect struct {
	Owner
	GPUs   []int  `json:"gpus"`
	Status Status `json:"status"`
	// Reason is why it is not taken for an orphan. An orphan has none.
	Reason string `json:"cleared,omitempty"`

	Open   OpenCards       `json:"-"`
	Origin procinfo.Origin `json:"-"`
	// Stray means that it has lost its parent, and is no fork of a program that still holds a card.
	Stray bool `json:"-"`
	// LeftBy is the dead listed process that may have started a stray, or 0.
	LeftBy int `json:"-"`
}

// Search is the result of looking for the holders of leftover memory.
type Search struct {
	Suspects []Suspect
	// HolderHints gives the likely causes for each card that has leftovers and no orphan.
	HolderHints map[int]string
	// Gap says why the search proves nothing about other users' processes, if it does not.
	Gap string
	// Closed is the processes whose open files could not be read. Even root may meet some.
	Closed []procinfo.Process
}

// SuspectsOn returns the suspects that have one card open.
func (s Search) SuspectsOn(gpu int) (suspects []Suspect) {
	for _, suspect := range s.Suspects {
		if slices.Contains(suspect.GPUs, gpu) {
			suspects = append(suspects, suspect)
		}
	}
	return suspects
}

// FindSuspects looks through every process's open files, if any chosen card has leftovers.
func (l *Ledger) FindSuspects() Search {
	var gpus []int
	for _, g := range l.GPUs {
		if g.HasLeftovers() {
			gpus = append(gpus, g.Index)
		}
	}
	if len(gpus) == 0 {
		return Search{}
	}
	if _, err := l.resolver.minors(); err != nil {
		gap := fmt.Sprintf("cannot tell which device file is which card: %v", err)
		l.warnf("%s", gap)
		return Search{Gap: gap}
	}

	found := l.unlistedHolders(gpus)
	l.judge(found)
	search := Search{Suspects: found.suspects, Closed: found.closed, HolderHints: map[int]string{}}
	if l.Self.UID != 0 { // under hidepid, their processes are not even among the closed ones
		search.Gap = "other users' open files are closed to you"
	}
	for _, gpu := range gpus {
		search.HolderHints[gpu] = l.holderHint(gpu, search)
	}
	return search
}

// holders is what a look through the open files of the unlisted processes has found.
type holders struct {
	suspects []Suspect
	closed   []procinfo.Process
	// programs has, by image, the PID of each that has any NVIDIA device open and is not a fork.
	programs map[uint64]int
}

// unlistedHolders takes those that have one of these cards open as suspects.
func (l *Ledger) unlistedHolders(gpus []int) holders {
	found := holders{programs: map[uint64]int{}}
	var processes []procinfo.Process
	for _, p := range l.Table().All {
		if l.Listed(p.PID) || p.Exited() {
			continue
		}
		open, err := l.OpenCards(p)
		if errors.Is(err, procinfo.ErrHidden) {
			found.closed = append(found.closed, p)
		}
		if !open.Any {
			continue
		}
		origin := l.host.Origin(p)
		if !origin.Forked {
			found.programs[origin.Image] = p.PID
		}
		held := slices.DeleteFunc(slices.Clone(gpus), func(gpu int) bool { return !slices.Contains(open.Chosen, gpu) })
		if len(held) > 0 {
			processes = append(processes, p)
			found.suspects = append(found.suspects, Suspect{GPUs: held, Open: open, Origin: origin})
		}
	}
	for i, owner := range l.Owners(processes) {
		found.suspects[i].Owner = owner
	}
	return found
}
