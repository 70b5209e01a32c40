package commands

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// The values that a bare --kill and a bare --wait stand for. They are not boolean flags, which
// would read --kill=1 as "yes, every card".
const (
	everyCard = "all"
	noLimit   = "forever"
)

type freeOptions struct {
	*App
	kill, users []string
	wait        string
	waiting     bool
	scope       reclaim.Scope
	timing      reclaim.Timing
	dryRun, yes bool
}

func newFree(a *App) *cobra.Command {
	o := &freeOptions{App: a}
	cmd := &cobra.Command{
		Use:   "free [GPU...]",
		Short: "Show what holds a card, and get it back",
		Long: `Show each card's memory and the processes that hold it.

With --kill, end your own processes on the named cards, or on all of them:
SIGTERM, a grace period, SIGKILL. The memory is then measured again, and the
exit status is 0 only if the cards are free.`,
		Example: `  gpu free
  gpu free --kill 0
  gpu free --kill --orphans --dry-run
  sudo gpu free --kill --user alice 2-3
  gpu free --wait=10m 0 && ./train`,
		ValidArgsFunction: a.completeGPUs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			flags := cmd.Flags()
			for _, name := range []string{"user", "all-users", "job", "orphans", "grace", "settle", "dry-run"} {
				if flags.Changed(name) && !flags.Changed("kill") {
					return wrongCall("--%s goes with --kill", name).try("add --kill, with --dry-run to see the plan first")
				}
			}
			if o.waiting = flags.Changed("wait"); flags.Changed("job") && o.scope.Job == "" {
				return wrongCall("--job is empty").try("is a shell variable unset?")
			}
			return nil
		},
		RunE: a.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.kill, "kill", nil, "end your processes on the named `GPUs`")
	flags.StringVar(&o.wait, "wait", "", "wait until the cards are free, up to a `limit`")
	flags.Lookup("kill").NoOptDefVal, flags.Lookup("wait").NoOptDefVal = everyCard, noLimit
	flags.StringArrayVarP(&o.users, "user", "u", nil, "end the processes of this user, by `name` or UID")
	flags.BoolVar(&o.scope.AllUsers, "all-users", false, "end everyone's processes")
	flags.StringVar(&o.scope.Job, "job", "", "end only the Slurm job with this `id`")
	flags.BoolVar(&o.scope.Orphans, "orphans", false, "also end unlisted holders of leftover memory")
	flags.DurationVar(&o.timing.Grace, "grace", 5*time.Second, "time from SIGTERM to SIGKILL; 0 skips SIGTERM")
	flags.DurationVar(&o.timing.Settle, "settle", 5*time.Second, "how long to wait for the memory to return")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "print the plan and signal nothing")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask before ending others' processes")
	cmd.MarkFlagsMutuallyExclusive("kill", "wait")
	cmd.MarkFlagsMutuallyExclusive("user", "all-users")
	complete(cmd, "kill", a.completeGPUs)
	complete(cmd, "user", a.completeUsers)
	return cmd
}

func (o *freeOptions) run(ctx context.Context, args []string) (err error) {
	o.gpus = slices.Concat(o.gpus, args, slices.DeleteFunc(slices.Clone(o.kill), func(v string) bool { return v == everyCard }))
	if err := checkGPUs(o.gpus); err != nil {
		return err
	}
	if o.timing.Grace < 0 || o.timing.Settle < 0 {
		return wrongCall("--grace and --settle cannot be negative")
	}
	if !procinfo.IsSLUID(o.scope.Job) && strings.Trim(o.scope.Job, "0123456789") != "" {
		return wrongCall("--job takes a Slurm job id or SLUID, not %q", o.scope.Job).try("use $SLURM_JOB_ID, in a job array too")
	}
	if o.scope.Users, err = o.userIDs(o.users); err != nil {
		return err
	}
	o.scope.Me = o.invokingUser()
	if o.waiting {
		return o.runWait(ctx)
	}
	l, err := o.read(ctx)
	switch {
	case err != nil:
		return err
	case len(o.kill) > 0:
		return o.runKill(ctx, l)
	}
	return o.show(ctx, l)
}

func (o *freeOptions) read(ctx context.Context) (*ledger.Ledger, error) {
	return ledger.Read(ctx, o.client, o.host, chooser(o.gpus))
}

func (o *freeOptions) invokingUser() uint32 {
	uid := o.host.Self().UID
	if invoker, err := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32); uid == 0 && err == nil {
		return uint32(invoker)
	}
	return uid
}

func (o *freeOptions) report(l *ledger.Ledger, search ledger.Search, actions []reclaim.Action) view.Free {
	o.warn(l.Warnings...)
	r := view.Free{
		Document:  view.NewDocument(o.demo, l.Warnings),
		Processes: view.List(l.Processes), Suspects: view.List(search.Suspects), Actions: view.List(actions),
		Killing: len(o.kill) > 0, DryRun: o.dryRun,
	}
	for _, g := range l.GPUs {
		r.GPUs = append(r.GPUs, view.FreeGPU{GPU: g, Whereabouts: search.Whereabouts[g.Index]})
	}
	return r
}

