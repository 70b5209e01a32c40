// Package verdict says what a card is limited by. It judges only what was measured: a rule that
// rests on something being low is not applied while that thing is unknown.
//
// [Now] gives a card's present state, and [Review] sums up a window of its track by the same rules.
package verdict

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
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
	ClockSetting     Flag = "clock_setting"
)

// AllFlags lists the flags.
func AllFlags() []Flag { return []Flag{Stalled, PowerCap, Thermal, HardwareSlowdown, ClockSetting} }

// IsFault reports a flag that is about the card or its settings, and not about the job.
func (f Flag) IsFault() bool { return f == Thermal || f == HardwareSlowdown || f == ClockSetting }

// Diagnosis is a verdict with the readings that decided it.
type Diagnosis struct {
	Verdict Verdict
	Basis   Basis
	Flags   []Flag
	// Cell is the time that the verdict is of, and Mean has its readings.
	Cell track.Cell
	Mean Readings
	// Covered is that time with the pauses that it may leave out, and Overall has its readings. Only
	// they show how much the card waits.
	Covered track.Window
	Overall Readings
	// Unsteady means that the load started or stopped within the last few seconds.
	Unsteady bool

	limits *Thresholds
}

func diagnose(t *track.Track, c track.Cell, limits *Thresholds) Diagnosis {
	r := Read(t, &c, limits)
	return Diagnosis{
		Verdict: judge(&r, limits),
		Basis:   r.Basis(),
		Flags:   flagsOf(&r),
		Cell:    c,
		Mean:    r,
		Covered: c.Window,
		Overall: r,
		limits:  limits,
	}
}

// Unmeasured is the diagnosis of a card that gives no readings.
func Unmeasured(limits *Thresholds) Diagnosis {
	return Diagnosis{Verdict: Unknown, Basis: Coarse, limits: limits}
}

// AtRest is the diagnosis of a time in which a card is known to have done no work.
func AtRest(t *track.Track, c track.Cell, limits *Thresholds) Diagnosis {
	d := diagnose(t, c, limits)
	d.Verdict = Idle
	return d
}

func (d *Diagnosis) cover(t *track.Track, w track.Window) {
	all := t.Sum(w)
	d.Covered = w
	d.Overall = Read(t, &all, d.limits)
}

// Has reports whether a flag is raised.
func (d *Diagnosis) Has(f Flag) bool { return slices.Contains(d.Flags, f) }

// CouldBe reports whether the readings would give a verdict with the thresholds a little off.
func (d *Diagnosis) CouldBe(v Verdict) bool {
	return judge(&d.Mean, d.limits.scaled(1-margin)) == v || judge(&d.Mean, d.limits.scaled(1+margin)) == v
}

// CountersAreStuck reports whether the counters were left out for reading 0 under load.
func (d *Diagnosis) CountersAreStuck() bool { return d.Mean.stuck }

// BusyShare is the percentage of the time in which the card did not wait.
func (d *Diagnosis) BusyShare() smi.Optional[float64] { return d.Overall.Get(Utilization) }

// MaxSpeedup is how much faster work would go if a card that is busy for a percentage of the time
// never waited. It is a ceiling, not a forecast.
func MaxSpeedup(busy smi.Optional[float64]) smi.Optional[float64] {
	if !busy.Known || busy.Value <= 0 {
		return smi.Optional[float64]{}
	}
	speedup := 100 / min(busy.Value, 100)
	return smi.Some(math.Round(100*speedup) / 100)
}

// Gain puts the [MaxSpeedup] of some cards into a clause. It is empty where they hardly work, and
// the figure would be noise.
func Gain(speedup smi.Optional[float64], cards int) string {
	const most = 50
	if !speedup.Known || speedup.Value > most {
		return ""
	}
	condition := "it never waited"
	if cards > 1 {
		condition = "no card waited"
	}
	return fmt.Sprintf("at most %.1f× faster if %s", speedup.Value, condition)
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
	r := &d.Overall
	kernel := r.Get(Utilization)
	if d.Verdict == Communication { // utilisation counts copies, which need no kernel
		kernel = r.Get(r.kernelSignal())
	}
	active := d.Mean.Get(SM)
	if busy := d.Mean.value(Utilization); busy > 0 {
		active.Value *= r.value(Utilization) / busy // with the pauses that the verdict's own time lacks
	}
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
func flagsOf(mean *Readings) (flags []Flag) {
	for _, reason := range [...]struct {
		flag   Flag
		signal Signal
	}{{PowerCap, powerCapped}, {Thermal, heatThrottled}, {HardwareSlowdown, hardwareThrottled}, {ClockSetting, heldBySetting}} {
		if mean.reaches(reason.signal, OftenThrottled) {
			flags = append(flags, reason.flag)
		}
	}
	return flags
}
