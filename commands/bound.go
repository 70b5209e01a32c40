package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

type boundOptions struct {
	*App
	watch      bool
	metrics    []int
	thresholds []string
	duration   time.Duration
	speed      float64
	reading    smilog.Options
	board      board.Board
}

func newBound(a *App) *cobra.Command {
	o := &boundOptions{App: a}
	cmd := &cobra.Command{
		Use:   "bound [LOG...]",
		Short: "Say what each GPU is really limited by",
		Long: `Sample for a few seconds, and give each card's verdict, the readings behind it
and what to try. Cards from Hopper on have GPM counters; the others get an
answer marked coarse.

Given a saved dmon or gpu record log, show its share of time under each verdict.`,
		Example: `  gpu bound
  gpu bound --watch
  gpu bound --watch --demo
  gpu bound -i 0 --threshold tensor=35
  gpu bound run.log --watch --speed 10`,
		RunE: a.action(o.run),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.watch, "watch", "w", false, "draw the live map, or replay a log on it")
	flags.IntSliceVar(&o.metrics, "metrics", nil, "GPM `ids` (default 1,2,3,5,10,11,12,13,20,21,60,61)")
	flags.IntVar(&o.board.History, "history", 300, "`samples` in the avg/max figures")
	flags.StringSliceVar(&o.thresholds, "threshold", nil, "tune a rule, as `name=value`")
	flags.DurationVar(&o.duration, "duration", 6*time.Second, "how long to sample without --watch")
	flags.Float64Var(&o.speed, "speed", 1, "`samples` a second in a replay")
	addFieldsFlag(cmd, &o.reading)
	offer(cmd, "threshold", verdict.ThresholdNames()...)
	return cmd
}

func (o *boundOptions) check() error {
	o.board.Thresholds, o.board.OneShot = verdict.Defaults(), !o.watch
	for _, setting := range o.thresholds {
		if err := o.board.Thresholds.Set(setting); err != nil {
			return wrongCall("%v", err).try("write name=value, with one of " + strings.Join(verdict.ThresholdNames(), ", "))
		}
	}
	for _, id := range o.metrics {
		counter, ok := smi.Counter(id)
		if !ok {
			return wrongCall("there is no GPM metric %d", id).try("`nvidia-smi dmon -h` lists the ids")
		}
		if !slices.Contains(o.board.Counters, counter) {
			o.board.Counters = append(o.board.Counters, counter)
		}
	}
	if o.board.Counters == nil {
		o.board.Counters = verdict.DefaultCounters()
	}
	const day = 86400
	switch sensibleSpeed := o.speed >= 0.01 && o.speed <= 1000; {
	case o.board.History < 1 || o.board.History > day:
		return wrongCall("--history must be from 1 to %d", day)
	case o.duration < 4*time.Second:
		return wrongCall("--duration must be 4s or more, since the counters take that long to warm up")
	case !sensibleSpeed:
		return wrongCall("--speed must be from 0.01 to 1000")
	}
	return cmp.Or(o.checkWatch(o.watch), checkFields(o.reading))
}

func (o *boundOptions) run(ctx context.Context, logs []string) error {
	if err := o.check(); err != nil {
		return err
	}
	if len(logs) > 0 {
		return o.runLogs(ctx, logs)
	}
	cards, warnings, err := o.workingCards(ctx)
	if err != nil {
		return err
	}
	for _, card := range cards {
		o.board.Expect(card.Identity())
	}
	start := func(ctx context.Context) <-chan smi.Tick {
		return o.client.Watch(ctx, smi.WatchOptions{Cards: cards, Interval: time.Second, Counters: o.board.Counters, Fresh: o.watch})
	}
	if o.watch {
		return o.runWatch(ctx, start, warnings)
	}
	return o.runOnce(ctx, start, warnings)
}

// workingCards returns the chosen cards that can be read, and a warning for each of the others.
func (a *App) workingCards(ctx context.Context) (cards []smi.Card, warnings []string, err error) {
	if cards, err = a.client.Cards(ctx); err != nil {
		return nil, nil, err
	}
	if cards, err = chooser(a.gpus)(cards); err != nil {
		return nil, nil, err
	}
	for _, card := range cards {
		if card.Err() != nil {
			warnings = append(warnings, card.Err().Error())
		}
	}
	return smi.Working(cards), warnings, nil
}

func (o *boundOptions) runOnce(ctx context.Context, start func(context.Context) <-chan smi.Tick, warnings []string) error {
	ctx, cancel := context.WithCancel(ctx)
	ticks := start(ctx)
	defer drain(cancel, ticks)
	var first time.Time
	for tick := range ticks {
		if len(tick.Samples) == 0 {
			return tick.Err
		}
		if o.board.Tick(tick); first.IsZero() {
			first = time.Now()
		}
		// Ticks come a little more than a second apart, so take the one nearest to the end.
		if time.Since(first) < o.duration-time.Second/2 {
			continue
		}
		if tick.Err != nil {
			warnings = append(warnings, tick.Err.Error())
		}
		break
	}
	o.warn(warnings...)
	return o.print(view.Bound{Document: view.NewDocument(o.demo, warnings), Time: time.Now(), GPUs: o.board.Statuses()}, false)
}

// drain stops a watch, and stays until its children have been sent SIGTERM.
func drain(cancel context.CancelFunc, ticks <-chan smi.Tick) {
	cancel()
	for range ticks { //nolint:revive // only the closing matters
	}
}
