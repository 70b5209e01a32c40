package verdict

import "github.com/gpu-toolbox/gpu/commands/internal/track"

// Stalls is the pauses in a card's work.
type Stalls struct {
	Count   int
	Seconds float64
	Longest track.Window
	// Between is how busy the card was outside of them, in percent.
	Between float64

	observed float64
}

// FindStalls looks at a window that begins with work.
func FindStalls(t *track.Track, w track.Window, limits *Thresholds) (s Stalls) {
	all := t.Sum(w)
	// A coarse cell of a long log holds its short pauses only as rests.
	rests, resting := all.Rests, all.Resting()
	kernels := all.KernelSeconds()
	isLow := func(c *track.Cell) bool { return c.Observed() > 0 && c.Mean(track.Busy).Value < limits.Stall }
	for _, pause := range t.Stretches(w, isLow) {
		if pause.Seconds() > TrailSeconds && pause.Mean(track.Busy).Value >= track.Noise {
			continue // a lighter stage of the work
		}
		s.Count++
		s.Seconds += pause.Observed()
		if pause.Seconds() > s.Longest.Seconds() {
			s.Longest = pause.Window
		}
		rests -= pause.Rests
		resting -= pause.Resting()
		kernels -= pause.KernelSeconds()
	}
	s.Count += int(rests)
	s.Seconds += max(resting, 0)
	s.observed = all.Observed()
	s.Between = 100 * kernels / max(s.observed-s.Seconds, 1e-9)
	return s
}

// Share is the part of the window that the card spent in them.
func (s Stalls) Share() float64 { return s.Seconds / max(s.observed, 1e-9) }

// KeepComing reports busy bursts with pauses between them.
func (s Stalls) KeepComing(limits *Thresholds) bool {
	const leastShare = 0.05 // checkpoints alone cost less
	return s.Count >= 2 && s.Seconds >= 2.5 && s.Share() >= leastShare && s.Between >= limits.SM
}
