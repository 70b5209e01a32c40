package summary

import (
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

// work is what a card did from its first sustained activity to its last.
type work struct {
	start, end float64
	samples    int
	// The time with readings before the work, and during it.
	startUp, observed float64
	vacant, vacantAt  float64 // the time between one job and the next, and when it first began
	busy              weighted
	stalls            stalls
	growth            growth

	startUpPeak, peak Figure // MiB
	verdicts          verdict.Totals
	host              hostcause.Finding
}

func (w *work) utilization() float64 { return w.busy.mean().Value }

// workFinder finds the work among a card's spans.
type workFinder struct {
	holder     holder // who must hold memory for activity to be the job's
	production int    // the first sample of production, or -1
	// oneJob means that the log is known to be of one job, which may free its memory now and then.
	oneJob bool
}

// burst is active spans in a row.
type burst struct {
	first, last int // positions among the spans
	samples     int
	start, end  float64
	busy        weighted
}

func (b *burst) length() float64 { return b.end - b.start }

// find returns nil if the card did no work.
func (f workFinder) find(spans []span) *work {
	level := f.usualLevel(spans)
	bursts := f.bursts(spans, activeShare*level)
	if len(bursts) == 0 || isNoise(spans, bursts, level) {
		return nil
	}
	usual := usualLength(bursts)
	for len(bursts) > 0 && isStartUp(spans, bursts, usual) {
		bursts = bursts[1:]
	}
	if len(bursts) == 0 {
		return nil
	}
	first := f.alignWithProduction(spans, bursts[0])
	last := bursts[len(bursts)-1].last
	isVacant := f.vacancyTest(spans, bursts, level)
	// Lighter work at the end is work too, if it lasts.
	for _, light := range f.bursts(spans, min(noiseUtilization, level/4)) {
		if light.last > last && light.samples >= 3 && !isVacant(&spans[light.last]) {
			last = light.last
		}
	}
	return measureWork(spans[:first], spans[first:last+1], isVacant)
}

// vacancyTest tells the spans in which one job had left the card and the next had not come.
func (f workFinder) vacancyTest(spans []span, bursts []burst, level float64) func(*span) bool {
	var held []vote
	for _, b := range bursts {
		for i := b.first; i <= b.last; i++ {
			held = append(held, vote{spans[i].used.high(), spans[i].busy.sum})
		}
	}
	usual := medianOf(held)
	return func(s *span) bool {
		return !f.oneJob && s.used.n > 0 && s.used.high() < vacantShare*usual && f.activity(s) < activeShare*level
	}
}

// activity is the span's utilisation, or 0 if that cannot be the job's.
func (f workFinder) activity(s *span) float64 {
	if s.kind.holder < f.holder || s.busy.weight == 0 {
		return 0
	}
	return s.busy.sum / s.busy.weight
}

// usualLevel is the median utilisation while the card does something. Hours of a desktop's 1% must
// not outvote a job, so it first looks at where most of the activity lies, to tell what is noise.
func (f workFinder) usualLevel(spans []span) float64 {
	var byActivity, bySettledTime, byTime []vote
	for i := range spans {
		if activity := f.activity(&spans[i]); activity >= leastUtilization {
			byActivity = append(byActivity, vote{activity, spans[i].busy.sum})
		}
	}
	noise := max(leastUtilization, min(noiseUtilization, medianOf(byActivity)/4))
	for i := range spans {
		v := vote{f.activity(&spans[i]), spans[i].busy.weight}
		if v.value < noise {
			continue
		}
		byTime = append(byTime, v)
		if i == 0 || spans[i].used.high() <= 1.01*spans[i-1].used.high() {
			bySettledTime = append(bySettledTime, v)
		}
	}
	if len(bySettledTime) == 0 {
		return medianOf(byTime)
	}
	return medianOf(bySettledTime)
}

// bursts lists the stretches at or above a utilisation. Time without readings does not end one.
func (f workFinder) bursts(spans []span, threshold float64) (bursts []burst) {
	threshold = max(threshold, leastUtilization)
	open := false
	for i := range spans {
		s := &spans[i]
		if s.busy.weight == 0 {
			continue
		}
		if f.activity(s) < threshold {
			open = false
			continue
		}
		if !open {
			bursts = append(bursts, burst{first: i, start: s.at})
			open = true
		}
		b := &bursts[len(bursts)-1]
		b.last = i
		b.end = s.end()
		b.samples += s.samples
		b.busy.merge(s.busy)
	}
	return bursts
}

// isNoise reports activity that is too slight and too rare to be work.
func isNoise(spans []span, bursts []burst, level float64) bool {
	active, all := 0, 0
	for _, b := range bursts {
		active += b.samples
	}
	for i := range spans {
		all += spans[i].utilization.n
	}
	rare := 4*active < all
	return rare && (level < noiseUtilization || active <= 2 && level < busyUtilization)
}

// usualLength is the length of the burst that a moment of activity is likely to be in.
func usualLength(bursts []burst) float64 {
	votes := make([]vote, len(bursts))
	for i, b := range bursts {
		votes[i] = vote{b.length(), b.busy.weight}
	}
	return medianOf(votes)
}

// isStartUp reports whether the first of the bursts belongs to loading, compiling or warming up.
func isStartUp(spans []span, bursts []burst, usual float64) bool {
	b := bursts[0]
	brief := b.length() <= briefSeconds || b.samples <= 2
	used := spans[b.last].used.high()
	if len(bursts) == 1 {
		return brief && onlyLoads(spans, b)
	}
	next := bursts[1]
	if !brief {
		middle := spans[(b.first+b.last)/2].used.high()
		fillsThroughout := middle > 1.1*spans[b.first].used.high() && used > 1.1*middle
		return fillsThroughout && b.length() < usual
	}
	stillFilling := spans[next.last].used.high() > memoryStep*used
	pause := next.start - b.end
	minor := b.length() < usual/4 && pause >= b.length()/2
	return stillFilling && b.length() <= usual || minor || onlyLoads(spans[:next.first], b)
}

// onlyLoads reports a slight burst that came with the memory, and was followed by a far longer rest.
func onlyLoads(spans []span, b burst) bool {
	if b.first == 0 {
		return false
	}
	const lookBack = 3 // spans; the memory is taken a moment before it is filled
	before := spans[max(b.first-lookBack, 0)].used.high()
	memoryCame := spans[b.last].used.high() > 1.25*before
	slight := b.samples <= 2 || b.busy.mean().Value < lightUse
	rest := spans[len(spans)-1].end() - b.end
	return memoryCame && slight && rest > 10*b.length()
}

// alignWithProduction makes the two views of a run agree where they differ by just the sample in
// which the work began, which is partly start-up.
func (f workFinder) alignWithProduction(spans []span, b burst) int {
	start := spans[b.first].first
	switch {
	case f.production == start+1 && b.first < b.last && spans[b.first+1].first == f.production:
		return b.first + 1
	case f.production == start-1 && b.first > 0 && spans[b.first-1].samples == 1 && f.activity(&spans[b.first-1]) >= 2*noiseUtilization:
		return b.first - 1
	}
	return b.first
}

func measureWork(before, during []span, isVacant func(*span) bool) *work {
	w := &work{start: during[0].at, end: during[len(during)-1].end(), growth: findGrowth(during)}
	var earlyUsed, used stat
	for i := range before {
		w.startUp += before[i].observed()
		earlyUsed.merge(&before[i].used)
	}
	var host hostcause.Means
	for i := range during {
		s := &during[i]
		if isVacant(s) {
			if w.vacant == 0 {
				w.vacantAt = s.at
			}
			w.vacant += s.observed()
			continue
		}
		w.samples += s.utilization.n
		w.observed += s.observed()
		w.busy.merge(s.busy)
		used.merge(&s.used)
		if s.stalls.longestAt >= w.start { // a pause that the work's first sample ended is start-up
			w.stalls.merge(&s.stalls)
		}
		if s.details != nil {
			w.verdicts.Merge(&s.details.verdicts)
			host.Merge(&s.details.host)
		}
	}
	if w.vacant > 0 {
		w.stalls = stalls{} // the pauses between the jobs are among them
	}
	w.startUpPeak = earlyUsed.highest()
	w.peak = used.highest()
	if cause := hostcause.Judge(&host, w.utilization()); cause.Evidence != nil {
		w.host = cause
	}
	return w
}
