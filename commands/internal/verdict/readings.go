package verdict

import "github.com/gpu-toolbox/gpu/smi"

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

	Utilization // as [track.Busy] has it
	MemoryController
	Video // the busier of the encoder and the decoder
	Watts
	WattLimit
	restWatts // as seen on this card, or 0
	Clock
	MaxClock
	// These are 100 while the clock reason holds, so that their mean is a share of time.
	idleClocks
	powerCapped
	heatThrottled
	hardwareThrottled
	heldBySetting
	// anyCounter is known if the card gave any at all, even one that is never judged.
	anyCounter
	signalCount
)

// counterSignals has a bit for each signal that the counters give.
const counterSignals uint32 = 1<<(PCIe+1) - 1

// Readings are the means of the signals over a cell.
type Readings struct {
	known  uint32
	values [signalCount]float32 // 0 where unknown
	stuck  bool                 // the counters were left out for reading 0 under load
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

// kernelSignal is whichever tells the share of time with a kernel resident.
func (r *Readings) kernelSignal() Signal {
	if r.has(Engine) {
		return Engine
	}
	return Utilization
}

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
