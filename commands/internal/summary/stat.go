package summary

import (
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// stat is the count, sum and extremes of some readings.
type stat struct {
	n              int
	sum, low, high float64
}

// add passes over a negative reading, which is unknown.
func (s *stat) add(v float64) {
	if v < 0 {
		return
	}
	if s.n == 0 || v < s.low {
		s.low = v
	}
	if v > s.high {
		s.high = v
	}
	s.n++
	s.sum += v
}

func (s *stat) addKnown(v Figure) {
	if v.Known {
		s.add(v.Value)
	}
}

func (s *stat) merge(other stat) {
	if other.n > 0 && (s.n == 0 || other.low < s.low) {
		s.low = other.low
	}
	s.n, s.sum, s.high = s.n+other.n, s.sum+other.sum, max(s.high, other.high)
}

func (s *stat) figure(v float64) Figure {
	if s.n == 0 {
		return Figure{}
	}
	return smi.Some(v)
}

func (s *stat) mean() Figure    { return s.figure(s.sum / float64(s.n)) }
func (s *stat) lowest() Figure  { return s.figure(s.low) }
func (s *stat) highest() Figure { return s.figure(s.high) }

func inBytes(mebibytes Figure) smi.Optional[int64] {
	return smi.Optional[int64]{Value: int64(math.Round(mebibytes.Value * (1 << 20))), Known: mebibytes.Known}
}

func inMebibytes(bytes smi.Optional[int64]) Figure {
	return Figure{Value: float64(bytes.Value) / (1 << 20), Known: bytes.Known}
}

// phase gathers the samples of initialisation, or of production.
type phase struct {
	samples                 int
	used, free, utilization stat
	percents                [101]int // how often each whole utilisation occurred
}

func (p *phase) merge(other *phase) {
	p.samples += other.samples
	p.used.merge(other.used)
	p.free.merge(other.free)
	p.utilization.merge(other.utilization)
	for i, n := range other.percents {
		p.percents[i] += n
	}
}

// percentile interpolates between the two nearest samples, as NumPy and spreadsheets do.
func (p *phase) percentile(q float64) Figure {
	nth := func(rank int) float64 {
		for percent, n := range p.percents {
			if rank -= n; rank < 0 {
				return float64(percent)
			}
		}
		return 0
	}
	rank, fraction := math.Modf(q * float64(p.utilization.n-1))
	low, high := nth(int(rank)), nth(min(int(rank)+1, p.utilization.n-1))
	return p.utilization.figure(math.Round(100*(low+fraction*(high-low))) / 100)
}

func (p *phase) stats(duration Figure) Stats {
	return Stats{
		Samples: p.samples, Duration: duration,
		MaxUsed: inBytes(p.used.highest()), MinFree: inBytes(p.free.lowest()),
		AvgUtilization: p.utilization.mean(), MaxUtilization: p.utilization.highest(),
		MedianUtilization: p.percentile(0.5), P5Utilization: p.percentile(0.05), P95Utilization: p.percentile(0.95),
	}
}
