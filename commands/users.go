package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

type usersOptions struct {
	*App
	users     []string
	query     occupancy.Query
	processes bool
	idle      bool
	duration  time.Duration
	log       string
	watch     bool
	interval  time.Duration
	lab       labOptions
	// given reports whether a flag was on the command line.
	given func(flag string) bool
}

func newUsers(a *App) *cobra.Command {
	o := &usersOptions{App: a}
	cmd := &cobra.Command{
		Use:   "users",
		Short: "Show who holds how much memory, and who holds it without working",
		Long: `Show each user's GPU memory over all cards, and the host memory of the same
processes. Memory whose owner cannot be learnt stays in the total, in a row
that says why. With --idle, watch for a few seconds and list the processes
that hold memory and do no work.`,
		Example: `  gpu users
  gpu users --idle
  gpu users --processes --user alice
  gpu users --idle --hosts @lab.txt
  gpu users --children --sort host
  gpu users --log ~/gpu-usage.csv
  gpu users --format prometheus`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.action(o.run),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.processes, "processes", "p", false, "list each user's processes")
	flags.StringArrayVarP(&o.users, "user", "u", nil, "only this user, by `name` or UID")
	flags.StringVar(&o.query.Order, "sort", occupancy.Orders()[0], "sort by `column`: gpu, host, processes or user")
	flags.BoolVar(&o.query.Children, "children", false, "add child processes to host memory")
	flags.BoolVar(&o.idle, "idle", false, "list the processes that hold memory and do no work")
	flags.DurationVar(&o.duration, "duration", activity.DefaultDuration, "how long to look for work")
	flags.StringVar(&o.log, "log", "", "append a sample to this usage log `file`, for gpu usage")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep the answer up to date")
	flags.DurationVar(&o.interval, "interval", 2*time.Second, "time between updates under --watch; 1m with --log")
	o.lab.bind(cmd)
	o.given = flags.Changed
	complete(cmd, "user", a.completeUsers)
	offer(cmd, "sort", occupancy.Orders()...)
	return cmd
}

func (o *usersOptions) check() error {
	if err := oneOf("sort", o.query.Order, occupancy.Orders()...); err != nil {
		return err
	}
	if err := o.checkWatch(o.watch); err != nil {
		return err
	}
	if err := o.checkLog(); err != nil {
		return err
	}
	switch {
	case o.given("duration") && !o.idle && o.log == "":
		return wrongCall("--duration is for --idle and --log").try("gpu users --idle --duration " + o.duration.String())
	case o.duration < time.Second:
		return wrongCall("--duration must be 1s or more, since one reading of 0%% proves nothing")
	}
	return checkInterval(o.interval)
}

func (a *App) checkWatch(watch bool) error {
	if watch && a.format == formatPrometheus {
		return wrongCall("--format prometheus does not go with --watch").try("run the command from a timer")
	}
	return nil
}

func checkInterval(interval time.Duration) error {
	if interval < 100*time.Millisecond {
		return wrongCall("--interval must be 100ms or more")
	}
	return nil
}

func (o *usersOptions) run(ctx context.Context, _ []string) error {
	if err := o.check(); err != nil {
		return err
	}
	if o.log != "" {
		return o.runLog(ctx)
	}
	if o.lab.lists != nil {
		return o.runOnHosts(ctx)
	}
	uids, err := o.userIDs(o.users)
	if err != nil {
		return err
	}
	o.query.UIDs = uids
	o.announceWatching()
	first := o.read(ctx)
	if first.err != nil {
		return first.err
	}
	if o.watch {
		return o.refresh(ctx, func(ctx context.Context, send func(reading) bool) error {
			// The failure of a reading that was cut short is no news.
			for r := first; ctx.Err() == nil && send(r) && pause.For(ctx, o.interval); {
				r = o.read(ctx)
			}
			return nil
		})
	}
	o.warn(first.warnings...)
	return o.print(first.report, false)
}

func (o *usersOptions) announceWatching() {
	if _, isTerminal := terminal(o.stderr); isTerminal && o.idle {
		o.remarkf("watching for %v", o.duration)
	}
}

func (o *usersOptions) read(ctx context.Context) reading {
	observation, err := o.observe(ctx)
	if o.isLossAMetric(err) {
		observation, err = unwatched(ledger.ReadEvenIfLost(ctx, o.client, o.host, o.chooseEvenIfLost))
	}
	if err != nil {
		return reading{err: err}
	}
	users := occupancy.ByUser(observation, o.hostname(), o.query)
	report := view.Users{
		Document:      view.NewDocument(o.demo, observation.Warnings),
		Users:         users,
		Query:         o.query,
		ListProcesses: o.processes,
	}
	return reading{report: report, warnings: report.Warnings}
}

func (o *usersOptions) observe(ctx context.Context) (*activity.Observation, error) {
	if o.idle {
		return activity.Observe(ctx, o.client, o.host, chooser(o.gpus), o.duration)
	}
	return unwatched(ledger.Read(ctx, o.client, o.host, chooser(o.gpus)))
}

func unwatched(l *ledger.Ledger, err error) (*activity.Observation, error) {
	if err != nil {
		return nil, err
	}
	return activity.Unwatched(l), nil
}
