//go:build !linux

package procinfo

import (
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// Self describes this process's view of the machine.
func (s System) Self() Self {
	p, _ := s.Lookup(os.Getpid())
	return Self{PID: os.Getpid(), UID: p.UID}
}

// Lookup returns the process that has this PID now, or [ErrGone] or [ErrHidden].
func (System) Lookup(pid int) (Process, error) {
	h := handle(pid)
	exists, err := process.PidExists(int32(pid))
	if pid <= 0 || err == nil && !exists {
		return Process{}, ErrGone
	}
	start, err := h.CreateTime()
	if err != nil {
		return Process{}, ErrHidden
	}
	name, err := h.Username()
	if err != nil {
		return Process{}, ErrHidden
	}
	owner, err := user.Lookup(name)
	if err != nil {
		return Process{}, ErrHidden
	}
	lastPart := owner.Uid[strings.LastIndexByte(owner.Uid, '-')+1:]
	uid, err := strconv.ParseUint(lastPart, 10, 32)
	if err != nil {
		return Process{}, ErrHidden
	}
	p := Process{PID: pid, Start: uint64(start), UID: uint32(uid), Threads: 1}
	seenUsers.Store(p.UID, name)
	p.Name, _ = h.Name()
	parent, _ := h.Ppid()
	p.Parent = int(parent)
	return p, nil
}

// ProcessOf is [System.Lookup]: only Linux's drivers list the ids of threads.
func (s System) ProcessOf(id int) (Process, error) { return s.Lookup(id) }

// Origin is known on Linux only.
func (System) Origin(Process) Origin { return Origin{} }

// Environment is known on Linux only.
func (System) Environment(Process) []string { return nil }

func started(p Process) time.Time { return time.UnixMilli(int64(p.Start)) }
func scopeOf(Process) Scope       { return Scope{} }
func waitChannel(Process) string  { return "" }
func checkSignalling() error      { return nil }
func resume(*os.Process)          {}

// PSS is known on Linux only.
func (System) PSS(Process) (int64, bool) { return 0, false }

// DevicesUntil finds none: NVIDIA's device files are Linux's.
func (System) DevicesUntil(Process, func(Devices) bool) (Devices, error) { return Devices{}, nil }

// SharesCards is known on Linux only.
func (System) SharesCards(_, _ Process) bool { return false }

// AtWork cannot tell, and so takes every process to be at work.
func (System) AtWork(processes []Process) []Process { return processes }
