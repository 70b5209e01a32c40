package summary

// splitTime takes the mean over the run's cards. A run without any has only time that was seen
// to be idle, or was not seen.
func (r *Run) splitTime() *TimeSplit {
	if !r.Duration.Known {
		return nil
	}
	cards := r.Cards
	if len(cards) == 0 {
		cards = r.Others
	}
	var mean TimeSplit
	share := 1 / float64(len(cards))
	for _, g := range cards {
		t := r.splitOf(g)
		mean.StartUp += share * t.StartUp
		mean.Working += share * t.Working
		mean.Waiting += share * t.Waiting
		mean.Hung += share * t.Hung
		mean.Tail += share * t.Tail
		mean.Unobserved += share * t.Unobserved
	}
	for _, part := range []*float64{&mean.StartUp, &mean.Working, &mean.Waiting, &mean.Hung, &mean.Tail, &mean.Unobserved} {
		*part = rounded(*part)
	}
	return &mean
}

func (r *Run) splitOf(g *GPU) (t TimeSplit) {
	f := &g.facts
	// Logs begin and end a moment apart, which is not worth calling unobserved.
	var before, after float64
	// A card that one job has left, or the next has not reached, was seen to be empty.
	if f.observed > 0 && g.Offset <= r.slack() {
		before = g.begin()
	}
	if g.hasLeft() || f.observed > 0 && f.health.unreadable.samples == 0 && r.length-g.end() <= r.slack() {
		after = r.length - g.end()
	}
	t.Unobserved = max(r.length-before-f.observed-after, 0)

	w := f.work
	if r.isStillLoading(g) {
		t.StartUp = before + f.observed + after
		return t
	}
	if w == nil {
		t.Waiting = before + f.observed + after
		return t
	}
	t.StartUp = before + w.startUp
	during := w.observed
	rest := max(f.observed-w.startUp-w.observed, 0)
	if w.end >= f.length-1e-6 && !g.hasLeft() {
		during += after
	} else {
		rest += after
	}
	t.Working = during * w.utilization() / 100
	t.Waiting = during - t.Working
	if r.hang != nil && r.hang.cards[g] {
		stoppedEarlier := r.hang.since - (g.Offset + w.end)
		afterHang := r.length - r.hang.until
		t.Tail = min(max(stoppedEarlier, 0)+afterHang, rest)
		t.Hung = rest - t.Tail
	} else {
		t.Tail = rest
	}
	return t
}
