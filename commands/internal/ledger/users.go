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
	Children   int                  `json:"child_count,omitempty"`
}

// Owns reports whether a process is in this user's total.
func (u User) Owns(e Entry) bool { return u.UID == e.UID && u.Standing == e.Standing }

// Add returns the sum of the known sizes, which is unknown only if both are.
func Add(a, b smi.Optional[int64]) smi.Optional[int64] {
	return smi.Optional[int64]{Value: a.Value + b.Value, Known: a.Known || b.Known}
}

// Users totals the ledger by UID, largest first. With children, host memory takes in the
// processes' descendants, by PSS where that is readable so that shared pages count once.
func (l *Ledger) Users(children bool) []User {
	users := []User{}
	counted := map[int]bool{} // PIDs, since a process on four cards is one process
	for _, e := range l.Processes {
		at := slices.IndexFunc(users, func(u User) bool { return u.Owns(e) })
		if at < 0 {
			at = len(users)
			users = append(users, User{Name: e.Name(), UID: e.UID, Standing: e.Standing})
		}
		u := &users[at]
		u.GPUMemory = Add(u.GPUMemory, e.Memory)
		if !slices.Contains(u.GPUs, e.GPU) {
			u.GPUs = append(u.GPUs, e.GPU)
		}
		if !counted[e.PID] {
			counted[e.PID] = true
			u.Count++
			l.addHostMemory(u, e.Owner, children)
		}
	}
	if children {
		for i := range users {
			l.addChildren(&users[i], counted)
		}
	}
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(b.GPUMemory.Value, a.GPUMemory.Value), cmp.Compare(a.Name, b.Name))
	})
	return users
}

// addChildren adds the descendants of a user's processes that are the user's own and on no card.
func (l *Ledger) addChildren(u *User, counted map[int]bool) {
	isListed := func(p procinfo.Process) bool { return l.Listed(p.PID) }
	var children []procinfo.Process
	for _, e := range l.Processes {
		if !u.Owns(e) || e.Standing != Local {
			continue
		}
		for _, p := range l.Table().Descendants(e.PID, isListed) {
			if !counted[p.PID] && p.UID == u.UID.Value {
				counted[p.PID] = true
				children = append(children, p)
			}
		}
	}
	for _, child := range l.Owners(children) {
		u.Children++
		l.addHostMemory(u, child, true)
	}
}

func (l *Ledger) addHostMemory(u *User, o Owner, preferPSS bool) {
	if !o.HostMemory.Known {
		return
	}
	bytes := o.HostMemory.Value
	basis := "rss"
	if preferPSS {
		if pss, ok := l.host.PSS(o.Process); ok {
			bytes = pss
			basis = "pss"
		}
	}
	if u.HostBasis != "" && u.HostBasis != basis {
		basis = "pss+rss"
	}
	u.HostMemory = Add(u.HostMemory, smi.Some(bytes))
	u.HostBasis = basis
}