func (o *freeOptions) show(ctx context.Context, l *ledger.Ledger) error {
	search := l.FindSuspects(ctx)
	r := o.report(l, search, nil)
	r.Next = o.suggest(l, search)
	return o.print(r, false)
}

// suggest gives the commands that would free the cards: of your processes, and of the others'.
func (o *freeOptions) suggest(l *ledger.Ledger, search ledger.Search) (lines []string) {
	for _, mine := range []bool{false, true} {
		var gpus []int
		for _, e := range l.Processes {
			if e.Standing == ledger.Local && e.Spared == "" && (e.UID.Value == o.scope.Me) == mine {
				gpus = append(gpus, e.GPU)
			}
		}
		orphans := ""
		for _, s := range search.Suspects {
			if s.Cleared == "" && (s.UID.Value == o.scope.Me) == mine {
				gpus, orphans = append(gpus, s.GPUs...), "--orphans "
			}
		}
		if len(gpus) == 0 {
			continue
		}
		slices.Sort(gpus)
		command := "gpu "
		if o.demo {
			command += "--demo "
		}
		command += "free --kill " + orphans
		if list := words.Ranges(slices.Compact(gpus)); mine {
			lines = append(lines, "To end your processes:  "+command+list)
		} else {
			lines = append(lines, "To end others' as root: "+command+"--all-users "+list)
		}
	}
	return lines
}

func (o *freeOptions) runWait(ctx context.Context) error {
	limit, err := time.ParseDuration(o.wait)
	if o.wait != noLimit && (err != nil || limit <= 0) {
		return wrongCall("--wait=%s is not a time limit", o.wait).try("write it as in `gpu free --wait=10m 0`")
	}
	started := time.Now()
	for announced := false; ; announced = true {
		l, err := o.read(ctx)
		if err != nil {
			return err
		}
		if l.AllFree() {
			return o.show(ctx, l)
		}
		held, pause := reclaim.Shortfall(l, nil, reclaim.Scope{}), time.Second
		if limit > 0 {
			pause = min(pause, limit-time.Since(started))
		}
		if pause <= 0 {
			return cmp.Or[error](o.show(ctx, l), notDone("gave up after %v: %s", limit, held))
		}
		if !announced {
			o.remarkf("waiting: %s", held)
		}
		time.Sleep(pause)
	}
}

func (o *freeOptions) runKill(ctx context.Context, before *ledger.Ledger) error {
	search := before.FindSuspects(ctx)
	plan := reclaim.Plan(before, search, o.scope)
	if o.dryRun {
		return o.print(o.report(before, search, plan), false)
	}
	if !o.confirm(plan) {
		return notDone("nothing was signalled")
	}
	interruptible, stop := untilInterrupted(ctx)
	defer stop()
	reclaim.Kill(interruptible, before, plan, o.timing)
	stop()

	after := before
	if slices.ContainsFunc(plan, func(a reclaim.Action) bool { return a.Outcome != reclaim.Spared && a.Outcome != reclaim.Skipped }) {
		var err error
		if after, err = reclaim.Settle(ctx, before, plan, o.timing.Settle, o.read); err != nil {
			fmt.Fprint(o.stderr, view.Actions(o.style(o.stderr), plan))
			return fmt.Errorf("cannot tell whether the memory came back: %w", err)
		}
		search = after.FindSuspects(ctx)
		plan = reclaim.Explain(before, after, search, plan, o.scope)
	}
	r := o.report(after, search, plan)
	for i, g := range r.GPUs {
		if at := slices.IndexFunc(before.GPUs, func(b ledger.GPU) bool { return b.Index == g.Index && b.Used.Known }); at >= 0 {
			r.GPUs[i].UsedBefore = &before.GPUs[at].Used.Value
		}
	}
	if err := o.print(r, false); err != nil {
		return err
	}
	if shortfall := reclaim.Shortfall(after, plan, o.scope); shortfall != "" {
		return notDone("%s", shortfall)
	}
	return nil
}

// confirm asks before others' processes are ended, if there is someone to ask.
func (o *freeOptions) confirm(plan []reclaim.Action) bool {
	targets := reclaim.Targets(plan)
	others := slices.ContainsFunc(targets, func(a reclaim.Action) bool { return a.UID.Value != o.scope.Me })
	if _, interactive := terminal(o.stdin); o.yes || !others || !interactive {
		return true
	}
	fmt.Fprint(o.stderr, view.Actions(o.style(o.stderr), targets))
	fmt.Fprintf(o.stderr, "End %s, including other users'? [y/N] ", words.Count(len(targets), "process"))
	answer, _ := bufio.NewReader(o.stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
