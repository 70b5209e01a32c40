package reclaim

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Timing bounds each wait. Every one of them ends early once there is nothing to wait for.
type Timing struct {
	Grace  time.Duration // from SIGTERM to SIGKILL; 0 leaves SIGTERM out
	Settle time.Duration // for processes to die after SIGKILL, and again for their memory to return
}

// Kill signals all the planned processes at once, and writes each outcome into the plan.
func Kill(ctx context.Context, l *ledger.Ledger, plan []Action, timing Timing) {
	var living []*Action
	for i := range plan {
		if plan[i].Outcome == Planned {
			living = append(living, &plan[i])
		}
	}
	if timing.Grace > 0 && ctx.Err() == nil {
		living = await(ctx, l.Host(), signal(l.Host(), living, syscall.SIGTERM, Terminated), timing.Grace)
	}
	if ctx.Err() == nil {
		living = await(ctx, l.Host(), signal(l.Host(), living, syscall.SIGKILL, Killed), timing.Settle)
	}
	for _, a := range living {
		now, _ := l.Host().Lookup(a.PID)
		switch a.Outcome, a.Reason = Survived, "still "+string(now.State)+" after SIGKILL, so it is stuck in the driver"; {
		case ctx.Err() != nil:
			a.Reason = "gpu was interrupted before it had gone"
		case now.State == procinfo.Blocked:
			a.Outcome, a.Reason = Uninterruptible, "waits in the kernel, and will die only when that call returns"
			if channel := l.Owners([]procinfo.Process{now})[0].WaitChannel; channel != "" {
				a.Reason += " (" + channel + ")"
			}
		case now.State == procinfo.Zombie:
			a.Outcome, a.Reason = Zombie, "dead, but one of its threads is stuck in the kernel"
		}
	}
}

// signal returns the targets that the signal reached.
func signal(host ledger.Host, targets []*Action, sig syscall.Signal, outcome Outcome) (reached []*Action) {
	for _, a := range targets {
		switch err := host.Signal(a.Process, sig); {
		case err == nil:
			a.Outcome, reached = outcome, append(reached, a)
		case errors.Is(err, procinfo.ErrGone):
			if a.Outcome == Planned {
				a.Outcome, a.Reason = Gone, "exited before it was signalled"
			}
		case errors.Is(err, fs.ErrPermission):
			a.Outcome, a.Reason = NotPermitted, "not permitted: only "+a.Name()+" or root can end it"
		default:
			a.Outcome, a.Reason = NotPermitted, "not signalled: "+err.Error()
		}
	}
	return reached
}

// await returns the targets that are still alive after the limit.
func await(ctx context.Context, host ledger.Host, targets []*Action, limit time.Duration) []*Action {
	deadline := time.Now().Add(limit)
	for {
		var living []*Action
		for _, a := range targets {
			now, err := host.Lookup(a.PID)
			if errors.Is(err, procinfo.ErrHidden) || err == nil && now.Start == a.Process.Start && !now.Exited() {
				living = append(living, a)
			}
		}
		if targets = living; len(targets) == 0 || time.Now().After(deadline) || !pause.For(ctx, 10*time.Millisecond) {
			return targets
		}
	}
}
