package commands

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

type recordOptions struct {
	*App
	report      reportOptions
	output      string
	interval    time.Duration
	duration    time.Duration
	hangTimeout time.Duration
	fields      []string
	force       bool
	append      bool
	quiet       bool
	pid         int
	// logIsOptional means that without --output there is no log, and not one of the default name.
	logIsOptional bool
	pageIsRetired bool
	trial         string     // the command, where the reports of a sweep must be told apart
	known         []smi.Card // the cards to record, if they need not be asked for
}

func newRecord(a *App) *cobra.Command {
	o := &recordOptions{App: a}
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND...]",
		Short: "Log the GPUs while a job runs, and report on it",
		Long: `Run a command as time(1) would, log the GPUs meanwhile, and print a report on
standard error when it ends. The exit status is the command's, and nothing that
goes wrong with recording stops it. If it succeeds but a gate fails, gpu exits 1.

Without a command, record until --duration is up, --pid ends, or Ctrl-C.
In a log's name, {gpu}, {rank}, {host}, {job} and {time} are filled in.`,
		Example: `  gpu record -- python train.py
  gpu record --hang-timeout 10m -- torchrun --nproc-per-node 8 train.py
  gpu record --baseline old.log --max-regression 5 -- python train.py
  gpu record --duration 10m -o idle.log
  gpu record --pid 41207 --html report.html
  srun gpu record -o 'logs/{job}/{host}_rank_{rank}.log' -- ./app`,
		PreRunE: o.checkGivenFlags,
		RunE:    a.action(o.retiringPage(o.run)),
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "the log's `file` (default gpu_HOST_TIME_PID.log)")
	flags.IntVar(&o.pid, "pid", 0, "follow a job that is already running")
	o.bind(cmd)
	return cmd
}

// bind adds the flags that mean the same to `gpu run`.
func (o *recordOptions) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // everything from the command on is the command's
	flags.DurationVar(&o.interval, "interval", time.Second, "time between samples, from 100ms")
	flags.DurationVar(&o.duration, "duration", 0, "stop recording after this long")
	flags.DurationVar(&o.hangTimeout, "hang-timeout", 0, "end the job and exit 124 when it has made no progress for this long")
	flags.StringSliceVar(&o.fields, "fields", nil, "further --query-gpu `fields` to log")
	flags.BoolVar(&o.force, "force", false, "overwrite an existing log")
	flags.BoolVar(&o.append, "append", false, "continue an existing log")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "leave the report out")
	o.report.bind(o.App, cmd)
	cmd.MarkFlagsMutuallyExclusive("force", "append")
}

// checkGivenFlags refuses a value that would otherwise pass for a flag that was left out.
func (o *recordOptions) checkGivenFlags(cmd *cobra.Command, _ []string) error {
	given := cmd.Flags().Changed
	switch {
	case given("output") && o.output == "":
		return wrongCall("--output is empty").try("is a shell variable unset?")
	case given("pid") && o.pid <= 0, given("duration") && o.duration <= 0:
		return wrongCall("--pid and --duration must be above zero")
	case given("hang-timeout") && o.hangTimeout <= 0:
		return wrongCall("--hang-timeout must be above zero")
	}
	return nil
}

func (o *recordOptions) run(ctx context.Context, command []string) error {
	options, err := o.prepare(command)
	if err != nil {
		return err
	}
	if len(command) > 0 {
		return o.runJob(ctx, options, command, nil)
	}
	return o.runAlone(ctx, options)
}

// prepare checks the call and reads the baseline, and creates nothing.
func (o *recordOptions) prepare(command []string) (recorder.Options, error) {
	if err := o.check(command); err != nil {
		return recorder.Options{}, err
	}
	options := recorder.Options{
		Client:      o.client,
		Host:        o.host,
		Discover:    o.discover,
		Warn:        func(warning string) { o.warn(warning) },
		IfTaken:     o.ifTaken(command),
		Fields:      o.fields,
		Duration:    o.duration,
		HangTimeout: o.hangTimeout,
	}
	now := time.Now()
	options.Recording = o.describe(command, now)
	var err error
	options.Name, err = o.expandNames(options.Recording, now)
	if err != nil {
		return options, err
	}
	return options, o.report.prepare(smilog.Options{})
}

func (o *recordOptions) check(command []string) error {
	switch {
	case len(command) > 0 && o.pid != 0:
		return wrongCall("--pid and a command cannot both be given")
	case len(command) > 0 && o.output == recorder.StandardOutput:
		return wrongCall("standard output belongs to the command, so the log cannot go there")
	case len(command) == 0 && o.pid == 0 && o.hangTimeout > 0:
		return wrongCall("--hang-timeout has no job to end").try("give a command after --, or --pid")
	case slices.Contains(o.fields, ""):
		return wrongCall("--fields has an empty name")
	}
	return checkInterval(o.interval)
}

func (o *recordOptions) describe(command []string, now time.Time) smilog.Recording {
	recording := recorder.Here(now)
	recording.Interval = o.interval
	recording.Demo = o.demo
	recording.FollowsJob = len(command) > 0 || o.pid != 0
	if len(command) > 0 {
		recording.Program = words.ProgramOf(command)
	}
	return recording
}

func (o *recordOptions) ifTaken(command []string) recorder.IfTaken {
	switch {
	case o.force:
		return recorder.Overwrite
	case o.append:
		return recorder.Append
	case len(command) > 0 || o.output == "": // a requeued job must still start
		return recorder.AddSuffix
	}
	return recorder.Refuse
}

// expandNames fills in the placeholders of the page's name, and returns the log's.
func (o *recordOptions) expandNames(recording smilog.Recording, now time.Time) (string, error) {
	const placeholders = "a name may have {gpu}, {rank}, {host}, {job} and {time}"
	name := o.output
	if !o.logIsOptional {
		name = cmp.Or(name, recorder.DefaultName(recording))
	}
	log, err := recorder.Expand(name, recording, now)
	if err != nil {
		return "", wrongCall("%v", err).try(placeholders)
	}
	o.report.html, err = recorder.Expand(o.report.html, recording, now)
	switch {
	case err != nil:
		return "", wrongCall("%v", err).try(placeholders)
	case recorder.PerCard(o.report.html):
		return "", wrongCall("--html writes one page for all the cards, so it takes no {gpu}")
	case o.report.html != "" && filepath.Clean(o.report.html) == filepath.Clean(log):
		return "", wrongCall("--html and --output name the same file")
	}
	return log, nil
}
