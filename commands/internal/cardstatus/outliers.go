package cardstatus

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

const (
	// leastPeers is how many other cards it takes to say what is usual.
	leastPeers = 2
	// farApart is the difference in SM activity, in points, that stands out under the same verdict.
	farApart = 25
)

// markOutliers points out working cards that differ from a clear majority of the others. Verdicts
// on different bases are not comparable.
func markOutliers(statuses []Status) {
	groups := map[verdict.Basis][]*Status{}
	for i := range statuses {
		if s := &statuses[i]; s.isComparable() {
			groups[s.Basis] = append(groups[s.Basis], s)
		}
	}
	for _, group := range groups {
		if len(group) > leastPeers {
			markOutliersAmong(group)
		}
	}
}

// isComparable includes a coarse unknown, which is a card that has a kernel most of the time.
func (s *Status) isComparable() bool {
	if s.Stale || s.NotUsedByJob || s.Verdict == verdict.Idle {
		return false
	}
	return s.Verdict != verdict.Unknown || s.Basis == verdict.Coarse
}

func markOutliersAmong(group []*Status) {
	tally := verdict.Tally{}
	activity := make([]float64, len(group))
	for i, s := range group {
		tally[s.Verdict]++
		activity[i] = s.smActive()
	}
	usual := tally.Shares()[0].Verdict
	if 2*tally[usual] <= float64(len(group)) {
		return
	}
	slices.Sort(activity)
	median := activity[len(activity)/2]
	lowerMedian := activity[(len(activity)-1)/2]
	for _, s := range group {
		// Like cards can fall on either side of a threshold.
		unusual := s.Verdict != usual && !s.diagnosis.CouldBe(usual)
		distance := min(math.Abs(s.smActive()-median), math.Abs(s.smActive()-lowerMedian))
		switch {
		case unusual && usual == verdict.Unknown:
			s.Differs = fmt.Sprintf("%.0f other cards have a kernel most of the time", tally[usual])
		case unusual:
			s.Differs = fmt.Sprintf("%.0f other cards are %s", tally[usual], usual.Phrase())
		case distance >= farApart:
			s.Differs = fmt.Sprintf("its SMs are at %.0f%%, against %.0f%% on the other working cards", s.smActive(), median)
		}
	}
}
