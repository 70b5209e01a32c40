package summary

import (
	"github.com/gpu-toolbox/gpu/commands/internal/hang"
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
	noise             float64 // the standard error of the mean utilisation
	stalls            stalls
	growth            growth
	spun, spunAt      float64 // the time at about 100% with no sign of real work, and when it first began
	memoryActivity    weighted
	mayBeLoading      bool // it was brief, and memory was still being filled in its later half

	// earlier is what the card showed of other processes before the recorded job took memory.
	earlier struct{ used, utilization stat }

	startUpPeak, peak Figure // MiB
	verdicts          verdict.Totals
	host              *hostcause.Finding // nil without evidence
}

func (w *work) utilization() float64 { return w.busy.mean().Value }

// isLow reports work that waited much, and lasted long enough to say so.
func (w *work) isLow() bool {
	return w.samples >= leastSamples && !w.mayBeLoading && w.utilization() <= lowUtilization
}

// workFinder finds the work among a card's spans.
type workFinder struct {
	holder     holder // who must hold memory for activity to be the job's
	production int    // the first sample of production, or -1
	// oneJob means that the log is known to be of one job, which may free its memory now and then.
	oneJob  bool
	desktop float64 // see [desktopCeiling]
}

// find returns nil if the card did no work.
func (f workFinder) find(spans []span) *work {
	if !f.oneJob {
		f.desktop = desktopCeiling(spans)
	}
	level := f.usualLevel(spans)
	bursts := burstsOf(spans, f.activity, activeShare*level)
	if len(bursts) == 0 || isNoise(spans, bursts, level) || isOnlyLoading(spans, bursts) {
		return nil
	}
	usual := usualLength(burstsOf(spans, f.steadyActivity, activeShare*level))
	for len(bursts) > 0 && isStartUp(spans, bursts, usual) {
		bursts = bursts[1:]
	}
	if len(bursts) == 0 {
		return nil
	}
	first := f.alignWithProduction(spans, bursts[0])
	last := bursts[len(bursts)-1].last
	isVacant := f.vacancyTest(spans, bursts, level)
	// Lighter work at either end is work too, if it lasts.
	for _, light := range burstsOf(spans, f.activity, min(noiseUtilization, level/4)) {
		if light.first < first && isLightWork(spans[light.first:min(light.last+1, first)]) {
			first = light.first
		}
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

// activity is the utilisation of the span's active samples, or 0 if that cannot be the job's. A
// plain mean would lose rare bursts in a long log, whose spans hold many samples.
func (f workFinder) activity(s *span) float64 {
	if s.kind.holder < f.holder || s.active == 0 {
		return 0
	}
	activity := s.utilization.sum / float64(s.active)
	if s.used.n > 0 && s.used.high() < f.desktop && activity < lightUse {
		return 0
	}
	return activity
}

// steadyActivity is the least utilisation in the span, so that its bursts have no pauses hidden in them.
func (f workFinder) steadyActivity(s *span) float64 { return min(f.activity(s), s.utilization.low()) }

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
		activity := f.activity(&spans[i])
		if activity < noise {
			continue
		}
		v := vote{activity, spans[i].busy.sum / activity} // weighed by the time for which it was active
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
		if before[i].isEmpty() {
			earlyUsed = stat{} // that was another process's memory
		}
		earlyUsed.merge(&before[i].used)
		if before[i].kind.holder == somebody {
			w.earlier.used.merge(&before[i].used)
			w.earlier.utilization.merge(&before[i].utilization)
		}
	}
	var host hostcause.Means
	var levels []float64
	betweenJobs := false
	for i := range during {
		s := &during[i]
		// The next job's start-up is no more waiting than the time before it came.
		betweenJobs = isVacant(s) || betweenJobs && s.utilization.high() < activeShare*w.utilization()
		if betweenJobs {
			if w.vacant == 0 {
				w.vacantAt = s.at
			}
			w.vacant += s.observed()
			continue
		}
		w.samples += s.utilization.n
		w.observed += s.observed()
		w.busy.merge(s.busy)
		if level := s.busy.mean(); level.Known {
			levels = append(levels, level.Value)
		}
		used.merge(&s.used)
		if s.stalls.longestAt >= w.start { // a pause that the work's first sample ended is start-up
			w.stalls.merge(&s.stalls)
		}
		if s.kind.state == hang.Spinning {
			if w.spun == 0 {
				w.spunAt = s.at
			}
			w.spun += s.observed()
		}
		if s.details != nil {
			w.memoryActivity.merge(s.details.memoryActivity)
			w.verdicts.Merge(&s.details.verdicts)
			host.Merge(&s.details.host)
		}
	}
	w.mayBeLoading = w.end-w.start <= loadingSeconds && lastFilled(during) > (w.start+w.end)/2
	w.noise = standardError(levels)
	w.stalls.discount(w.vacant)
	w.startUpPeak = earlyUsed.highest()
	w.peak = used.highest()
	if cause := hostcause.Judge(&host, w.utilization()); cause.Evidence != nil {
		w.host = new(cause)
	}
	return w
}
