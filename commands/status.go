package commands

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
)

type statusOptions struct {
	*App
	processes bool
	check     bool
	watch     bool
	interval  time.Duration
	lab       labOptions
}

func newStatus(a *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is on each card, and which are free",
		Long: `Show a line for each card: its memory, utilisation, temperature and power, who
is on it or has claimed it, and any fault. Then say which cards are free, and who
is waiting. Bare gpu does the same.`,
		Example: `  gpu
  gpu --processes
  gpu --watch
  gpu --hosts box1,box2,box3
  gpu status --check`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.action(bindStatusFlags(a, cmd).run)
	return cmd
}

// makeStatusTheDefault lets bare gpu stand for gpu status. Where there is no nvidia-smi and no flag
// asks for anything, it prints the help, since logs can still be read there.
func makeStatusTheDefault(a *App, root *cobra.Command) {
	run := a.action(bindStatusFlags(a, root).run)
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 { // after --, where cobra does not look for a command
			return wrongCall("unknown command %q for \"gpu\"", args[0]).try("to run a job, use `gpu run -- COMMAND` or `gpu record -- COMMAND`")
		}
		err := run(cmd, args)
		// The user of one of these flags, who may be a script, would be misled by exit status 0.
		asksForStatus := slices.ContainsFunc([]string{"processes", "check", "watch", "json", "format", "gpu"}, cmd.Flags().Changed)
		if smi.IsKind(err, smi.NotInstalled) && a.smiPath == "" && !asksForStatus {
			return cmd.Help()
		}
		return err
	}
}

func bindStatusFlags(a *App, cmd *cobra.Command) *statusOptions {
	o := &statusOptions{App: a}
	flags := cmd.Flags()
	flags.BoolVarP(&o.processes, "processes", "p", false, "list the processes too")
	flags.BoolVar(&o.check, "check", false, "exit 1 if a card has a fault")
	flags.BoolVarP(&o.watch, "watch", "w", false, "keep it up to date, with ranks, verdicts, causes and hangs")
	flags.DurationVar(&o.interval, "interval", time.Second, "time between updates under --watch")
	o.lab.bind(cmd)
	return o
}

func (o *statusOptions) run(ctx context.Context, _ []string) error {
	if o.check && o.watch {
		return wrongCall("--check does not go with --watch").try("run the check from a timer")
	}
	if err := checkInterval(o.interval); err != nil {
		return err
	}
	if o.lab.lists != nil {
		return o.runOnHosts(ctx)
	}
	source := occupancy.Source{Client: o.client, Host: o.host, Hostname: o.hostname(), Choose: o.chooseEvenIfLost, Claims: o.claims}
	survey, err := source.Survey(ctx)
	if err != nil {
		return err
	}
	if o.watch {
		return o.refresh(ctx, o.feed(source, survey))
	}
	report := o.report(source.Status(survey), survey.Ledger.Warnings)
	o.warn(report.Warnings...)
	if err := o.print(report, false); err != nil || !o.check {
		return err
	}
	if complaint := report.Complaint(); complaint != "" {
		return notDone("%s", complaint)
	}
	return survey.HealthErr // a check that could not be made has not passed
}

func (o *statusOptions) report(status occupancy.Status, warnings []string) view.Status {
	return view.Status{Document: view.NewDocument(o.demo, warnings), Status: status, ListProcesses: o.processes}
}

func (o *statusOptions) feed(source occupancy.Source, first occupancy.Survey) producer {
	return func(ctx context.Context, send func(reading) bool) error {
		source.Watch(ctx, first, o.interval, func(u occupancy.Update) bool {
			return send(reading{report: o.report(u.Status, u.Warnings), warnings: u.Warnings, err: u.Err})
		})
		return nil
	}
}

func (a *App) chooseEvenIfLost(cards []smi.Card) ([]smi.Card, error) { return pickCards(a.gpus, cards) }

// hostname is empty if the system does not say.
func (a *App) hostname() string {
	if machine, ok := a.host.(*demo.Machine); ok {
		return machine.Name
	}
	name, _ := os.Hostname()
	return name
}
