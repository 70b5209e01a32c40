package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// TrailSeconds is how far back the trail goes.
	TrailSeconds = 30
	// WindowSeconds is how much of it the verdict is the mean of.
	WindowSeconds = 5

	// A verdict that would still hold with the thresholds this much off is kept,
	margin = 0.06
	// until the rules have disagreed with it for this many seconds in a row.
	patience = 15
)

// Tracker follows one card, and keeps its verdict from flickering on a threshold.
type Tracker struct {
	Thresholds Thresholds

	trail     []Readings
	times     []time.Time
	window    int
	held      Diagnosis
	disagreed int
}

// Add takes the card's next sample. The trail has about one a second, so faster ones are passed
// over; a sample without a time is taken to come a second after the last.
func (t *Tracker) Add(s *smi.Sample) {
	at := s.Time
	if n := len(t.times); n > 0 {
		if at.IsZero() {
			at = t.times[n-1].Add(time.Second)
		}
		if step := at.Sub(t.times[n-1]); step >= 0 && step < 800*time.Millisecond {
			return
		}
	}
	old := 0
	for old < len(t.times) && (len(t.times)-old >= TrailSeconds || at.Sub(t.times[old]).Abs() >= TrailSeconds*time.Second) {
		old++
	}
	t.trail, t.times = append(slices.Delete(t.trail, 0, old), Read(s)), append(slices.Delete(t.times, 0, old), at)
	for t.window = 0; t.window < min(len(t.times), WindowSeconds); t.window++ {
		if at.Sub(t.times[len(t.times)-1-t.window]) >= WindowSeconds*time.Second {
			break
		}
	}
	t.steady(t.Latest())
}

func (t *Tracker) steady(d Diagnosis) {
	holds := func(factor float64) bool {
		return Judge(t.trail, t.window, t.Thresholds.scaled(factor)).Verdict == t.held.Verdict
	}
	if d.Verdict != t.held.Verdict && d.Basis == t.held.Basis && t.disagreed < patience && (holds(1-margin) || holds(1+margin)) {
		d.Verdict = t.held.Verdict
		t.disagreed++
	} else {
		t.disagreed = 0
	}
	t.held = d
}

// Latest is what the rules say now, with no regard to what they said before.
func (t *Tracker) Latest() Diagnosis { return Judge(t.trail, t.window, t.Thresholds) }

// Steady is the diagnosis to show over time.
func (t *Tracker) Steady() Diagnosis { return t.held }

// Trail returns the recent seconds, oldest first. It is valid until the next Add.
func (t *Tracker) Trail() []Readings { return t.trail }

// Tally counts samples by verdict.
type Tally map[Verdict]int

// Share is the part of a run spent under one verdict.
type Share struct {
	Verdict Verdict `json:"verdict"`
	Percent float64 `json:"share_pct"`
}

// Shares lists the verdicts that occurred, the commonest first.
func (t Tally) Shares() []Share {
	total := 0
	for _, n := range t {
		total += n
	}
	shares := []Share{}
	for _, v := range All() {
		if t[v] > 0 {
			shares = append(shares, Share{v, 100 * float64(t[v]) / float64(total)})
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Percent, a.Percent) })
	return shares
}
