package report

import (
	"fmt"
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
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
	// OfCardsHeld means that the figures are of the time for which the jobs had their cards.
	OfCardsHeld bool `json:"-"`

	longer float64 // the seconds that the run took more
	// blur is the percentage by which a figure that is summed over samples can differ between two logs of one job.
	blur float64

	onlyStartUp bool    // the run is shorter, but not after its start-up
	restSlower  float64 // the share by which it is then longer after that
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
	// A logger may begin long before its job and outlast it, so unless both logs followed a command,
	// both runs are taken from when they had a card to when they left.
	oldJob, job := old.Model.Held(), run.Model.Held()
	if !old.Peak.Known || !run.Peak.Known { // without memory, only their work shows when they were there
		oldJob, job = old.workOr(oldJob), run.workOr(job)
	}
	c = &Comparison{Baseline: old, Run: run, OfCardsHeld: !old.Model.HasCommand() || !run.Model.HasCommand()}
	if !c.OfCardsHeld {
		oldJob, job = old.Model.Window, run.Model.Window
	}
	c.longer = job.Seconds() - oldJob.Seconds()
	c.blur = 100 * (run.Model.Interval + old.Model.Interval) / oldJob.Seconds()
	c.Changes = []Change{
		newChange(FigureDuration, old.seconds(oldJob.Seconds()), run.seconds(job.Seconds())),
		newChange(FigureStartUp, old.startUpWithin(oldJob), run.startUpWithin(job)),
		newChange(FigureUtilization, old.AvgUtilization, run.AvgUtilization),
		newChange(FigurePeak, smi.InUnits(old.Peak, 1), smi.InUnits(run.Peak, 1)),
		newChange(FigureEnergy, old.energy(oldJob), run.energy(job)),
	}
	c.weighStartUp()
	c.Effect, c.Sentence = c.judge()
	return c, remarks
}

// weighStartUp looks for a run that is shorter only in its start-up. A baseline is often the run that filled
// the caches: the same PyTorch job started in 16 s, and then in 5.
func (c *Comparison) weighStartUp() {
	const sameRestWithin = 0.1
	length, startUp := c.Changes[0], c.Changes[1]
	if !startUp.Percent.Known || c.longer > 0 || c.isSameLength() {
		return
	}
	oldRest := length.Baseline.Value - startUp.Baseline.Value
	restLonger := length.Value.Value - startUp.Value.Value - oldRest
	margin := max(sameRestWithin*oldRest, c.Run.Model.Interval+c.Baseline.Model.Interval)
	c.onlyStartUp = restLonger >= max(-margin, c.longer/10)
	if restLonger > margin && oldRest > 0 {
		c.restSlower = restLonger / oldRest
	}
}

func (r *Run) workOr(other track.Window) track.Window {
	if !r.AvgUtilization.Known {
		return other
	}
	return r.Model.Phase(phases.Work)
}

// isBlurred reports a change that the times of the samples alone can account for.
func (c *Comparison) isBlurred(change Change) bool {
	summed := change.Figure == FigureEnergy || change.Figure == FigureDuration && c.OfCardsHeld
	return summed && math.Abs(change.Percent.Value) <= c.blur
}

// showsLess reports a log that begins or ends in the middle of the work, where the other log shows well
// beyond its own job. A logger that is stopped with its job may or may not see it leave.
func (r *Run) showsLess(other *Run) bool {
	work, log := r.Model.Phase(phases.Work), r.Model.Logs[0].Span
	otherJob, otherLog := other.workOr(other.Model.Held()), other.Model.Logs[0].Span
	well := leastSamples * other.Model.Interval
	if r.Model.HasCommand() || work.Seconds() == 0 {
		return false
	}
	lacksStart := work.From <= log.From && otherJob.From-otherLog.From >= well
	lacksEnd := work.To >= log.To-r.Model.Interval/2 && otherLog.To-max(otherJob.To, other.Model.Held().To) >= well
	return lacksStart || lacksEnd
}

func (r *Run) startUpWithin(job track.Window) Figure {
	return smi.SomeIf(r.StartUp.Known, rounded(r.Model.Phase(phases.StartUp).Within(job).Seconds()))
}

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

// flaw says why a run's figures are not those of a whole job, or returns "".
func (r *Run) flaw() string {
	switch {
	case r.Outcome == Hung:
		return r.HungText()
	case r.Outcome == Failed:
		return fmt.Sprintf("failed with exit status %d", r.ExitStatus.Value)
	case r.Restarts.Value > 0:
		return "was restarted"
	case r.cutOff() != nil:
		return "has a log that is cut off"
	case r.doubt() != "":
		return "cannot be judged, as " + r.doubt()
	case r.GPUCount == 0:
		return "had no job on any card"
	case r.mostlySpun():
		return "mostly spun, with no sign of real work"
	case r.hasUtilization() && !r.AvgUtilization.Known:
		return "did no work"
	}
	return ""
}

