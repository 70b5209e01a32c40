package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// Suspect holds the device file of a card that has memory to explain, and is not listed on it.
// That proves little: CUDA opens every visible card, and so do monitors.
type Suspect struct {
	Owner
	GPUs []int `json:"gpus"`
	// Cleared is why it is not an orphan. Only a suspect without one may be ended.
	Cleared string `json:"cleared,omitempty"`
}

// Search is the result of looking for the holders of unexplained memory.
type Search struct {
	Suspects []Suspect
	// Whereabouts says, for each card with no orphan in sight, where its holder must be.
	Whereabouts map[int]string
}

// Haunted reports whether a card has memory that no living listed process holds.
func (l *Ledger) Haunted(g GPU) bool {
	return g.Unexplained() || slices.ContainsFunc(l.On(g.Index), func(e Entry) bool {
		return e.Standing == Exited || e.Standing == Foreign || e.State == procinfo.Zombie
	})
}

// FindSuspects looks through every process's open files, if any chosen card is haunted.
func (l *Ledger) FindSuspects(ctx context.Context) Search {
	search := Search{Whereabouts: map[int]string{}}
	haunted := slices.DeleteFunc(slices.Clone(l.GPUs), func(g GPU) bool { return !l.Haunted(g) })
	if len(haunted) == 0 {
		return search
	}
	minors, err := l.client.Minors(ctx, l.cards)
	if err != nil {
		l.warnf("cannot tell which device file is which card: %v", err)
		return search
	}

	var (
		holders []procinfo.Process
		holds   [][]int
		closed  int
	)
	for _, p := range l.Table().All {
		if l.livingListed(p.PID) {
			continue
		}
		held, err := l.host.Devices(p)
		if errors.Is(err, procinfo.ErrHidden) {
			closed++
		}
		var gpus []int
		for _, g := range haunted {
			if minor, ok := minors[g.Index]; ok && slices.Contains(held.Minors, minor) {
				gpus = append(gpus, g.Index)
			}
		}
		if len(gpus) > 0 {
			holders, holds = append(holders, p), append(holds, gpus)
		}
	}
	for i, owner := range l.Owners(holders) {
		search.Suspects = append(search.Suspects, Suspect{owner, holds[i], l.clear(owner)})
	}
	for _, g := range haunted {
		if !slices.ContainsFunc(search.Suspects, func(s Suspect) bool { return s.Cleared == "" && slices.Contains(s.GPUs, g.Index) }) {
			search.Whereabouts[g.Index] = l.whereabouts(closed)
		}
	}
	return search
}

func (l *Ledger) livingListed(pid int) bool {
	if !l.Listed(pid) {
		return false
	}
	p, standing := l.identify(pid)
	return standing == Hidden || standing == Local && !p.Exited()
}

// Protected gives the reason, if there is one, never to signal a process that is not listed.
func (l *Ledger) Protected(o Owner) string {
	if isMonitor(o) {
		return "a monitor"
	}
	return sparedProcess(o, Ancestors(l.host, l.Self.PID))
}

func (l *Ledger) clear(o Owner) string {
	if reason := l.Protected(o); reason != "" {
		return reason
	}
	for _, pid := range Ancestors(l.host, o.PID) {
		if l.livingListed(pid) {
			return fmt.Sprintf("belongs to listed process %d", pid)
		}
	}
	for _, p := range l.Table().Descendants(o.PID, nil) {
		if l.livingListed(p.PID) {
			return fmt.Sprintf("launched listed process %d", p.PID)
		}
	}
	return ""
}

func (l *Ledger) whereabouts(closed int) string {
	switch {
	case l.Self.Contained:
		return "the holder must be outside this container: run gpu free on the host"
	case closed > 0 && l.Self.UID == 0:
		return fmt.Sprintf("the holder may be one of the processes whose open files even root cannot read here (%d)", closed)
	case l.Self.UID != 0:
		return "the holder must be another user's process, whose open files only root can see: run sudo gpu free"
	}
	return "no orphan has the card open: the holder must be a virtual machine, a process that is still exiting, or the driver itself"
}
