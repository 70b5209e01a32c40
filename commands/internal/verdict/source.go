package verdict

import "github.com/gpu-toolbox/gpu/smi"

const (
	// Rows that follow each other faster than this many seconds are passed over, so that a number
	// of rows stands for at least about as many seconds.
	leastStep = 0.8
	// Working counters lag utilisation by up to this many rows.
	counterLag = 2
	// Power takes this many rows to fall after the work has stopped.
	powerLag = 2
	// Counters are cut to whole numbers, so utilisation below this percentage can read as 0 on them.
	visibleLoad = 5
)

// source turns one card's samples into readings. It remembers what a single sample cannot show:
// whether the counters work, and what the card draws at rest.
type source struct {
	started bool
	last    float64 // the time of the latest row taken

	countersWork bool // they have shown activity
	zeroRows     int  // in a row, with the counters at 0 under load
	stuck        bool
	restingRows  int
	rest         smi.Optional[float64]
}

// takes reports whether a row at a time is due, and how many seconds have passed since the last.
func (src *source) takes(seconds float64) (step float64, due bool) {
	step = seconds - src.last
	if !src.started {
		step = 1
	}
	if step >= 0 && step < leastStep {
		return 0, false
	}
	src.started = true
	src.last = seconds
	return step, true
}

func (src *source) read(s *smi.Sample, r *Readings, t *Thresholds) {
	*r = Readings{}
	r.readPlain(s)
	if s.HasCounters() {
		r.readCounters(s)
	}
	src.checkCounters(r, t)
	// The counters cover the whole second, where dmon's own figures cover 20 ms of it.
	if !r.has(PCIe) {
		r.take(PCIe, s, smi.SampledPCIeRX)
		r.take(PCIe, s, smi.SampledPCIeTX)
	}
	src.followRest(r)
}

// checkCounters leaves out counters that are stuck at 0, as a card without GPM can print them.
// After a pause, a few rows of zeros from counters that have worked are true.
func (src *source) checkCounters(r *Readings, t *Thresholds) {
	hasActivity := r.has(Engine) || r.has(SM)
	allZero := [DRAM + 1]float32(r.values[:DRAM+1]) == [DRAM + 1]float32{}
	src.countersWork = src.countersWork || !allZero
	// A copy needs no kernel, so zeros beside a busy link are true.
	if hasActivity && allZero && r.reaches(Utilization, visibleLoad) && !movesData(r, t) {
		src.zeroRows++
	} else {
		src.zeroRows = 0
	}
	src.stuck = src.zeroRows > counterLag || src.zeroRows > 0 && !src.countersWork
	if src.stuck {
		r.dropCounters()
		r.forget(PCIe)
	}
}

func (src *source) followRest(r *Readings) {
	if r.below(Utilization, 1) && r.has(Watts) {
		src.restingRows++
	} else {
		src.restingRows = 0
	}
	if src.restingRows > powerLag {
		src.rest = r.Get(Watts)
	}
	if src.rest.Known {
		r.set(restWatts, src.rest.Value)
	}
}

// Read takes the signals from a single sample, and trusts its counters if the basis has them.
func Read(s *smi.Sample, basis Basis) Readings {
	var r Readings
	r.readPlain(s)
	if basis == Counters {
		r.readCounters(s)
	}
	return r
}

// take sets a signal from a field that is known, unless the signal is higher already.
func (r *Readings) take(signal Signal, s *smi.Sample, f smi.Field) {
	if v, known := s.Get(f); known && v >= r.value(signal) {
		r.set(signal, v)
	}
}

// takePercent sets a signal from a counter, unless that is garbage: an H200 once printed 1638218499.
func (r *Readings) takePercent(signal Signal, s *smi.Sample, f smi.Field) {
	const believable = 1000 // under MIG, counters pass 100
	if v, known := s.Get(f); known && v <= believable {
		r.set(signal, v)
	}
}

func (r *Readings) readPlain(s *smi.Sample) {
	r.take(Utilization, s, smi.Utilization)
	r.take(MemoryController, s, smi.MemoryUtilization)
	r.take(Watts, s, smi.Power)
	r.take(WattLimit, s, smi.PowerLimit)
	r.take(Clock, s, smi.SMClock)
	r.take(MaxClock, s, smi.MaxSMClock)
	if throttling, known := s.Throttling(); known {
		r.setShare(idleClocks, throttling.Idle)
		r.setShare(powerCapped, throttling.PowerCap && !r.below(Utilization, visibleLoad))
		r.setShare(heatThrottled, throttling.Heat)
		r.setShare(hardwareThrottled, throttling.Hardware)
	}
}

func (r *Readings) setShare(signal Signal, holds bool) {
	if holds {
		r.set(signal, 100)
	} else {
		r.set(signal, 0)
	}
}

func (r *Readings) readCounters(s *smi.Sample) {
	r.set(anyCounter, 0)
	r.takePercent(Engine, s, smi.Engine)
	r.takePercent(SM, s, smi.SMActive)
	r.takePercent(TensorPipe, s, smi.Tensor)
	r.takePercent(FP64Pipe, s, smi.FP64)
	r.takePercent(FP32Pipe, s, smi.FP32)
	r.takePercent(FP16Pipe, s, smi.FP16)
	r.takePercent(DRAM, s, smi.DRAM)
	r.take(PCIe, s, smi.PCIeRX)
	r.take(PCIe, s, smi.PCIeTX)
	r.take(NVLink, s, smi.NVLinkRX)
	r.take(NVLink, s, smi.NVLinkTX)
	r.take(CPULink, s, smi.CPULinkRX)
	r.take(CPULink, s, smi.CPULinkTX)
	if r.value(Engine) == 0 && r.value(SM) > 0 {
		r.forget(Engine) // SMs cannot run without a kernel
	}
}

// Stopwatch gives a card's samples their seconds since the first. A sample without a time, or one
// after a clock was set back, is taken to come a second after the last.
type Stopwatch struct {
	previous int64 // Unix milliseconds, or 0
	elapsed  int64
}

// Seconds returns the time of the card's next sample.
func (w *Stopwatch) Seconds(s *smi.Sample) float64 {
	const second = 1000
	var now int64
	if !s.Time.IsZero() {
		now = s.Time.UnixMilli()
	}
	if w.previous == 0 || now < w.previous {
		w.elapsed += second
	} else {
		w.elapsed += now - w.previous
	}
	w.previous = now
	return float64(w.elapsed) / second
}
