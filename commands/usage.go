package commands

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/usage"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
)

type usageOptions struct {
	*App
	since, until string
	by           string
}

func usageGroupings() []string { return []string{"user", "host", "gpu", "day"} }

func newUsage(a *App) *cobra.Command {
	o := &usageOptions{App: a}
	cmd := &cobra.Command{
		Use:   "usage LOG...",
		Short: "Add up who used the cards, and how much of that was idle",
		Long: `Turn usage logs into GPU-hours, idle hours and energy for each user, and say
who is idle now. The logs of several hosts make one report.

One line in your crontab keeps the log. Give cron the full path of gpu:
  * * * * * /usr/bin/gpu users --log $HOME/gpu-usage/$(hostname).csv`,
		Example: `  gpu usage ~/gpu-usage --since 7d
  gpu usage box1.csv box2.csv --by day
  gpu usage ~/gpu-usage --since 2026-03-01 --until 2026-04-01 --format csv
  gpu usage --demo`,
		RunE: a.action(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.since, "since", "", "start at this `time`: 7d or 12h ago, or 2026-03-01")
	flags.StringVar(&o.until, "until", "", "end at this `time`; a date means its first moment")
	flags.StringVar(&o.by, "by", "user", "a row for each `group`: user, host, gpu or day")
	offer(cmd, "by", usageGroupings()...)
	return cmd
}

func (o *usageOptions) run(_ context.Context, args []string) error {
	options, err := o.options(time.Now())
	if err != nil {
		return err
	}
	sources := logs.Find(args, o.stdin)
	if len(args) == 0 && o.demo {
		sources = demoUsage(options.Now)
	}
	if len(sources) == 0 {
		return wrongCall("no log was named").try("start one with `gpu users --log FILE`, or see `gpu usage --demo`")
	}

	sources, endProgress := o.showProgress(sources)
	report, notes, err := usage.Summarize(sources, options)
	endProgress()
	for _, unread := range notes.Errors {
		o.complain(unread)
	}
	document := o.logDocument(notes)
	if errors.Is(err, usage.ErrNoSamples) && len(notes.Errors) > 0 {
		return unreadLogs(notes)
	}
	if err != nil {
		return err
	}
	if err := checkNamed(o.gpus, report.LoggedCards, "the logs have"); err != nil {
		return err
	}
	document.Demo = o.demo && len(args) == 0
	result := view.Usage{Document: document, Report: report, By: o.by, Zone: options.Zone}
	if err := o.print(result, false); err != nil {
		return err
	}
	return unreadLogs(notes)
}

func (o *usageOptions) options(now time.Time) (options usage.Options, err error) {
	options = usage.Options{Now: now, Zone: now.Location()}
	if len(o.gpus) > 0 {
		options.Keep = func(card smi.Identity) bool { return named(o.gpus, card) }
	}
	options.Since, err = periodLimit("since", o.since, now)
	if err != nil {
		return options, err
	}
	options.Until, err = periodLimit("until", o.until, now)
	if err != nil {
		return options, err
	}
	if o.until != "" && !options.Since.Before(options.Until) {
		return options, wrongCall("--since %s is not before --until %s", o.since, o.until)
	}
	return options, oneOf("by", o.by, usageGroupings()...)
}

func periodLimit(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := usage.ParseLimit(text, now)
	if err != nil {
		return at, wrongCall("--%s %v", flag, err).try("write 7d, 12h, 2w, 2026-03-01 or '2026-03-01 08:00'")
	}
	return at, nil
}

func demoUsage(now time.Time) (sources []logs.Source) {
	for _, log := range demo.Week(now) {
		sources = append(sources, logs.FromText(log.Name, log.Text))
	}
	return sources
}
