package summary

import (
	"cmp"
	"slices"
)

// growth is a steady rise of used memory.
type growth struct {
	mebibytes, seconds float64
	since              float64
	reached            float64 // MiB, at the end
}

// findGrowth looks for steady growth throughout the work, or else in its later half.
func findGrowth(spans []span) growth {
	start := spans[0].at
	end := spans[len(spans)-1].end()
	return cmp.Or(growthBetween(spans, start, end), growthBetween(spans, (start+end)/2, end))
}

// growthBetween cuts a time into parts and asks that the usual floor of each be clearly above that
// of the one before, which neither a warm-up that levels off, a single step nor a sawtooth does.
func growthBetween(spans []span, start, end float64) growth {
	const parts = 6
	var floors, times [parts]float64
	width := (end - start) / parts
	for part := range parts {
		from := start + float64(part)*width
		typical, ok := typicalSpan(spans, from, from+width)
		if !ok {
			return growth{}
		}
		floors[part] = typical.used.low()
		times[part] = typical.at
	}
	// The first part may hold the end of the warm-up, so the rate comes from the others.
	rise := floors[parts-1] - floors[1]
	leastStep := max(rise/(parts-2)/3, 0)
	for part := 1; part < parts; part++ {
		if floors[part]-floors[part-1] <= leastStep {
			return growth{}
		}
	}
	return growth{mebibytes: rise, seconds: times[parts-1] - times[1], since: start, reached: spans[len(spans)-1].used.high()}
}

// typicalSpan returns the span with the median floor of memory among those that begin within a time.
func typicalSpan(spans []span, from, to float64) (*span, bool) {
	const least = 3
	position := func(at float64) int {
		i, _ := slices.BinarySearchFunc(spans, at, func(s span, at float64) int { return cmp.Compare(s.at, at) })
		return i
	}
	spans = spans[position(from):position(to)]
	var floors []vote
	for i := range spans {
		if spans[i].used.n > 0 {
			floors = append(floors, vote{spans[i].used.low(), spans[i].weight})
		}
	}
	if len(floors) < least {
		return nil, false
	}
	floor := medianOf(floors)
	at := slices.IndexFunc(spans, func(s span) bool { return s.used.n > 0 && s.used.low() == floor })
	return &spans[at], true
}
