package commands

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/reclaim"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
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
	memory      int64
	scope       reclaim.Scope
	timing      reclaim.Timing
	dryRun, yes bool

	waitLimit time.Duration // 0 without --wait
}

func newFree(a *App) *cobra.Command {
	o := &freeOptions{App: a}
	cmd := &cobra.Command{
		Use:   "free [GPU...]",
		Short: "Show what holds a card, and get it back",
		Long: `Show each card's memory, the processes that hold it, and who has claimed it.

With --kill, end your own processes on the named cards: SIGTERM, a grace period,
SIGKILL. The memory is then measured again, and the exit status is 0 only if the
cards are free. Naming no card means all those in CUDA_VISIBLE_DEVICES, or all.

With --pick, print the UUIDs of the cards that gpu run would take, and hold them
until a job is on them or two minutes have passed.`,
		Example: `  gpu free
  gpu free --kill 0
  gpu free --kill --orphans --dry-run
  gpu free --kill --pid 41207
  gpu free --kill --user alice 2-3
  gpu free --wait=10m 0 && ./train
  cards=$(gpu free --pick 2 --wait) && CUDA_VISIBLE_DEVICES=$cards ./train`,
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
	flags.String("memory", "", "pick only cards of at least this `size`, such as 40G")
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
	switch {
	case len(o.kill) > 0:
		return o.runKill(ctx)
	case o.pick > 0:
		return o.runPick(ctx)
	case o.waitLimit > 0:
		return o.runWait(ctx)
	}
	return o.show(ctx, nil)
}

// read notes the claims without counting them against the cards, since a kill is judged by the memory.
func (o *freeOptions) read(ctx context.Context) (*ledger.Ledger, error) {
	l, err := ledger.Read(ctx, o.client, o.host, chooser(o.gpus))
	if err != nil {
		return nil, err
	}
	l.CheckHealth(ctx)
	claims := o.claims(l)
	if o.waitLimit > 0 { // a job would wait for its own claim for ever
		maps.DeleteFunc(claims.ByUUID, func(_ string, c ledger.Claim) bool { return c.Encloses })
	}
	l.NoteClaims(claims)
	if len(o.kill) == 0 {
		l.HonourClaims()
	}
	return l, nil
}

func (o *freeOptions) runWait(ctx context.Context) error {
	var l *ledger.Ledger
	try := func(ctx context.Context) (err error) {
		if l, err = o.read(ctx); err == nil && reclaim.NotFree(l) != "" {
			return &claim.Shortage{Reason: reclaim.NotFree(l)}
		}
		return err
	}
	err := o.waitFor(o.waitLimit).Run(ctx, try, func(ctx context.Context) { pause.For(ctx, time.Second) })
	if l == nil {
		return err
	}
	return errors.Join(o.printLedger(l, nil), err)
}

func (o *freeOptions) show(ctx context.Context, picked []string) error {
	l, err := o.read(ctx)
	if err != nil {
		return err
	}
	return o.printLedger(l, picked)
}

func (o *freeOptions) printLedger(l *ledger.Ledger, picked []string) error {
	survey := reclaim.NewSurvey(l)
	r := o.report(survey)
	r.Picked = view.List(picked)
	r.Suggestions = view.List(reclaim.Suggest(survey, o.caller(l)))
	return o.print(r, false)
}

// report also prints the warnings.
func (o *freeOptions) report(survey reclaim.Survey) view.Free {
	o.warn(survey.Warnings...)
	return view.NewFree(view.NewDocument(o.demo, survey.Warnings), survey)
}

func (o *freeOptions) caller(l *ledger.Ledger) reclaim.Caller {
	caller := reclaim.Caller{UID: o.scope.Me, Program: "gpu", OS: runtime.GOOS}
	if o.demo {
		caller.Program = "gpu --demo"
	}
	if visible, err := visibleCards(l.Cards()); err == nil && len(o.gpus) == 0 {
		for _, card := range l.Cards() {
			if !slices.Contains(visible, card) {
				caller.Avoids = append(caller.Avoids, card.Index)
			}
		}
	}
	return caller
}
