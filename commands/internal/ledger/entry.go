package ledger

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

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

// Entry is one process on one card.
type Entry struct {
	Owner
	GPU      int                 `json:"gpu"`
	Type     string              `json:"type"`
	Memory   smi.Optional[int64] `json:"gpu_memory_bytes"`
	Instance string              `json:"mig_instance,omitempty"`
	Spared   string              `json:"spared,omitempty"` // why it is never signalled
}

// Identify says what a PID from the driver is on this host.
//
// In a child PID namespace, drivers before 535.113 give the host's PIDs, and an unrelated local
// process may have the same number. There a PID is believed only if that process has an NVIDIA
// device open.
func Identify(host Host, self procinfo.Self, pid int) (procinfo.Process, Standing) {
	p, err := host.Lookup(pid)
	switch {
	case errors.Is(err, procinfo.ErrHidden):
		return procinfo.Process{}, Hidden
	case err != nil && self.Contained:
		return procinfo.Process{}, Foreign
	case err != nil:
		return procinfo.Process{}, Exited
	}
	if self.Contained && self.DeviceNodes {
		if held, err := host.HoldsDevice(p); errors.Is(err, procinfo.ErrHidden) {
			return procinfo.Process{}, Hidden
		} else if !held {
			return procinfo.Process{}, Foreign
		}
	}
	return p, Local
}

// identify is [Identify] for a ledger, which can also afford to look at the other processes.
func (l *Ledger) identify(pid int) (procinfo.Process, Standing) {
	p, standing := Identify(l.host, l.Self, pid)
	if standing == Local && l.isNamesake(p) {
		return procinfo.Process{}, Exited
	}
	return p, standing
}

func (l *Ledger) enter(listed []smi.Process) []Entry {
	owners := l.identifyAll(listed)
	ancestors := Ancestors(l.host, l.Self.PID)
	entries := make([]Entry, len(listed))
	for i, p := range listed {
		e := Entry{Owner: owners[p.PID], GPU: p.GPU, Type: p.Type, Memory: p.Memory, Instance: p.Instance}
		if e.Standing != Local && l.Self.Contained || e.Standing == Exited && l.Self.DeviceNodes {
			p.Name = "" // the driver's library takes it from the local namesake too
		}
		e.Command = cmp.Or(e.Command, p.Name)
		e.Spared = cmp.Or(sparedListing(p), sparedProcess(e.Owner, ancestors))
		entries[i] = e
	}
	return entries
}

// identifyAll looks each PID up once, however many cards it is on.
func (l *Ledger) identifyAll(listed []smi.Process) map[int]Owner {
	pids := make([]int, len(listed))
	for i, p := range listed {
		pids[i] = p.PID
	}
	slices.Sort(pids)
	pids = slices.Compact(pids)

	var (
		wait   sync.WaitGroup
		mu     sync.Mutex
		owners = make(map[int]Owner, len(pids))
		local  []procinfo.Process
	)
	for share := range slices.Chunk(pids, 1+len(pids)/runtime.GOMAXPROCS(0)) {
		wait.Go(func() {
			for _, pid := range share {
				process, standing := l.identify(pid)
				mu.Lock()
				if owners[pid] = (Owner{PID: pid, Standing: standing}); standing == Local {
					local = append(local, process)
				}
				mu.Unlock()
			}
		})
	}
	wait.Wait()
	for _, owner := range l.Owners(local) {
		owners[owner.PID] = owner
	}
	return owners
}

// describeDeadline is for command lines, which cannot be read while a process is stuck on a dead mount.
const describeDeadline = 2 * time.Second

// Owners describes local processes, in order.
func (l *Ledger) Owners(processes []procinfo.Process) []Owner {
	uids := make([]uint32, len(processes))
	answers := make([]chan procinfo.Details, len(processes))
	for i, p := range processes {
		uids[i], answers[i] = p.UID, make(chan procinfo.Details, 1)
		go func() { answers[i] <- l.host.Describe(p) }()
	}
	names := l.host.UserNames(uids)
	late := make(chan struct{})
	defer time.AfterFunc(describeDeadline, func() { close(late) }).Stop()

	owners := make([]Owner, len(processes))
	for i, p := range processes {
		var d procinfo.Details
		select {
		case d = <-answers[i]:
		case <-late:
			if len(answers[i]) > 0 {
				d = <-answers[i]
			}
		}
		owners[i] = Owner{
			PID: p.PID, Standing: Local, User: smi.Some(names[p.UID]), UID: smi.Some(p.UID),
			Command: cmp.Or(d.Command, p.Name), State: p.State,
			HostMemory: smi.Optional[int64]{Value: d.RSS, Known: d.RSS > 0},
			Job:        d.Scope.Job, Container: d.Scope.Container, Pod: d.Scope.Pod,
			Process: p, WaitChannel: d.WaitChannel,
		}
		if !d.Started.IsZero() {
			owners[i].Age = smi.Some(max(0, time.Since(d.Started).Round(time.Second).Seconds()))
		}
	}
	return owners
}
