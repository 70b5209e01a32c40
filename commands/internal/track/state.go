package track

import "github.com/gpu-toolbox/gpu/smi"

// State is what a card was doing. Nothing else in gpu classifies a sample.
type State uint8

// The states.
const (
	Unobserved State = iota
	Empty            // no process is on it
	Holding          // it rests, and may hold memory
	Working
	Pinned   // it is fully busy, and the readings do not show whether with real work
	Spinning // it is fully busy, and the readings show that this is no real work

	stateCount
)

// IsActive reports a state in which the card is busy.
func (s State) IsActive() bool { return s >= Working }

// IsFlatOut reports a state in which the card may be waiting in a collective.
func (s State) IsFlatOut() bool { return s >= Pinned }

// Noise is the percentage of the time for which a monitor or a desktop can keep a card busy.
const Noise = 5

// EmptyCard is the MiB below which no CUDA context fits.
const EmptyCard = 64

const (
	// A waiting collective reads 100%, less a rounding or two.
	flatOut = 97
	// It polls a flag, which moves next to no data: an H200 read 0% on its memory controller, and
	// 2% in a copy from its host. It keeps up to a quarter of the SMs active.
	quietMemory = 2
	quietSMs    = 30
	quietLinks  = 1024 // MiB/s
	// Work that moved data kept the memory controller at least this busy.
	lowestRealTraffic = 8
	// A job that holds this many MiB has data to move. Deadlocked H100s held 71 GiB and read 0% at 150 W,
	// in a log that shows neither their rest nor their limit.
	muchData = 8192

	// Spinning H100s drew from 117 to 370 W, of 700. So power rules a spin out from this share of the
	// limit, or these watts on any card,
	hardShare = 0.6
	HardWatts = 500
	// and shows one only up to this many times the rest, or this share of the most that the card draws.
	nearRest = 1.3
	lowShare = 0.3

	// Any CUDA work raises the clock. Below this share of its top speed a card only draws a desktop,
	// which then reads up to this utilisation.
	restingClock = 0.25
	desktopBusy  = 50
	// SlowClock is the share of its top speed below which a card's clock explains its low power.
	SlowClock = 0.6
)

// RestingPower estimates what a card with a power limit draws when it holds a context and does
// nothing. It gives 125 W for an H200 (seen: 125), 80 for an A100 (80) and 73 for an L40S (102).
func RestingPower(limit float64) float64 { return 20 + 0.15*limit }

// classifier remembers what one sample cannot show: what is much and little for this card.
type classifier struct {
	gaveBusy    bool
	restWatts   float64 // the least while it held memory, or 0
	restSamples int
	mostWatts   float64
	mostMemory  float64 // memory activity
}

// classify returns a sample's state, and its value of [Busy] if that is known.
func (c *classifier) classify(s *smi.Sample) (State, Figure) {
	busy := BusyOf(s)
	used, hasUsed := s.Get(smi.MemoryUsed)
	watts, hasWatts := s.Get(smi.Power)
	if !busy.Known && (c.gaveBusy || !hasUsed && !hasWatts && !s.HasCounters()) {
		return Unobserved, busy
	}
	c.gaveBusy = busy.Known
	if busy.Value < desktopBusy && drawsDesktop(s) {
		busy.Value = 0
	}
	if busy.Value < Noise && hasUsed && used < EmptyCard {
		return Empty, busy
	}
	if busy.Value < Noise {
		if hasWatts && (watts < c.restWatts || c.restWatts == 0) {
			c.restWatts = watts
		}
		c.restSamples++
		return Holding, busy
	}
	if watts > c.mostWatts {
		c.mostWatts = watts
	}
	memory := memoryActivity(s)
	if memory.Value > c.mostMemory {
		c.mostMemory = memory.Value
	}
	switch {
	case busy.Value < flatOut, memory.Value > quietMemory, showsWork(s):
		return Working, busy
	case c.showsSpin(s, memory):
		return Spinning, busy
	}
	return Pinned, busy
}

// BusyOf is the [Busy] of one sample.
func BusyOf(s *smi.Sample) Figure {
	busy := s.Reading(smi.Utilization)
	if !busy.Known {
		busy = s.Reading(smi.Engine)
		busy.Value = min(busy.Value, 100) // under MIG, counters pass 100
	}
	if video := videoOf(s); video > busy.Value {
		return smi.Some(video)
	}
	return busy
}

func videoOf(s *smi.Sample) float64 {
	encoder, _ := s.Get(smi.Encoder)
	decoder, _ := s.Get(smi.Decoder)
	if encoder > decoder {
		return encoder
	}
	return decoder
}

func memoryActivity(s *smi.Sample) Figure {
	if controller := s.Reading(smi.MemoryUtilization); controller.Known {
		return controller
	}
	return s.Reading(smi.DRAM)
}

func drawsDesktop(s *smi.Sample) bool {
	reasons, _ := s.Get(smi.ClockReasons)
	return uint64(reasons)&smi.ReasonIdle != 0 && isClockBelow(s, restingClock)
}

func isClockBelow(s *smi.Sample, share float64) bool {
	clock, known := s.Get(smi.SMClock)
	top, _ := s.Get(smi.MaxSMClock)
	return known && clock < share*top
}

// showsWork looks for a sign of real work, other than memory activity.
func showsWork(s *smi.Sample) bool {
	watts, _ := s.Get(smi.Power)
	limit, hasLimit := s.Get(smi.PowerLimit)
	if watts >= HardWatts || hasLimit && watts >= hardShare*limit {
		return true
	}
	if s.Reading(smi.SMActive).Value >= quietSMs || videoOf(s) >= Noise {
		return true
	}
	for _, link := range [...]smi.Field{
		smi.PCIeRX, smi.PCIeTX, smi.SampledPCIeRX, smi.SampledPCIeTX, smi.NVLinkRX, smi.NVLinkTX, smi.CPULinkRX, smi.CPULinkTX,
	} {
		if s.Reading(link).Value >= quietLinks {
			return true
		}
	}
	return false
}

// showsSpin looks for a sign that a fully busy card does nothing.
func (c *classifier) showsSpin(s *smi.Sample, memory Figure) bool {
	countersWork := s.Reading(smi.Engine).Value > 0 // a card without them can print zeros
	if countersWork && s.Reading(smi.SMActive).Known {
		return true // or showsWork would have held
	}
	watts, hasWatts := s.Get(smi.Power)
	rest, most := c.restWatts, c.mostWatts
	if limit, known := s.Get(smi.PowerLimit); known {
		rest = max(rest, RestingPower(limit))
		most = limit
	}
	noTraffic := memory.Known && memory.Value == 0
	hadTraffic := c.mostMemory >= lowestRealTraffic
	if noTraffic && hadTraffic && watts <= hardShare*most {
		return true
	}
	if noTraffic && !hadTraffic && s.Reading(smi.MemoryUsed).Value >= muchData {
		return true
	}
	return hasWatts && watts <= max(nearRest*rest, lowShare*most) && !isClockBelow(s, SlowClock)
}
