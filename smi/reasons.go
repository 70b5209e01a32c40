package smi

import "strings"

// The bits of [ClockReasons]. [Sample.Throttling] says what they mean.
const (
	ReasonIdle            = 0x01
	ReasonClockSetting    = 0x02 // application clocks, or clocks that were locked
	ReasonPowerCap        = 0x04
	ReasonSlowdown        = 0x08 // by hardware, for heat or power
	ReasonSyncBoost       = 0x10 // the card was put in a group, and keeps to its slowest member
	ReasonThermal         = 0x20
	ReasonHardwareThermal = 0x40
	ReasonPowerBrake      = 0x80
	ReasonDisplaySetting  = 0x100
)

// Throttling is what holds a card's clock down. Several can hold at once. Idle cards have been
// seen to report the power cap and busy ones idleness, so judge it together with utilisation.
type Throttling struct {
	Idle     bool // the card has nothing to run
	PowerCap bool // it draws all that it may, which is ordinary for a well-fed card
	Heat     bool // the driver or the hardware slows it to cool it
	// Hardware means that the hardware has at least halved the clock, for extreme heat or on the
	// power supply's signal. That is a fault if it lasts; it can blink when the clock changes.
	Hardware bool
}

// Throttling reads [ClockReasons], and returns false if they are unknown.
func (s *Sample) Throttling() (Throttling, bool) {
	value, known := s.Get(ClockReasons)
	mask := uint64(value)
	return Throttling{
		Idle:     mask&ReasonIdle != 0,
		PowerCap: mask&ReasonPowerCap != 0,
		Heat:     mask&(ReasonThermal|ReasonHardwareThermal) != 0,
		Hardware: mask&(ReasonSlowdown|ReasonHardwareThermal|ReasonPowerBrake) != 0,
	}, known
}

// HeldBySetting reports whether a setting, and nothing else, holds a clock well below its top. It
// takes [ClockReasons], [SMClock] and [MaxSMClock], and is false if one of them is 0 for unknown.
// Ask it only of a card at work, since one at rest clocks down anyway.
func HeldBySetting(reasons uint64, clock, top float64) bool {
	const (
		settings = ReasonClockSetting | ReasonSyncBoost | ReasonDisplaySetting
		// As they leave the factory, an A100's application clocks are 78% of its top and a V100's 86%.
		lowShare = 0.75
	)
	onlySettings := reasons != 0 && reasons&^settings == 0
	return onlySettings && clock > 0 && clock < lowShare*top
}

// reasonNamed gives the bit that a column of Active and Not Active stands for, or 0.
func reasonNamed(name string) uint8 {
	name = strings.Replace(name, "_throttle_", "_event_", 1)
	switch strings.TrimPrefix(name, "clocks_event_reasons") {
	case ".gpu_idle":
		return ReasonIdle
	case ".applications_clocks_setting":
		return ReasonClockSetting
	case ".sync_boost":
		return ReasonSyncBoost
	case ".sw_power_cap":
		return ReasonPowerCap
	case ".hw_slowdown":
		return ReasonSlowdown
	case ".sw_thermal_slowdown":
		return ReasonThermal
	case ".hw_thermal_slowdown":
		return ReasonHardwareThermal
	case ".hw_power_brake_slowdown":
		return ReasonPowerBrake
	}
	return 0
}
