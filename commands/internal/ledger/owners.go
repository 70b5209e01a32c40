package ledger

import (
	"cmp"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// readDeadline is for command lines and environments, which cannot be read while a process is
// stuck on a dead mount.
const readDeadline = 2 * time.Second

// Owners describes local processes, in order.
func (l *Ledger) Owners(processes []procinfo.Process) []Owner {
	if len(processes) == 0 {
		return nil
	}
	uids := make([]uint32, len(processes))
	for i, p := range processes {
		uids[i] = p.UID
	}
	names := l.host.UserNames(uids)
	details := ReadEach(processes, l.host.Describe)
	owners := make([]Owner, len(processes))
	for i, p := range processes {
		owners[i] = newOwner(p, names[p.UID], details[i])
	}
	return owners
}

// Owner describes one local process.
func (l *Ledger) Owner(p procinfo.Process) Owner { return l.Owners([]procinfo.Process{p})[0] }

func newOwner(p procinfo.Process, user string, d procinfo.Details) Owner {
	o := Owner{
		PID:         p.PID,
		Standing:    Local,
		User:        smi.Some(user),
		UID:         smi.Some(p.UID),
		Command:     cmp.Or(d.Command, p.Name),
		State:       p.State,
		HostMemory:  smi.SomeIf(d.RSS > 0, d.RSS),
		Job:         d.Scope.Job,
		Container:   d.Scope.Container,
		Pod:         d.Scope.Pod,
		Process:     p,
		WaitChannel: d.WaitChannel,
	}
	if !d.Started.IsZero() {
		age := time.Since(d.Started).Round(time.Second)
		o.Age = smi.Some(max(0, age.Seconds()))
	}
	return o
}

// Environment is the NAME=value settings with which a process was started.
type Environment []string

// Get returns the value of a setting, or nothing if it is not set.
func (e Environment) Get(name string) string {
	for _, setting := range e {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value
		}
	}
	return ""
}

// Environments returns the environment of each process, in order. One that cannot be read is empty.
func (l *Ledger) Environments(processes []procinfo.Process) []Environment {
	return ReadEach(processes, func(p procinfo.Process) Environment { return l.host.Environment(p) })
}

// ReadEach reads about all the processes at once. An answer that misses the deadline is left zero.
func ReadEach[T any](processes []procinfo.Process, read func(procinfo.Process) T) []T {
	type answer struct {
		position int
		value    T
	}
	answers := make(chan answer, len(processes))
	for i, p := range processes {
		go func() { answers <- answer{i, read(p)} }()
	}
	deadline := time.After(readDeadline)
	values := make([]T, len(processes))
	for range processes {
		select {
		case a := <-answers:
			values[a.position] = a.value
		case <-deadline:
			return values
		}
	}
	return values
}
