package ledger

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Standing is what a PID from the driver turns out to be on this host.
type Standing string

// The standings. Only a local process is ever named after its PID, or signalled.
const (
	Local   Standing = "local"
	Hidden  Standing = "hidden"
	Foreign Standing = "other_namespace"
	// Exited PIDs stay listed, with their memory, while a forked child keeps their device files.
	Exited Standing = "exited"
)

// Label stands where the name of the owner would.
func (s Standing) Label() string {
	switch s {
	case Hidden:
		return "(hidden)"
	case Foreign:
		return "(other namespace)"
	}
	return "(exited)"
}

// Owner is who a PID is.
type Owner struct {
	PID        int                   `json:"pid"`
	Standing   Standing              `json:"standing"`
	User       smi.Optional[string]  `json:"user"`
	UID        smi.Optional[uint32]  `json:"uid"`
	Command    string                `json:"command"`
	State      procinfo.State        `json:"state,omitempty"`
	Age        smi.Optional[float64] `json:"age_s"`
	HostMemory smi.Optional[int64]   `json:"host_memory_bytes"`
	Job        string                `json:"slurm_job,omitempty"`
	Container  string                `json:"container,omitempty"`
	Pod        string                `json:"pod,omitempty"`

	Process     procinfo.Process `json:"-"`
	WaitChannel string           `json:"-"`
}

// Name returns the user's name, or says why there is none.
func (o Owner) Name() string { return cmp.Or(o.User.Value, o.Standing.Label()) }

// IsDead reports whether the process has exited, whether or not it has been reaped.
func (o Owner) IsDead() bool { return o.Standing == Exited || o.Process.Exited() }

// IsLiving reports whether it is a process in sight that has not exited.
func (o Owner) IsLiving() bool { return o.Standing == Local && !o.IsDead() }

// Entry is one process on one card.
type Entry struct {
	Owner
	GPU      int                 `json:"gpu"`
	Type     string              `json:"type"`
	Memory   smi.Optional[int64] `json:"gpu_memory_bytes"`
	Instance string              `json:"mig_instance,omitempty"`
	Spared   string              `json:"spared,omitempty"` // why it is never signalled
	// ThreadIDs are the threads that the driver lists in the place of the process, if it does.
	ThreadIDs []int `json:"thread_ids,omitempty"`
	// OtherGPUs are the other cards on which it has more than a context.
	OtherGPUs []int `json:"other_gpus,omitempty"`
	// ContextOnly means that its real share is on those, so that it does not keep this card from being free.
	ContextOnly bool `json:"context_only,omitempty"`
	// Unconfirmed means that we could not check that the process has the card open.
	Unconfirmed bool `json:"-"`
}

// IsKnownAs reports whether an id is the process's own, or one that the driver lists for it.
func (e Entry) IsKnownAs(id int) bool { return e.PID == id || slices.Contains(e.ThreadIDs, id) }

// enter makes an entry for each process on each card.
func (l *Ledger) enter(listed []smi.Process) []Entry {
	resolutions := l.resolveAll(listed)
	owners := l.ownersByPID(resolutions)
	entries := make([]Entry, 0, len(listed))
	type key struct{ gpu, pid int }
	position := map[key]int{}
	for i, p := range listed {
		e := l.entry(p, resolutions[i], owners)
		at, entered := position[key{e.GPU, e.PID}]
		if entered { // under another of its threads
			entries[at].Memory = Add(entries[at].Memory, e.Memory)
			entries[at].ThreadIDs = append(entries[at].ThreadIDs, e.ThreadIDs...)
			continue
		}
		position[key{e.GPU, e.PID}] = len(entries)
		entries = append(entries, e)
	}
	return entries
}

func (l *Ledger) entry(p smi.Process, found resolution, owners map[int]Owner) Entry {
	e := Entry{
		Owner:       Owner{PID: p.PID, Standing: found.standing},
		GPU:         p.GPU,
		Type:        p.Type,
		Memory:      p.Memory,
		Instance:    p.Instance,
		Unconfirmed: found.unconfirmed,
	}
	if found.standing == Local {
		e.Owner = owners[found.process.PID]
	}
	if e.PID != p.PID {
		e.ThreadIDs = []int{p.PID}
	}
	// NVML reads the name from the local /proc, so it may be another process's.
	if e.Standing != Local && l.Self.Contained || e.Standing == Exited && l.Self.DeviceNodes {
		p.Name = ""
	}
	e.Command = cmp.Or(e.Command, p.Name)
	e.Spared = cmp.Or(sparedListing(p), sparedProcess(e.Owner, l.ownAncestors()))
	return e
}

// resolveAll shares the work among the cores, since reading /proc is most of the time that `gpu users` takes.
func (l *Ledger) resolveAll(listed []smi.Process) []resolution {
	resolutions := make([]resolution, len(listed))
	workers := runtime.GOMAXPROCS(0)
	var wait sync.WaitGroup
	for worker := range workers {
		wait.Go(func() {
			for i := worker; i < len(listed); i += workers {
				resolutions[i] = l.resolver.resolve(listed[i].GPU, listed[i].PID)
			}
		})
	}
	wait.Wait()
	return resolutions
}

// ownersByPID describes each local process once, however many cards it is on.
func (l *Ledger) ownersByPID(resolutions []resolution) map[int]Owner {
	local := map[int]procinfo.Process{}
	for _, found := range resolutions {
		if found.standing == Local {
			local[found.process.PID] = found.process
		}
	}
	owners := make(map[int]Owner, len(local))
	for _, owner := range l.Owners(slices.Collect(maps.Values(local))) {
		owners[owner.PID] = owner
	}
	return owners
}
