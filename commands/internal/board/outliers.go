package board

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
)

// markOutliers points out busy cards that differ from a clear majority of the others. Verdicts on
// different bases are not comparable.
func markOutliers(statuses []Status) {
	const apart = 25 // points of SM activity
	for i := range statuses {
		s := &statuses[i]
		busy := func(other Status) bool {
			return other.Basis == s.Basis && other.Verdict != verdict.Idle && !other.Stale && !other.NotOwn &&
				(other.Verdict != verdict.Unknown || other.Basis == verdict.Coarse)
		}
		peers, activity := verdict.Tally{}, []float64{}
		for j, other := range statuses {
			if j != i && busy(other) {
				peers[other.Verdict]++
				activity = append(activity, other.smActive)
			}
		}
		if !busy(*s) || len(activity) < 2 {
			continue
		}
		slices.Sort(activity)
		usual, median := peers.Shares()[0].Verdict, activity[len(activity)/2]
		switch {
		case 2*peers[usual] <= len(activity)+1: // no majority, counting this card
		case usual != s.Verdict && usual == verdict.Unknown:
			s.Differs = fmt.Sprintf("%d other cards are fully busy", peers[usual])
		case usual != s.Verdict:
			s.Differs = fmt.Sprintf("%d other busy cards are %s", peers[usual], usual)
		case math.Abs(s.smActive-median) >= apart && math.Abs(s.smActive-activity[(len(activity)-1)/2]) >= apart:
			s.Differs = fmt.Sprintf("SMs at %.0f%%, against %.0f%% on the other busy cards", s.smActive, median)
		}
	}
}
