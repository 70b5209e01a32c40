package commands

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const metricsHint = "`nvidia-smi dmon -h` lists the ids"

type boundOptions struct {
	*App
	watch      bool
	metrics    []int
	thresholds []string
	duration   time.Duration
	speed      float64
	reading    smilog.Options
	judging    cardstatus.Options
}

func newBound(a *App) *cobra.Command {
	o := &boundOptions{App: a}
	cmd := &cobra.Command{
		Use:   "bound [GPU...|LOG...]",
		Short: "Say what each GPU is really limited by",
		Long: `Sample for a few seconds, and say what limits each card, why it waits if it
does, and what to try. Cards from Hopper on have counters that name the unit at
its limit. The others are judged by utilisation, memory activity, power and
PCIe traffic, and their answer is marked coarse.

Given a saved log, show its share of time under each verdict. A number means
that card, unless a file has that name.`,
		Example: `  gpu bound
  gpu bound 3
  gpu bound --watch
  gpu bound --watch --demo
  gpu bound -i 0 --threshold tensor=35
  gpu bound run.log --watch --speed 10`,
		RunE: a.action(o.run),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.watch, "watch", "w", false, "draw the live map, or replay a log on it")
	flags.IntSliceVar(&o.metrics, "metrics", nil, "GPM `ids` (default 1,2,3,5,10,11,12,13,20,21,60,61)")
	flags.IntVar(&o.judging.History, "history", 300, "`samples` in the avg/max figures")
	flags.StringSliceVar(&o.thresholds, "threshold", nil, "tune a rule, as `name=value`")
	flags.DurationVar(&o.duration, "duration", 6*time.Second, "how long to sample without --watch")
	flags.Float64Var(&o.speed, "speed", 1, "`samples` a second in a replay")
	addFieldsFlag(cmd, &o.reading)
	offer(cmd, "threshold", verdict.ThresholdNames()...)
	return cmd
}

func (o *boundOptions) check() error {
	o.judging.Thresholds = verdict.Defaults()
	for _, setting := range o.thresholds {
		if err := o.judging.Thresholds.Set(setting); err != nil {
			return wrongCall("%v", err).try("write name=value, with one of " + strings.Join(verdict.ThresholdNames(), ", "))
		}
	}
	if err := o.judging.ChooseCounters(o.metrics); err != nil {
		return wrongCall("%v", err).try(metricsHint)
	}
	const secondsInADay = 86400
	sensibleSpeed := o.speed >= 0.01 && o.speed <= 1000 // which NaN is not
	switch {
	case o.judging.History < 1 || o.judging.History > secondsInADay:
		return wrongCall("--history must be from 1 to %d", secondsInADay)
	case o.duration < 4*time.Second:
		return wrongCall("--duration must be 4s or more, since the counters take that long to warm up")
	case !sensibleSpeed:
		return wrongCall("--speed must be from 0.01 to 1000")
	}
	if err := o.checkWatch(o.watch); err != nil {
		return err
	}
	return checkFields(o.reading)
}

func (o *boundOptions) run(ctx context.Context, args []string) error {
	if err := o.check(); err != nil {
		return err
	}
	var files []string
	for _, arg := range args {
		if meansCards(arg) {
			o.gpus = append(o.gpus, arg)
		} else {
			files = append(files, arg)
		}
	}
	if len(files) > 0 {
		return o.runLogs(ctx, files)
	}
	err := o.runLive(ctx)
	if o.isLossAMetric(err) {
		o.warn(err.Error())
		return nil
	}
	return err
}

// meansCards reports whether an argument is a list of indexes, UUIDs or bus ids, and no file's name.
func meansCards(arg string) bool {
	if _, err := os.Lstat(arg); err == nil {
		return false
	}
	for _, name := range splitLists([]string{arg}) {
		_, _, isRange := parseRange(name)
		isUUID := strings.HasPrefix(name, "GPU-") && strings.Count(name, "-") == 5 && !strings.Contains(name, ".")
		isBusID := strings.Contains(name, ":") && strings.Trim(name, "0123456789abcdefABCDEF:.") == ""
		if !isRange && !isUUID && !isBusID {
			return false
		}
	}
	return true
}

func (o *boundOptions) runLive(ctx context.Context) error {
	cards, warnings, err := o.workingCards(ctx)
	if err != nil {
		return err
	}
	if o.metrics == nil {
		o.judging.Counters = feed.CountersFor(ctx, o.client, cards)
	}
	if err := o.checkMetrics(ctx, cards[0]); err != nil {
		return err
	}
	machine := feed.Machine{Client: o.client, Host: o.host, Cards: cards}
	if o.watch {
		return o.refresh(ctx, o.ticks(machine, warnings))
	}
	statuses, missing, err := cardstatus.Measure(ctx, machine, o.judging, o.duration)
	if err != nil {
		return err
	}
	warnings = append(warnings, missing...)
	o.warn(warnings...)
	return o.print(view.Bound{Document: view.NewDocument(o.demo, warnings), Time: time.Now(), GPUs: statuses}, false)
}

// ticks gives a report each second, with the warnings from before the first.
func (o *boundOptions) ticks(machine feed.Machine, lasting []string) producer {
	monitor := cardstatus.NewMonitor(machine, o.judging)
	_, monitor.Detailed = o.fullScreen()
	live := &view.Live{Source: o.hostname(), Thresholds: o.judging.Thresholds}
	return func(ctx context.Context, send func(reading) bool) error {
		for tick := range machine.Ticks(ctx, o.judging.Feed(true)) {
			monitor.Tick(tick)
			warnings := lasting
			if tick.Err != nil {
				warnings = append([]string{tick.Err.Error()}, lasting...)
			}
			report := view.Bound{Document: view.NewDocument(o.demo, warnings), Time: time.Now(), GPUs: monitor.Statuses(), Live: live}
			send(reading{report: report, warnings: warnings})
		}
		return nil
	}
}

// checkMetrics asks the driver about the ids that only newer drivers have.
func (o *boundOptions) checkMetrics(ctx context.Context, card smi.Card) error {
	const takenByAll = 97
	if len(o.metrics) == 0 || slices.Max(o.metrics) <= takenByAll {
		return nil
	}
	highest := slices.Max(o.metrics)
	err := o.client.TryCounters(ctx, card, []int{highest})
	if smi.IsKind(err, smi.Unsupported) {
		return wrongCall("this driver has no GPM metric %d: %v", highest, err).try(metricsHint)
	}
	return err
}

// workingCards returns the chosen cards that can be read, and a warning for each of the others.
func (a *App) workingCards(ctx context.Context) (cards []smi.Card, warnings []string, err error) {
	cards, err = a.client.Cards(ctx)
	if err != nil {
		return nil, nil, err
	}
	cards, err = chooser(a.gpus)(cards)
	if err != nil {
		return nil, nil, err
	}
	warnings = a.client.TakeWarnings()
	for _, card := range cards {
		if card.Err() != nil {
			warnings = append(warnings, card.Err().Error())
		}
		if card.NeedsReset {
			warnings = append(warnings, fmt.Sprintf("GPU %d needs a reset: the driver answers \"GPU requires reset\"", card.Index))
		}
	}
	return smi.Working(cards), warnings, nil
}
