package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/procinfo"
)

type recordOptions struct {
	*App
	output, html         string
	interval, duration   time.Duration
	fields               []string
	force, append, quiet bool
	pid                  int

	recorder              recorder.Recorder
	warned                []string
	lastSample            time.Time
	smiFailed, diskFailed bool
}

func newRecord(a *App) *cobra.Command {
	o := &recordOptions{App: a}
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND...]",
		Short: "Log the GPUs while a job runs, and report on it",
		Long: `Run a command as time(1) would, log the GPUs meanwhile, and print a report on
standard error when it ends. The exit status is the command's, and nothing that
goes wrong with recording stops it.

Without a command, record until --duration is up, --pid ends, or Ctrl-C.
In a log's name, {gpu}, {rank}, {host}, {job} and {time} are filled in.`,
		Example: `  gpu record -- python train.py
  gpu record --duration 10m -o idle.log
  gpu record --pid 41207 --html report.html
  srun gpu record -o 'logs/{job}/{host}_rank_{rank}.log' -- ./app`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch flags := cmd.Flags(); {
			case flags.Changed("output") && o.output == "":
				return wrongCall("--output is empty").try("is a shell variable unset?")
			case flags.Changed("pid") && o.pid <= 0, flags.Changed("duration") && o.duration <= 0:
				return wrongCall("--pid and --duration must be above zero")
			}
			return nil
		},
		RunE: a.action(o.run),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // everything from the command on is the command's
	flags.StringVarP(&o.output, "output", "o", "", "the log's `file` (default gpu_HOST_TIME_PID.log)")
	flags.DurationVar(&o.interval, "interval", time.Second, "time between samples, from 100ms")
	flags.DurationVar(&o.duration, "duration", 0, "stop recording after this long")
	flags.StringSliceVar(&o.fields, "fields", nil, "further --query-gpu `fields` to log")
	flags.IntVar(&o.pid, "pid", 0, "follow a job that is already running")
	flags.BoolVar(&o.force, "force", false, "overwrite an existing log")
	flags.BoolVar(&o.append, "append", false, "continue an existing log")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "leave the report out")
	flags.StringVar(&o.html, "html", "", "also write the report as a page to this `file`")
	cmd.MarkFlagsMutuallyExclusive("force", "append")
	return cmd
}

func (o *recordOptions) run(ctx context.Context, command []string) error {
	if err := cmp.Or(checkInterval(o.interval), o.prepare(command)); err != nil {
		return err
	}
	if len(command) > 0 {
		return o.runJob(ctx, command)
	}
	return o.runAlone(ctx)
}

// prepare checks the call and describes the recording. It creates nothing.
func (o *recordOptions) prepare(command []string) (err error) {
	switch {
	case len(command) > 0 && o.pid != 0:
		return wrongCall("--pid and a command cannot both be given")
	case len(command) > 0 && o.output == "-":
		return wrongCall("standard output belongs to the command, so the log cannot go there")
	case slices.Contains(o.fields, ""):
		return wrongCall("--fields has an empty name")
	}
	now := time.Now()
	r := &o.recorder
	r.Recording, r.Warn = recorder.Here(now), o.warnOnce
	r.Recording.Interval, r.Recording.Demo, r.Recording.FollowsJob = o.interval, o.demo, len(command) > 0 || o.pid != 0
	if len(command) > 0 {
		r.Recording.Program = filepath.Base(command[0]) // its arguments may hold secrets
	}
	switch {
	case o.force:
		r.IfTaken = recorder.Overwrite
	case o.append:
		r.IfTaken = recorder.Append
	case len(command) > 0 || o.output == "": // a requeued job must still start
		r.IfTaken = recorder.AddSuffix
	}
	const placeholders = "a name may have {gpu}, {rank}, {host}, {job} and {time}"
	if r.Name, err = recorder.Expand(cmp.Or(o.output, recorder.DefaultName(r.Recording)), r.Recording, now); err != nil {
		return wrongCall("%v", err).try(placeholders)
	}
	if o.html, err = recorder.Expand(o.html, r.Recording, now); err != nil {
		return wrongCall("%v", err).try(placeholders)
	}
	if strings.Contains(o.html, "{gpu}") {
		return wrongCall("--html writes one page for all the cards, so it takes no {gpu}")
	}
	if o.html != "" && filepath.Clean(o.html) == filepath.Clean(r.Name) {
		return wrongCall("--html and --output name the same file")
	}
	return checkPage(o.html)
}

func (o *recordOptions) followed() (procinfo.Process, error) {
	p, err := o.host.Lookup(o.pid)
	if err != nil || p.Exited() {
		return p, wrongCall("there is no process %d that you can see", o.pid)
	}
	o.recorder.Recording.Program = p.Name
	return p, nil
}

func unusable(err error) error {
	if err == nil {
		return nil
	}
	f := notDone("cannot write the log: %v", err)
	if errors.Is(err, fs.ErrExist) {
		return f.try("--append continues it, --force overwrites it")
	}
	return f
}

func (o *recordOptions) warnOnce(warning string) {
	if !slices.Contains(o.warned, warning) {
		o.warned = append(o.warned, warning)
		o.warn(warning)
	}
}
