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
	length float64
}

// NewSpread sums up count lines of a length. It asks for one line at a time, so that they need
// not all be in memory.
func NewSpread(count int, line func(int) Line, length float64) Spread {
	values := make([][]float32, count)
	for i := range count {
		values[i] = resample(line(i), length)
	}
	return spreadOf(values, length)
}

// Without returns the spread of all lines but those at some positions.
func (s Spread) Without(positions []int) Spread {
	if len(positions) == 0 {
		return s
	}
	var rest [][]float32
	for i, values := range s.values {
		if !slices.Contains(positions, i) {
			rest = append(rest, values)
		}
	}
	return spreadOf(rest, s.length)
}

func spreadOf(values [][]float32, length float64) Spread {
	s := Spread{values: values, length: length}
	known := make([]float64, 0, len(values))
	for column := range columns {
		known = known[:0]
		for _, line := range values {
			if v := float64(line[column]); !math.IsNaN(v) {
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

// resample gives each column the line's mean over its time, where a value holds until the next point.
func resample(l Line, length float64) []float32 {
	var sums, covered [columns]float64
	for i := 1; i < len(l); i++ {
		value := l[i-1].Value
		if math.IsNaN(value) {
			continue
		}
		from := max(l[i-1].At, 0) * columns / length
		to := min(l[i].At*columns/length, columns)
		for column := int(from); float64(column) < to; column++ {
			overlap := min(to, float64(column+1)) - max(from, float64(column))
			sums[column] += overlap * value
			covered[column] += overlap
		}
	}
	values := make([]float32, columns)
	for column := range columns {
		values[column] = float32(sums[column] / covered[column]) // NaN where the line is not
	}
	return values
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
