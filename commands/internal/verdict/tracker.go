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
	zeros     int // seconds in a row with the counters at 0 under load
	stuck     bool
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
	r := t.read(s)
	t.trail, t.times = append(slices.Delete(t.trail, 0, old), r), append(slices.Delete(t.times, 0, old), at)
	for t.window = 0; t.window < min(len(t.times), WindowSeconds); t.window++ {
		if at.Sub(t.times[len(t.times)-1-t.window]) >= WindowSeconds*time.Second {
			break
		}
	}
	t.steady(t.Latest())
}

// read leaves out counters that are stuck at 0, as a card without GPM can print them. Working
// counters lag utilisation by up to two seconds, so after a pause that many zeros are true.
func (t *Tracker) read(s *smi.Sample) Readings {
	const lag = 2
	if t.zeros++; !zeroUnderLoad(s) {
		t.zeros = 0
	}
	t.stuck = t.zeros > lag || t.zeros > 0 && !slices.ContainsFunc(t.trail, func(r Readings) bool { return r[Engine].Value+r[SM].Value > 0 })
	r := Read(s)
	if t.stuck {
		r.dropCounters()
	}
	return r
}

// Stuck reports whether the latest counters were left out for reading 0 under load.
func (t *Tracker) Stuck() bool { return t.stuck }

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

// Run counts a card's samples by basis and verdict.
type Run struct{ counters, coarse Tally }

// Add counts one sample.
func (r *Run) Add(d Diagnosis) {
	if r.counters == nil {
		r.counters, r.coarse = Tally{}, Tally{}
	}
	if d.Basis == Counters {
		r.counters[d.Verdict]++
	} else {
		r.coarse[d.Verdict]++
	}
}

// Tally returns the counts on the basis that speaks for the run. Where that is the counters, the
// seconds in which they warmed up do not count. Counters that only ever say idle beside coarse
// signs of work are stuck at 0, and do not speak for it.
func (r *Run) Tally() (Tally, Basis) {
	const warmUp = 5 // samples
	idle, coarseWork := r.counters[Idle], -r.coarse[Idle]
	for _, n := range r.coarse {
		coarseWork += n
	}
	if len(r.counters) > 1 || len(r.counters) == 1 && (idle == 0 || coarseWork <= warmUp) {
		return r.counters, Counters
	}
	all := Tally{Idle: idle}
	for v, n := range r.coarse {
		all[v] += n
	}
	return all, Coarse
}
