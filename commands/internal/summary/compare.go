package summary

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// The figures of a comparison are named after their keys in a run.
const (
	FigureDuration    = "duration_s"
	FigureStartUp     = "startup_s"
	FigureUtilization = "avg_utilization_pct"
	FigurePeak        = "peak_memory_used_bytes"
	FigureEnergy      = "energy_j"
)

// Two runs of the same job differ by about this much anyway.
const (
	sameWithin       = 2 // %
	sameCostWithin   = 5 // %, for memory and energy
	samePointsWithin = 5 // of utilisation
)

// Effect is whether a change helped.
type Effect string

// The effects.
const (
	Better   Effect = "better"
	Worse    Effect = "worse"
	Mixed    Effect = "mixed"
	Same     Effect = "same"
	Unproven Effect = "unknown"
)

// Change is one figure of two runs.
type Change struct {
	Figure   string `json:"figure"`
	Baseline Figure `json:"baseline"`
	Value    Figure `json:"value"`
	Percent  Figure `json:"change_pct"`
}

// Comparison sets a run beside a baseline.
type Comparison struct {
	Changes  []Change `json:"comparison"`
	Effect   Effect   `json:"comparison_effect"`
	Sentence string   `json:"comparison_summary"`
	Baseline *Run     `json:"baseline_run"`
	Run      *Run     `json:"-"`
}

// Compare sets the latest run of a report beside the latest of a baseline. Each must have one.
func Compare(report, baseline *Report) (c *Comparison, remarks []string) {
	if n := len(report.Runs); n > 1 {
		remarks = append(remarks, fmt.Sprintf("the logs hold %d runs; the latest is compared with the baseline", n))
	}
	if n := len(baseline.Runs); n > 1 {
		remarks = append(remarks, fmt.Sprintf("the baseline holds %d runs; the latest is used", n))
	}
	run := report.Runs[len(report.Runs)-1]
	old := baseline.Runs[len(baseline.Runs)-1]
	if run.GPUCount != old.GPUCount {
		remarks = append(remarks, fmt.Sprintf("the baseline ran on %s and this run on %s", old.hardware(), run.hardware()))
	}
	oldCost := old.jobCost()
	cost := run.jobCost()
	remarks = append(remarks, oldCost.remarks("the baseline's")...)
	remarks = append(remarks, cost.remarks("this run's")...)
	c = &Comparison{Baseline: old, Run: run}
	c.Changes = []Change{
		newChange(FigureDuration, oldCost.duration, cost.duration),
		newChange(FigureStartUp, old.StartUp, run.StartUp),
		newChange(FigureUtilization, old.AvgUtilization, run.AvgUtilization),
		newChange(FigurePeak, asFigure(old.Peak), asFigure(run.Peak)),
		newChange(FigureEnergy, oldCost.energy, cost.energy),
	}
	c.Effect, c.Sentence = c.judge()
	return c, remarks
}

func asFigure(bytes smi.Optional[int64]) Figure { return figureIf(bytes.Known, float64(bytes.Value)) }

func newChange(figure string, baseline, value Figure) Change {
	change := Change{Figure: figure, Baseline: baseline, Value: value}
	switch {
	case !baseline.Known || !value.Known:
	case baseline.Value > 0:
		change.Percent = smi.Some(math.Round(1e8*(value.Value-baseline.Value)/baseline.Value) / 1e6)
	case value.Value == 0:
		change.Percent = smi.Some(0.0)
	}
	return change
}

// Name is the figure's name in a sentence.
func (c Change) Name() string {
	switch c.Figure {
	case FigureDuration:
		return "duration"
	case FigureStartUp:
		return "start-up"
	case FigureUtilization:
		return "utilisation"
	case FigurePeak:
		return "peak memory"
	}
	return "energy"
}

// IsCost reports a figure that is better lower, and that --max-regression guards.
func (c Change) IsCost() bool {
	return c.Figure == FigureDuration || c.Figure == FigurePeak || c.Figure == FigureEnergy
}

func (c Change) text() string {
	if c.Figure == FigureUtilization {
		return fmt.Sprintf("utilisation went from %.0f%% to %.0f%%", c.Baseline.Value, c.Value.Value)
	}
	direction := "rose"
	if c.Percent.Value < 0 {
		direction = "fell"
	}
	return fmt.Sprintf("%s %s by %.0f%%", c.Name(), direction, math.Abs(c.Percent.Value))
}

