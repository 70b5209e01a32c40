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

// SomeIf returns v as a known value if a condition holds, and otherwise the zero Optional.
func SomeIf[T any](known bool, v T) Optional[T] {
	if !known {
		return Optional[T]{}
	}
	return Some(v)
}

// InUnits returns a size as a number of some unit, which is given in bytes.
func InUnits(bytes Optional[int64], unit float64) Optional[float64] {
	return SomeIf(bytes.Known, float64(bytes.Value)/unit)
}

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

// Sample is one card at one moment, live or from a log.
type Sample struct {
	Time time.Time // zero when the row has none
	Identity
	Extra []string // the cells of [WatchOptions.Fields], as printed

	// These are of the host, as the host's readings are, and so never come from nvidia-smi.
	PIDs      []int // of the card's processes; a log does not keep them
	Sightings Sightings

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

// dropImpossiblePower forgets a power that is far above the card's own limit. A real card passes its
// limit briefly and by a fraction, while some laptop cards read 590 W at rest under a limit of 150 W.
func (s *Sample) dropImpossiblePower() {
	const timesTheLimit = 2
	limit, _ := s.Get(PowerLimit)
	if limit > 0 && s.values[Power] > timesTheLimit*limit {
		s.known[Power/64] &^= 1 << (Power % 64)
	}
}

// The bits of the two words of Sample.known that belong to GPM counters.
const (
	lowCounterBits  = 1<<64 - 1<<(counterBase+1)
	highCounterBits = 1<<(lastCounter+1-64) - 1
)

func (s *Sample) knownCounters() FieldSet {
	return FieldSet{[...]uint64{s.known[0] & lowCounterBits, s.known[1] & highCounterBits}}
}

// HasCounters reports whether any GPM counter is known.
func (s *Sample) HasCounters() bool { return s.knownCounters() != FieldSet{} }

// DropWarmUp forgets the GPM counters if they cannot be a measurement. Tick counts dmon's rows
// for this card from 0. The first holds dashes or false zeros, and since the GPM columns can
// lag the rest of their row, so can the second.
func (s *Sample) DropWarmUp(tick int) {
	if tick < 1 || tick == 1 && s.countersAreZero() {
		s.dropCounters()
	}
}

func (s *Sample) countersAreZero() bool {
	for f := Engine; f <= lastCounter; f++ {
		if v, _ := s.Get(f); v != 0 {
			return false
		}
	}
	return true
}

func (s *Sample) dropCounters() {
	s.known[0] &^= lowCounterBits
	s.known[1] &^= highCounterBits
}

// copyCounters replaces the sample's GPM counters, and leaves its other readings alone.
func (s *Sample) copyCounters(from *Sample) {
	counters := from.knownCounters()
	s.dropCounters()
	s.known[0] |= counters.bits[0]
	s.known[1] |= counters.bits[1]
	copy(s.values[Engine:lastCounter+1], from.values[Engine:])
}
