//go:build !linux

package procinfo

import (
	"context"
	"time"
)

// Activity returns [ErrGone] for a process that has exited.
func (s System) Activity(p Process) (Activity, error) {
	now, err := s.Lookup(p.PID)
	if err != nil || now.Start != p.Start {
		return Activity{}, ErrGone
	}
	a := Activity{Name: now.Name, Parent: now.Parent}
	if times, err := handle(p.PID).Times(); err == nil {
		a.CPU = time.Duration((times.User + times.System) * float64(time.Second))
	}
	return a, nil
}

// Traffic is known on Windows, without that of the children.
func (System) Traffic(p Process) (Traffic, bool) {
	counters, err := handle(p.PID).IOCounters()
	if err != nil {
		return Traffic{}, false
	}
	return Traffic{Read: int64(counters.ReadBytes), Written: int64(counters.WriteBytes)}, true
}

// MainTraffic is known on Linux only.
func (System) MainTraffic(Process) (Traffic, bool) { return Traffic{}, false }

// Naps is known on Linux only.
func (System) Naps(Process, int) int64 { return 0 }

// LaterNaps is known on Linux only.
func (System) LaterNaps(Process) int64 { return 0 }

// Pauses is known on Linux only.
func (System) Pauses(Process) bool { return false }

// Sharing is known on Linux only.
func (System) Sharing(Process) (Sharing, bool) { return Sharing{}, false }

// WasKilled is known on Linux only.
func (System) WasKilled(Process) (killed, known bool) { return false, false }

// AwaitExit works on Linux only.
func (System) AwaitExit(context.Context, Process) (status int, exited bool) { return -1, false }

// StandardError is known on Linux only.
func (System) StandardError(int) string { return "" }

// MemoryScope is known on Linux only.
type MemoryScope struct{}

// MemoryScope is known on Linux only.
func (System) MemoryScope(int) (MemoryScope, bool) { return MemoryScope{}, false }

// Limit is not known.
func (MemoryScope) Limit() (int64, bool) { return 0, false }

// Kills is not known.
func (MemoryScope) Kills() (int64, bool) { return 0, false }
