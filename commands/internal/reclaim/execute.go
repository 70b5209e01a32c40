package reclaim

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Timing bounds each wait. Every one of them ends early once there is nothing to wait for.
type Timing struct {
	Grace   time.Duration // from SIGTERM to SIGKILL; 0 leaves SIGTERM out
	Settle  time.Duration // for processes to die after SIGKILL, and again for their memory to return
	Restart time.Duration // for a parent to start an ended job again
}

const (
	// RestartWatch is the usual Timing.Restart. It is many times the 0.1 s at which torchrun's
	// agent polls its workers, and twice supervisord's second.
	RestartWatch = 2 * time.Second
	// Looking at /proc is cheap, and asking nvidia-smi is not.
	processPoll = 10 * time.Millisecond
	memoryPoll  = 200 * time.Millisecond
)

// Kill is one run of `gpu free --kill`.
type Kill struct {
	Scope  Scope
	Timing Timing
	Read   Reader
}

// Result is what a kill did.
type Result struct {
	Actions []Action
	After   Survey
	// Shortfall says why the kill did not do what was asked, or nothing if it did.
	Shortfall string
}

// Execute carries out a plan and measures the cards again. With an error, which is the context's
// or nvidia-smi's, the result still has the actions, so that what was done can be told.
func (k Kill) Execute(ctx context.Context, before Survey, plan []Action) (Result, error) {
	result := Result{Actions: slices.Clone(plan), After: before}
	if len(Targets(plan)) == 0 {
		result.Shortfall = k.shortfall(before, result)
		return result, nil
	}
	jobs := supervisedJobs(before.Ledger, plan)
	if err := k.endTargets(ctx, before, &result); err != nil {
		return result, err
	}
	// Ending a job can settle the doubt about its helpers. Nobody is there to run an epilog twice.
	if k.Scope.AfterJob != "" && k.planNewOrphans(&result) {
		if err := k.endTargets(ctx, before, &result); err != nil {
			return result, err
		}
	}
	succeeded := k.shortfall(before, result) == ""
	if succeeded && k.Timing.Restart > 0 && watchSupervisors(ctx, before.Host(), jobs, k.Timing.Restart) {
		if err := k.measure(ctx, before, &result); err != nil {
			return result, err
		}
	}
	k.addNewHolders(&result)
	result.Actions = append(result.Actions, restarts(before.Ledger, result, jobs)...)
	for i, a := range result.Actions {
		isWaiter := func(p procinfo.Process) bool { return before.IsWaiter(p.PID) }
		if a.Outcome == Respawned && slices.ContainsFunc(result.After.Table().Above(a.Process), isWaiter) {
			result.Actions[i].set(Skipped, "the next job in the line of gpu run")
		}
	}
	result.Shortfall = k.shortfall(before, result)
	return result, nil
}

func (k Kill) endTargets(ctx context.Context, before Survey, result *Result) error {
	kill(ctx, before.Ledger, result.Actions, k.Timing)
	return k.measure(ctx, before, result)
}

// measure reads the cards until the memory of the ended processes is back, or time is up.
func (k Kill) measure(ctx context.Context, before Survey, result *Result) error {
	deadline := time.Now().Add(k.Timing.Settle)
	for ctx.Err() == nil {
		after, err := k.Read(ctx)
		if err != nil {
			return err
		}
		if time.Now().After(deadline) || !mayStillReturn(before.Ledger, after, result.Actions) {
			result.After = NewSurvey(after)
			break
		}
		pause.For(ctx, memoryPoll)
	}
	return ctx.Err()
}

// mayStillReturn reports whether waiting could still give memory back.
func mayStillReturn(before, after *ledger.Ledger, actions []Action) bool {
	ended := slices.DeleteFunc(slices.Clone(actions), func(a Action) bool { return !a.Outcome.Ended() })
	position := positions(ended)
	stillListed := slices.ContainsFunc(after.Processes, func(e ledger.Entry) bool { _, ok := position[e.PID]; return ok })
	unlistedEnded := slices.ContainsFunc(ended, func(a Action) bool { return !a.wasListed })
	return stillListed || len(ended) > 0 && slices.ContainsFunc(after.GPUs, func(g ledger.GPU) bool {
		unsized := !g.Unattributed.Known && !g.Free && !g.Unreadable
		return unsized || hasNewLeftovers(before, g) || unlistedEnded && g.HasLeftovers()
	})
}

// hasNewLeftovers reports whether memory that a living process held has stayed on the card without it.
func hasNewLeftovers(before *ledger.Ledger, g ledger.GPU) bool {
	earlier, _ := before.GPU(g.Index)
	return g.HasLeftovers() && (!earlier.HasLeftovers() || g.Leftover-earlier.Leftover > g.Allowance)
}

// planNewOrphans plans to end the suspects that have become targets since the first plan.
func (k Kill) planNewOrphans(result *Result) (found bool) {
	position := positions(result.Actions)
	for _, target := range Targets(Plan(result.After, k.Scope)) {
		switch at, known := position[target.PID]; {
		case target.wasListed:
		case !known:
			result.Actions = append(result.Actions, target)
		case result.Actions[at].Outcome == Skipped:
			result.Actions[at] = target
		}
	}
	return len(Targets(result.Actions)) > 0
}

// addNewHolders adds whatever holds the cards now and is not yet explained among the actions.
func (k Kill) addNewHolders(result *Result) {
	position := positions(result.Actions)
	for _, now := range Plan(result.After, k.Scope) {
		at, known := position[now.PID]
		switch {
		case !known && !now.wasListed && result.After.Listed(now.Process.Parent):
			continue // the worker of a new job
		case !known:
			result.Actions = append(result.Actions, explainNewHolder(result.After, now))
		case !result.Actions[at].Outcome.Ended() || !now.wasListed:
			continue
		case now.Outcome == Zombie:
			result.Actions[at].set(Zombie, now.Reason)
		default:
			result.Actions[at].Reason = "it has exited, but the driver still lists its memory"
		}
	}
}

// explainNewHolder is for a process that was not in the plan, and so is not signalled now.
func explainNewHolder(after Survey, a Action) Action {
	switch {
	case a.Outcome != Planned:
		return a
	case a.wasListed:
		a.set(Respawned, "started meanwhile by "+stopFirst(after.Ledger, a.Process.Parent))
	default:
		a.set(Skipped, "found holding the card only afterwards; run the command again")
	}
	return a
}
