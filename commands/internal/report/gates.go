package report

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Gates are the limits that a report must keep to. Each is optional.
type Gates struct {
	MinUtilization Figure
	MaxImbalance   Figure
	FailOn         Severity
	MaxRegression  Figure // needs a comparison
}

// Check returns a sentence for each way in which the report fails. The comparison may be nil.
func (g Gates) Check(r *Report, comparison *Comparison) (failures []string) {
	for position, run := range r.Runs {
		for _, failure := range g.checkRun(run) {
			failures = append(failures, r.inRun(position, failure))
		}
	}
	failures = append(failures, g.checkFindings(r, failures)...)
	if g.MaxRegression.Known && comparison != nil {
		failures = append(failures, comparison.regressions(g.MaxRegression.Value)...)
	}
	return failures
}

func (g Gates) checkRun(r *Run) (failures []string) {
	if !g.MinUtilization.Known && !g.MaxImbalance.Known {
		return nil
	}
	if r.Outcome == Hung {
		return []string{"the job " + r.HungText()}
	}
	if doubt := r.doubt(); doubt != "" {
		return []string{doubt}
	}
	for _, c := range r.Cards {
		if _, wasBusy := c.neighbour(); wasBusy {
			return []string{NameCards(c) + " was shared with other work, so the job's own utilisation is not known"}
		}
	}
	switch {
	case !r.AvgUtilization.Known && r.spunSeconds() > 0:
		return []string{"the cards only spun, with no sign of real work"}
	case !r.AvgUtilization.Known:
		return []string{"no card was seen to work, so there is no utilisation to judge"}
	}
	if limit, real := g.MinUtilization, r.realUtilization(); limit.Known && real < limit.Value {
		failure := fmt.Sprintf("average utilisation %.1f%% is below --min-util %g", real, limit.Value)
		if real < r.AvgUtilization.Value {
			failure += ", once the time in which cards only spun is left out"
		}
		failures = append(failures, failure)
	}
	if limit := g.MaxImbalance; limit.Known && r.Imbalance.Value > limit.Value {
		failures = append(failures, fmt.Sprintf("imbalance of %.1f points is above --max-imbalance %g", r.Imbalance.Value, limit.Value))
	}
	return failures
}

// realUtilization takes the time in which a card spun, during the work or around it, as rest.
func (r *Run) realUtilization() float64 {
	var means spread
	spunAtAll := false
	for _, c := range r.Cards {
		all := c.Track.Sum(r.busyWindow())
		spun := r.Model.SpunKernelSeconds(c.Member)
		spunAtAll = spunAtAll || spun > 0
		means.add(smi.SomeIf(all.Observed() > 0, 100*max(all.KernelSeconds()-spun, 0)/all.Observed()))
	}
	if !spunAtAll {
		return r.AvgUtilization.Value
	}
	return min(means.mean().Value, r.AvgUtilization.Value)
}

// doubt says why too little of the run was observed to vouch for it, or returns "".
func (r *Run) doubt() string {
	const prefix = "too little was observed: "
	if r.Model.Interval > phases.Sparse {
		return prefix + "the samples are " + words.Duration(r.Model.Interval) + " apart"
	}
	if r.isTooShort() {
		return fmt.Sprintf("%sa card needs %d samples", prefix, leastSamples)
	}
	for _, c := range r.Cards {
		meant := r.Model.Window
		if c.Log.SampledTo < c.Log.Span.To { // the time after --duration was not meant to be observed
			meant.To = c.Log.SampledTo
		}
		if share := c.unobserved(meant) / r.Model.Seconds(); share > mostUnobserved {
			return fmt.Sprintf("%s%s has no readings for %s of the run", prefix, NameCards(c), percent(share))
		}
	}
	return ""
}

func (g Gates) checkFindings(r *Report, said []string) (failures []string) {
	for _, f := range r.Folded {
		failure := r.inRun(f.Run, f.brief)
		if g.FailOn != "" && f.Severity.rank() <= g.FailOn.rank() && !slices.Contains(said, failure) {
			failures = append(failures, fmt.Sprintf("%s (--fail-on %s)", failure, g.FailOn))
		}
	}
	return failures
}

// inRun says which run a failure is of, if there are several.
func (r *Report) inRun(position int, failure string) string {
	if len(r.Runs) == 1 {
		return failure
	}
	return fmt.Sprintf("run %d: %s", position+1, failure)
}
