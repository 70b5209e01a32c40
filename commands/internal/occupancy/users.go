// Package occupancy builds the reports of `gpu status` and `gpu users`: the same ledger, by card
// and by user.
package occupancy

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// Origin says where and when a report was made.
type Origin struct {
	Time time.Time `json:"time"`
	Host string    `json:"host"`
}

// Users is the machine by user.
type Users struct {
	Origin
	// Watched is for how many seconds work was looked for. It is zero if it was not.
	Watched   float64            `json:"watched_s,omitempty"`
	Users     []User             `json:"users"`
	GPUs      []ledger.GPU       `json:"gpus"`
	Processes []activity.Process `json:"processes"`
	// Unattributed is the memory beyond the driver's own that no listed process holds. It is nil if
	// there is none, or if only some users were asked for.
	Unattributed *Unattributed `json:"unattributed"`
	Total        Total         `json:"total"`
	Machine      Machine       `json:"machine"`
	// Places has the host of each card, in a sum of several machines.
	Places []Place `json:"-"`
}

// User is one user's part of the machine.
type User struct {
	ledger.User
	// Share is of all the memory that is held on the chosen cards, whoever is listed.
	Share smi.Optional[float64] `json:"share_pct"`
	// IdleMemory is unknown if none of the user's processes was found idle and some were not judged.
	IdleMemory smi.Optional[int64] `json:"idle_gpu_memory_bytes"`
	ByGPU      []Holding           `json:"by_gpu"`

	Processes []activity.Process `json:"-"`
}

// Holding is what a user has on one card.
type Holding struct {
	GPU    int                 `json:"gpu"`
	Count  int                 `json:"process_count"`
	Memory smi.Optional[int64] `json:"gpu_memory_bytes"`
}

// Unattributed is memory that no listed process holds.
type Unattributed struct {
	Memory smi.Optional[int64]   `json:"gpu_memory_bytes"`
	Share  smi.Optional[float64] `json:"share_pct"`
	GPUs   []int                 `json:"gpus"`
}

// Total is the sum of the listed users and the unattributed memory.
type Total struct {
	Count      int                 `json:"process_count"`
	GPUMemory  smi.Optional[int64] `json:"gpu_memory_bytes"`
	HostMemory smi.Optional[int64] `json:"host_memory_bytes"`
	IdleCount  smi.Optional[int]   `json:"idle_process_count"`
	IdleMemory smi.Optional[int64] `json:"idle_gpu_memory_bytes"`
}

// Machine is the sum of the chosen cards whose memory is known.
type Machine struct {
	Count    int                 `json:"gpu_count"`
	Used     smi.Optional[int64] `json:"memory_used_bytes"`
	Capacity smi.Optional[int64] `json:"memory_total_bytes"`
}

// Query says which users to list, and how.
type Query struct {
	UIDs     []uint32 // none means everyone
	Names    []string // in the place of UIDs, for [AddHosts]
	Order    string   // one of [Orders]
	Children bool     // add child processes to host memory
}

// Orders returns what users can be sorted by. The first is the default.
func Orders() []string { return []string{"gpu", "host", "processes", "user"} }

func (q Query) includes(uid smi.Optional[uint32]) bool {
	return len(q.UIDs) == 0 || uid.Known && slices.Contains(q.UIDs, uid.Value)
}

// compare leaves ties as they are, which is by GPU memory.
func (q Query) compare(a, b User) int {
	switch q.Order {
	case "host":
		return cmp.Compare(b.HostMemory.Value, a.HostMemory.Value)
	case "processes":
		return cmp.Compare(b.Count, a.Count)
	case "user":
		return cmp.Compare(a.Name, b.Name)
	}
	return 0
}

// ByUser totals an observation by user.
func ByUser(o *activity.Observation, host string, q Query) Users {
	r := Users{
		Origin:    Origin{Time: o.Time, Host: host},
		Watched:   o.Duration.Seconds(),
		Users:     []User{},
		GPUs:      o.GPUs,
		Processes: selectProcesses(o.Holders, func(p activity.Process) bool { return q.includes(p.UID) }),
		Machine:   sumCards(o.GPUs),
	}
	unattributed := sumUnattributed(o.GPUs)
	whole := unattributed.Memory.Value
	for _, p := range o.Holders {
		whole += p.Memory.Value
	}
	for _, u := range o.Users(q.Children) {
		if q.includes(u.UID) {
			r.Users = append(r.Users, newUser(u, o.Holders, whole))
		}
	}
	slices.SortStableFunc(r.Users, q.compare)
	if unattributed.Memory.Known && len(q.UIDs) == 0 {
		unattributed.Share = share(unattributed.Memory, whole)
		r.Unattributed = &unattributed
	}
	r.Total = r.sum()
	return r
}

func selectProcesses(all []activity.Process, keep func(activity.Process) bool) []activity.Process {
	kept := []activity.Process{}
	for _, p := range all {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func newUser(total ledger.User, all []activity.Process, whole int64) User {
	u := User{
		User:      total,
		Share:     share(total.GPUMemory, whole),
		Processes: selectProcesses(all, func(p activity.Process) bool { return total.Owns(p.Entry) }),
	}
	u.IdleMemory = idleMemory(u.Processes)
	for _, gpu := range u.GPUs {
		holding := Holding{GPU: gpu}
		for _, p := range u.Processes {
			if p.GPU == gpu {
				holding.Count++
				holding.Memory = ledger.Add(holding.Memory, p.Memory)
			}
		}
		u.ByGPU = append(u.ByGPU, holding)
	}
	return u
}

// idleMemory is zero only if each process is known to have worked or does not count.
func idleMemory(processes []activity.Process) smi.Optional[int64] {
	var idle smi.Optional[int64]
	noneIdle := true
	for _, p := range processes {
		switch {
		case p.Idle.Value:
			idle = ledger.Add(idle, p.Memory)
			noneIdle = false
		case !p.Utilization.Known:
			noneIdle = false
		}
	}
	if noneIdle {
		return smi.Some[int64](0)
	}
	return idle
}

func share(bytes smi.Optional[int64], whole int64) smi.Optional[float64] {
	if !bytes.Known || whole == 0 {
		return smi.Optional[float64]{}
	}
	return smi.Some(math.Round(10000*float64(bytes.Value)/float64(whole)) / 100)
}

func sumCards(gpus []ledger.GPU) (m Machine) {
	for _, g := range gpus {
		if g.Used.Known {
			m.Count++
			m.Used = ledger.Add(m.Used, g.Used)
			m.Capacity = ledger.Add(m.Capacity, g.Total)
		}
	}
	return m
}

func sumUnattributed(gpus []ledger.GPU) (u Unattributed) {
	for _, g := range gpus {
		if g.Unexplained() {
			u.Memory = ledger.Add(u.Memory, g.Unattributed)
			u.GPUs = append(u.GPUs, g.Index)
		}
	}
	return u
}

func (r Users) sum() (t Total) {
	for _, u := range r.Users {
		t.Count += u.Count
		t.GPUMemory = ledger.Add(t.GPUMemory, u.GPUMemory)
		t.HostMemory = ledger.Add(t.HostMemory, u.HostMemory)
	}
	if r.Unattributed != nil {
		t.GPUMemory = ledger.Add(t.GPUMemory, r.Unattributed.Memory)
	}
	if r.Watched == 0 {
		return t
	}
	idle := map[int]bool{}
	for _, p := range r.Processes {
		if p.Idle.Value {
			idle[p.PID] = true
		}
	}
	t.IdleCount = smi.Some(len(idle))
	t.IdleMemory = idleMemory(r.Processes)
	return t
}
