package summary

import (
	"fmt"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// The rules in this file look at a card's hardware, and at its readings.

func (r *Run) readingsLost(g *GPU) *claim {
	const leastUnreadable = 3 // samples; fewer are a hiccup
	h := &g.facts.health
	c := &claim{severity: Error, brief: "became unreadable"}
	c.advice = "Nothing is known of that time. Look for a driver error (Xid) in the system log."
	silence := 0.0 // at the end of a log that went on without this card's rows
	if g.facts.timed && !g.hasLeft() && (g.log.isOfMachine() || g.log.recorded) {
		silence = r.since(g.log.sampledTo) - g.end()
	}
	switch {
	case h.unreadable.samples >= leastUnreadable:
		c.at = g.Offset + h.unreadable.firstAt
		c.weight = g.end() + silence - c.at
	case silence > max(leastUnreadable*r.interval, 2*r.slack()):
		c.at = g.end()
		c.weight = silence
	case h.outage.samples >= leastUnreadable && h.outage.seconds >= idleTailShare*r.length:
		c.severity = Warning
		c.at = g.Offset + h.outage.firstAt
		c.weight = h.outage.seconds
		c.detail = fmt.Sprintf("became unreadable %s, and came back %s later", r.when(c.at), r.timeText(c.weight))
		return c
	default:
		return nil
	}
	c.detail = fmt.Sprintf("became unreadable %s, and gave no readings for the remaining %s", r.whenByTheClock(c.at), r.timeText(c.weight))
	return c
}

func (r *Run) hardwareSlowdown(g *GPU) *claim {
	h := &g.facts.health
	share := h.share(h.hardware)
	if !h.hardwareLasted && (h.hardware.samples < faultSamples || share < throttledShare) {
		return nil
	}
	at := g.Offset + h.hardware.firstAt
	return &claim{
		severity: Error,
		at:       at,
		weight:   share,
		brief:    "had a hardware slowdown",
		detail:   fmt.Sprintf("had a hardware slowdown for %s of the time, first %s%s", percent(share), r.when(at), g.heatText()),
		advice:   "That is a fault, which at least halves the clock: have the power supply and the cooling checked.",
	}
}

// percent does not round a share that is there down to nothing.
func percent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// heatText gives the temperature where it has a bearing on a slowdown.
func (g *GPU) heatText() string {
	if !g.MaxTemperature.Known || g.facts.health.heat.samples == 0 && g.MaxTemperature.Value < hotCelsius {
		return ""
	}
	return fmt.Sprintf(", and reached %.0f °C", g.MaxTemperature.Value)
}

func (r *Run) throttling(g *GPU) *claim {
	h := &g.facts.health
	if r.hardwareSlowdown(g) != nil {
		return nil
	}
	if share := h.share(h.heat); share >= throttledShare {
		at := g.Offset + h.heat.firstAt
		return &claim{
			severity: Warning,
			at:       at,
			weight:   share,
			brief:    "slowed down because of heat",
			detail:   fmt.Sprintf("slowed down because of heat for %s of the time, first %s%s", percent(share), r.when(at), g.heatText()),
			advice:   "Have the cooling checked.",
		}
	}
	// Idle cards report the power cap too, so it means something only beside hard work.
	w := g.sustainedWork()
	share := h.share(h.powerCap)
	if w == nil || w.utilization() < lightUse || share < throttledShare {
		return nil
	}
	at := g.Offset + max(h.powerCap.firstAt, w.start)
	return &claim{
		severity: Note,
		at:       at,
		weight:   share,
		brief:    "ran at the power limit",
		detail:   fmt.Sprintf("ran at the power limit for %s of the time, first %s", percent(share), r.when(at)),
		advice:   "That is normal for a card that works hard.",
	}
}

// temperature speaks where no finding of a slowdown has given it already.
func (r *Run) temperature(g *GPU) *claim {
	h := &g.facts.health
	if g.MaxTemperature.Value < hotCelsius || h.share(h.heat) >= throttledShare || r.hardwareSlowdown(g) != nil {
		return nil
	}
	at := g.Offset + h.hottestAt
	return &claim{
		severity: Note,
		at:       at,
		weight:   g.MaxTemperature.Value,
		brief:    "ran hot",
		detail:   fmt.Sprintf("reached %.0f °C %s", g.MaxTemperature.Value, r.when(at)),
		advice:   "Most cards slow down at about that temperature, so have the cooling checked.",
	}
}

func (r *Run) gaps(g *GPU) *claim {
	gaps := g.facts.gaps
	total := gaps.total
	if gaps.count == 0 || total < min(0.01*r.length, idleTailSeconds) {
		return nil
	}
	c := &claim{severity: Note, at: g.Offset + gaps.longestAt, weight: total, brief: "had gaps in the log"}
	if total > mostUnobserved*r.length {
		c.severity = Warning
	}
	c.detail = fmt.Sprintf("had a gap of %s in the log %s", words.Duration(gaps.longest), r.when(c.at))
	if gaps.count > 1 {
		c.detail += fmt.Sprintf(", the longest of %d that come to %s", gaps.count, words.Duration(total))
	}
	c.advice = "Nothing is known of that time: check whether the node or the logger was suspended."
	return c
}
