package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	formatTable      = "table"
	formatJSON       = "json"
	formatCSV        = "csv"
	formatPrometheus = "prometheus"
	formatMarkdown   = "markdown"
)

// NewRoot returns the tree of commands.
func NewRoot(a *App) *cobra.Command {
	root := &cobra.Command{
		Use:   "gpu",
		Short: "Answers for people who share NVIDIA machines",
		Long: `gpu drives nvidia-smi to tell you who holds the memory, whether you can have
your card back, what your job did, and what a busy GPU is really limited by.
Without a command it shows what is on each card, as gpu status does.

Exit status: 0 done, 1 not done or only in part, 2 wrong call,
3 nvidia-smi is missing, failed or did not answer.`,
		Example: `  gpu                                what is on each card, and which are free
  gpu --hosts box1,box2,box3         the same for a whole lab, over ssh
  gpu users --idle                   who holds memory without working
  gpu usage ~/gpu-usage --since 7d   who used the cards last week
  gpu free --kill 0                  end my processes on GPU 0
  gpu run -n 2 -- python train.py    wait for two cards, and run a job on them
  gpu record -- python train.py      run a job and report on it
  gpu where                          the line of code at which each rank stands
  gpu analyze logs/*.log             report on saved nvidia-smi logs
  gpu bound --watch --demo           the live map, on a simulated machine`,
		Version:       cmp.Or(a.Version, "unknown"),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	flags := root.PersistentFlags()
	flags.StringVar(&a.format, "format", formatTable, "output `form`: table, json or csv; for some commands, prometheus or markdown")
	flags.BoolVar(&a.json, "json", false, "the same as --format json")
	flags.StringArrayVarP(&a.gpus, "gpu", "i", nil, "only these `GPUs`, by index (0,2-3), UUID, bus id or /dev/nvidiaN")
	flags.BoolVar(&a.demo, "demo", false, "use a simulated machine")
	flags.StringVar(&a.smiPath, "nvidia-smi", "", "`path` of nvidia-smi (or set GPU_NVIDIA_SMI)")
	flags.DurationVar(&a.timeout, "timeout", smi.DefaultTimeout, "how long nvidia-smi may stay silent")
	flags.BoolVar(&a.debug, "debug", false, "show every nvidia-smi call and its output")
	flags.StringVar(&a.color, "color", "auto", "`when` to use colour: auto, always or never")
	offer(root, "format", formatTable, formatJSON, formatCSV, formatPrometheus, formatMarkdown)
	offer(root, "color", "auto", "always", "never")
	complete(root, "gpu", a.completeGPUs)

	makeStatusTheDefault(a, root)
	root.AddCommand(newStatus(a), newUsers(a), newUsage(a), newFree(a), newRun(a), newRecord(a), newAnalyze(a), newBound(a), newWhere(a))
	root.AddCommand(newHold(a))
	return root
}

// action checks the flags that all commands share, and then runs one of them.
func (a *App) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.started = true
		if err := a.checkSharedFlags(cmd); err != nil {
			return err
		}
		a.connect()
		if err := a.checkProgram(); err != nil {
			return err
		}
		if a.demo {
			a.remarkf("demo: this is a simulated machine")
		}
		if err := a.resolveDeviceFiles(cmd.Context()); err != nil {
			return err
		}
		return run(a.whileAsked(cmd.Context()), args)
	}
}

func (a *App) checkSharedFlags(cmd *cobra.Command) error {
	if a.json && cmd.Flags().Changed("format") && a.format != formatJSON {
		return wrongCall("--json and --format %s contradict each other", a.format)
	}
	if a.json {
		a.format = formatJSON
	}
	if err := oneOf("format", a.format, formatsOf(cmd)...); err != nil {
		return err
	}
	if err := oneOf("color", a.color, "auto", "always", "never"); err != nil {
		return err
	}
	if a.timeout <= 0 {
		return wrongCall("--timeout must be above zero")
	}
	if err := a.checkLabFlags(cmd); err != nil {
		return err
	}
	return checkGPUs(a.gpus)
}

func formatsOf(cmd *cobra.Command) []string {
	formats := []string{formatTable, formatJSON, formatCSV}
	switch cmd.Name() {
	case "users", "bound":
		return append(formats, formatPrometheus)
	case "analyze", "record", "run":
		return append(formats, formatMarkdown)
	}
	return formats
}

func oneOf(flag, value string, allowed ...string) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return wrongCall("--%s cannot be %q here", flag, value).try("choose from " + strings.Join(allowed, ", "))
}
