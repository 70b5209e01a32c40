// Package procinfo says who a PID is, and signals it only while it is still the same process.
//
// A process that exits while it is being looked at is an ordinary event: see [ErrGone].
package procinfo

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/process"
)

var (
	// ErrGone means that the process has exited, or that its PID now belongs to another.
	ErrGone = errors.New("no such process")
	// ErrHidden means that the process exists but we may not look at it, as under hidepid.
	ErrHidden = errors.New("process is hidden")
)

// State is what a process is doing.
type State string

// The states of a [Process].
const (
	Running  State = "running"
	Sleeping State = "sleeping"
	Blocked  State = "uninterruptible" // in the kernel, where no signal reaches it
	Stopped  State = "stopped"
	Zombie   State = "zombie"
)

// Process is what can be learnt about a PID cheaply and without the risk of blocking.
type Process struct {
	PID     int
	Start   uint64 // opaque; with PID, it identifies the process
	Parent  int
	UID     uint32 // the real UID; on Windows, the last part of the SID
	Name    string // the kernel's short name
	State   State  // empty where the system does not say
	Threads int
}

// Exited reports whether the process is only waiting to be reaped. A zombie whose other threads
// live on still holds its files and can be signalled.
func (p Process) Exited() bool { return p.State == Zombie && p.Threads <= 1 }

// Details is what costs more to learn. An empty or zero part could not be read.
type Details struct {
	Command     string // chosen by the process: untrusted
	Started     time.Time
	RSS         int64 // bytes
	Scope       Scope
	WaitChannel string // where a blocked process waits in the kernel
}

// Devices is the NVIDIA device files that a process has open.
type Devices struct {
	Any    bool  // a card's file, or a control file such as /dev/nvidiactl
	Minors []int // the N of each /dev/nvidiaN
}

// Self describes this process's view of the machine.
type Self struct {
	PID int
	UID uint32
	// Contained means a child PID namespace, where the driver's PIDs may be the host's.
	Contained bool
	// DeviceNodes means that /dev has NVIDIA's device files.
	DeviceNodes bool
}

// System is the machine's processes. The zero System is ready to use.
type System struct{}

// readContext keeps gopsutil on the /proc that we read ourselves, whatever HOST_PROC says.
func readContext() context.Context {
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: "/proc"})
}

// handle avoids NewProcess, which leaves a pidfd open until the next garbage collection.
func handle(pid int) *process.Process { return &process.Process{Pid: int32(pid)} }

// Describe reads a process's details. Reading a command line can block for as long as the process
// is stuck in the kernel, so a caller that must not hang needs a deadline of its own.
func (System) Describe(p Process) (d Details) {
	// gopsutil panics on the empty files of a process that is exiting.
	defer func() { _ = recover() }()
	d.Started = started(p)
	d.Scope = scopeOf(p)
	d.WaitChannel = waitChannel(p)
	ctx := readContext()
	h := handle(p.PID)
	if memory, err := h.MemoryInfoWithContext(ctx); err == nil {
		d.RSS = int64(memory.RSS)
	}
	if command, err := h.CmdlineWithContext(ctx); err == nil {
		d.Command = strings.TrimSpace(command)
	}
	return d
}

// PIDs lists every process that we can see.
func (System) PIDs() ([]int, error) {
	listed, err := process.PidsWithContext(readContext())
	pids := make([]int, len(listed))
	for i, pid := range listed {
		pids[i] = int(pid)
	}
	return pids, err
}

// Lister is the part of a [System], or of a stand-in for one, that [All] needs.
type Lister interface {
	PIDs() ([]int, error)
	Lookup(pid int) (Process, error)
}

// All returns every process that we may look at.
func All(host Lister) (processes []Process, err error) {
	pids, err := host.PIDs()
	for _, pid := range pids {
		if p, err := host.Lookup(pid); err == nil {
			processes = append(processes, p)
		}
	}
	return processes, err
}
