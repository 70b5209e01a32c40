package verdict

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
)

// counterLag is the seconds by which the counters of an H200 followed its utilisation.
const counterLag = 3

// Slice is some seconds of a card's work, with their verdict.
type Slice struct {
	track.Window
	Verdict Verdict

	judged   track.Cell
	observed float64 // seconds
}

// Divide judges a window of a track. A pause of some seconds is idle, and the rest is judged about
// five seconds at a time, or a cell at a time where those are longer.
func Divide(t *track.Track, w track.Window, limits *Thresholds) (all []Slice) {
	const shortestPause = 1.5 // seconds
	from := w.From
	for _, pause := range t.Stretches(w, func(c *track.Cell) bool { return c.Active() == 0 && c.Mean(track.Busy).Known }) {
		if pause.Seconds() >= shortestPause {
			all = append(all, divideBurst(t, track.Window{From: from, To: pause.From}, limits)...)
			all = append(all, Slice{pause.Window, Idle, pause, pause.Observed()})
			from = pause.To
		}
	}
	if from < w.To || len(all) == 0 {
		all = append(all, divideBurst(t, track.Window{From: from, To: w.To}, limits)...)
	}
	return slices.DeleteFunc(all, func(s Slice) bool { return s.observed == 0 && w.Seconds() > 0 })
}

// divideBurst judges work that has no pause in it.
func divideBurst(t *track.Track, w track.Window, limits *Thresholds) (all []Slice) {
	from := w.From
	judgeUntil := func(to float64) {
		s := Slice{Window: track.Window{From: from, To: to}}
		s.judged = t.Sum(s.Window)
		s.observed = s.judged.Observed()
		if from == w.From && s.judged.HasCounters() && s.Seconds() > 1 {
			s.judged = t.Sum(track.Window{From: min(from+counterLag, to-1), To: to})
		}
		r := Read(t, &s.judged, limits)
		s.Verdict = judge(&r, limits)
		all = append(all, s)
		from = to
	}
	cells := t.Between(w)
	for i := range cells {
		if to := cells[i].To; to-from >= WindowSeconds-0.5 && w.To-to >= WindowSeconds/2 {
			judgeUntil(to)
		}
	}
	judgeUntil(w.To)
	return all
}

// Review says what limited a card over a window: the commonest verdict other than idle, with the
// readings of the time under it.
func Review(t *track.Track, w track.Window, limits *Thresholds) (Diagnosis, Tally) {
	parts := Divide(t, w, limits)
	tally := TallyOf(parts)
	main := Idle
	for _, share := range slices.Backward(tally.Shares()) {
		if share.Verdict != Idle {
			main = share.Verdict
		}
	}
	var under track.Cell
	for i := range parts {
		if parts[i].Verdict == main {
			under.Absorb(&parts[i].judged)
		}
	}
	d := diagnose(t, under, limits)
	if len(parts) == 0 {
		return d, tally
	}
	d.Verdict = main
	d.cover(t, w)
	if main == Unknown && d.Overall.below(Utilization, limits.Fed) {
		d.Verdict = Starved // bursts that cannot be judged still show, with their pauses, that the card waits
		d.Mean = d.Overall
	}
	d.Flags = flagsOf(&d.Overall)
	if FindStalls(t, w, limits).KeepComing(limits) {
		d.Flags = append([]Flag{Stalled}, d.Flags...)
	}
	return d, tally
}

// BasisOf says what the verdicts of a cell can rest on.
func BasisOf(t *track.Track, c *track.Cell, limits *Thresholds) Basis {
	r := Read(t, c, limits)
	return r.Basis()
}

// Tally counts seconds by verdict.
type Tally map[Verdict]float64

// TallyOf adds up some slices.
func TallyOf(parts []Slice) Tally {
	const least = 1e-9 // a lone sample has no length
	tally := Tally{}
	for i := range parts {
		tally[parts[i].Verdict] += max(parts[i].observed, least)
	}
	return tally
}

// Share is the part of a run spent under one verdict.
type Share struct {
	Verdict Verdict `json:"verdict"`
	Percent float64 `json:"share_pct"`
}

// Shares lists the verdicts that occurred, the commonest first.
func (t Tally) Shares() []Share {
	total := 0.0
	for _, v := range slices.Sorted(maps.Keys(t)) {
		total += t[v]
	}
	shares := []Share{}
	for _, v := range verdicts {
		if t[v] > 0 {
			shares = append(shares, Share{v, math.Round(1e5*t[v]/total) / 1e3})
		}
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Percent, a.Percent) })
	return shares
}
