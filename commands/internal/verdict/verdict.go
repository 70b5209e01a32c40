// Package verdict says what a card is limited by. It judges only what was measured: a rule that
// rests on something being low is not applied while that thing is unknown.
package verdict

import "slices"

// Verdict is what limits a card.
type Verdict string

// The verdicts, in the order of the rules.
const (
	Unknown       Verdict = "unknown"
	Idle          Verdict = "idle"
	Tensor        Verdict = "tensor"
	Memory        Verdict = "memory"
	Starved       Verdict = "starved"
	Communication Verdict = "communication"
	Underfilled   Verdict = "underfilled"
	FP32          Verdict = "fp32"
	FP64          Verdict = "fp64"
	FP16          Verdict = "fp16"
	Latency       Verdict = "latency"
	Mixed         Verdict = "mixed"
)

// All lists the verdicts.
func All() []Verdict {
	return []Verdict{Unknown, Idle, Tensor, Memory, Starved, Communication, Underfilled, FP32, FP64, FP16, Latency, Mixed}
}

// Basis is the kind of readings that a verdict rests on.
type Basis string

// The bases.
const (
	Counters Basis = "counters"
	Coarse   Basis = "coarse"
)

// Flag stands beside any verdict.
type Flag string

// The flags.
const (
	Stalled  Flag = "stalled"
	PowerCap Flag = "power_cap"
	Thermal  Flag = "thermal"
)

// AllFlags lists the flags.
func AllFlags() []Flag { return []Flag{Stalled, PowerCap, Thermal} }

// Diagnosis is a verdict with the readings that decided it.
type Diagnosis struct {
	Verdict Verdict
	Basis   Basis
	Flags   []Flag
	Mean    Readings
	// Unsteady means that the mean is of busy and of empty seconds, and describes neither.
	Unsteady bool
}

// Judge diagnoses a card from its recent seconds, oldest first. The verdict is of the mean of the
// last few of them; stalls are looked for in all.
func Judge(trail []Readings, last int, t Thresholds) Diagnosis {
	window := trail[max(0, len(trail)-last):]
	d := Diagnosis{Basis: Coarse, Mean: mean(window)}
	// One row without counters is a hiccup. After two, the older ones no longer speak for now.
	for _, r := range window[max(0, len(window)-2):] {
		if r[anyCounter].Known {
			d.Basis = Counters
		}
	}
	if d.Basis == Counters {
		d.Verdict = byCounters(&d.Mean, t)
	} else {
		d.Mean.dropCounters()
		d.Verdict = byCoarse(&d.Mean, t)
	}

	engine := d.Mean.engineSignal()
	d.Unsteady = slices.ContainsFunc(window, func(r Readings) bool { return r.below(engine, t.Stall) }) &&
		slices.ContainsFunc(window, func(r Readings) bool { return r.reaches(engine, t.Engine) })

	const often = 40 // % of the window: one throttled second in five is noise
	if stalls(trail, t) {
		d.Flags = append(d.Flags, Stalled)
	}
	if d.Mean.reaches(powerReason, often) {
		d.Flags = append(d.Flags, PowerCap)
	}
	if d.Mean.reaches(thermalReason, often) {
		d.Flags = append(d.Flags, Thermal)
	}
	return d
}

func byCounters(r *Readings, t Thresholds) Verdict {
	engine := r.engineSignal()
	// SMs are active only while a kernel is resident, so the engine bounds them from above.
	smBelow := func(limit float64) bool { return r.below(SM, limit) || !r[SM].Known && r.below(engine, limit) }
	pipe, moving := r.busiest(FP64Pipe, FP16Pipe), r.reaches(r.busiest(PCIe, NVLink), t.Link)
	switch quiet := r.below(engine, t.Idle) && smBelow(t.Idle); {
	// Copies run on engines of their own. Plain utilisation counts them and GPM id 1 does not: an
	// H200 copying 55 GiB/s from the host showed 99 and 0.
	case quiet && moving:
		return Communication
	case quiet:
		return Idle
	case r.reaches(TensorPipe, t.Tensor):
		return Tensor
	case r.reaches(DRAM, t.DRAM):
		return Memory
	case smBelow(t.SM) && moving && r.reaches(Utilization, t.Engine):
		return Communication
	case smBelow(t.SM) && r.below(engine, t.Engine):
		return Starved
	case smBelow(t.SM) && !r[engine].Known:
		return Unknown
	case smBelow(t.SM) && moving:
		return Communication
	case smBelow(t.SM) && r[PCIe].Known: // many cards have no NVLink to measure
		return Underfilled
	case smBelow(t.SM):
		return Unknown
	case r.reaches(pipe, t.Pipe):
		return [...]Verdict{FP64, FP32, FP16}[pipe-FP64Pipe]
	}
	for _, v := range r[SM : DRAM+1] {
		if !v.Known {
			return Unknown
		}
	}
	if r.below(r.busiest(TensorPipe, DRAM), t.Latency) {
		return Latency
	}
	return Mixed
}

func byCoarse(r *Readings, t Thresholds) Verdict {
	const hardAtWork = 70 // % of the power limit, which a card with mostly empty SMs does not draw
	switch {
	case r.below(Utilization, t.Idle), !r[Utilization].Known && r.reaches(idleReason, 100):
		return Idle
	case r.reaches(MemoryController, t.DRAM):
		return Memory
	case r.below(Utilization, t.SM), r.below(Utilization, t.Engine) && !r.reaches(PowerShare, hardAtWork):
		return Starved
	}
	return Unknown
}

// stalls looks for busy bursts with gaps: at least 3 low seconds, and 2 drops into them.
func stalls(trail []Readings, t Thresholds) bool {
	lows, drops, busy := 0, 0, false
	for i := range trail {
		r := &trail[i]
		switch engine := r.engineSignal(); {
		case r.reaches(engine, max(t.SM, t.Stall)):
			busy = true
		case r.below(engine, t.Stall):
			if lows++; busy {
				drops, busy = drops+1, false
			}
		}
	}
	return lows >= 3 && drops >= 2
}
