package report

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at one card's memory.

// nearFull is the share of a card's memory that is one larger allocation from failing.
const nearFull = 0.95

// firstAt is when a signal first reached a value in the card's run.
func (c *Card) firstAt(s track.Signal, value float64) float64 {
	cells := c.Track.Between(track.Window{From: c.InUse.From, To: c.All.To})
	for i := range cells {
		if cells[i].High(s).Value >= value {
			return cells[i].From
		}
	}
	return c.All.From
}

// nearOOM is a note, since vLLM and JAX take nearly all of a card on purpose: 54 of 61 real runs that
// ended well came this close. It is a warning where the job then failed.
func (r *Run) nearOOM(c *Card) *claim {
	peak := c.InUse.High(smi.MemoryUsed).Value
	if c.Capacity() == 0 || peak < nearFull*c.Capacity() || r.memoryGrowth(c) != nil || r.diedOf(phases.GPUOutOfMemory) {
		return nil
	}
	found := &claim{id: NearOOM, severity: Note, weight: peak / c.Capacity(), brief: "came close to full"}
	found.at = c.firstAt(smi.MemoryUsed, nearFull*c.Capacity())
	found.figures = fmt.Sprintf(": %s, %s", words.GibibytesOf(c.Peak().Value, int64(c.Capacity()*mebibyte)), r.from(found.at))
	end := c.Track.Sum(track.Window{From: c.Held.To - briefWork, To: c.Held.To})
	switch own := c.Whole.High(smi.JobMemory).Value; {
	case r.Outcome == Failed && r.ExitSignal == "" && !r.Death.Known && end.High(smi.MemoryUsed).Value >= nearFull*c.Capacity():
		found.severity = Warning
		found.advice = "It was that full when the job failed, so the job may have run out of memory."
	case own > 0 && own < 0.9*peak:
		found.advice = "The job itself held at most " + gibibytes(own) + "."
	}
	return found
}

// Growth is a steady rise of memory.
type Growth struct {
	track.Window
	PerSecond, Reached float64 // MiB
}

// FindGrowth looks for a steady rise of a signal throughout a window, or else in its later half.
func FindGrowth(t *track.Track, s track.Signal, w track.Window) (Growth, bool) {
	if g, found := growthOver(t, s, w); found {
		return g, true
	}
	return growthOver(t, s, w.Part(1, 2))
}

// growthOver cuts a window into parts and asks that the floor of each be clearly above that of the one
// before, which neither a warm-up that levels off, a few steps nor a sawtooth does.
func growthOver(t *track.Track, s track.Signal, w track.Window) (Growth, bool) {
	const parts, leastSamples = 8, 2
	var floors [parts]float64
	var last track.Cell
	for part := range parts {
		last = t.Sum(w.Part(part, parts))
		if last.Samples < leastSamples || !last.Low(s).Known {
			return Growth{}, false
		}
		floors[part] = last.Low(s).Value
	}
	// The first part may hold the end of the warm-up, so the rate comes from the others.
	step := (floors[parts-1] - floors[1]) / (parts - 2)
	for part := 1; part < parts; part++ {
		if floors[part]-floors[part-1] <= max(step/3, 0) {
			return Growth{}, false
		}
	}
	g := Growth{Window: w, PerSecond: step * parts / w.Seconds(), Reached: last.High(s).Value}
	return g, w.Seconds() >= briefWork && step*parts >= max(phases.Noticeable, g.Reached/50)
}

// Describe gives the rate, and when a limit would be reached. A limit of 0 is not known.
func (g Growth) Describe(limit float64) string {
	rate := gibibytes(minute*g.PerSecond) + " a minute"
	if minute*g.PerSecond < 100 {
		rate = gibibytes(3600*g.PerSecond) + " an hour"
	}
	if limit == 0 {
		return rate
	}
	return rate + "; at that rate it would run out in another " + words.Duration(max(limit-g.Reached, 0)/g.PerSecond)
}

func (r *Run) memoryGrowth(c *Card) *claim {
	if c.Work == nil {
		return nil
	}
	g, found := FindGrowth(c.Track, smi.MemoryUsed, c.LongestSpell().Window)
	if !found {
		return nil
	}
	figures := ", over " + gibibytes(g.PerSecond*g.Seconds()) + " in all"
	if r.Model.Timed {
		figures = ", " + g.Describe(c.Capacity())
	}
	return &claim{
		id:       MemoryGrowth,
		severity: Warning,
		at:       g.From,
		weight:   g.PerSecond,
		brief:    "took steadily more memory",
		figures:  " " + r.from(g.From) + figures,
	}
}

func (r *Run) startUpPeak(c *Card) *claim {
	const excess = 1.1
	if c.Work == nil || c.Work.Samples < leastSamples || c.Work.From <= c.Held.From {
		return nil
	}
	startUp := c.Track.Sum(track.Window{From: c.Held.From, To: c.Work.From})
	early, later := startUp.High(smi.MemoryUsed).Value, c.Work.High(smi.MemoryUsed).Value
	if early < max(excess*later, later+phases.Noticeable) {
		return nil
	}
	return &claim{
		id:       StartUpPeak,
		severity: Note,
		at:       c.firstAt(smi.MemoryUsed, early),
		weight:   early,
		brief:    "needed more memory to start than to work",
		figures:  ": " + gibibytes(early) + " against " + gibibytes(later),
	}
}

// oversized is for a job that ended well, since another may never have reached its full size.
func (r *Run) oversized(c *Card) *claim {
	const tinyShare = 0.15 // of the card's memory: the smallest MIG instance or two would do
	if c.Work == nil || c.Work.Seconds() < minute || r.endedBadly() || !r.Peak.Known || float64(r.Peak.Value) >= tinyShare*c.Capacity()*mebibyte {
		return nil
	}
	// Work that fills the card's arithmetic or bandwidth needs the card, however little memory it takes.
	if c.utilization() >= r.limits.SM && c.tally[verdict.Underfilled] < c.Work.Seconds()/2 {
		return nil
	}
	return &claim{
		id:       Oversized,
		severity: Note,
		at:       c.Work.From,
		brief:    "had far more memory than the job needed",
		figures:  ": the peak was " + words.GibibytesOf(r.Peak.Value, int64(c.Capacity()*mebibyte)),
		advice:   "A smaller card, or a share of one, would hold it.",
	}
}
