package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// inquiry decides which suspects are orphans. Being absent from the driver's list is no proof:
// the list has gaps, and a healthy job's launcher, helpers and late ranks are never on it.
type inquiry struct {
	*Ledger
	suspects   map[int]*Suspect // by PID
	deadListed map[int]bool     // the dead PIDs that the driver still lists

	// These lead from a launcher's PID, a process group or an image to a living job.
	launched map[int]int
	groups   map[int]int
	images   map[uint64]int
}

// judge gives each suspect its status.
func (l *Ledger) judge(suspects []Suspect) {
	q := inquiry{
		Ledger:     l,
		suspects:   map[int]*Suspect{},
		deadListed: map[int]bool{},
		launched:   map[int]int{},
		groups:     map[int]int{},
		images:     map[uint64]int{},
	}
	for _, e := range l.Processes {
		if _, reused := l.Table().Living(e.PID); e.IsDead() && !reused {
			q.deadListed[e.PID] = true
		}
	}
	for i := range suspects {
		q.noteSuspect(&suspects[i])
	}
	for _, pid := range slices.Sorted(maps.Keys(l.listings().gpusOf)) {
		q.noteListed(pid)
	}
	for i := range suspects {
		q.decide(&suspects[i])
	}
}

func (q inquiry) noteSuspect(s *Suspect) {
	q.suspects[s.PID] = s
	if !s.Origin.Forked {
		q.images[s.Origin.Image] = s.PID
	}
}

func (q inquiry) noteListed(pid int) {
	p, visible := q.Table().Living(pid)
	if !visible {
		return
	}
	origin := q.host.Origin(p)
	q.groups[origin.Group] = pid
	q.images[origin.Image] = pid
	for _, launcher := range q.Table().Above(p) {
		q.launched[launcher.PID] = pid
	}
}

func (q inquiry) decide(s *Suspect) {
	if s.Status != "" {
		return
	}
	s.Reason = cmp.Or(q.Protected(s.Owner), q.partOfListedJob(s))
	if s.Reason != "" {
		s.Status = Cleared
		return
	}
	s.Status = Doubtful // before its parent is looked at, in case the table has a loop
	s.Reason = cmp.Or(q.gapInTheList(s), q.doubtOfDeadParent(s))
	if s.Reason == "" {
		s.Status = Orphan
	}
}

func (q inquiry) partOfListedJob(s *Suspect) string {
	for _, ancestor := range q.Table().Above(s.Process) {
		if q.Listed(ancestor.PID) {
			return fmt.Sprintf("belongs to listed process %d", ancestor.PID)
		}
	}
	if job, ok := q.launched[s.PID]; ok {
		return fmt.Sprintf("launched listed process %d", job)
	}
	return ""
}

// gapInTheList says why the suspect could be a working job although the driver does not list it.
func (q inquiry) gapInTheList(s *Suspect) string {
	for _, gpu := range slices.Concat(s.Open.Chosen, s.Open.Others) {
		if q.listings().foreign[gpu] {
			return fmt.Sprintf("GPU %d lists a PID of the host, which may be this very process", gpu)
		}
	}
	return s.Open.Doubt
}

// doubtOfDeadParent returns nothing if the suspect is proven to be what a dead job left behind.
func (q inquiry) doubtOfDeadParent(s *Suspect) string {
	if job, ok := q.groups[s.Origin.Group]; ok {
		return fmt.Sprintf("it is in the process group of listed process %d", job)
	}
	mainThreadExited := s.State == procinfo.Zombie
	if mainThreadExited || q.deadListed[s.Origin.Group] || q.parentIsOrphan(s) {
		return ""
	}
	relative, hasRelative := q.images[s.Origin.Image]
	switch {
	case !s.Origin.Forked:
		return "it is a program of its own, not a forked worker, so it may be a job that is still starting"
	case q.parentIsAlive(s):
		return fmt.Sprintf("its parent, %d, is alive", s.Process.Parent)
	case hasRelative && s.Origin.Image != 0:
		return fmt.Sprintf("it is a fork of the program that process %d still runs", relative)
	case s.Origin.Session == s.PID:
		return "it has made itself a daemon, so it may be meant to outlive its parent"
	}
	return ""
}

func (q inquiry) parentIsOrphan(s *Suspect) bool {
	parent, ok := q.suspects[s.Process.Parent]
	if !ok {
		return false
	}
	q.decide(parent)
	return parent.Status == Orphan
}

// parentIsAlive tells the process that forked the suspect from one that adopted it, which need
// not be PID 1. The true parent runs the same image, or at least has the card open too.
func (q inquiry) parentIsAlive(s *Suspect) bool {
	parent, ok := q.Table().Living(s.Process.Parent)
	if !ok {
		return false
	}
	origin := q.host.Origin(parent)
	_, leaderAlive := q.Table().Living(s.Origin.Group)
	if !leaderAlive && origin.Group != s.Origin.Group {
		return false
	}
	_, holdsCard := q.suspects[parent.PID]
	return holdsCard || origin.Image != 0 && origin.Image == s.Origin.Image
}
