// Package verdict says what a card is limited by. It judges only what was measured: a rule that
// rests on something being low is not applied while that thing is unknown.
//
// A [Tracker] gives a card's present state, and a [Splitter] divides a whole run by verdict.
package verdict

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// Verdict is what limits a card.
type Verdict string

// The verdicts.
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
	Busy          Verdict = "busy" // working hard, on a pipe that was not measured
)

var verdicts = [...]Verdict{Unknown, Idle, Tensor, Memory, Starved, Communication, Underfilled, FP32, FP64, FP16, Latency, Mixed, Busy}

// All lists the verdicts.
func All() []Verdict { return slices.Clone(verdicts[:]) }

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
	Stalled          Flag = "stalled"
	PowerCap         Flag = "power_cap"
	Thermal          Flag = "thermal"
	HardwareSlowdown Flag = "hardware_slowdown"
)

// AllFlags lists the flags.
func AllFlags() []Flag { return []Flag{Stalled, PowerCap, Thermal, HardwareSlowdown} }

// Diagnosis is a verdict with the readings that decided it.
type Diagnosis struct {
	Verdict Verdict
	Basis   Basis
	Flags   []Flag
	Mean    Readings
	// Overall is set where the work has pauses that the verdict's own seconds leave out. It is the
	// mean of the work with those pauses, and only it shows how much the card waits.
	Overall *Readings
	// Unsteady means that the load started or stopped within the last few seconds.
	Unsteady bool
}

// Has reports whether a flag is raised.
func (d *Diagnosis) Has(f Flag) bool { return slices.Contains(d.Flags, f) }

// CouldBe reports whether the readings would give a verdict with the thresholds a little off.
func (d *Diagnosis) CouldBe(v Verdict, t *Thresholds) bool {
	return judge(&d.Mean, t.scaled(1-margin)) == v || judge(&d.Mean, t.scaled(1+margin)) == v
}

func (d *Diagnosis) overall() *Readings { return cmp.Or(d.Overall, &d.Mean) }

// BusyShare is the percentage of time with a kernel, or with a copy where copying is the work.
func (d *Diagnosis) BusyShare() smi.Optional[float64] {
	r := d.overall()
	if d.Verdict == Communication && r.value(Utilization) > r.value(Engine) {
		return r.Get(Utilization)
	}
	return r.Get(r.kernelSignal())
}

// MaxSpeedup is how much faster work would go if a card that is busy for a percentage of the time
// never waited. It is a ceiling, not a forecast.
func MaxSpeedup(busy smi.Optional[float64]) smi.Optional[float64] {
	if !busy.Known || busy.Value < 1 {
		return smi.Optional[float64]{}
	}
	speedup := 100 / min(busy.Value, 100)
	return smi.Some(math.Round(100*speedup) / 100)
}

// TimeSplit divides a card's time, in percent.
type TimeSplit struct {
	NoKernel  smi.Optional[float64] `json:"no_kernel"`
	EmptySMs  smi.Optional[float64] `json:"empty_sms"` // a kernel is resident, but the average SM has no work
	ActiveSMs smi.Optional[float64] `json:"active_sms"`
	ActiveOn  []string              `json:"active_on,omitempty"`
}

// Split says how the card's time divides, as far as that was measured.
func (d *Diagnosis) Split() TimeSplit {
	r := d.overall()
	kernel := r.Get(r.kernelSignal())
	active := r.Get(SM)
	// Under MIG the counters can pass 100, and utilisation is not sampled in step with them.
	activeShare := math.RoundToEven(min(active.Value, 100))
	kernelShare := max(math.RoundToEven(min(kernel.Value, 100)), activeShare)

	var split TimeSplit
	if kernel.Known {
		split.NoKernel = smi.Some(100 - kernelShare)
	}
	if active.Known {
		split.ActiveSMs = smi.Some(activeShare)
		split.ActiveOn = d.activeUnits()
	}
	if kernel.Known && active.Known {
		split.EmptySMs = smi.Some(kernelShare - activeShare)
	}
	return split
}

// flagsOf raises a flag for each clock reason that held often enough in a mean.
func flagsOf(mean *Readings, v Verdict, stalled bool) []Flag {
	var flags []Flag
	if stalled {
		flags = append(flags, Stalled)
	}
	if mean.reaches(powerCapped, oftenThrottled) && v != Idle {
		flags = append(flags, PowerCap)
	}
	if mean.reaches(heatThrottled, oftenThrottled) {
		flags = append(flags, Thermal)
	}
	if mean.reaches(hardwareThrottled, oftenThrottled) {
		flags = append(flags, HardwareSlowdown)
	}
	return flags
}