// workDone is the seconds of kernels on all the cards, or without utilisation the seconds that they were held.
func (r *Run) workDone(byKernels bool) (seconds float64) {
	for _, c := range r.Cards {
		switch {
		case !byKernels:
			seconds += c.HeldFor
		case c.Work != nil:
			seconds += c.Work.KernelSeconds()
		}
	}
	return seconds
}

// flaw says why the two runs are not like and like, or returns "". Without an exit status, a run
// that died looks like its healthy twin, only shorter.
func (c *Comparison) flaw() string {
	byKernels := c.Run.hasUtilization() && c.Baseline.hasUtilization()
	share := c.Run.workDone(byKernels) / c.Baseline.workDone(byKernels)
	switch {
	case c.Run.flaw() != "":
		return "this run " + c.Run.flaw()
	case c.Baseline.flaw() != "":
		return "the baseline " + c.Baseline.flaw() + ", so there is nothing to compare with"
	case c.Run.Outcome != Succeeded && c.Run.Model.Timed == c.Baseline.Model.Timed && share < 0.5:
		return "this run has no exit status and did only " + percent(share) + " of the baseline's work, so it may have ended early"
	case c.isSameLength():
	case c.longer < 0 && c.Run.showsLess(c.Baseline):
		return "the log of this run shows only a part of its job"
	case c.longer > 0 && c.Baseline.showsLess(c.Run):
		return "the log of the baseline shows only a part of its job"
	}
	return ""
}

func (c *Comparison) judge() (Effect, string) {
	switch flaw := c.flaw(); {
	case c.Run.endedBadly() && !c.Baseline.endedBadly():
		return Worse, "The change did not help: " + flaw + "."
	case flaw != "":
		return Unproven, "The runs cannot be compared: " + flaw + "."
	}
	gains, losses, compared := c.sortChanges()
	switch {
	case compared == 0:
		return Unproven, "The runs cannot be compared: they have no figure in common."
	case len(gains) > 0 && len(losses) == 0:
		return Better, "The change helped: " + words.List(gains) + "."
	case len(losses) > 0 && len(gains) == 0:
		return Worse, "The change made it worse: " + words.List(losses) + "."
	case len(gains) > 0:
		return Mixed, "The change helped in part: " + words.List(gains) + ", but " + words.List(losses) + "."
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
		case change.Figure == FigureDuration && c.onlyStartUp:
			gains = append(gains, change.text()+" (all in start-up)")
		case gain > 0:
			gains = append(gains, change.text())
		case gain < 0:
			losses = append(losses, change.text())
		}
	}
	if c.restSlower > 0 {
		losses = append(losses, "the rest took "+percent(c.restSlower)+" longer")
	}
	return gains, losses, compared
}

// gain is above 0 for a clear change for the better, and below 0 for one for the worse. Utilisation
// is no end in itself, so it speaks only between runs of the same length. There, the energy that
// goes with it is just the work that was done.
func (c *Comparison) gain(change Change) float64 {
	sameLength := c.isSameLength() || c.onlyStartUp && c.restSlower == 0
	busier := beyond(c.Run.AvgUtilization.Value-c.Baseline.AvgUtilization.Value, samePointsWithin)
	switch {
	case c.isBlurred(change):
	case change.Figure == FigureDuration && !sameLength:
		return -c.longer
	case change.Figure == FigureUtilization && sameLength:
		return busier
	case change.Figure == FigurePeak, change.Figure == FigureEnergy && (!sameLength || busier == 0):
		return -beyond(change.Percent.Value, sameCostWithin)
	}
	return 0
}

func (c *Comparison) isSameLength() bool {
	length := c.Changes[0]
	return math.Abs(length.Percent.Value) <= sameWithin || c.isBlurred(length)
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
	if flaw := c.flaw(); flaw != "" {
		return []string{flaw}
	}
	compared := false
	for _, change := range c.Changes {
		if !change.IsCost() || !change.Percent.Known {
			continue
		}
		compared = true
		if change.Percent.Value > limit && !c.isBlurred(change) {
			failures = append(failures, fmt.Sprintf("%s is %.1f%% worse than the baseline, above --max-regression %g", change.Name(), change.Percent.Value, limit))
		}
	}
	if !compared {
		return []string{"the two runs have no duration, peak memory or energy to compare"}
	}
	return failures
}
