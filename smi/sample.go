package smi

import (
	"encoding/json"
	"time"
)

// Optional is a value that may be unknown. The zero Optional is unknown, and is null in JSON.
type Optional[T any] struct {
	Value T
	Known bool
}

// Some returns v as a known value.
func Some[T any](v T) Optional[T] { return Optional[T]{Value: v, Known: true} }

// MarshalJSON implements [json.Marshaler].
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &o.Value)
}

// Field names one reading of a [Sample].
type Field uint8

// The readings that every card may give.
const (
	MemoryUsed        Field = iota // MiB
	MemoryFree                     // MiB
	MemoryTotal                    // MiB
	Utilization                    // % of the time with a kernel resident
	MemoryUtilization              // % of the time the memory controller was busy
	Power                          // W
	PowerLimit                     // W
	Temperature                    // °C
	MemoryTemperature              // °C
	SMClock                        // MHz
	ClockReasons                   // bit mask of the Reason constants
	JobMemory                      // MiB held by a recorded job; nvidia-smi never gives it
)

// The GPM counters that have a name here. [Counter] gives the others.
const (
	Engine    = counterBase + 1  // % of the time with a kernel resident
	SMActive  = counterBase + 2  // %
	Occupancy = counterBase + 3  // %
	Tensor    = counterBase + 5  // %
	DRAM      = counterBase + 10 // % of peak bandwidth
	FP64      = counterBase + 11 // %
	FP32      = counterBase + 12 // %
	FP16      = counterBase + 13 // %
	PCIeTX    = counterBase + 20 // MiB/s
	PCIeRX    = counterBase + 21 // MiB/s
	NVLinkRX  = counterBase + 60 // MiB/s
	NVLinkTX  = counterBase + 61 // MiB/s
)

// The bits of [ClockReasons].
const (
	ReasonIdle            = 0x01
	ReasonPowerCap        = 0x04
	ReasonSlowdown        = 0x08 // by hardware, for heat or power
	ReasonThermal         = 0x20
	ReasonHardwareThermal = 0x40
	ReasonPowerBrake      = 0x80
)

const (
	counterBase  Field = 16
	maxCounterID       = 97 // dmon refuses a higher id
	fieldCount         = 128
	plainFields        = 1<<counterBase - 1
)

// Sample is one card at one moment, live or from a log.
type Sample struct {
	Time time.Time // zero when the row has none
	Identity
	Extra []string // the cells of [WatchOptions.Fields], as printed

	known  [fieldCount / 64]uint64
	values [fieldCount]float64
}

// Get returns a reading, or 0 and false if it is unknown.
func (s *Sample) Get(f Field) (float64, bool) {
	f %= fieldCount
	if s.known[f/64]&(1<<(f%64)) == 0 {
		return 0, false
	}
	return s.values[f], true
}

// Reading is [Sample.Get] as one value.
func (s *Sample) Reading(f Field) Optional[float64] {
	v, known := s.Get(f)
	return Optional[float64]{v, known}
}

// Set makes a reading known.
func (s *Sample) Set(f Field, v float64) {
	f %= fieldCount
	s.known[f/64] |= 1 << (f % 64)
	s.values[f] = v
}

// counterSet has a bit for each GPM counter, placed as in Sample.known.
type counterSet [2]uint64

func (c counterSet) covers(other counterSet) bool { return other[0]&^c[0]|other[1]&^c[1] == 0 }

func (s *Sample) knownCounters() counterSet { return counterSet{s.known[0] &^ plainFields, s.known[1]} }

// HasCounters reports whether any GPM counter is known.
func (s *Sample) HasCounters() bool { return s.knownCounters() != counterSet{} }

// DropWarmUp forgets the GPM counters if they cannot be a measurement. Tick counts dmon's rows
// for this card from 0. The first holds dashes or false zeros, and since the GPM columns can
// lag the rest of their row, so can the second.
func (s *Sample) DropWarmUp(tick int) {
	if tick > 1 {
		return
	}
	for f := counterBase; tick == 1 && f < fieldCount; f++ {
		if v, _ := s.Get(f); v != 0 {
			return
		}
	}
	s.known = [...]uint64{s.known[0] & plainFields, 0}
}

func (s *Sample) copyCounters(from *Sample) {
	counters := from.knownCounters()
	s.known = [...]uint64{s.known[0]&plainFields | counters[0], counters[1]}
	copy(s.values[counterBase:], from.values[counterBase:])
}
