package verdict

import "github.com/gpu-toolbox/gpu/smi"

// Signal is one of the things that the rules look at.
type Signal int

// The signals. Those before Utilization come from GPM counters.
const (
	Engine Signal = iota
	SM
	TensorPipe
	FP64Pipe
	FP32Pipe
	FP16Pipe
	DRAM
	PCIe   // MiB/s in the busier direction
	NVLink // likewise
	// anyCounter is known if the card gave any at all, even one that is never judged.
	anyCounter

	Utilization
	MemoryController
	PowerShare // % of the limit
	// The last three are 100 while the clock reason holds, so that their mean is a share of time.
	idleReason
	powerReason
	thermalReason
	signalCount
)

// Readings are the signals at one moment, or their means over several.
type Readings [signalCount]smi.Optional[float64]

// DefaultCounters is everything that the rules use, and occupancy, which is shown and never judged.
func DefaultCounters() []smi.Field {
	return []smi.Field{
		smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16,
		smi.PCIeTX, smi.PCIeRX, smi.NVLinkRX, smi.NVLinkTX,
	}
}

// zeroUnderLoad reports whether a sample's counters say that nothing ran while its utilisation
// says that something did.
func zeroUnderLoad(s *smi.Sample) bool {
	const underLoad = 5 // % utilisation; counters are cut to whole numbers, so less can read as 0
	_, hasEngine := s.Get(smi.Engine)
	_, hasSM := s.Get(smi.SMActive)
	if busy, _ := s.Get(smi.Utilization); busy < underLoad || !hasEngine && !hasSM {
		return false
	}
	for _, f := range [...]smi.Field{smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16} {
		if v, _ := s.Get(f); v > 0 {
			return false
		}
	}
	r := Read(s)
	return !r.reaches(r.busiest(PCIe, NVLink), Defaults().Link) // a copy needs no kernel
}

// Read takes the signals from a sample.
func Read(s *smi.Sample) (r Readings) {
	for signal, f := range [...]smi.Field{smi.Engine, smi.SMActive, smi.Tensor, smi.FP64, smi.FP32, smi.FP16, smi.DRAM} {
		r[signal] = s.Reading(f)
	}
	r[PCIe] = larger(s.Reading(smi.PCIeRX), s.Reading(smi.PCIeTX))
	r[NVLink] = larger(s.Reading(smi.NVLinkRX), s.Reading(smi.NVLinkTX))
	r[anyCounter].Known = s.HasCounters()
	if r[Engine].Value == 0 && r[SM].Value > 0 {
		r[Engine] = smi.Optional[float64]{} // SMs cannot run without a kernel
	}
	r[Utilization], r[MemoryController] = s.Reading(smi.Utilization), s.Reading(smi.MemoryUtilization)
	if limit, _ := s.Get(smi.PowerLimit); limit > 0 {
		if watts, known := s.Get(smi.Power); known {
			r[PowerShare] = smi.Some(100 * watts / limit)
		}
	}
	if mask, known := s.Get(smi.ClockReasons); known {
		for i, bits := range [...]uint32{smi.ReasonIdle, smi.ReasonPowerCap | smi.ReasonPowerBrake, smi.ReasonThermal | smi.ReasonHardwareThermal} {
			r[idleReason+Signal(i)] = smi.Some(100 * float64(min(uint32(mask)&bits, 1)))
		}
	}
	return r
}

func larger(a, b smi.Optional[float64]) smi.Optional[float64] {
	return smi.Optional[float64]{Value: max(a.Value, b.Value), Known: a.Known || b.Known}
}

func mean(window []Readings) (m Readings) {
	for signal := range m {
		sum, n := 0.0, 0.0
		for i := range window {
			if v := window[i][signal]; v.Known {
				sum, n = sum+v.Value, n+1
			}
		}
		if n > 0 {
			m[signal] = smi.Some(sum / n)
		}
	}
	return m
}

func (r *Readings) dropCounters() { clear(r[:Utilization]) }

// engineSignal is whichever tells the share of time with a kernel resident.
func (r *Readings) engineSignal() Signal {
	if r[Engine].Known {
		return Engine
	}
	return Utilization
}

// busiest returns the highest of the signals from first to last.
func (r *Readings) busiest(first, last Signal) Signal {
	top := first
	for signal := first; signal <= last; signal++ {
		if r[signal].Known && (!r[top].Known || r[signal].Value > r[top].Value) {
			top = signal
		}
	}
	return top
}

// Position places the readings on the map: DRAM across, the busiest compute pipe up.
func (r *Readings) Position() (dram, compute float64, ok bool) {
	pipe := r[r.busiest(TensorPipe, FP16Pipe)]
	return r[DRAM].Value, pipe.Value, r[DRAM].Known && pipe.Known
}

// An unknown reading is neither below a threshold nor at it.
func (r *Readings) below(s Signal, limit float64) bool   { return r[s].Known && r[s].Value < limit }
func (r *Readings) reaches(s Signal, limit float64) bool { return r[s].Known && r[s].Value >= limit }
