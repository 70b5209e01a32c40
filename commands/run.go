package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/recorder"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// longestTrial keeps a whole script that was given with -c out of the report.
const longestTrial = 300

type runOptions struct {
	recordOptions
	count  int
	memory int64
	limit  time.Duration
}

func newRun(a *App) *cobra.Command {
	o := &runOptions{recordOptions: recordOptions{App: a, logIsOptional: true}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Wait for free cards, and run a job on them",
		Long: `Wait in line for free cards, claim them, and run a command with their UUIDs in
CUDA_VISIBLE_DEVICES. It keeps within -i and an inherited CUDA_VISIBLE_DEVICES,
and never starts the command without its cards.

From there on it is gpu record, with the same flags, report and exit status,
except that it writes a log only with -o.`,
		Example: `  gpu run -- python train.py
  gpu run -n 2 --memory 40G --wait 8h -- torchrun --nproc-per-node 2 train.py
  for lr in 1 2 3 4 5 6; do gpu run -- python train.py $lr & done`,
		PreRunE: o.checkCall,
		RunE:    a.action(o.retiringPage(o.run)),
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.count, "count", "n", 1, "the `number` of cards")
	flags.String("memory", "", "only cards of at least this `size`, such as 40G")
	flags.DurationVar(&o.limit, "wait", 0, "exit 1 after waiting this long; 0 does not wait (default no limit)")
	flags.StringVarP(&o.output, "output", "o", "", "also write a log to this `file`")
	o.bind(cmd)
	return cmd
}

func (o *runOptions) checkCall(cmd *cobra.Command, command []string) (err error) {
	if o.memory, err = parseMemory(cmd); err != nil {
		return err
	}
	if !cmd.Flags().Changed("wait") {
		o.limit = claim.Forever
	}
	switch {
	case len(command) == 0:
		return wrongCall("there is no command to run").try("write it after --, as in `gpu run -- python train.py`")
	case o.count <= 0:
		return wrongCall("-n takes a number of cards, not %d", o.count)
	case o.limit < 0:
		return wrongCall("--wait cannot be negative")
	case o.output == "" && (o.force || o.append):
		return wrongCall("--force and --append go with a log").try("name it with -o")
	}
	return o.checkGivenFlags(cmd, command)
}

func (o *runOptions) run(ctx context.Context, command []string) error {
	options, err := o.prepare(command)
	if err != nil {
		return err
	}
	if err := o.checkBeforeWaiting(ctx, options, command[0]); err != nil {
		return err
	}
	folder, err := o.claimFolder()
	if err != nil {
		return err
	}
	machine := &looker{App: o.App}
	request := machine.request(folder, o.count, o.memory, o.limit)
	request.StartsJob = true
	claimed, err := request.Take(ctx)
	if err != nil {
		return err
	}
	defer claimed.Release()
	if err := claimed.Export(); err != nil {
		return err
	}
	o.trial = text.Snip(words.Clean(words.Command(strings.Join(command, " "))), longestTrial, "...")
	o.keepTo(claimed.Cards(), machine.cards)
	return o.runJob(ctx, options, command, claimed)
}

// release ends a claim, unless the job has left processes that may yet get on its cards.
func (a *App) release(ctx context.Context, claimed *claim.Claim) {
	if claimed.HasJob(ctx) {
		if err := a.handOver(claimed, false); err != nil {
			a.warn("the cards are not held for what the job has left running: " + err.Error())
		}
	}
	claimed.Release()
}

// checkBeforeWaiting finds now the mistakes that would otherwise show after hours in the line.
func (o *runOptions) checkBeforeWaiting(ctx context.Context, options recorder.Options, program string) error {
	if err := job.Check(program); err != nil {
		return &failure{status: err.Status, message: err.Error()}
	}
	if err := recorder.CheckLog(options.Name); err != nil {
		return err
	}
	if err := o.checkPageFolder(); err != nil || len(o.fields) == 0 {
		return err
	}
	_, err := o.discoverBriefly(ctx)
	return err
}

// keepTo keeps the recording to the job's cards.
func (o *runOptions) keepTo(cards []claim.Card, machine []smi.Card) {
	var indexes []int
	for _, card := range cards {
		indexes = append(indexes, card.Index)
	}
	o.gpus = []string{words.Ranges(indexes)}
	o.known, _ = pickCards(o.gpus, machine)
	if !o.quiet {
		o.remarkf("running on %s", words.Numbered("GPU", indexes))
	}
	if slices.ContainsFunc(cards, func(card claim.Card) bool { return card.Model != cards[0].Model }) {
		o.warn("these cards are of different models, since too few of one were free; -i or --memory narrows the choice")
	}
}
