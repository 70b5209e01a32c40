package reclaim

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// kill ends the planned processes, and writes each outcome into the plan.
func kill(ctx context.Context, l *ledger.Ledger, plan []Action, timing Timing) {
	var living []*Action
	for i := range plan {
		if plan[i].Outcome == Planned {
			living = append(living, &plan[i])
		}
	}
	if timing.Grace > 0 && ctx.Err() == nil {
		living = terminate(ctx, l, living, timing.Grace)
	}
	if ctx.Err() == nil {
		living = slices.DeleteFunc(living, func(a *Action) bool { return !signal(l, a, syscall.SIGKILL, Killed) })
		living = awaitExit(ctx, l.Host(), living, timing.Settle)
	}
	for _, a := range living {
		if ctx.Err() != nil {
			a.set(Survived, "gpu was interrupted before it had gone")
		} else {
			a.set(explainSurvivor(l, a.PID))
		}
	}
}

// signal reports whether the signal reached its target.
func signal(l *ledger.Ledger, a *Action, sig syscall.Signal, outcome Outcome) bool {
	switch err := l.Host().Signal(a.Process, sig); {
	case err == nil:
		a.Outcome = outcome
		return true
	case errors.Is(err, procinfo.ErrGone):
		if a.Outcome == Planned {
			a.set(Gone, "exited before it was signalled")
		}
	case errors.Is(err, fs.ErrPermission):
		a.set(NotPermitted, "not permitted: "+whoCanEnd(l.Self, a.Name()))
	default:
		a.set(NotPermitted, "not signalled: "+err.Error())
	}
	return false
}

// awaitExit returns the targets that are still alive after the limit.
func awaitExit(ctx context.Context, host ledger.Host, targets []*Action, limit time.Duration) []*Action {
	deadline := time.Now().Add(limit)
	for {
		targets = slices.DeleteFunc(targets, func(a *Action) bool { return !isAlive(host, a.Process) })
		if len(targets) == 0 || time.Now().After(deadline) {
			return targets
		}
		if !pause.For(ctx, processPoll) {
			return targets
		}
	}
}

// isAlive reports whether this very process is still there. One that has become hidden is.
func isAlive(host ledger.Host, p procinfo.Process) bool {
	now, err := host.Lookup(p.PID)
	if err != nil {
		return errors.Is(err, procinfo.ErrHidden)
	}
	return now.Start == p.Start && !now.Exited()
}

// explainSurvivor says why a process is still there after SIGKILL.
func explainSurvivor(l *ledger.Ledger, pid int) (Outcome, string) {
	now, _ := l.Host().Lookup(pid)
	switch now.State {
	case procinfo.Blocked:
		reason := "waits in the kernel, and will die only when that call returns"
		if channel := l.Owner(now).WaitChannel; channel != "" {
			reason += " (" + channel + ")"
		}
		return Uninterruptible, reason
	case procinfo.Zombie:
		return Zombie, "dead, but one of its threads is stuck in the kernel"
	default:
		return Survived, "still " + string(now.State) + " after SIGKILL, so it is stuck in the driver"
	}
}
