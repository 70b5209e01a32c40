package smi

import "testing"

func TestEveryFieldIsFoundByItsColumnAndHasItsOwnKey(t *testing.T) {
	keys := map[string]Field{}
	for number := range 256 {
		f := Field(number)
		if f.String() == "" {
			continue
		}
		if found, ok := fieldNamed(f.Column()); !ok || found != f {
			t.Errorf("column %q is field %d, want %d", f.Column(), found, f)
		}
		if other, taken := keys[f.Key()]; taken {
			t.Errorf("%v and %v share the key %q", f, other, f.Key())
		}
		keys[f.Key()] = f
	}
}

func TestCounterIDs(t *testing.T) {
	named := map[int]string{1: "gract", 37: "nvdec7", 40: "nvjpg0", 62: "nvl0rx", 97: "nvl17tx", 100: "c2ctx", 101: "c2crx"}
	for id, want := range named {
		if f, ok := Counter(id); !ok || f.String() != want || !f.IsCounter() {
			t.Errorf("id %d is %q, want the counter %q", id, f, want)
		}
	}
	for _, id := range []int{-1, 0, 8, 98, 102, 257, 332} {
		if f, ok := Counter(id); ok {
			t.Errorf("id %d has the field %v", id, f)
		}
	}
}

func TestDmonNames(t *testing.T) {
	names := map[string]Field{"rxpci": SampledPCIeRX, "gtemp": Temperature, "id=100": CPULinkTX, "dram": DRAM, "enc": Encoder, "dec": Decoder}
	for name, want := range names {
		if f, ok := fieldNamed(dmonName(name)); !ok || f != want {
			t.Errorf("dmon's %q is %v, want %v", name, f, want)
		}
	}
}

func TestOnlyCountersAreCopiedAndDropped(t *testing.T) {
	for f := range Field(fieldCount) {
		var s, copied Sample
		s.Set(f, 7)
		if s.HasCounters() != f.IsCounter() {
			t.Errorf("field %d: HasCounters is %v", f, s.HasCounters())
		}
		copied.copyCounters(&s)
		if v, _ := copied.Get(f); (v == 7) != f.IsCounter() {
			t.Errorf("field %d was copied as %v", f, v)
		}
		s.DropWarmUp(0)
		if s.Reading(f).Known == f.IsCounter() {
			t.Errorf("field %d after the warm-up: %v", f, s.Reading(f))
		}
	}
}

func TestThrottling(t *testing.T) {
	meanings := map[int]Throttling{
		0x02:                  {},
		ReasonIdle:            {Idle: true},
		ReasonPowerCap:        {PowerCap: true},
		ReasonThermal:         {Heat: true},
		ReasonHardwareThermal: {Heat: true, Hardware: true},
		ReasonSlowdown:        {Hardware: true},
		ReasonPowerBrake:      {Hardware: true},
	}
	for mask, want := range meanings {
		var s Sample
		s.Set(ClockReasons, float64(mask))
		if got, known := s.Throttling(); !known || got != want {
			t.Errorf("mask %#x means %+v, want %+v", mask, got, want)
		}
	}
	if _, known := new(Sample).Throttling(); known {
		t.Error("a sample without clock reasons knows its throttling")
	}
}
