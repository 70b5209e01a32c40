package ledger

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// User is one owner's total over the chosen cards. Processes whose owner cannot be learnt have
// a row for each standing, without a UID.
type User struct {
	Name       string               `json:"user"`
	UID        smi.Optional[uint32] `json:"uid"`
	Standing   Standing             `json:"standing"`
	GPUs       []int                `json:"gpus"`
	Count      int                  `json:"process_count"`
	GPUMemory  smi.Optional[int64]  `json:"gpu_memory_bytes"`
	HostMemory smi.Optional[int64]  `json:"host_memory_bytes"`
	HostBasis  string               `json:"host_memory_basis,omitempty"` // rss, pss or pss+rss
	Workers    int                  `json:"child_count,omitempty"`

	Processes []Entry `json:"-"`
}

// Add returns the sum of the known sizes, which is unknown only if both are.
func Add(a, b smi.Optional[int64]) smi.Optional[int64] {
	return smi.Optional[int64]{Value: a.Value + b.Value, Known: a.Known || b.Known}
}

// Users totals the ledger by UID, largest first. With children, host memory takes in the
// processes' descendants, by PSS where that is readable so that shared pages count once.
func (l *Ledger) Users(children bool) []User {
	users := []User{}
	counted := map[int]bool{}
	for _, e := range l.Processes {
		at := slices.IndexFunc(users, func(u User) bool { return u.UID == e.UID && u.Standing == e.Standing })
		if at < 0 {
			at, users = len(users), append(users, User{Name: e.Name(), UID: e.UID, Standing: e.Standing})
		}
		u := &users[at]
		u.Processes = append(u.Processes, e)
		u.GPUMemory = Add(u.GPUMemory, e.Memory)
		if !slices.Contains(u.GPUs, e.GPU) {
			u.GPUs = append(u.GPUs, e.GPU)
		}
		if counted[e.PID] {
			continue
		}
		counted[e.PID] = true
		u.Count++
		l.addHostMemory(u, e.Owner, children)
	}
	for i := range users {
		if children {
			l.addWorkers(&users[i], counted)
		}
	}
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(b.GPUMemory.Value, a.GPUMemory.Value), cmp.Compare(a.Name, b.Name))
	})
	return users
}

func (l *Ledger) addWorkers(u *User, counted map[int]bool) {
	var workers []procinfo.Process
	for _, e := range u.Processes {
		if e.Standing != Local {
			continue
		}
		for _, p := range l.Table().Descendants(e.PID, func(p procinfo.Process) bool { return l.Listed(p.PID) }) {
			if !counted[p.PID] && p.UID == u.UID.Value {
				counted[p.PID] = true
				workers = append(workers, p)
			}
		}
	}
	for _, worker := range l.Owners(workers) {
		u.Workers++
		l.addHostMemory(u, worker, true)
	}
}

func (l *Ledger) addHostMemory(u *User, o Owner, preferPSS bool) {
	if !o.HostMemory.Known {
		return
	}
	bytes, basis := o.HostMemory.Value, "rss"
	if preferPSS {
		if pss, ok := l.host.PSS(o.Process); ok {
			bytes, basis = pss, "pss"
		}
	}
	if u.HostBasis != "" && u.HostBasis != basis {
		basis = "pss+rss"
	}
	u.HostMemory, u.HostBasis = Add(u.HostMemory, smi.Some(bytes)), basis
}