// flaw says why a run's figures are not those of a whole job, or returns "". The other run shows
// what the job's work looks like.
func (r *Run) flaw(other *Run) string {
	switch {
	case r.Outcome == Hung:
		return "probably hung"
	case r.Outcome == Failed:
		return fmt.Sprintf("failed with exit status %d", r.ExitStatus.Value)
	case r.cutOff() != nil:
		return "has a log that is cut off"
	case r.doubt() != "":
		return "cannot be judged, as " + r.doubt()
	case r.GPUCount == 0:
		return "had no job on any card"
	case r.Outcome != Succeeded && r.onlySpun() && !other.onlySpun():
		return "showed no sign of real work"
	}
	return ""
}

func (r *Run) endedBadly() bool { return r.Outcome == Failed || r.Outcome == Hung }

func (c *Comparison) judge() (Effect, string) {
	newFlaw := c.Run.flaw(c.Baseline)
	oldFlaw := c.Baseline.flaw(c.Run)
	switch {
	case c.Run.endedBadly():
		return Worse, "The change did not help: this run " + newFlaw + "."
	case newFlaw != "":
		return Unproven, "It is not known whether the change helped: this run " + newFlaw + "."
	case c.Baseline.endedBadly() && c.Run.Outcome == Succeeded:
		return Better, "The change helped: this run succeeded, and the baseline " + oldFlaw + "."
	case oldFlaw != "":
		return Unproven, "It is not known whether the change helped: the baseline " + oldFlaw + "."
	}
	gains, losses, compared := c.sortChanges()
	switch {
	case compared == 0:
		return Unproven, "It is not known whether the change helped: the two runs have no figure in common."
	case len(gains) > 0 && len(losses) == 0:
		return Better, "The change helped: " + listOf(gains) + "."
	case len(losses) > 0 && len(gains) == 0:
		return Worse, "The change made it worse: " + listOf(losses) + "."
	case len(gains) > 0:
		return Mixed, "The change helped in part: " + listOf(gains) + ", but " + listOf(losses) + "."
	}
	return Same, "The change made no real difference."
}

// sortChanges lists what got clearly better and clearly worse.
func (c *Comparison) sortChanges() (gains, losses []string, compared int) {
	for _, change := range c.Changes {
		if !change.Percent.Known {
			continue
		}
		compared++
		switch gain := c.gain(change); {
		case gain > 0:
			gains = append(gains, change.text())
		case gain < 0:
			losses = append(losses, change.text())
		}
	}
	return gains, losses, compared
}

// gain is above 0 for a clear change for the better, and below 0 for one for the worse. Utilisation
// is no end in itself, so it speaks only between runs of the same length. There, the energy that
// goes with it is just the work that was done.
func (c *Comparison) gain(change Change) float64 {
	length := c.Changes[0]
	longer := length.Value.Value - length.Baseline.Value
	// Two logs of the same job can also differ by a sample.
	sameLength := math.Abs(longer) <= max(length.Baseline.Value*sameWithin/100, min(c.Run.interval, c.Baseline.interval))
	busier := beyond(c.Run.AvgUtilization.Value-c.Baseline.AvgUtilization.Value, samePointsWithin)
	switch {
	case change.Figure == FigureDuration && !sameLength:
		return -longer
	case change.Figure == FigureUtilization && sameLength:
		return busier
	case change.Figure == FigurePeak, change.Figure == FigureEnergy && (!sameLength || busier == 0):
		return -beyond(change.Percent.Value, sameCostWithin)
	}
	return 0
}

// beyond returns 0 for a difference within the margin.
func beyond(difference, margin float64) float64 {
	if math.Abs(difference) <= margin {
		return 0
	}
	return difference
}

// regressions lists how the run fails --max-regression.
func (c *Comparison) regressions(limit float64) (failures []string) {
	if flaw := c.Run.flaw(c.Baseline); flaw != "" {
		return []string{"the new run " + flaw}
	}
	if c.Baseline.endedBadly() {
		return nil // its figures are those of a part of the job, or of a hang
	}
	if c.Baseline.cutOff() != nil {
		return []string{"the baseline " + c.Baseline.flaw(c.Run) + ", so there is nothing whole to compare with"}
	}
	compared := false
	for _, change := range c.Changes {
		if !change.IsCost() || !change.Percent.Known {
			continue
		}
		compared = true
		if change.Percent.Value > limit {
			failures = append(failures, fmt.Sprintf("%s is %.1f%% worse than the baseline, above --max-regression %g", change.Name(), change.Percent.Value, limit))
		}
	}
	if !compared {
		return []string{"the two runs have no duration, peak memory or energy to compare"}
	}
	return failures
}

// listOf joins phrases as a sentence does: a, b and c.
func listOf(phrases []string) string {
	last := len(phrases) - 1
	if last == 0 {
		return phrases[0]
	}
	return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
}
