package occupancy

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// Place is where a card of a lab is.
type Place struct {
	Host string
	GPU  int
}

// AddHosts sums the reports of several machines as if they were one, whose cards are numbered
// through and found by Places. A user is a name, since UIDs differ between machines.
func AddHosts(reports []Users, q Query) (lab Users) {
	var whole int64
	idleCount := 0
	for _, r := range reports {
		whole += r.Total.GPUMemory.Value
		lab.Watched = max(lab.Watched, r.Watched)
		idleCount += Users{Watched: r.Watched, Processes: lab.addHost(r, q)}.sum().IdleCount.Value
	}
	for i := range lab.Users {
		u := &lab.Users[i]
		u.Share = share(u.GPUMemory, whole)
		u.IdleMemory = idleMemory(u.Processes)
	}
	slices.SortStableFunc(lab.Users, func(a, b User) int {
		return cmp.Or(q.compare(a, b), cmp.Compare(b.GPUMemory.Value, a.GPUMemory.Value))
	})
	if unattributed := sumUnattributed(lab.GPUs); unattributed.Memory.Known && len(q.Names) == 0 {
		unattributed.Share = share(unattributed.Memory, whole)
		lab.Unattributed = &unattributed
	}
	lab.Machine = sumCards(lab.GPUs)
	lab.Total = lab.sum()
	lab.Total.IdleCount.Value = idleCount // counted by host, since PIDs repeat
	return lab
}

// addHost returns the processes that it has added.
func (r *Users) addHost(host Users, q Query) []activity.Process {
	numbers := map[int]int{}
	for _, g := range host.GPUs {
		numbers[g.Index] = len(r.GPUs)
		r.Places = append(r.Places, Place{Host: host.Host, GPU: g.Index})
		g.Index = len(r.GPUs)
		r.GPUs = append(r.GPUs, g)
	}
	processes := selectProcesses(host.Processes, func(p activity.Process) bool { return q.names(p.Name(), p.UID) })
	for i := range processes {
		processes[i].GPU = numbers[processes[i].GPU]
	}
	r.Processes = append(r.Processes, processes...)
	for _, u := range host.Users {
		if !q.names(u.Name, u.UID) {
			continue
		}
		sum := r.userNamed(u.User)
		sum.Count += u.Count
		sum.GPUMemory = ledger.Add(sum.GPUMemory, u.GPUMemory)
		sum.HostMemory = ledger.Add(sum.HostMemory, u.HostMemory)
		sum.Processes = append(sum.Processes, selectProcesses(processes, func(p activity.Process) bool { return u.Owns(p.Entry) })...)
		for _, gpu := range u.GPUs {
			sum.GPUs = append(sum.GPUs, numbers[gpu])
		}
		if u.HostBasis != sum.HostBasis && u.HostBasis != "" {
			sum.HostBasis = "pss+rss"
		}
	}
	return processes
}

// userNamed returns the user's row, which it adds if need be.
func (r *Users) userNamed(u ledger.User) *User {
	at := slices.IndexFunc(r.Users, func(other User) bool { return other.Name == u.Name })
	if at < 0 {
		at = len(r.Users)
		r.Users = append(r.Users, User{User: ledger.User{Name: u.Name, UID: u.UID, HostBasis: u.HostBasis}})
	}
	return &r.Users[at]
}

func (q Query) names(user string, uid smi.Optional[uint32]) bool {
	return len(q.Names) == 0 || slices.Contains(q.Names, user) || uid.Known && slices.Contains(q.Names, strconv.Itoa(int(uid.Value)))
}
