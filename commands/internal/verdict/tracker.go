package verdict

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// TrailSeconds is how far back the trail goes.
	TrailSeconds = 30
	// WindowSeconds is how much of it the verdict is the mean of.
	WindowSeconds = 5

	// A verdict that could still hold is kept until the rules have disagreed for this many seconds.
	patience = 15
	// A row is still part of a start if the next one is this many times as busy.
	rampFactor = 1.15
)

// Tracker follows one card's present state, and keeps its verdict from flickering on a threshold.
type Tracker struct {
	Thresholds Thresholds

	watch  Stopwatch
	source source
	stalls stallDetector
	trail  []Readings
	times  []float64

	latest, held Diagnosis
	disagreed    int
}

// Add takes the card's next sample. The trail has about one a second, so it passes over faster
// ones, and returns false for them.
func (t *Tracker) Add(s *smi.Sample) bool {
	now := t.watch.Seconds(s)
	step, due := t.source.takes(now)
	if !due {
		return false
	}
	var r Readings
	t.source.read(s, &r, &t.Thresholds)
	t.stalls.add(&r, step, &t.Thresholds)

	old := max(t.firstWithin(TrailSeconds, now), len(t.times)+1-TrailSeconds)
	t.trail = append(slices.Delete(t.trail, 0, old), r)
	t.times = append(slices.Delete(t.times, 0, old), now)
	t.latest = t.diagnose(now)
	t.hold(t.latest)
	return true
}

// Latest is what the rules say now, with no regard to what they said before.
func (t *Tracker) Latest() Diagnosis { return t.latest }

// Steady is the diagnosis to show over time.
func (t *Tracker) Steady() Diagnosis { return t.held }

// Stuck reports whether the latest counters were left out for reading 0 under load.
func (t *Tracker) Stuck() bool { return t.source.stuck }

// Trail returns the recent seconds, oldest first. It is valid until the next Add.
func (t *Tracker) Trail() []Readings { return t.trail }

// SinceWorkBegan returns the mean of the trail from its first work on, and the number of its rows.
func (t *Tracker) SinceWorkBegan() (mean Readings, rows int) {
	work := t.trail
	for len(work) > 1 && isIdle(&work[0], &t.Thresholds) {
		work = work[1:]
	}
	mean = meanOf(work)
	if t.latest.Basis == Coarse {
		mean.dropCounters()
	}
	return mean, len(work)
}

// firstWithin returns the position of the oldest row that is less than some seconds old.
func (t *Tracker) firstWithin(seconds, now float64) int {
	first := 0
	for first < len(t.times) && now-t.times[first] >= seconds {
		first++
	}
	return first
}

func (t *Tracker) diagnose(now float64) Diagnosis {
	first := max(t.firstWithin(WindowSeconds, now), len(t.trail)-WindowSeconds)
	window := t.trail[first:]
	d := Diagnosis{Unsteady: t.isUnsteady(window)}

	// Work that keeps starting and stopping is told by its mean. A single change is not.
	recent := t.trail[t.firstWithin(2*WindowSeconds, now):]
	rows := window
	if t.changes(window) == 1 && t.changes(recent) == 1 {
		rows = t.longerSide(window)
	}
	d.Mean = meanOf(rows)
	// One row without counters is a hiccup. After two, the older ones no longer speak for now.
	lastTwo := meanOf(window[max(0, len(window)-2):])
	if lastTwo.Basis() == Coarse {
		d.Mean.dropCounters()
	}
	d.Basis = d.Mean.Basis()
	d.Verdict = judge(&d.Mean, &t.Thresholds)
	d.Flags = flagsOf(&d.Mean, d.Verdict, t.stalls.stalled())
	return d
}

func (t *Tracker) isUnsteady(window []Readings) bool {
	hasGap, hasWork := false, false
	for i := range window {
		r := &window[i]
		hasGap = hasGap || r.below(r.kernelSignal(), t.Thresholds.Stall)
		hasWork = hasWork || r.reaches(r.kernelSignal(), t.Thresholds.Engine)
	}
	return hasGap && hasWork
}

// changes counts the starts and stops in some rows.
func (t *Tracker) changes(rows []Readings) int {
	count := 0
	for i := 1; i < len(rows); i++ {
		if isIdle(&rows[i], &t.Thresholds) != isIdle(&rows[i-1], &t.Thresholds) {
			count++
		}
	}
	return count
}

// longerSide returns the idle or the working rows of a window with one start or stop in it. The
// working rows next to the change cover only a part of their second, and are left out.
func (t *Tracker) longerSide(window []Readings) []Readings {
	starts := isIdle(&window[0], &t.Thresholds)
	change := 1
	for isIdle(&window[change], &t.Thresholds) == starts {
		change++
	}
	var idle, working []Readings
	if starts {
		idle = window[:change]
		working = window[change+1:]
		for len(working) > 1 && rises(&working[0], &working[1]) {
			working = working[1:]
		}
	} else {
		idle = window[change:]
		working = window[:change-1]
	}
	if len(working) >= len(idle) {
		return working
	}
	return idle
}

func rises(from, to *Readings) bool { return to.level() > rampFactor*from.level() }

func (t *Tracker) hold(d Diagnosis) {
	disagrees := d.Verdict != t.held.Verdict && d.Basis == t.held.Basis
	if disagrees && t.disagreed < patience && d.CouldBe(t.held.Verdict, &t.Thresholds) {
		d.Verdict = t.held.Verdict
		t.disagreed++
	} else {
		t.disagreed = 0
	}
	t.held = d
}
