package commands

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// epilogStatus gives an epilog only two answers: a card that cannot be read is not free.
func (o *freeOptions) epilogStatus(err error) error {
	if failed, ok := errors.AsType[*smi.Error](err); ok && o.scope.AfterJob != "" {
		return notDone("%v", err).try(failed.Hint())
	}
	return err
}

func (o *freeOptions) runKill(ctx context.Context) error {
	l, err := o.read(ctx)
	if err != nil {
		return err
	}
	if err := o.resolveArrayTask(ctx, l); err != nil {
		return err
	}
	before := reclaim.NewSurvey(l)
	plan := reclaim.Plan(before, o.scope)
	if o.dryRun {
		return o.print(o.report(before).WithPlan(plan), false)
	}
	if !o.confirm(plan) {
		return notDone("nothing was signalled")
	}
	return o.execute(ctx, before, plan)
}

func (o *freeOptions) execute(ctx context.Context, before reclaim.Survey, plan []reclaim.Action) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	kill := reclaim.Kill{Scope: o.scope, Timing: o.timing, Read: o.read}
	result, err := kill.Execute(ctx, before, plan)
	switch {
	case err != nil && ctx.Err() != nil:
		return o.reportInterruption(before, result.Actions)
	case err != nil:
		fmt.Fprint(o.stderr, view.Actions(o.style(o.stderr), result.Actions))
		return fmt.Errorf("cannot tell whether the memory came back: %w", err)
	}
	if err := o.print(o.report(result.After).WithResult(before.GPUs, result.Actions), false); err != nil {
		return err
	}
	if result.Shortfall != "" {
		return notDone("%s", result.Shortfall)
	}
	return nil
}

func (o *freeOptions) reportInterruption(before reclaim.Survey, actions []reclaim.Action) error {
	if err := o.print(o.report(before).WithOnlyActions(actions), false); err != nil {
		return err
	}
	return notDone("interrupted before the cards were measured again").try("`gpu free` shows what is left")
}

func (o *freeOptions) resolveArrayTask(ctx context.Context, l *ledger.Ledger) error {
	if !reclaim.IsArrayTask(o.scope.Job) {
		return nil
	}
	job, candidates := reclaim.ResolveArrayTask(ctx, l, o.scope.Job)
	if job == "" {
		return wrongCall("squeue does not say which job the array task %s is", o.scope.Job).try(arrayTaskHint(candidates))
	}
	o.remarkf("array task %s is job %s", o.scope.Job, job)
	o.scope.Job = job
	return nil
}

func arrayTaskHint(candidates []string) string {
	const use = "use the task's own $SLURM_JOB_ID"
	if len(candidates) == 0 {
		return use
	}
	return use + "; it may be --job " + strings.Join(candidates, " or --job ") + ", unless the task has only submitted that job"
}

func (o *freeOptions) invokingUser() uint32 {
	uid := o.host.Self().UID
	invoker, err := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	if uid == 0 && err == nil {
		return uint32(invoker)
	}
	return uid
}

// confirm asks before others' processes are ended, if there is someone to ask.
func (o *freeOptions) confirm(plan []reclaim.Action) bool {
	targets := reclaim.Targets(plan)
	others := slices.ContainsFunc(targets, func(a reclaim.Action) bool { return a.UID.Value != o.scope.Me })
	_, interactive := terminal(o.stdin)
	if o.yes || o.scope.AfterJob != "" || !others || !interactive {
		return true
	}
	fmt.Fprint(o.stderr, view.Actions(o.style(o.stderr), targets))
	fmt.Fprintf(o.stderr, "End %s, including other users'? [y/N] ", words.Count(len(targets), "process"))
	answer, _ := bufio.NewReader(o.stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
