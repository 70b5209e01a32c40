package report

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// The rules in this file look at a card's hardware, and at its readings.
const (
	// Fewer samples than this are a hiccup: the hardware's slowdown signal blinks when the clock changes.
	faultSamples = 3
	// A clock reason matters from this percentage of the time.
	throttledShare = 10
	hotCelsius     = 87 // most cards begin to slow down between 83 and 90 °C
	// A gate cannot vouch for a card that was unobserved for more than this share of its run.
	mostUnobserved = 0.25
)

func (r *Run) readingsLost(c *Card) *claim {
	// The card's rows may go on without readings, or be missing from a log that goes on.
	until := c.All.To
	if c.Track.IsTimed() && until == c.Whole.To && (c.Log.IsOfMachine() || c.Log.Recorded) {
		until = max(until, c.Log.SampledTo)
	}
	lost := track.Cell{Window: track.Window{From: c.All.To, To: c.All.To}}
	var outage track.Cell
	for _, s := range c.Track.Stretches(c.Whole.Within(track.Window{From: c.All.From, To: r.Model.To}), isUnobserved) {
		switch {
		case s.From <= c.Whole.From: // it never was readable
		case s.To >= c.Whole.To && c.Track.Latest() == track.Unobserved:
			lost = s
			lost.Samples++ // the last one has no length
		case s.Samples > outage.Samples:
			outage = s
		}
	}
	until = max(until, lost.To)
	found := &claim{id: ReadingsLost, severity: Error, at: lost.From, weight: until - lost.From, brief: "became unreadable"}
	found.advice = "Nothing is known of that time. Look for a driver error (Xid) in the system log."
	switch {
	case lost.Samples >= faultSamples, until-lost.To > max(faultSamples*r.Model.Interval, 2*r.Model.Slack()):
		found.figures = fmt.Sprintf(" %s, and gave no readings for the remaining %s", r.whenByTheClock(found.at), r.timeText(found.weight))
	case outage.Samples >= faultSamples && outage.Seconds() >= r.Model.Seconds()/10:
		found.severity = Warning
		found.at = outage.From
		found.figures = fmt.Sprintf(" %s, and came back %s later", r.when(found.at), r.timeText(outage.Seconds()))
	default:
		return nil
	}
	return found
}

func (r *Run) hardwareSlowdown(c *Card) *claim {
	lasts := func(s track.Cell) bool {
		share := s.Mean(track.SlowedByHardware).Value
		return share >= throttledShare && s.Samples*share/100 > faultSamples-0.5
	}
	slowed := c.Track.Stretches(c.All.Window, func(cell *track.Cell) bool { return cell.High(track.SlowedByHardware).Value > 0 })
	if !lasts(c.All) && !slices.ContainsFunc(slowed, lasts) {
		return nil
	}
	found := r.slowedBy(c, track.SlowedByHardware, "had a hardware slowdown")
	found.id = HardwareSlowdown
	found.severity = Error
	found.advice = "That is a fault, which at least halves the clock: have the power supply and the cooling checked."
	return found
}

// slowedBy says for how long a clock reason held.
func (r *Run) slowedBy(c *Card, reason track.Signal, brief string) *claim {
	share := c.All.Mean(reason).Value
	found := &claim{id: Throttling, severity: Warning, at: c.firstAt(reason, 100), weight: share, brief: brief}
	found.figures = fmt.Sprintf(": %s of the time, first %s", percent(share/100), r.when(found.at))
	if celsius := c.All.High(smi.Temperature); celsius.Value >= hotCelsius || celsius.Known && reason == track.Hot {
		found.figures += fmt.Sprintf(", and it reached %.0f °C", celsius.Value)
	}
	return found
}

// throttling gives the one thing that most held the card's clock down.
func (r *Run) throttling(c *Card) (found *claim) {
	often := func(reason track.Signal) bool { return c.All.Mean(reason).Value >= throttledShare }
	celsius := c.All.High(smi.Temperature).Value
	switch {
	case r.hardwareSlowdown(c) != nil:
	case often(track.Hot):
		found = r.slowedBy(c, track.Hot, "slowed down because of heat")
		found.advice = "Have the cooling checked."
	case often(track.HeldBySetting):
		found = r.slowedBy(c, track.HeldBySetting, "ran at a clock that a setting held down")
		found.advice = fmt.Sprintf("It was as low as %.0f of %.0f MHz. Root undoes such a setting with nvidia-smi -rac and -rgc.",
			c.lowestClock(), c.All.High(smi.MaxSMClock).Value)
	case celsius >= hotCelsius:
		found = &claim{id: Temperature, severity: Note, at: c.firstAt(smi.Temperature, celsius), weight: celsius, brief: "ran hot"}
		found.figures = fmt.Sprintf(": %.0f °C %s", celsius, r.when(found.at))
		found.advice = "Most cards slow down at about that temperature, so have the cooling checked."
	case often(track.PowerCapped) && c.Work != nil && c.utilization() >= r.limits.SM:
		found = r.slowedBy(c, track.PowerCapped, "ran at the power limit")
		found.severity = Note
		found.advice = "That is normal for a card that works hard."
	}
	return found
}

// lowestClock is of the time in which a setting held the clock down.
func (c *Card) lowestClock() float64 {
	var clocks spread
	for _, s := range c.Track.Stretches(c.All.Window, func(cell *track.Cell) bool { return cell.High(track.HeldBySetting).Value > 0 }) {
		clocks.add(s.Low(smi.SMClock))
	}
	return clocks.lowest().Value
}

// gaps is about the job's own time, since a gap before or after it hides nothing of it.
func (r *Run) gaps(c *Card) *claim {
	w := c.Held
	if r.Model.HasCommand() {
		w = c.Whole.Window
	}
	var total float64
	var longest track.Window
	gaps := c.Track.Stretches(w, func(cell *track.Cell) bool { return cell.Samples == 0 })
	for _, gap := range gaps {
		total += gap.Seconds()
		if gap.Seconds() > longest.Seconds() {
			longest = gap.Window
		}
	}
	if total == 0 || total < min(r.Model.Seconds()/100, minute) {
		return nil
	}
	found := &claim{id: Gaps, severity: Note, at: longest.From, weight: total, brief: "had gaps in the log"}
	if total > mostUnobserved*r.Model.Seconds() {
		found.severity = Warning
	}
	found.figures = fmt.Sprintf(": %s %s", words.Duration(rounded(longest.Seconds())), r.when(found.at))
	if len(gaps) > 1 {
		found.figures += fmt.Sprintf(" was the longest of %d, which come to %s", len(gaps), words.Duration(rounded(total)))
	}
	found.advice = "Nothing is known of that time."
	return found
}
