package commands

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/hosts"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// labOptions are the flags with which status and users ask other machines.
type labOptions struct {
	lists []string
	copy  bool
}

func (o *labOptions) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&o.lists, "hosts", nil, "ask these `machines` over ssh: box1,box2 or @FILE")
	cmd.Flags().BoolVar(&o.copy, "copy", false, "with --hosts, run this very gpu, from a copy in their ~/.cache")
}

// checkLabFlags refuses what means something on one machine only.
func (a *App) checkLabFlags(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("hosts") {
		if given("copy") {
			return wrongCall("--copy is for --hosts")
		}
		return nil
	}
	for _, flag := range []string{"gpu", "nvidia-smi", "debug", "check", "log"} {
		if given(flag) {
			return wrongCall("--%s does not go with --hosts", flag).try("it is for one machine: run it there, as in `ssh HOST gpu ...`")
		}
	}
	if a.format != formatTable && a.format != formatJSON {
		return wrongCall("--format %s does not go with --hosts, since it cannot say that a host is missing", a.format).try("use --json")
	}
	return nil
}

// labQuestion is what each host is asked, and how the answers are shown.
type labQuestion[Report any] struct {
	labOptions
	args     []string      // of the host's gpu, which may be an older release
	duration time.Duration // that a report takes by design
	watch    bool
	interval time.Duration
	join     func([]hosts.Answer[Report]) labReport
}

type labReport interface {
	framedReport
	Failed() int
	Remarks() []string
}

func (q labQuestion[Report]) run(ctx context.Context, a *App) error {
	lab, err := q.lab(a)
	if err != nil {
		return err
	}
	if q.watch {
		return a.refresh(ctx, func(ctx context.Context, send func(reading) bool) error {
			lab.Watch(ctx, func(answers []hosts.Answer[Report]) bool {
				report := q.join(answers)
				return send(reading{report: report, warnings: report.Remarks()})
			})
			return nil
		})
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	report := q.join(lab.Ask(ctx, func(late []string) {
		if _, isTerminal := terminal(a.stderr); isTerminal && q.duration == 0 {
			a.remarkf("waiting for %s; Ctrl-C shows the others", words.List(late))
		}
	}))
	stop()
	a.warn(report.Remarks()...)
	if err := a.print(report, false); err != nil {
		return err
	}
	if failed := report.Failed(); failed > 0 {
		return notDone("no report from %s", words.Count(failed, "host"))
	}
	return nil
}

func (q labQuestion[Report]) lab(a *App) (*hosts.Lab[Report], error) {
	names, err := hosts.Names(q.lists)
	if err != nil {
		return nil, wrongCall("--hosts: %v", err).try("give box1,me@box2, or @FILE with a host on each line")
	}
	// Reaching a host is given less time than a driver, since one that is switched off holds up the table.
	lab := &hosts.Lab[Report]{Names: names, Connect: max(a.timeout/3, time.Second), Work: a.timeout + q.duration}
	args := append(q.args, "--json", "--timeout="+a.timeout.String())
	if q.watch {
		lab.Interval = q.interval
		args = append(args, "--watch", "--interval="+q.interval.String())
	}
	if !a.demo {
		lab.Run, err = hosts.SSH{Args: args, Connect: lab.Connect, Copy: q.copy}.Runner()
		return lab, err
	}
	lab.Run = func(ctx context.Context, host string, output io.Writer, _ func()) error {
		machine, err := demo.InLab(host, slices.Index(names, host))
		if err != nil {
			return err
		}
		root := NewRoot(&App{stdin: a.stdin, stdout: output, stderr: io.Discard, host: machine})
		root.SetArgs(slices.Concat(args, []string{"--demo"}))
		return root.ExecuteContext(ctx)
	}
	return lab, nil
}

func (o *statusOptions) runOnHosts(ctx context.Context) error {
	return labQuestion[view.Status]{
		labOptions: o.lab, args: []string{"status"}, watch: o.watch, interval: o.interval,
		join: func(answers []hosts.Answer[view.Status]) labReport {
			return view.NewLabStatus(o.demo, answers, o.processes)
		},
	}.run(ctx, o.App)
}

// runOnHosts picks the users of --user out here, since a host refuses a name that it does not have.
func (o *usersOptions) runOnHosts(ctx context.Context) error {
	query := o.query
	query.Names = splitLists(o.users)
	if slices.Contains(query.Names, "") {
		return wrongCall("a --user argument is empty").try("is a shell variable unset?")
	}
	q := labQuestion[view.Users]{
		labOptions: o.lab, args: []string{"users"}, watch: o.watch, interval: o.interval,
		join: func(answers []hosts.Answer[view.Users]) labReport {
			return view.NewLabUsers(o.demo, answers, query, o.processes)
		},
	}
	if o.query.Children {
		q.args = append(q.args, "--children")
	}
	if o.idle {
		q.args = append(q.args, "--idle", "--duration="+o.duration.String())
		q.duration = o.duration
	}
	o.announceWatching()
	return q.run(ctx, o.App)
}

// whileAsked ends with the connection, if another machine's --hosts has started us. Without it a
// watch would go on until it next wrote, which it does not while the driver fails.
func (a *App) whileAsked(ctx context.Context) context.Context {
	if os.Getenv(hosts.UntilEOF) == "" {
		return ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, a.stdin)
	}()
	return ctx
}
