package ledger

import (
	"errors"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// isNamesake reports whether a process has only been given the number of a dead one, which the
// driver lists for as long as a forked worker keeps its device files.
//
// Having no device open is not enough to overrule the driver. There must also be a process that
// could be that worker: one that got a higher PID earlier, so that the numbers have gone round
// since, and that has a card open or is closed to us.
func (l *Ledger) isNamesake(p procinfo.Process) bool {
	if l.Self.Contained || !l.Self.DeviceNodes { // in a container, Identify has asked for more
		return false
	}
	if held, err := l.host.HoldsDevice(p); err != nil || held {
		return false
	}
	return slices.ContainsFunc(l.Table().All, func(worker procinfo.Process) bool {
		if worker.PID <= p.PID || worker.Start >= p.Start {
			return false
		}
		held, err := l.host.Devices(worker)
		return len(held.Minors) > 0 || errors.Is(err, procinfo.ErrHidden) && l.Self.UID != 0
	})
}
