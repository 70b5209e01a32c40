package commands

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	phasesWork        = "work"
	phasesFirstSample = "first-sample"
)

// reportOptions are the flags of the report on a run, which analyze and record share. Call bind,
// then prepare, then build, and give the result to deliver.
type reportOptions struct {
	app                  *App
	cmd                  *cobra.Command
	html, phases, failOn string
	baselineArgs         []string
	gates                report.Gates

	baseline      *report.Report
	baselineNotes logs.Notes
}

func (o *reportOptions) bind(a *App, cmd *cobra.Command) {
	o.app = a
	o.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&o.html, "html", "", "also write the report as a page to this `file`")
	flags.StringVar(&o.phases, "phases", phasesWork, "the `rule` that divides the table: work or first-sample")
	flags.Float64Var(&o.gates.MinUtilization.Value, "min-util", 0, "exit 1 if a run's utilisation is below this `percent`")
	flags.Float64Var(&o.gates.MaxImbalance.Value, "max-imbalance", 0, "exit 1 if a run's cards are more than this many `points` apart")
	flags.StringVar(&o.failOn, "fail-on", "", "exit 1 on a finding of this `severity` or worse: error or warning")
	flags.StringArrayVar(&o.baselineArgs, "baseline", nil, "compare with the run in this `log`, folder or glob")
	flags.Float64Var(&o.gates.MaxRegression.Value, "max-regression", 0, "exit 1 if duration, peak memory or energy is this `percent` worse than the baseline")
	offer(cmd, "phases", phasesWork, phasesFirstSample)
	offer(cmd, "fail-on", string(report.Error), string(report.Warning))
}

// prepare checks the flags and reads the baseline, so that a mistake shows before any job starts.
func (o *reportOptions) prepare(reading smilog.Options) error {
	if err := o.checkGates(); err != nil {
		return err
	}
	if err := oneOf("phases", o.phases, phasesWork, phasesFirstSample); err != nil {
		return err
	}
	if err := checkPage(o.html); err != nil {
		return err
	}
	return o.loadBaseline(reading)
}

func (o *reportOptions) checkGates() error {
	given := o.cmd.Flags().Changed
	gates := &o.gates
	gates.MinUtilization.Known = given("min-util")
	gates.MaxImbalance.Known = given("max-imbalance")
	gates.MaxRegression.Known = given("max-regression")
	gates.FailOn = report.Severity(o.failOn)
	switch {
	case !isWithin(gates.MinUtilization.Value, 100) || !isWithin(gates.MaxImbalance.Value, 100):
		return wrongCall("--min-util and --max-imbalance take a number from 0 to 100")
	case !isWithin(gates.MaxRegression.Value, math.MaxFloat64):
		return wrongCall("--max-regression takes a percentage of 0 or more")
	case gates.MaxRegression.Known && !given("baseline"):
		return wrongCall("--max-regression needs a run to compare with").try("name its log with --baseline")
	case slices.Contains(o.baselineArgs, ""):
		return wrongCall("--baseline is empty").try("is a shell variable unset?")
	case given("fail-on"):
		return oneOf("fail-on", o.failOn, string(report.Error), string(report.Warning))
	}
	return nil
}

// isWithin is false for NaN.
func isWithin(v, most float64) bool { return v >= 0 && v <= most }

// isGated reports whether any gate was asked for.
func (o *reportOptions) isGated() bool { return o.gates != report.Gates{} }

func (o *reportOptions) loadBaseline(reading smilog.Options) error {
	if len(o.baselineArgs) == 0 {
		return nil
	}
	loaded := loadLogs(o.app, logs.Find(o.baselineArgs, o.app.stdin), reading, phases.Read)
	if len(loaded.Errors) > 0 {
		return notDone("cannot read the baseline")
	}
	baseline, _ := buildReport(loaded.Results, o.isChosen, verdict.Defaults())
	if len(baseline.Runs) == 0 {
		return checkNamed(o.app.gpus, logs.Identities(loaded.Cards), "the baseline has")
	}
	o.baseline = &baseline
	o.baselineNotes = loaded.Notes
	return nil
}

func (o *reportOptions) isChosen(card smi.Identity) bool { return named(o.app.gpus, card) }

// buildReport is how every command gets from logs to conclusions.
func buildReport(read [][]*phases.Log, chosen func(smi.Identity) bool, limits verdict.Thresholds) (r report.Report, remarks []string) {
	found := phases.Find(slices.Concat(read...), chosen)
	return report.Build(found, &limits), found.Remarks
}

// build makes the report of some logs, which must have a chosen card. The caller prints the
// remarks, and adds the document's head.
func (o *reportOptions) build(read [][]*phases.Log) (r view.Analysis, remarks []string) {
	r.Report, remarks = buildReport(read, o.isChosen, verdict.Defaults())
	r.FirstSample = o.phases == phasesFirstSample
	if o.baseline == nil {
		return r, remarks
	}
	comparison, doubts := report.Compare(&r.Report, o.baseline)
	r.Comparison = comparison
	if o.baselineNotes.Demo && !o.app.demo {
		doubts = append(doubts, "the baseline comes from the demo, not from a real machine")
	}
	return r, slices.Concat(remarks, o.baselineNotes.Warnings, doubts)
}

// deliver writes the page, prints the report unless quiet, and applies the gates. Each step is taken
// even if an earlier one failed; the last failure is returned, and the others are printed.
func (o *reportOptions) deliver(r view.Analysis, quiet bool) error {
	var last error
	note := func(err error) {
		if err == nil {
			return
		}
		if last != nil {
			o.app.complain(last)
		}
		last = err
	}
	note(writePage(o.html, r)) // first, since a closed pipe ends the process
	if !quiet {
		note(o.app.print(r, false))
	}
	if failures := o.gates.Check(&r.Report, r.Comparison); len(failures) > 0 {
		note(gateFailure(failures))
	}
	return last
}

func gateFailure(reasons []string) error {
	const most = 5
	if more := len(reasons) - most; more > 0 {
		reasons = append(reasons[:most], fmt.Sprintf("and %d more", more))
	}
	return notDone("gate failed: %s", strings.Join(reasons, "; "))
}
