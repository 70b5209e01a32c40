package reclaim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Settle measures again until the memory of the ended processes is back, or the limit has passed.
func Settle(ctx context.Context, before *ledger.Ledger, plan []Action, limit time.Duration,
	read func(context.Context) (*ledger.Ledger, error),
) (*ledger.Ledger, error) {
	deadline := time.Now().Add(limit)
	for {
		after, err := read(ctx)
		if err != nil || !returning(before, after, plan) || time.Now().After(deadline) || !pause.For(ctx, 200*time.Millisecond) {
			return after, err
		}
	}
}

// returning reports whether waiting could still give memory back.
func returning(before, after *ledger.Ledger, plan []Action) bool {
	if !slices.ContainsFunc(plan, func(a Action) bool { return a.Outcome.Ended() }) {
		return false
	}
	unlistedEnded := slices.ContainsFunc(plan, func(a Action) bool { return a.Outcome.Ended() && !before.Listed(a.PID) })
	for i, g := range after.GPUs {
		grew := i < len(before.GPUs) && g.Unattributed.Value > before.GPUs[i].Unattributed.Value
		unsized := !g.Unattributed.Known && !g.Free && !g.Unreadable
		if g.Unexplained() && grew || unsized || unlistedEnded && after.Haunted(g) {
			return true
		}
	}
	return slices.ContainsFunc(after.Processes, func(e ledger.Entry) bool {
		at := indexOf(plan, e.PID)
		return at >= 0 && plan[at].Outcome.Ended()
	})
}

// Explain adds to the plan whatever holds the cards now and is not yet explained in it.
func Explain(before, after *ledger.Ledger, search ledger.Search, plan []Action, scope Scope) []Action {
	for _, a := range Plan(after, search, scope) {
		at := indexOf(plan, a.PID)
		switch {
		case at >= 0 && plan[at].Outcome.Ended() && a.Outcome == Zombie:
			plan[at].Outcome, plan[at].Reason = a.Outcome, a.Reason
		case at >= 0 && plan[at].Outcome.Ended():
			plan[at].Reason = "it has exited, but the driver still lists its memory"
		case at >= 0:
		case a.Outcome == Planned:
			a.Outcome, a.Reason = Respawned, "started meanwhile by "+nameOf(after, a.Process.Parent)+"; stop that first"
			fallthrough
		default:
			plan = append(plan, a)
		}
	}
	return append(plan, restarts(before, after, plan)...)
}

// restarts finds new copies of ended processes. A supervisor starts one at once, but it can take
// seconds to appear on the card, which would meanwhile look free.
func restarts(before, after *ledger.Ledger, plan []Action) (found []Action) {
	for _, ended := range plan {
		if !ended.Outcome.Ended() {
			continue
		}
		var siblings []procinfo.Process
		for _, p := range after.Table().All {
			if p.Parent == ended.Process.Parent && p.Name == ended.Process.Name && !before.Table().Has(p) && indexOf(plan, p.PID) < 0 {
				siblings = append(siblings, p)
			}
		}
		for _, o := range after.Owners(siblings) {
			if o.Command == ended.Command && indexOf(found, o.PID) < 0 {
				found = append(found, Action{o, Respawned, "restarted by " + nameOf(after, o.Process.Parent) + "; stop that first"})
			}
		}
	}
	return found
}

// Shortfall says why the kill did not do what was asked, or nothing if it did: the chosen cards
// are free, or with a job in scope, that job is gone.
func Shortfall(after *ledger.Ledger, plan []Action, scope Scope) string {
	var reasons []string
	for _, g := range after.GPUs {
		if !g.Free && (scope.Job == "" || g.Unreadable) {
			reasons = append(reasons, fmt.Sprintf("GPU %d is not free: %s", g.Index, g.Reason))
		}
	}
	for _, a := range plan {
		inJob := scope.Job != "" && a.Job == scope.Job
		switch {
		case a.Outcome == Respawned && len(reasons) == 0:
			reasons = append(reasons, fmt.Sprintf("the job was started again as process %d", a.PID))
		case scope.Job == "" || a.Outcome == Spared:
		case inJob && (after.Listed(a.PID) || !a.Outcome.Ended() && a.Outcome != Gone):
			reasons = append(reasons, fmt.Sprintf("process %d of job %s still holds a GPU", a.PID, scope.Job))
		case a.Standing == ledger.Hidden || a.Standing == ledger.Foreign:
			reasons = append(reasons, fmt.Sprintf("cannot tell whether process %d is in job %s", a.PID, scope.Job))
		case a.Job != "" && procinfo.IsSLUID(a.Job) != procinfo.IsSLUID(scope.Job):
			reasons = append(reasons, fmt.Sprintf("cannot tell whether process %d is in job %s: its cgroup names the job %s", a.PID, scope.Job, a.Job))
		}
	}
	return strings.Join(reasons, "; ")
}
