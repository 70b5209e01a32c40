package summary

import (
	"cmp"
	"math"
	"slices"
)

// Point is a short stretch of a card's run. It keeps the extremes, so that thinning loses no
// spike. NaN is unknown.
type Point struct {
	At                                           float32 // seconds from the start, or samples if the log has no times
	UsedLow, UsedHigh                            float32 // MiB
	UtilizationLow, Utilization, UtilizationHigh float32
	Power                                        float32 // W
}

// stretch is the readings of some samples in a row.
type stretch struct{ used, utilization, power stat }

func (s *stretch) merge(next stretch) {
	s.used.merge(next.used)
	s.utilization.merge(next.utilization)
	s.power.merge(next.power)
}

type bucket struct {
	stretch
	elapsed int64
	first   int // the number of its first sample
}

// timeline halves its resolution each time it is full.
type timeline struct {
	buckets []bucket
	doubled int // each bucket holds 1<<doubled samples
	end     int // the number of the first sample that needs a further bucket
}

const mostBuckets = 256

func (t *timeline) extend(elapsed int64) {
	if len(t.buckets) == mostBuckets {
		for i := range mostBuckets / 2 {
			t.buckets[i] = t.buckets[2*i]
			t.buckets[i].merge(t.buckets[2*i+1].stretch)
		}
		t.buckets, t.doubled = t.buckets[:mostBuckets/2], t.doubled+1
	}
	t.buckets = append(t.buckets, bucket{elapsed: elapsed, first: t.end})
	t.end += 1 << t.doubled
}

func (t *timeline) points(timed bool) []Point {
	compact := func(f Figure) float32 {
		if !f.Known {
			return float32(math.NaN())
		}
		return float32(f.Value)
	}
	points := make([]Point, len(t.buckets))
	for i, b := range t.buckets {
		points[i] = Point{
			float32(b.first), compact(b.used.lowest()), compact(b.used.highest()),
			compact(b.utilization.lowest()), compact(b.utilization.mean()), compact(b.utilization.highest()), compact(b.power.mean()),
		}
		if timed {
			points[i].At = float32(seconds(b.elapsed))
		}
	}
	return points
}

// growth is a steady rise of used memory.
type growth struct {
	mebibytes, seconds float64
}

// leakBetween looks for steady growth among the samples from first to last, or in their later half.
func (t *timeline) leakBetween(first, last int) growth {
	return cmp.Or(t.growthBetween(first, last), t.growthBetween((first+last)/2, last))
}

// growthBetween cuts the samples into parts and asks that the usual floor of each be clearly above
// that of the one before, which neither a warm-up that levels off, a single step nor a sawtooth does.
func (t *timeline) growthBetween(first, last int) (g growth) {
	const parts, leastSamples = 6, 18
	var buckets []bucket
	for _, b := range t.buckets {
		if b.first >= first && b.first+1<<t.doubled-1 <= last && b.used.n > 0 {
			buckets = append(buckets, b)
		}
	}
	if len(buckets) < leastSamples {
		return g
	}
	var floors, times [parts]float64
	for part := range parts {
		own := buckets[part*len(buckets)/parts : (part+1)*len(buckets)/parts]
		slices.SortStableFunc(own, func(a, b bucket) int { return cmp.Compare(a.used.low, b.used.low) })
		median := own[len(own)/2]
		floors[part], times[part] = median.used.low, seconds(median.elapsed)
	}
	// The first part may hold the end of the warm-up, so the rate comes from the others.
	rise := floors[parts-1] - floors[1]
	for part := 1; part < parts; part++ {
		if floors[part]-floors[part-1] <= rise/(parts-2)/3 {
			return g
		}
	}
	return growth{rise, times[parts-1] - times[1]}
}

// InGap reports whether a moment after the nth point of the timeline lies in a gap in the log.
func (g *GPU) InGap(n int, at float64) bool {
	perPoint := math.Ceil(float64(g.Samples) / float64(len(g.Timeline)))
	return g.signs.gaps.count > 0 && at-float64(g.Timeline[n].At) > (perPoint+3)*g.signs.gaps.interval
}
