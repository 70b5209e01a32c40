package commands

import (
	"bufio"
	"cmp"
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
	"github.com/gpu-toolbox/gpu/procinfo"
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
	namesNothing := len(o.gpus) == 0 && !o.scope.NamesProcesses()
	if namesNothing {
		if err := o.keepToVisibleCards(ctx); err != nil {
			return err
		}
	}
	if err := o.identifyJob(ctx); err != nil {
		return err
	}
	l, err := o.read(ctx)
	if err != nil {
		return err
	}
	before := reclaim.NewSurvey(l)
	o.scope = o.scope.Among(before)
	plan := reclaim.Plan(before, o.scope)
	if o.dryRun {
		return o.print(o.report(before).WithPlan(plan), false)
	}
	if !o.confirm(l, plan, namesNothing && !o.scope.Orphans) {
		return notDone("nothing was signalled")
	}
	return o.execute(ctx, before, plan)
}

// keepToVisibleCards chooses the cards that the caller has been given, if it has been given any.
func (o *freeOptions) keepToVisibleCards(ctx context.Context) error {
	if _, isSet := os.LookupEnv(smi.VisibleDevices); !isSet {
		return nil
	}
	cards, err := o.client.Cards(ctx)
	if err != nil {
		return err
	}
	visible, err := visibleCards(cards)
	if err != nil {
		return wrongCall("%v", err).try("name the cards as `gpu free` numbers them, or a process with --pid")
	}
	for _, card := range visible {
		o.gpus = append(o.gpus, strconv.Itoa(card.Index))
	}
	o.remarkf("keeping to GPU %s, as %s says", strings.Join(o.gpus, ","), smi.VisibleDevices)
	return nil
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
	report := o.report(result.After).WithResult(before.GPUs, result.Actions)
	report.Suggestions = view.List(reclaim.SuggestForClaims(result.After.Ledger, o.caller(result.After.Ledger)))
	if err := o.print(report, false); err != nil {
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

// identifyJob learns the names under which the cgroups may know the Slurm job in scope.
func (o *freeOptions) identifyJob(ctx context.Context) error {
	if reclaim.IsArrayTask(o.scope.Job) {
		job := reclaim.JobOfArrayTask(ctx, o.scope.Job)
		if job == "" {
			return wrongCall("squeue does not say which job the array task %s is", o.scope.Job).
				try("use the task's own $SLURM_JOB_ID; `gpu free` shows the job of each process")
		}
		o.remarkf("array task %s is job %s", o.scope.Job, job)
		o.scope.Job = job
	}
	// Slurm names cgroups by SLUID from 26.05 on, and has told it to epilogs since 25.11.
	job := cmp.Or(o.scope.Job, o.scope.AfterJob)
	sluid := os.Getenv("SLURM_JOB_SLUID")
	if procinfo.IsSLUID(sluid) && cmp.Or(os.Getenv("SLURM_JOB_ID"), job) == job {
		o.scope.SLUID = sluid
	}
	return nil
}

func (o *freeOptions) invokingUser() uint32 {
	uid := o.host.Self().UID
	invoker, err := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	if uid == 0 && err == nil {
		return uint32(invoker)
	}
	return uid
}

// confirm asks, if there is someone to ask, before others' processes are ended, and before a bare
// --kill ends more than one job.
func (o *freeOptions) confirm(l *ledger.Ledger, plan []reclaim.Action, bare bool) bool {
	keyboard, interactive := terminal(o.stdin)
	if o.yes || o.scope.AfterJob != "" || !interactive {
		return true
	}
	targets := reclaim.Targets(plan)
	var question string
	switch {
	case slices.ContainsFunc(targets, func(a reclaim.Action) bool { return a.UID.Value != o.scope.Me }):
		question = fmt.Sprintf("End %s, including other users'?", words.Count(len(targets), "process"))
	case bare && reclaim.HasSeveralJobs(l, targets):
		question = fmt.Sprintf("You named no card. End these %d processes, of more than one job?", len(targets))
	default:
		return true
	}
	prompt := view.Actions(o.style(o.stderr), targets) + question + " [y/N] "
	fmt.Fprint(o.stderr, prompt)
	if _, seen := terminal(o.stderr); !seen {
		fmt.Fprint(keyboard, prompt) // a terminal is open for writing too
	}
	answer, _ := bufio.NewReader(o.stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
