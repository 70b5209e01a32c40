package summary

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// stat is the count, sum and extremes of some readings, none of which is negative.
type stat struct {
	n   int
	sum float64
	// Such floats sort as their bits do, and integers compare without a branch. That matters on
	// every row, since noisy readings make branches hard to predict. The lowest is kept inverted, so
	// that the zero value is ready for use.
	highBits, lowBitsInverted uint64
}

func (s *stat) add(v float64) {
	const sign = 1 << 63 // of a negative zero
	bits := math.Float64bits(v) &^ sign
	s.highBits = max(s.highBits, bits)
	s.lowBitsInverted = max(s.lowBitsInverted, ^bits)
	s.n++
	s.sum += v
}

func (s *stat) addKnown(v Figure) {
	if v.Known {
		s.add(v.Value)
	}
}

func (s *stat) merge(other *stat) {
	s.highBits = max(s.highBits, other.highBits)
	s.lowBitsInverted = max(s.lowBitsInverted, other.lowBitsInverted)
	s.n += other.n
	s.sum += other.sum
}

// Without any reading, high is 0 and low is NaN.
func (s *stat) high() float64 { return math.Float64frombits(s.highBits) }
func (s *stat) low() float64  { return math.Float64frombits(^s.lowBitsInverted) }

func (s *stat) mean() Figure    { return figureIf(s.n > 0, s.sum/float64(s.n)) }
func (s *stat) lowest() Figure  { return figureIf(s.n > 0, s.low()) }
func (s *stat) highest() Figure { return figureIf(s.n > 0, s.high()) }
func (s *stat) spread() Figure  { return figureIf(s.n > 0, s.high()-s.low()) }

// weighted is a mean in which each reading counts for the time that it stands for.
type weighted struct{ sum, weight float64 }

func (w *weighted) add(v, weight float64) {
	w.sum += v * weight
	w.weight += weight
}

func (w *weighted) merge(other weighted) {
	w.sum += other.sum
	w.weight += other.weight
}

// mean is rounded far below any reading's precision, so that a steady 25 is not 25.000000000000004.
func (w *weighted) mean() Figure {
	return figureIf(w.weight > 0, math.Round(1e9*w.sum/w.weight)/1e9)
}

// standardError is how far the mean of some values is likely to be from that of many more.
func standardError(values []float64) float64 {
	if len(values) < 2 {
		return 0
	}
	var sum, squares float64
	for _, v := range values {
		sum += v
		squares += v * v
	}
	n := float64(len(values))
	variance := max(squares-sum*sum/n, 0) / (n - 1)
	return math.Sqrt(variance / n)
}

// vote is a value with its weight in a median.
type vote struct{ value, weight float64 }

// medianOf sorts the votes and returns their weighted median, or 0 if there are none.
func medianOf(votes []vote) (median float64) {
	slices.SortFunc(votes, func(a, b vote) int { return cmp.Compare(a.value, b.value) })
	half := 0.0
	for _, v := range votes {
		half += v.weight / 2
	}
	for _, v := range votes {
		median = v.value
		half -= v.weight
		if half < 0 {
			break
		}
	}
	return median
}

const mebibyte = 1 << 20

func inBytes(mebibytes Figure) smi.Optional[int64] {
	return smi.Optional[int64]{Value: int64(math.Round(mebibytes.Value * mebibyte)), Known: mebibytes.Known}
}

func inMebibytes(bytes smi.Optional[int64]) Figure {
	return Figure{Value: float64(bytes.Value) / mebibyte, Known: bytes.Known}
}
