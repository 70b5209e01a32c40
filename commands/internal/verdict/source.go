package verdict

import (
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// Read takes the signals from a cell of a track.
func Read(t *track.Track, c *track.Cell, limits *Thresholds) Readings {
	var r Readings
	for _, source := range [...]struct {
		signal Signal
		from   track.Signal
	}{
		{Utilization, track.Busy}, {MemoryController, smi.MemoryUtilization}, {Video, smi.Encoder}, {Video, smi.Decoder},
		{Watts, smi.Power}, {WattLimit, smi.PowerLimit}, {Clock, smi.SMClock}, {MaxClock, smi.MaxSMClock},
		{idleClocks, track.IdleClock}, {powerCapped, track.PowerCapped}, {heatThrottled, track.Hot},
		{hardwareThrottled, track.SlowedByHardware}, {heldBySetting, track.HeldBySetting},
		{Engine, smi.Engine}, {SM, smi.SMActive}, {TensorPipe, smi.Tensor}, {DRAM, smi.DRAM},
		{FP64Pipe, smi.FP64}, {FP32Pipe, smi.FP32}, {FP16Pipe, smi.FP16},
		{PCIe, smi.PCIeRX}, {PCIe, smi.PCIeTX}, {NVLink, smi.NVLinkRX}, {NVLink, smi.NVLinkTX},
		{CPULink, smi.CPULinkRX}, {CPULink, smi.CPULinkTX},
	} {
		r.take(source.signal, c.Mean(source.from))
	}
	if c.HasCounters() {
		r.set(anyCounter, 0)
	}
	r.checkCounters(limits)
	// The counters cover the whole second, where dmon's own figures cover 20 ms of it.
	if !r.has(PCIe) {
		r.take(PCIe, c.Mean(smi.SampledPCIeRX))
		r.take(PCIe, c.Mean(smi.SampledPCIeTX))
	}
	r.set(restWatts, t.RestingPower())
	return r
}

// take sets a signal from a figure that is known, unless the signal is higher already.
func (r *Readings) take(signal Signal, f track.Figure) {
	if f.Known && f.Value >= r.value(signal) {
		r.set(signal, f.Value)
	}
}

// checkCounters leaves out counters that lag far behind the utilisation, or are stuck at 0, as a card
// without GPM can print them.
func (r *Readings) checkCounters(limits *Thresholds) {
	const farBehind = 50 // points
	allZero := [DRAM + 1]float32(r.values[:DRAM+1]) == [DRAM + 1]float32{}
	stuck := allZero && r.reaches(Utilization, track.Noise) && (r.has(Engine) || r.has(SM))
	behind := r.value(Engine) > 0 && r.value(Utilization)-r.value(Engine) >= farBehind
	switch {
	// Neither a copy nor a video engine needs a kernel.
	case (stuck || behind) && !movesData(r, limits) && !r.reaches(Video, track.Noise):
		r.known &^= counterSignals
		r.forget(anyCounter)
		r.stuck = stuck
	case r.value(Engine) == 0 && r.value(SM) > 0:
		r.forget(Engine) // SMs cannot run without a kernel
	}
}

// DefaultCounters is what the rules use on any card, and occupancy, which is shown and never judged.
func DefaultCounters() []smi.Field {
	return []smi.Field{
		smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16,
		smi.PCIeTX, smi.PCIeRX, smi.NVLinkRX, smi.NVLinkTX,
	}
}

// AllCounters adds the link to a Grace CPU to the default counters.
func AllCounters() []smi.Field { return append(DefaultCounters(), smi.CPULinkTX, smi.CPULinkRX) }
