package chart

import (
	"cmp"
	"math"
	"slices"
)

const (
	columns = 250 // about four pixels each on a wide window

	// An outlier lies this share of the axis away from the median, on average, and this many times
	// as far as the typical line does. The second keeps noise from making outliers.
	outlierShare = 0.03
	outlierRatio = 3
)

// Spread is many lines in brief. All of its own have the same times and breaks.
type Spread struct {
	Low, P10, Median, P90, High Line
	Mean                        Line

	values [][]float32 // by line, then by column; NaN where the line has none
}

// NewSpread sums up count lines of a length. It asks for one line at a time, so that they need
// not all be in memory.
func NewSpread(count int, line func(int) Line, length float64) Spread {
	s := Spread{values: make([][]float32, count)}
	for i := range count {
		s.values[i] = resample(line(i), length)
	}
	known := make([]float64, 0, count)
	for column := range columns {
		known = known[:0]
		for _, values := range s.values {
			if v := float64(values[column]); !math.IsNaN(v) {
				known = append(known, v)
			}
		}
		slices.Sort(known)
		at := (float64(column) + 0.5) * length / columns
		s.Low = append(s.Low, Point{at, quantile(known, 0)})
		s.P10 = append(s.P10, Point{at, quantile(known, 0.1)})
		s.Median = append(s.Median, Point{at, quantile(known, 0.5)})
		s.P90 = append(s.P90, Point{at, quantile(known, 0.9)})
		s.High = append(s.High, Point{at, quantile(known, 1)})
		s.Mean = append(s.Mean, Point{at, mean(known)})
	}
	return s
}

// resample gives each column the mean of the line's points in it, or else the line's height there.
func resample(l Line, length float64) []float32 {
	values := make([]float32, columns)
	width := length / columns
	next := 0
	for column := range columns {
		end := float64(column+1) * width
		sum, count := 0.0, 0.0
		for ; next < len(l) && l[next].At <= end; next++ {
			if !math.IsNaN(l[next].Value) {
				sum += l[next].Value
				count++
			}
		}
		if count == 0 && next > 0 && next < len(l) {
			values[column] = float32(between(l[next-1], l[next], end-width/2))
		} else {
			values[column] = float32(sum / count) // NaN outside the line
		}
	}
	return values
}

func between(a, b Point, at float64) float64 {
	return a.Value + (b.Value-a.Value)*(at-a.At)/(b.At-a.At)
}

func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	return sorted[int(math.Round(q*float64(len(sorted)-1)))]
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// Outliers returns the positions of at most so many lines that stand apart, the farthest first.
// Top is the height of the axis.
func (s Spread) Outliers(most int, top float64) []int {
	distances := make([]float64, len(s.values))
	for i := range s.values {
		distances[i] = s.distance(i)
	}
	typical := quantile(slices.Sorted(slices.Values(distances)), 0.5)
	var outliers []int
	for i, distance := range distances {
		if distance > outlierShare*top && distance > outlierRatio*typical {
			outliers = append(outliers, i)
		}
	}
	slices.SortStableFunc(outliers, func(a, b int) int { return cmp.Compare(distances[b], distances[a]) })
	return outliers[:min(len(outliers), most)]
}

// distance is how far a line lies from the median on average. Where it has no value, as after a rank
// has stopped, it is as far away as if it were at zero.
func (s Spread) distance(line int) float64 {
	sum := 0.0
	for column, v := range s.values[line] {
		median := s.Median[column].Value
		switch {
		case math.IsNaN(median):
		case math.IsNaN(float64(v)):
			sum += median
		default:
			sum += math.Abs(float64(v) - median)
		}
	}
	return sum / columns
}
