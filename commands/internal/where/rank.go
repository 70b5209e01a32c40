package where

import (
	"errors"
	"maps"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Process is what is known of one process of a job.
type Process struct {
	PID, Parent int
	Name        string // the kernel's short name
	GPUs        []int  // on which it has more than a context, in order
	Launch
	Forked  bool
	Stopped bool // by a signal or a debugger
	// Rests is whether its card had nothing to do while we looked.
	Rests smi.Optional[bool]
	// The Sighting is zero if we have not looked.
	Sighting
}

// Role is what a process is to its job.
type Role string

// The roles, in the order in which they are listed. Only main processes are compared.
const (
	Main     Role = "main"   // a rank, with or without a number, or the job's one process
	Worker   Role = "worker" // of a data loader
	Helper   Role = "helper"
	Launcher Role = "launcher"
)

// Member is a process as a report names it.
type Member struct {
	PID  int               `json:"pid"`
	Role Role              `json:"role"`
	Rank smi.Optional[int] `json:"rank"` // of a main process only
	GPUs []int             `json:"gpus"`
}

// Members gives each process of one job its role and its rank, in order. It needs no stacks, but
// uses any that there are.
func Members(processes []Process) []Member {
	job := family{}
	for _, p := range processes {
		job[p.PID] = p
	}
	members := make([]Member, len(processes))
	candidates := family{}
	for i, p := range processes {
		members[i] = Member{PID: p.PID, Role: job.evidentRole(p), GPUs: append([]int{}, p.GPUs...)}
		isWrapper := errors.Is(p.Err, pystack.ErrNotPython) && len(p.GPUs) == 0
		if members[i].Role == Helper && !isWrapper {
			candidates[p.PID] = p
		}
	}
	mains := job.mains(candidates)
	for i, m := range members {
		if rank, isMain := mains[m.PID]; isMain {
			members[i].Role, members[i].Rank = Main, rank
		}
	}
	return members
}

// family is some processes, by PID.
type family map[int]Process

func (f family) where(keep func(Process) bool) family {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(_ int, p Process) bool { return !keep(p) })
	return kept
}

// isUnder reports whether an ancestor of a process is among some others, and is like it.
func (f family) isUnder(p Process, others family, isLike func(Process) bool) bool {
	for range f { // which bounds a loop of stale parents
		parent, known := f[p.Parent]
		if !known {
			break
		}
		if _, among := others[parent.PID]; among && isLike(parent) {
			return true
		}
		p = parent
	}
	return false
}

func (f family) evidentRole(p Process) Role {
	switch {
	case isWorker(p):
		return Worker
	case p.Name == "pt_elastic", p.passes("", "torch/distributed/launcher/", "deepspeed/launcher/"):
		return Launcher
	case !p.Settings[0].Known && p.passes("join", "torch/multiprocessing/spawn.py", "multiprocessing/process.py"):
		children := f.where(func(c Process) bool { return c.Parent == p.PID && c.isChild() && !isWorker(c) })
		if len(children) > 1 {
			return Launcher
		}
	}
	return Helper
}

// isWorker asks the stack too, since PyTorch has not always named its workers.
func isWorker(p Process) bool {
	return p.Name == procinfo.LoaderName || p.passes("_worker_loop", "torch/utils/data/")
}

// passes reports whether the stack has this function, or any if it is empty, in one of these libraries.
func (p Process) passes(function string, libraries ...string) bool {
	return slices.ContainsFunc(Trim(p.Stack), func(f pystack.Frame) bool {
		return (function == "" || f.Function == function) && isIn(f, libraries...)
	})
}

// mains picks the main processes, each with its rank if a variable gives one.
func (f family) mains(candidates family) map[int]smi.Optional[int] {
	chosen := candidates.where(func(p Process) bool {
		sharesCards := func(other Process) bool { return slices.Equal(other.GPUs, p.GPUs) }
		return len(p.GPUs) > 0 && !f.isUnder(p, candidates, sharesCards)
	})
	for variable := range len(RankSettings{}) {
		if ranks := f.ranksBy(variable, chosen, candidates); len(ranks) > 0 {
			return ranks
		}
	}
	if len(chosen) == 0 {
		chosen = candidates.where(func(p Process) bool { return PlaceOf(p.Stack).Own })
	}
	if len(chosen) == 0 {
		chosen = candidates.where(func(p Process) bool { return !f.isUnder(p, candidates, func(Process) bool { return true }) })
	}
	unnumbered := map[int]smi.Optional[int]{}
	for pid := range chosen {
		unnumbered[pid] = smi.Optional[int]{}
	}
	return unnumbered
}

// ranksBy believes a variable only if it tells the processes apart: under srun or mpirun, all that
// one task starts inherit its number. A rank that is on no card yet counts too, since it may be the
// very one for which the others wait.
func (f family) ranksBy(variable int, onCards, candidates family) map[int]smi.Optional[int] {
	ranks := map[int]smi.Optional[int]{}
	taken := map[smi.Optional[int]]bool{}
	for pid, p := range onCards {
		ranks[pid] = p.Settings[variable]
		taken[ranks[pid]] = true
		if p.isChild() || !ranks[pid].Known {
			return nil
		}
	}
	for pid, p := range candidates {
		rank := p.Settings[variable]
		hasSameRank := func(other Process) bool { return other.Settings[variable] == rank }
		if rank.Known && !p.isChild() && !taken[rank] && !f.isUnder(p, candidates, hasSameRank) {
			ranks[pid] = rank
		}
	}
	for _, rank := range ranks {
		taken[rank] = true
	}
	if len(taken) < len(ranks) {
		return nil
	}
	return ranks
}
