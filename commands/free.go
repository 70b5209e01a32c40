package commands

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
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
	pick        int
	scope       reclaim.Scope
	timing      reclaim.Timing
	dryRun, yes bool

	waiting   bool
	waitLimit time.Duration
}

func newFree(a *App) *cobra.Command {
	o := &freeOptions{App: a}
	cmd := &cobra.Command{
		Use:   "free [GPU...]",
		Short: "Show what holds a card, and get it back",
		Long: `Show each card's memory and the processes that hold it.

With --kill, end your own processes on the named cards: SIGTERM, a grace period,
SIGKILL. The memory is then measured again, and the exit status is 0 only if the
cards are free. Naming no card means all those in CUDA_VISIBLE_DEVICES, or all.

With --pick, print the UUIDs of free cards. It reserves nothing.`,
		Example: `  gpu free
  gpu free --kill 0
  gpu free --kill --orphans --dry-run
  gpu free --kill --pid 41207
  gpu free --kill --user alice 2-3
  gpu free --wait=10m 0 && ./train
  CUDA_VISIBLE_DEVICES=$(gpu free --pick 2 --wait) ./train`,
		ValidArgsFunction: a.completeGPUs,
		PreRunE:           o.checkCall,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.action(o.run)(cmd, args)
			return o.epilogStatus(err)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.kill, "kill", nil, "end your processes on the named `GPUs`")
	flags.Lookup("kill").NoOptDefVal = everyCard
	flags.StringVar(&o.wait, "wait", "", "wait until the cards are free, up to a `limit`")
	flags.Lookup("wait").NoOptDefVal = noLimit
	flags.IntVar(&o.pick, "pick", 0, "print the UUIDs of this `number` of free cards")
	flags.StringArrayVarP(&o.users, "user", "u", nil, "end the processes of this user, by `name` or UID")
	flags.BoolVar(&o.scope.AllUsers, "all-users", false, "end everyone's processes")
	flags.IntSliceVar(&o.scope.PIDs, "pid", nil, "end only these `PIDs` and the jobs under them")
	flags.StringVar(&o.scope.Job, "job", "", "end only the Slurm job with this `id`")
	flags.StringVar(&o.scope.AfterJob, "after-job", "", "in a Slurm epilog, end what --user left after job `id`")
	flags.BoolVar(&o.scope.Orphans, "orphans", false, "end only what dead jobs left behind")
	flags.DurationVar(&o.timing.Grace, "grace", 5*time.Second, "time from SIGTERM to SIGKILL; 0 skips SIGTERM")
	flags.DurationVar(&o.timing.Settle, "settle", 5*time.Second, "how long to wait for the memory to return")
	flags.DurationVar(&o.timing.Restart, "restart-watch", reclaim.RestartWatch, "how long to watch for a job's restart")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "print the plan and signal nothing")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask before ending several jobs, or others'")
	cmd.MarkFlagsMutuallyExclusive("kill", "wait")
	cmd.MarkFlagsMutuallyExclusive("kill", "pick")
	cmd.MarkFlagsMutuallyExclusive("user", "all-users")
	cmd.MarkFlagsMutuallyExclusive("pid", "job", "after-job")
	complete(cmd, "kill", a.completeGPUs)
	complete(cmd, "user", a.completeUsers)
	return cmd
}

func (o *freeOptions) run(ctx context.Context, _ []string) (err error) {
	o.scope.Me = o.invokingUser()
	o.scope.Users, err = o.userIDs(o.users)
	if err != nil {
		return err
	}
	if len(o.kill) > 0 {
		return o.runKill(ctx)
	}
	goal := reclaim.Goal(o.pick)
	l, err := o.readWhenReady(ctx, goal)
	if err != nil {
		return err
	}
	if err := o.show(l, goal); err != nil {
		return err
	}
	switch unmet := goal.Unmet(l); {
	case unmet != "" && o.waitLimit > 0:
		return notDone("gave up waiting: %s", unmet)
	case unmet != "" && o.pick > 0:
		return notDone("%s", unmet)
	}
	return nil
}

func (o *freeOptions) read(ctx context.Context) (*ledger.Ledger, error) {
	l, err := ledger.Read(ctx, o.client, o.host, chooser(o.gpus))
	if err != nil {
		return nil, err
	}
	_, _ = l.CheckHealth(ctx) // a check that failed is among the ledger's warnings
	return l, nil
}

func (o *freeOptions) readWhenReady(ctx context.Context, goal reclaim.Goal) (*ledger.Ledger, error) {
	if !o.waiting {
		return o.read(ctx)
	}
	wait := reclaim.Wait{
		Goal:     goal,
		Limit:    o.waitLimit,
		Read:     o.read,
		Announce: func(reason string) { o.remarkf("waiting: %s", reason) },
	}
	return wait.Run(ctx)
}

func (o *freeOptions) show(l *ledger.Ledger, goal reclaim.Goal) error {
	if o.pick > 0 && o.format != formatJSON {
		o.warn(l.Warnings...)
		return o.printPicked(goal.Pick(l))
	}
	survey := reclaim.NewSurvey(l)
	r := o.report(survey)
	r.Picked = view.List(goal.Pick(l))
	r.Suggestions = view.List(reclaim.Suggest(survey, o.caller()))
	return o.print(r, false)
}

func (o *freeOptions) printPicked(uuids []string) error {
	if len(uuids) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(o.stdout, words.Clean(strings.Join(uuids, ",")))
	return err
}

// report also prints the warnings.
func (o *freeOptions) report(survey reclaim.Survey) view.Free {
	o.warn(survey.Warnings...)
	return view.NewFree(view.NewDocument(o.demo, survey.Warnings), survey)
}

func (o *freeOptions) caller() reclaim.Caller {
	caller := reclaim.Caller{UID: o.scope.Me, Program: "gpu", OS: runtime.GOOS}
	if o.demo {
		caller.Program = "gpu --demo"
	}
	return caller
}
