package usage

import (
	"slices"
	"sort"
	"time"
)

const (
	// neighbours is how many steps on a side tell what a usual one is, so that a log may change its interval.
	neighbours = 8
	// usualRank picks the usual step among the neighbours. It lies above the median because two
	// writers of one log make short and long steps by turns.
	usualRank = 0.75
	// sameRound is how close together several crontab lines write their samples, in any order. Such
	// steps say nothing of the interval, unless the log has hardly any others.
	sameRound = 10 * time.Second
	// gapSteps is how many usual steps make a gap: two missed samples are bridged, three are not.
	gapSteps = 3.5
	// longestLoneStep is for a log of two samples, which has no usual step.
	longestLoneStep = time.Hour
)

// timeline is one card's time, as runs of samples without a gap. Logs may come in any order: a sample
// extends the run that ends just before it or starts one of its own, and counts for nothing if a run
// has its time already. Runs that turn out to meet are joined at the end.
type timeline struct {
	calendar *calendar
	runs     []*run // by time

	latest  Row  // of the sample that came before, in the order of the log
	current *run // that it went to
	steps   []time.Duration

	samples, leftOut, stepsBack int
}

// add takes the card's rows of one time.
func (t *timeline) add(rows []Row) {
	row := &rows[0]
	t.samples++
	follows := row.part == t.latest.part && row.Host == t.latest.Host && t.current != nil
	step := row.Time.Sub(t.latest.Time)
	goesBack := follows && step < -sameRound

	next := sort.Search(len(t.runs), func(i int) bool { return t.runs[i].from.After(row.Time) })
	var before *run
	if next > 0 {
		before = t.runs[next-1]
	}
	if before != nil && !row.Time.After(before.to) {
		if goesBack {
			t.leftOut++
		}
		return
	}

	if before != nil && t.isUsual(row.Time.Sub(before.to)) {
		before.extend(rows)
	} else {
		before = newRun(t.calendar, rows)
		t.runs = slices.Insert(t.runs, next, before)
		next++
	}
	switch {
	case goesBack:
		t.wentBack(next)
	case follows && step > 0:
		t.steps = withStep(t.steps, step)
	}
	t.latest = *row
	t.current = before
}

// isUsual reports that the steps so far show a step to be no gap. If not, those to come may yet.
func (t *timeline) isUsual(step time.Duration) bool {
	if len(t.steps) < neighbours {
		return false
	}
	return step <= 2*slices.Min(t.steps) || step <= longestStep(t.steps) // the first spares most samples a sort
}

// joinRuns closes each break that is no gap by the steps on both sides of it.
func (t *timeline) joinRuns() {
	var steps []time.Duration
	breaks := make([]int, len(t.runs)) // where the step before each run is in steps
	for i, r := range t.runs {
		if i > 0 {
			breaks[i] = len(steps)
			steps = append(steps, r.from.Sub(t.runs[i-1].to))
		}
		steps = append(steps, r.steps...)
	}
	joined := t.runs[:1]
	for i, r := range t.runs[1:] {
		at := breaks[i+1]
		around := slices.Concat(steps[max(at-neighbours, 0):at], steps[at+1:min(at+1+neighbours, len(steps))])
		if steps[at] <= longestStep(around) {
			joined[len(joined)-1].absorb(r)
		} else {
			joined = append(joined, r)
		}
	}
	t.runs = joined
}

// withStep keeps the latest steps.
func withStep(steps []time.Duration, step time.Duration) []time.Duration {
	if len(steps) == neighbours {
		steps = slices.Delete(steps, 0, 1)
	}
	return append(steps, step)
}

// longestStep is the longest that a step among these may be without being a gap.
func longestStep(around []time.Duration) time.Duration {
	if len(around) == 0 {
		return longestLoneStep
	}
	steps := slices.Sorted(slices.Values(around))
	short, _ := slices.BinarySearch(steps, sameRound)
	if len(steps)-short > 1 {
		steps = steps[short:]
	}
	usual := steps[int(usualRank*float64(len(steps)-1))]
	return time.Duration(gapSteps * float64(usual))
}
