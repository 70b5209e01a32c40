package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

type usersOptions struct {
	*App
	users                      []string
	uids                       []uint32
	sortBy                     string
	processes, children, watch bool
	interval                   time.Duration
}

func newUsers(a *App) *cobra.Command {
	o := &usersOptions{App: a}
	cmd := &cobra.Command{
		Use:   "users",
		Short: "Show who holds how much GPU and host memory",
		Long: `Show each user's GPU memory over all cards, and the host memory of the same
processes. Memory whose owner cannot be learnt stays in the total, in a row
that says why.`,
		Example: `  gpu users
  gpu users --processes --user alice
  gpu users --children --sort host
  gpu users --format prometheus`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.action(o.run),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.processes, "processes", "p", false, "list each user's processes")
	flags.StringArrayVarP(&o.users, "user", "u", nil, "only this user, by `name` or UID")
	flags.StringVar(&o.sortBy, "sort", "gpu", "sort by `column`: gpu, host, processes or user")
	flags.BoolVar(&o.children, "children", false, "add child processes to host memory")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep the answer up to date")
	flags.DurationVar(&o.interval, "interval", 2*time.Second, "time between updates under --watch")
	complete(cmd, "user", a.completeUsers)
	offer(cmd, "sort", "gpu", "host", "processes", "user")
	return cmd
}

func (o *usersOptions) run(ctx context.Context, _ []string) (err error) {
	o.uids, err = o.userIDs(o.users)
	if err = cmp.Or(err, oneOf("sort", o.sortBy, "gpu", "host", "processes", "user"), o.checkWatch(o.watch), checkInterval(o.interval)); err != nil {
		return err
	}
	report, err := o.read(ctx)
	if err != nil {
		return err
	}
	if !o.watch {
		o.warn(report.Warnings...)
		return o.print(report, false)
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if out, ok := o.fullScreen(); ok {
		return screen.Run(ctx, out, func(ctx context.Context, changed func(func())) screen.Model { return o.follow(ctx, report, changed) })
	}
	for first := true; ; first = false {
		if err == nil {
			o.warn(report.Warnings...)
			if err := o.printNext(report, first); err != nil {
				return err
			}
		} else {
			o.warn(err.Error())
		}
		if !pause.For(ctx, o.interval) {
			return nil
		}
		if report, err = o.read(ctx); ctx.Err() != nil {
			return nil
		}
	}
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

func (o *usersOptions) read(ctx context.Context) (view.Users, error) {
	l, err := ledger.Read(ctx, o.client, o.host, chooser(o.gpus))
	if err != nil {
		return view.Users{}, err
	}
	users, processes := l.Users(o.children), l.Processes
	if len(o.uids) > 0 {
		users = slices.DeleteFunc(users, func(u ledger.User) bool { return !u.UID.Known || !slices.Contains(o.uids, u.UID.Value) })
		processes = slices.DeleteFunc(processes, func(e ledger.Entry) bool { return !e.UID.Known || !slices.Contains(o.uids, e.UID.Value) })
	}
	slices.SortStableFunc(users, func(a, b ledger.User) int {
		switch o.sortBy {
		case "host":
			return cmp.Compare(b.HostMemory.Value, a.HostMemory.Value)
		case "processes":
			return b.Count - a.Count
		case "user":
			return cmp.Compare(a.Name, b.Name)
		}
		return 0
	})
	return view.Users{
		Document: view.NewDocument(o.demo, l.Warnings),
		Users:    users, GPUs: l.GPUs, Processes: view.List(processes),
		ListProcesses: o.processes, Filtered: len(o.uids) > 0, Children: o.children,
	}, nil
}

// usersScreen shows the latest report, and says how old it is.
type usersScreen struct {
	style  view.Style
	report view.Users
	read   time.Time
	err    error
}

func (o *usersOptions) follow(ctx context.Context, first view.Users, changed func(func())) screen.Model {
	s := &usersScreen{style: o.style(o.stdout), report: first, read: time.Now()}
	go func() {
		for pause.For(ctx, o.interval) {
			report, err := o.read(ctx)
			changed(func() {
				if s.err = err; err == nil {
					s.report, s.read = report, time.Now()
				}
			})
		}
	}()
	return s
}

func (s *usersScreen) Press(screen.Key) {}

func (s *usersScreen) Frame(width, _ int) []string {
	s.style.Width = width
	title := "gpu users at " + s.read.Format(time.TimeOnly) + "   q quits"
	if s.report.Demo {
		title += "   DEMO: a simulated machine"
	}
	lines := []string{title}
	if s.err != nil {
		lines = append(lines, "STALE: "+view.Clean(s.err.Error()))
	}
	for _, warning := range s.report.Warnings {
		lines = append(lines, "warning: "+view.Clean(warning))
	}
	return append(lines, strings.Split("\n"+s.report.Table(s.style), "\n")...)
}
