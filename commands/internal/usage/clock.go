package usage

import (
	"slices"
	"time"
)

const (
	// longestReboot is how much longer the hole in a log may be than the samples that belong in it.
	longestReboot = time.Hour
	// A run at either end of a log is a wrong clock's if it is this many times its length from the
	// rest, and more than a week: an hour of real samples is kept up to six weeks away.
	strayRatio, strayGap = 1000, 7 * 24 * time.Hour
	// Much less will do where the log also went back in time.
	disorderRatio, disorderGap = 10, time.Hour
)

// wentBack is for a sample that is older than the one before it, and in the run before position next.
// If the runs from there on would fill the hole before the sample, the clock was ahead for them.
func (t *timeline) wentBack(next int) {
	t.stepsBack++
	end := slices.Index(t.runs, t.current) + 1
	landed := t.runs[next-1]
	start := next + slices.IndexFunc(t.runs[next:end], func(r *run) bool { return r.part == t.latest.part })
	if next > 1 && start >= next && landed.samples == 1 {
		spare := landed.from.Sub(t.runs[next-2].to) - t.current.to.Sub(t.runs[start].from)
		if spare >= 0 && spare <= longestReboot {
			t.drop(start, end)
			return
		}
	}
	landed.outOfOrder = true
	t.current.outOfOrder = true
}

// dropStrays leaves out the few samples that lie far before or after all the others, as those of a
// machine that boots in 1970 do. They would stretch a week's report over years. Samples of today are
// right, however long the machine was off.
func (t *timeline) dropStrays(now time.Time) {
	for i := 1; i < len(t.runs); i++ {
		early, late := t.runs[:i], t.runs[i:]
		gap := late[0].from.Sub(early[i-1].to)
		switch {
		case gap <= disorderGap:
			continue
		case areStray(early, late, gap, now):
			t.drop(0, i)
		case areStray(late, early, gap, now):
			t.drop(i, len(t.runs))
		default:
			continue
		}
		i = 0
	}
}

func areStray(runs, others []*run, gap time.Duration, now time.Time) bool {
	var length time.Duration
	outOfOrder := true
	for _, r := range runs {
		length += r.to.Sub(r.from)
		outOfOrder = outOfOrder && r.outOfOrder
		if length > gap/disorderRatio || now.Sub(r.to).Abs() < 24*time.Hour {
			return false
		}
	}
	isFar := gap > strayGap && length < gap/strayRatio
	return (isFar || outOfOrder) && 2*samplesIn(runs) < samplesIn(others)
}

func (t *timeline) drop(from, to int) {
	t.leftOut += samplesIn(t.runs[from:to])
	t.runs = slices.Delete(t.runs, from, to)
}

func samplesIn(runs []*run) (samples int) {
	for _, r := range runs {
		samples += r.samples
	}
	return samples
}
