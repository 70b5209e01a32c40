package reclaim

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// target is a process that is being asked to end.
type target struct {
	*Action
	above []*target // the targets that it descends from
	// handlesTerm is read beforehand, since a handler often removes itself so that a second signal kills.
	handlesTerm bool
	graceEnds   time.Time // zero until we have signalled it
	done        bool      // it has gone, or cannot be signalled
}

// terminate sends SIGTERM from the top of each job down, and returns those that outlive their grace.
//
// A parent such as torchrun or `gpu record` passes the signal on, and a job that gets a second one
// may give up its checkpoint. So may a trainer whose data loaders die while it saves.
func terminate(ctx context.Context, l *ledger.Ledger, actions []*Action, grace time.Duration) (survivors []*Action) {
	targets := newTargets(l, actions)
	for {
		for _, t := range targets {
			t.advance(l, grace)
		}
		targets = slices.DeleteFunc(targets, func(t *target) bool { return t.done })
		if !slices.ContainsFunc(targets, (*target).hasTimeLeft) || !pause.For(ctx, processPoll) {
			break
		}
	}
	for _, t := range targets {
		survivors = append(survivors, t.Action)
	}
	return survivors
}

func newTargets(l *ledger.Ledger, actions []*Action) (targets []*target) {
	byPID := make(map[int]*target, len(actions))
	for _, a := range actions {
		byPID[a.PID] = &target{Action: a, handlesTerm: l.Host().Origin(a.Process).HandlesTerm}
		targets = append(targets, byPID[a.PID])
	}
	for _, t := range targets {
		for _, p := range l.Table().Above(t.Process) {
			if ancestor := byPID[p.PID]; ancestor != nil && p.Start <= t.Process.Start { // a younger one only has the PID
				t.above = append(t.above, ancestor)
			}
		}
	}
	return targets
}

// advance signals the target if its turn has come, and notes when it has gone.
func (t *target) advance(l *ledger.Ledger, grace time.Duration) {
	switch {
	case !t.graceEnds.IsZero():
	case slices.ContainsFunc(t.above, t.waitsFor):
		t.Outcome = Terminated // if it goes now, that is by its parent's doing
	case signal(l, t.Action, syscall.SIGTERM, Terminated):
		t.graceEnds = time.Now().Add(grace)
	default:
		t.done = true
	}
	t.done = t.done || !isAlive(l.Host(), t.Process)
}

func (t *target) hasTimeLeft() bool { return t.graceEnds.IsZero() || time.Now().Before(t.graceEnds) }

// waitsFor reports whether an ancestor may yet pass SIGTERM on to the target, or may have just done so.
func (t *target) waitsFor(ancestor *target) bool {
	if !ancestor.done {
		return ancestor.hasTimeLeft()
	}
	return ancestor.handlesTerm && t.handlesTerm && time.Now().Before(ancestor.graceEnds)
}
