package summary

import "github.com/gpu-toolbox/gpu/smi"

// episode counts the samples in which something held.
type episode struct {
	samples int
	firstAt float64
}

func (e *episode) add(at float64) {
	if e.samples == 0 {
		e.firstAt = at
	}
	e.samples++
}

// health is what a card's samples say about the card itself, whatever it was running.
type health struct {
	reasons                  int // samples that gave clock reasons
	throttled                int
	powerCap, heat, hardware episode
	hardwareStreak           int
	hardwareLasted           bool

	temperature Figure // the highest
	hottestAt   float64

	hasUtilization bool
	readable       int     // samples that gave the card's main reading
	unreadable     episode // the samples since the last of those
	outage         outage  // the longest that the card came back from
}

// outage is a stretch of samples without readings.
type outage struct {
	episode
	seconds float64
}

func (h *health) add(s *smi.Sample, r *row, at float64) {
	h.hasUtilization = h.hasUtilization || r.utilization.Known
	if r.utilization.Known || !h.hasUtilization && (r.used.Known || r.power.Known) {
		h.addReadable(at)
	} else if h.readable > 0 {
		h.unreadable.add(at)
	}
	if celsius, known := s.Get(smi.Temperature); known && celsius > h.temperature.Value {
		h.temperature = smi.Some(celsius)
		h.hottestAt = at
	}
	if _, known := s.Get(smi.ClockReasons); known {
		h.addReasons(s, at)
	}
}

func (h *health) addReadable(at float64) {
	h.readable++
	if h.unreadable.samples > h.outage.samples {
		h.outage = outage{h.unreadable, at - h.unreadable.firstAt}
	}
	h.unreadable.samples = 0
}

func (h *health) addReasons(s *smi.Sample, at float64) {
	t, _ := s.Throttling()
	h.reasons++
	if t.PowerCap || t.Heat || t.Hardware {
		h.throttled++
	}
	if t.PowerCap {
		h.powerCap.add(at)
	}
	if t.Heat {
		h.heat.add(at)
	}
	if !t.Hardware {
		h.hardwareStreak = 0
		return
	}
	h.hardware.add(at)
	h.hardwareStreak++
	h.hardwareLasted = h.hardwareLasted || h.hardwareStreak >= faultSamples
}

// share is the part of the samples with clock reasons in which the episode held.
func (h *health) share(e episode) float64 {
	return float64(e.samples) / float64(max(h.reasons, 1))
}
