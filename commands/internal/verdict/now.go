package verdict

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
)

const (
	// WindowSeconds is how much time one verdict is the mean of.
	WindowSeconds = 5
	// TrailSeconds is how far back the live screen looks for stalls, and draws its trail.
	TrailSeconds = 30
)

// Now says what limits a card in the last seconds of its track.
func Now(t *track.Track, limits *Thresholds) Diagnosis {
	recent, unsteady := recentWindow(t, limits)
	d := diagnose(t, t.Sum(recent), limits)
	d.Unsteady = unsteady

	// The last seconds of work that comes in bursts may lie wholly in one, or in a pause.
	trail := t.Last(TrailSeconds)
	if bursts := t.Stretches(trail, isBusy(limits)); len(bursts) > 0 {
		trail.From = bursts[0].From
		if FindStalls(t, trail, limits).KeepComing(limits) {
			d.Flags = append([]Flag{Stalled}, d.Flags...)
			d.cover(t, trail)
		}
	}
	return d
}

// Steady is [Now] for a screen, where a verdict must not flicker on a threshold: it keeps that of the
// last whole half minute as long as it is within reach.
func Steady(t *track.Track, limits *Thresholds) Diagnosis {
	d := Now(t, limits)
	end := math.Floor(t.Span().To/TrailSeconds) * TrailSeconds
	lasting := diagnose(t, t.Sum(track.Window{From: end - TrailSeconds, To: max(end, WindowSeconds)}), limits)
	if lasting.Basis == d.Basis && d.CouldBe(lasting.Verdict) {
		d.Verdict = lasting.Verdict
	}
	return d
}

func isBusy(limits *Thresholds) func(*track.Cell) bool {
	return func(c *track.Cell) bool { return c.Mean(track.Busy).Value >= limits.Idle }
}

// recentWindow is the last five seconds. If the load started or stopped once in them, their mean
// would describe neither side, so it is the longer side alone.
func recentWindow(t *track.Track, limits *Thresholds) (w track.Window, unsteady bool) {
	w = t.Last(WindowSeconds)
	busy := isBusy(limits)
	cells := t.Between(t.Last(2 * WindowSeconds))
	var changes []int
	for i := 1; i < len(cells); i++ {
		if busy(&cells[i]) != busy(&cells[i-1]) {
			changes = append(changes, i)
		}
	}
	unsteady = slices.ContainsFunc(changes, func(i int) bool { return cells[i].From > w.From })
	if len(changes) != 1 {
		return w, unsteady
	}
	change := &cells[changes[0]]
	// The working sample before a stop covers only a part of its second.
	before := track.Window{From: w.From, To: change.From}
	if !busy(change) {
		before.To = cells[changes[0]-1].From
	}
	if before.Seconds() > w.To-change.From+t.Interval()/2 {
		return before, unsteady
	}
	settled := change.From
	if busy(change) {
		settled += counterLag
	}
	w.From = max(w.From, min(settled, t.Span().To))
	return w, unsteady
}
