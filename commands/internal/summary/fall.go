package summary

import "math"

// fall is a lasting drop in a card's utilisation.
type fall struct {
	at            float64 // from the card's first sample
	before, after float64 // %
}

// findFall looks for the moment that best parts the work into a busy time and a slow one.
func (g *GPU) findFall() (found fall, ok bool) {
	const leastDrop, leastShare = 20, 0.1 // points, and of the work on each side
	w := g.facts.work
	whole := g.utilizationBetween(w.start, w.end)
	least := max(briefSeconds, leastShare*whole.weight)
	var before weighted
	best := 0.0
	for _, p := range g.Timeline {
		if !p.isRead(w.start, w.end) {
			continue
		}
		after := weighted{sum: whole.sum - before.sum, weight: whole.weight - before.weight}
		drop := before.mean().Value - after.mean().Value
		// This is the part of the variance that the two means explain.
		score := drop * drop * before.weight * after.weight
		if min(before.weight, after.weight) >= least && drop >= leastDrop && score > best {
			best = score
			found = fall{at: float64(p.At), before: before.mean().Value, after: after.mean().Value}
		}
		before.add(float64(p.Utilization), float64(p.Seconds))
	}
	return found, found.before > lowUtilization
}

// utilizationBetween is as exact as the timeline is fine.
func (g *GPU) utilizationBetween(from, to float64) (utilization weighted) {
	for _, p := range g.Timeline {
		if p.isRead(from, to) {
			utilization.add(float64(p.Utilization), float64(p.Seconds))
		}
	}
	return utilization
}

// isRead reports whether the point has a utilisation, and begins between two times.
func (p Point) isRead(from, to float64) bool {
	return float64(p.At) >= from && float64(p.At) < to && !math.IsNaN(float64(p.Utilization))
}
