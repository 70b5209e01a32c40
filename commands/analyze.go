package commands

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

type analyzeOptions struct {
	*App
	reading smilog.Options
	report  reportOptions
}

func newAnalyze(a *App) *cobra.Command {
	o := &analyzeOptions{App: a}
	cmd := &cobra.Command{
		Use:     "analyze LOG...",
		Aliases: []string{"analyse"},
		Short:   "Report on saved nvidia-smi logs",
		Long: `Say how a job ended, where its time went and what looks wrong. With --baseline,
say whether a change helped.

A log is query CSV, dmon output, the plain table in a loop, or the log of
gpu record, perhaps gzipped. Name files, folders, globs, or - for standard input.`,
		Example: `  gpu analyze logs/*.log
  gpu analyze logs/88213 --html report.html
  gpu analyze new.log --baseline old.log --max-regression 5
  gpu analyze run.log --min-util 60 --fail-on error
  gpu analyze bare.csv --fields timestamp,utilization.gpu,memory.used
  gpu analyze --demo`,
		RunE: a.action(o.run),
	}
	addFieldsFlag(cmd, &o.reading)
	o.report.bind(a, cmd)
	return cmd
}

func (o *analyzeOptions) run(_ context.Context, args []string) error {
	simulated := len(args) == 0
	if simulated && !o.demo {
		return wrongCall("no log was named").try("make one with `gpu record`, or see `gpu analyze --demo`")
	}
	if err := checkFields(o.reading); err != nil {
		return err
	}
	if err := o.report.prepare(o.reading); err != nil {
		return err
	}
	sources := logs.Find(args, o.stdin)
	if simulated {
		sources = demoSources()
	}
	defer collectSooner(len(sources))()
	loaded := loadLogs(o.App, sources, o.reading, phases.Read)
	loaded.Demo = loaded.Demo || simulated
	if len(loaded.Cards) == 0 {
		return unreadLogs(loaded.Notes)
	}
	if err := checkNamed(o.gpus, logs.Identities(loaded.Cards), "the logs have"); err != nil {
		return err
	}
	r, remarks := o.report.build(loaded.Results)
	r.Document = o.logDocument(loaded.Notes, remarks...)
	if err := o.report.deliver(r, false); err != nil {
		return err
	}
	return unreadLogs(loaded.Notes)
}

// collectSooner trades some time for memory where the figures of many logs must be kept, since the
// heap would otherwise grow to twice their size. It returns a function that undoes this.
func collectSooner(logCount int) (undo func()) {
	const manyLogs, heapGrowth = 2000, 30 // logs, %
	if logCount < manyLogs || os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(heapGrowth)
	return func() { debug.SetGCPercent(before) }
}

func demoSources() (sources []logs.Source) {
	for _, log := range demo.Run() {
		sources = append(sources, logs.FromText(log.Name, log.Text))
	}
	return sources
}
