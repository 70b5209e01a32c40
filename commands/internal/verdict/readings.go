package verdict

import (
	"cmp"

	"github.com/gpu-toolbox/gpu/smi"
)

// Signal is one of the things that the rules look at.
type Signal uint8

// The signals. Links are in MiB/s, in the busier direction.
const (
	Engine Signal = iota // % of the time with a kernel resident, by the counters
	SM
	TensorPipe
	FP64Pipe
	FP32Pipe
	FP16Pipe
	DRAM
	CPULink
	NVLink
	PCIe // the last signal that a counter gives, and the first that is had without

	Utilization
	MemoryController
	Watts
	WattLimit
	restWatts // as last seen on this card
	Clock
	MaxClock
	// These are 100 while the clock reason holds, so that their mean is a share of time.
	idleClocks
	powerCapped
	heatThrottled
	hardwareThrottled
	// anyCounter is known if the card gave any at all, even one that is never judged.
	anyCounter
	signalCount
)

// Readings are the signals at one moment, or their means over several. They are kept small, since
// every row of every log becomes one.
type Readings struct {
	known  uint32
	values [signalCount]float32 // 0 where unknown
}

// Get returns one signal.
func (r *Readings) Get(s Signal) smi.Optional[float64] {
	return smi.Optional[float64]{Value: r.value(s), Known: r.has(s)}
}

func (r *Readings) has(s Signal) bool      { return r.known&(1<<s) != 0 }
func (r *Readings) value(s Signal) float64 { return float64(r.values[s]) }

func (r *Readings) set(s Signal, v float64) {
	r.known |= 1 << s
	r.values[s] = float32(v)
}

func (r *Readings) forget(s Signal) {
	r.known &^= 1 << s
	r.values[s] = 0
}

// An unknown reading is neither below a threshold nor at it.
func (r *Readings) below(s Signal, limit float64) bool   { return r.has(s) && r.value(s) < limit }
func (r *Readings) reaches(s Signal, limit float64) bool { return r.has(s) && r.value(s) >= limit }

// Basis says whether the readings include counters.
func (r *Readings) Basis() Basis {
	if r.has(anyCounter) {
		return Counters
	}
	return Coarse
}

func (r *Readings) dropCounters() {
	for signal := Engine; signal < PCIe; signal++ {
		r.forget(signal)
	}
	r.forget(anyCounter)
}

// kernelSignal is whichever tells the share of time with a kernel resident.
func (r *Readings) kernelSignal() Signal {
	if r.has(Engine) {
		return Engine
	}
	return Utilization
}

// ScaleActivityTo changes a mean as more or less idle time would, so that it has a utilisation.
// Kernel time stands in for a utilisation that was not measured.
func (r *Readings) ScaleActivityTo(utilization float64) {
	present := cmp.Or(r.value(Utilization), r.value(Engine))
	if present == 0 {
		return
	}
	for _, signal := range [...]Signal{Utilization, Engine, SM} {
		r.values[signal] *= float32(utilization / present)
	}
}

// level tells more work from less, by the best reading that there is.
func (r *Readings) level() float64 { return max(r.value(r.kernelSignal()), r.value(SM)) }

// busiest returns the highest of the signals from first to last.
func (r *Readings) busiest(first, last Signal) Signal {
	top := first
	for signal := first + 1; signal <= last; signal++ {
		if r.values[signal] > r.values[top] || !r.has(top) {
			top = signal
		}
	}
	return top
}

func (r *Readings) busiestPipe() Signal { return r.busiest(TensorPipe, FP16Pipe) }
func (r *Readings) busiestLink() Signal { return r.busiest(CPULink, PCIe) }

// Point is a place on a map, in percent.
type Point struct{ X, Y float64 }

// Position places the readings on the map of a basis. With counters it has DRAM across and the
// busiest compute pipe up. Without, it has the memory controller across and the power share up.
func (r *Readings) Position(basis Basis) (Point, bool) {
	x, y := r.Get(DRAM), r.Get(r.busiestPipe())
	if basis == Coarse {
		x, y = r.Get(MemoryController), r.PowerShare()
	}
	return Point{x.Value, y.Value}, x.Known && y.Known
}

// Sum adds up readings for their mean, in which each signal counts only where it was known.
type Sum struct {
	totals [signalCount]float64
	counts [signalCount]float64
}

// Add takes readings that stand for a number of samples.
func (s *Sum) Add(r *Readings, samples int) {
	weight := float64(samples)
	for signal := range signalCount {
		if r.has(signal) {
			s.totals[signal] += weight * r.value(signal)
			s.counts[signal] += weight
		}
	}
}

// Merge adds another sum to this one.
func (s *Sum) Merge(other *Sum) {
	for signal := range signalCount {
		s.totals[signal] += other.totals[signal]
		s.counts[signal] += other.counts[signal]
	}
}

// Mean returns the mean of what was added.
func (s *Sum) Mean() Readings {
	var mean Readings
	for signal := range signalCount {
		if s.counts[signal] > 0 {
			mean.set(signal, s.totals[signal]/s.counts[signal])
		}
	}
	return mean
}

func meanOf(rows []Readings) Readings {
	var sum Sum
	for i := range rows {
		sum.Add(&rows[i], 1)
	}
	return sum.Mean()
}
