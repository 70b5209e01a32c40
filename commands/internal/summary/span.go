package summary

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

// holder is who has memory on a card.
type holder uint8

const (
	nobody   holder = iota
	somebody        // also where the log does not tell
	theJob          // the one that was recorded
)

// kind is what the samples of a span have in common.
type kind struct {
	state  hang.State
	holder holder
}

// span is some samples in a row, or a gap. A sample stands for the time until the next.
type span struct {
	first, samples int     // first counts from the card's first sample
	at, seconds    float64 // likewise
	kind           kind

	weight      float64 // of all its samples, whatever they read
	busy, power weighted
	utilization stat
	active      int  // samples with any utilisation
	used        stat // MiB
	stalls      stalls

	details *details // nil while the log has given none
}

// stalls are the pauses that a card came back from. They belong to the span in which they ended.
type stalls struct {
	count            int
	seconds, longest float64
	longestAt        float64
}

// discount takes out the time between two jobs, which looked like stalls. If that could have been
// the longest of them, too little is left to speak of.
func (s *stalls) discount(vacant float64) {
	if vacant > s.longest/2 {
		*s = stalls{}
	}
	s.seconds = max(s.seconds-vacant, 0)
}

func (s *stalls) merge(other *stalls) {
	s.count += other.count
	s.seconds += other.seconds
	if other.longest > s.longest {
		s.longest = other.longest
		s.longestAt = other.longestAt
	}
}

func (s *span) detailed() *details {
	if s.details == nil {
		s.details = new(details)
	}
	return s.details
}

// absorb takes over the span that follows, and leaves that empty.
func (s *span) absorb(next *span) {
	if s.samples == 0 && s.seconds == 0 {
		s.first = next.first
		s.at = next.at
		s.kind = next.kind
	}
	if next.samples > s.samples {
		s.kind.state = next.kind.state
	}
	s.kind.holder = max(s.kind.holder, next.kind.holder)
	s.samples += next.samples
	s.active += next.active
	s.seconds += next.seconds
	s.weight += next.weight
	s.busy.merge(next.busy)
	s.power.merge(next.power)
	s.utilization.merge(&next.utilization)
	s.used.merge(&next.used)
	s.stalls.merge(&next.stalls)
	if next.details != nil {
		s.detailed().merge(next.details)
		*next.details = details{}
	}
	*next = span{details: next.details}
}

func (s *span) end() float64 { return s.at + s.seconds }

// observed is the seconds for which the span has a utilisation reading.
func (s *span) observed() float64 {
	if s.weight == 0 {
		return 0
	}
	// The weight is about the time of the samples, so the rest of the seconds is gaps.
	return min(s.seconds, s.weight) * s.busy.weight / s.weight
}

// Point is a short stretch of a card's log. It keeps the extremes, so that thinning loses no
// spike. NaN is unknown, and a gap in the log is a point with nothing known.
type Point struct {
	At, Seconds float32 // from the card's first sample; in samples if the log has no times

	UsedLow, UsedHigh                            float32 // MiB
	UtilizationLow, Utilization, UtilizationHigh float32
	Power                                        float32 // W

	SMActive, Tensor float32
	MemoryActivity   float32 // DRAM activity, or without counters the memory controller's

	// verdict is a position in [verdict.All] plus one, or 0. A name would make every point a third larger.
	verdict uint8
}

// Verdict returns the position in [verdict.All] of the commonest verdict, or -1 if there is none.
func (p Point) Verdict() int { return int(p.verdict) - 1 }

// pointsOf thins the spans to a number of points, and so uses them up.
func pointsOf(spans []span, most int) []Point {
	for len(spans) > most {
		spans = thin(spans)
	}
	points := make([]Point, len(spans))
	for i := range spans {
		points[i] = spans[i].point()
	}
	for i := 1; i < len(points); i++ {
		// A verdict is of several samples, and is kept with the first of them.
		if points[i].verdict == 0 && spans[i].details != nil {
			points[i].verdict = points[i-1].verdict
		}
	}
	return points
}

func (s *span) point() Point {
	d := s.details
	if d == nil {
		d = &details{}
	}
	p := Point{
		At:              float32(s.at),
		Seconds:         float32(s.seconds),
		UsedLow:         orNaN(s.used.lowest()),
		UsedHigh:        orNaN(s.used.highest()),
		UtilizationLow:  orNaN(s.utilization.lowest()),
		Utilization:     orNaN(s.busy.mean()),
		UtilizationHigh: orNaN(s.utilization.highest()),
		Power:           orNaN(s.power.mean()),
		SMActive:        orNaN(d.smActive.mean()),
		Tensor:          orNaN(d.tensor.mean()),
		MemoryActivity:  orNaN(d.memoryActivity.mean()),
	}
	if d.verdicts != (verdict.Totals{}) {
		tally, _ := d.verdicts.Tally()
		p.verdict = uint8(1 + slices.Index(verdict.All(), tally.Shares()[0].Verdict))
	}
	return p
}

func orNaN(f Figure) float32 {
	if !f.Known {
		return float32(math.NaN())
	}
	return float32(f.Value)
}
