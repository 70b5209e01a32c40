package commands

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

type analyzeOptions struct {
	*App
	reading                      smilog.Options
	html                         string
	minUtilization, maxImbalance summary.Figure
}

func newAnalyze(a *App) *cobra.Command {
	o := &analyzeOptions{App: a}
	cmd := &cobra.Command{
		Use:     "analyze LOG...",
		Aliases: []string{"analyse"},
		Short:   "Report on saved nvidia-smi logs",
		Long: `Say how long start-up took, how close to out-of-memory the run came, how busy
and how balanced the cards were, and what looks wrong.

A log is query CSV, dmon output, the plain table in a loop, or the log of
gpu record, perhaps gzipped. Name files, folders, globs, or - for standard input.`,
		Example: `  gpu analyze logs/*.log
  gpu analyze logs/88213 --html report.html
  gpu analyze bare.csv --fields timestamp,utilization.gpu,memory.used
  gpu analyze run.log --min-util 60 --max-imbalance 10
  gpu analyze --demo`,
		PreRun: func(cmd *cobra.Command, _ []string) {
			o.minUtilization.Known, o.maxImbalance.Known = cmd.Flags().Changed("min-util"), cmd.Flags().Changed("max-imbalance")
		},
		RunE: a.action(o.run),
	}
	addFieldsFlag(cmd, &o.reading)
	flags := cmd.Flags()
	flags.StringVar(&o.html, "html", "", "also write the report as a page to this `file`")
	flags.Float64Var(&o.minUtilization.Value, "min-util", 0, "exit 1 if average utilisation is below this `percent`")
	flags.Float64Var(&o.maxImbalance.Value, "max-imbalance", 0, "exit 1 if the imbalance is above this many `points`")
	return cmd
}

func (o *analyzeOptions) run(_ context.Context, args []string) error {
	for _, gate := range []float64{o.minUtilization.Value, o.maxImbalance.Value} {
		if percent := gate >= 0 && gate <= 100; !percent {
			return wrongCall("--min-util and --max-imbalance take a number from 0 to 100")
		}
	}
	if err := cmp.Or(checkFields(o.reading), checkPage(o.html)); err != nil {
		return err
	}
	sources := logs.Find(args, o.stdin)
	simulated := len(args) == 0 && o.demo
	if simulated {
		for _, log := range demo.Run() {
			sources = append(sources, logs.FromText(log.Name, log.Text))
		}
	}
	if len(sources) == 0 {
		return wrongCall("no log was named").try("make one with `gpu record`, or see `gpu analyze --demo`")
	}
	loaded := loadLogs(o.App, sources, o.reading, summary.Digest)
	if len(loaded.Cards) == 0 {
		return &failure{status: exitNotDone}
	}
	loaded.Demo = loaded.Demo || simulated
	if err := checkNamed(o.gpus, logs.Identities(loaded.Cards), "the logs have"); err != nil {
		return err
	}
	report, remarks := summary.Build(slices.Concat(loaded.Results...), func(card smi.Identity) bool { return named(o.gpus, card) })
	r := view.Analysis{Document: o.logDocument(loaded.Notes, remarks...), Report: report}
	return cmp.Or(o.print(r, false), writePage(o.html, r), o.gates(report.Combined), unreadLogs(loaded.Notes))
}

// gates fail when the logs cannot tell, too.
func (o *analyzeOptions) gates(c summary.Combined) error {
	var failed []string
	if (o.minUtilization.Known || o.maxImbalance.Known) && !c.AvgUtilization.Known {
		return notDone("gate failed: no GPU reached production, so there is no utilisation to judge")
	}
	if limit := o.minUtilization; limit.Known && c.AvgUtilization.Value < limit.Value {
		failed = append(failed, fmt.Sprintf("average utilisation %.1f%% is below --min-util %g", c.AvgUtilization.Value, limit.Value))
	}
	if limit := o.maxImbalance; limit.Known && c.Imbalance.Value > limit.Value {
		failed = append(failed, fmt.Sprintf("imbalance of %.1f points is above --max-imbalance %g", c.Imbalance.Value, limit.Value))
	}
	if len(failed) > 0 {
		return notDone("gate failed: %s", strings.Join(failed, "; "))
	}
	return nil
}

// checkPage refuses to replace anything but a page: in `--html logs/*.log` the first log would be lost.
func checkPage(path string) error {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && (!info.Mode().IsRegular() || info.Size() == 0) {
		return nil //nolint:nilerr // nothing is there to lose
	}
	if extension := strings.ToLower(filepath.Ext(path)); info.IsDir() || extension != ".html" && extension != ".htm" {
		return wrongCall("--html would overwrite %s, which is not a page", path).try("name a file that ends in .html")
	}
	return nil
}

func writePage(path string, r view.Analysis) error {
	if path == "" {
		return nil
	}
	var page bytes.Buffer
	if err := cmp.Or(r.HTML(&page), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return fmt.Errorf("cannot write the page: %w", err)
	}
	if err := os.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("cannot write the page: %w", err)
	}
	return nil
}
