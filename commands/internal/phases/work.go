package phases

import (
	"cmp"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// Work is sustained over this many seconds, or over fewSamples if those take longer.
	sustained  = 15
	fewSamples = 3
	// Activity is no work unless it has this many seconds of kernels, or fills half of the job's time.
	// Real blips on a desktop came to 0.7, and loading a model's weights to 0.5.
	leastKernelSeconds = 2
	// A card that is busy for a smaller percentage of the time takes no part in the work.
	leastBusy = 1
	// A warm-up takes fewer seconds than this: vLLM's have about 10 of kernels, in 20.
	longWarmUp = 60
	// Before most of the memory is taken, only this percentage is work. Ollama ran at 75% for 22 s, and
	// then loaded a model of twice the size.
	hardWork = 70
)

// level is how busy a job's cards were in one moment, in percent.
type level struct {
	track.Window
	least, mean, most float64
	used              float64 // MiB on all of them
	observed          int     // cards
}

// levels leaves out the time in which no card was observed. In a standstill, the states that
// are waiting count as rest.
func (r *Run) levels(standstills []Standstill, isWaiting func(track.State) bool) (levels []level) {
	for w, cells := range r.moments() {
		l := level{Window: w, least: 100}
		middle := (w.From + w.To) / 2
		for len(standstills) > 0 && standstills[0].To < middle {
			standstills = standstills[1:]
		}
		standsStill := len(standstills) > 0 && standstills[0].From < middle
		for i, cell := range cells {
			busy := cell.Mean(track.Busy)
			if !busy.Known || cell.State() == track.Unobserved {
				continue
			}
			if held := r.Members[i].Held; standsStill && isWaiting(cell.State()) || middle < held.From || middle > held.To {
				busy.Value = 0
			}
			l.least = min(l.least, busy.Value)
			l.most = max(l.most, busy.Value)
			l.mean += busy.Value
			l.used += cell.High(smi.MemoryUsed).Value
			l.observed++
		}
		if l.observed > 0 {
			l.mean /= float64(l.observed)
			levels = append(levels, l)
		}
	}
	return levels
}

// findWork goes by the least busy card, since a warm-up reads 15% on one card and 45% on its peer.
// Work reaches from the first moment near the usual level from which the next 15 s average half of it,
// to the last such moment. On real vLLM runs that is within a few seconds of the job's own timer.
func (r *Run) findWork() (work track.Window, found bool) {
	levels := r.levels(r.Standstills, track.State.IsActive) // a rare dip in a hang is no work
	s := search{span: max(sustained, fewSamples*r.Interval), pace: paceOf(levels)}
	s.usual = s.median(levels, func(i int) float64 { return meanOver(levels[i:], s.pace, s.span) })
	s.usualMemory = s.median(levels, func(i int) float64 { return levels[i].used })
	backward := slices.Clone(levels)
	slices.Reverse(backward)
	first := s.start(levels)
	last := max(len(levels)-1-s.start(backward), first)
	if s.usual == 0 || first == len(levels) {
		return work, false
	}
	levels = levels[first : last+1]
	work = levels[0].With(levels[len(levels)-1].Window)
	kernels := kernelSeconds(levels, func(l *level) float64 { return l.most })
	mean := meanOver(levels, s.pace, work.Seconds())
	enough := kernels >= max(leastKernelSeconds, r.Interval/2)
	steady := work.Seconds() >= r.Held().Seconds()/2 && mean >= track.Noise
	// A real job at 5% took its memory in its first seconds, and so only what comes later shows loading.
	onlyLoads := kernels < longWarmUp && mean < 2*track.Noise && backward[0].used > 1.05*levels[len(levels)/2].used
	return work, (enough || steady) && !onlyLoads
}

// search is what work looks like in one run.
type search struct {
	pace               pace
	span               float64 // seconds
	usual, usualMemory float64
}

// start returns the position at which the work begins, or the number of levels.
func (s search) start(levels []level) int {
	first := 0
	for ; first < len(levels); first++ {
		l := &levels[first]
		enough := s.usual / 2
		if !s.isLoaded(l) {
			enough = hardWork
		}
		if s.pace(l) >= s.usual*2/3 && meanOver(levels[first:], s.pace, s.span) >= enough {
			break
		}
	}
	for first > 0 && first < len(levels) && s.pace(&levels[first-1]) >= s.usual/3 {
		first--
	}
	return s.longActivity(levels[:first])
}

func (s search) isLoaded(l *level) bool { return l.used >= 0.75*s.usualMemory }

// median returns the value of a figure below which half of all the kernels ran.
func (s search) median(levels []level, figure func(position int) float64) float64 {
	type part struct{ value, kernels float64 }
	var parts []part
	for i := range levels {
		if s.pace(&levels[i]) > 0 {
			parts = append(parts, part{figure(i), kernelSeconds(levels[i:i+1], s.pace)})
		}
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.value, b.value) })
	left := kernelSeconds(levels, s.pace) / 2
	for _, p := range parts {
		left -= p.kernels
		if left <= 0 {
			return p.value
		}
	}
	return 0
}

// pace picks the figure of a moment that the work is found by.
type pace func(*level) float64

// paceOf falls back on the mean where the cards do not move in lockstep, as when some never work or
// each has its turn.
func paceOf(levels []level) pace {
	least := func(l *level) float64 { return l.least }
	mean := func(l *level) float64 { return l.mean }
	if kernelSeconds(levels, least) >= kernelSeconds(levels, mean)/2 {
		return least
	}
	return mean
}

func kernelSeconds(levels []level, of pace) (seconds float64) {
	for i := range levels {
		seconds += levels[i].Seconds() * of(&levels[i]) / 100
	}
	return seconds
}

// meanOver returns the mean of the first seconds of some levels.
func meanOver(levels []level, of pace, seconds float64) float64 {
	var sum, covered float64
	for i := 0; i < len(levels) && covered < seconds; i++ {
		length := min(levels[i].Seconds(), seconds-covered)
		sum += length * of(&levels[i])
		covered += length
	}
	return sum / covered
}

// longActivity returns where the first activity begins that is too long for a warm-up: a minute of it
// without a break, however light, or a minute of kernels on any card, as on the ranks that outlast one
// that died. If there is none it returns the number of levels.
func (s search) longActivity(levels []level) int {
	first := 0
	var kernels, unbroken, pause float64
	for i := range levels {
		l := &levels[i]
		unbroken += l.Seconds()
		if s.pace(l) < track.Noise || !s.isLoaded(l) {
			unbroken = 0
		}
		if l.most < track.Noise {
			pause += l.Seconds()
			continue
		}
		if kernels == 0 || pause >= s.span {
			first = i
			kernels = 0
		}
		pause = 0
		kernels += l.Seconds() * l.most / 100
		if max(kernels, unbroken) >= longWarmUp && l.With(levels[first].Window).Seconds() >= s.span {
			return first
		}
	}
	return len(levels)
}
