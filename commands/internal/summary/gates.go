package summary

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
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
		return []string{"the job probably hung"}
	}
	if doubt := r.doubt(); doubt != "" {
		return []string{doubt}
	}
	if at := slices.IndexFunc(r.Cards, (*GPU).hadBusyNeighbour); at >= 0 {
		return []string{NameCards(r.Cards[at:at+1]) + " was shared with other work, so the job's own utilisation is not known"}
	}
	if !r.AvgUtilization.Known {
		return []string{"no card was seen to work, so there is no utilisation to judge"}
	}
	if limit := g.MinUtilization; limit.Known && r.AvgUtilization.Value < limit.Value {
		failures = append(failures, fmt.Sprintf("average utilisation %.1f%% is below --min-util %g", r.AvgUtilization.Value, limit.Value))
	}
	if limit := g.MaxImbalance; limit.Known && r.Imbalance.Value > limit.Value {
		failures = append(failures, fmt.Sprintf("imbalance of %.1f points is above --max-imbalance %g", r.Imbalance.Value, limit.Value))
	}
	return failures
}

// doubt says why too little of the run was observed to vouch for it, or returns "".
func (r *Run) doubt() string {
	const prefix = "too little was observed: "
	if r.interval > sparseInterval {
		return prefix + "the samples are " + words.Duration(r.interval) + " apart"
	}
	if r.isTooShort() {
		return fmt.Sprintf("%sa card needs %d samples", prefix, leastSamples)
	}
	if !slices.ContainsFunc(r.Cards, func(g *GPU) bool { return g.Overall.AvgUtilization.Known }) {
		return "" // there is no utilisation at all, which the caller puts better
	}
	for _, g := range r.Cards {
		// The time after --duration was not meant to be observed.
		unobserved := r.splitOf(g).Unobserved - g.log.end.Sub(g.log.sampledTo).Seconds()
		if g.log.finishedByItself() {
			unobserved -= r.length - r.since(g.log.end)
		}
		if unobserved > mostUnobserved*r.length {
			return fmt.Sprintf("%s%s has no readings for %s of the run", prefix, NameCards([]*GPU{g}), percent(unobserved/r.length))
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
