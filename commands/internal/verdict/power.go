package verdict

import (
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// A card seen to draw more than this share of its limit at 0% was not really resting.
	mostRestShare = 0.5
	// Where the limit is unknown, power up to this many times the rest that was seen is still rest.
	nearRest = 1.25
	// A hardware slowdown leaves the clock at this share or less.
	slowdownClock = 0.5
)

// PowerShare is the power drawn, as a percentage of the limit.
func (r *Readings) PowerShare() smi.Optional[float64] {
	if !r.has(Watts) || r.value(WattLimit) <= 0 {
		return smi.Optional[float64]{}
	}
	return smi.Some(100 * r.value(Watts) / r.value(WattLimit))
}

// HardPowerShare is the percentage of its limit from which this card counts as working hard.
func (r *Readings) HardPowerShare(t *Thresholds) float64 {
	limit := r.value(WattLimit)
	if limit <= 0 {
		return t.Hard
	}
	rest := 100 * r.restingPower() / limit
	return rest + (100-rest)*t.Hard/100
}

// restingPower is never below the estimate, since a card without a context rests far lower.
func (r *Readings) restingPower() float64 {
	limit := r.value(WattLimit)
	rest := max(track.RestingPower(limit), r.value(restWatts))
	return min(rest, mostRestShare*limit)
}

// effort is how hard the card works, as power tells it: 0 at rest, and 100 at the limit.
type effort smi.Optional[float64]

func (e effort) below(limit float64) bool   { return e.Known && e.Value < limit }
func (e effort) reaches(limit float64) bool { return e.Known && e.Value >= limit }

func (r *Readings) effort() effort {
	watts := r.value(Watts)
	switch {
	case r.PowerShare().Known:
		rest := r.restingPower()
		share := max(watts-rest, 0) / (r.value(WattLimit) - rest)
		return effort{Value: 100 * share / r.slowdown(), Known: true}
	case watts >= track.HardWatts, r.reaches(powerCapped, OftenThrottled):
		return effort{Value: 100, Known: true}
	case r.has(Watts) && watts <= nearRest*r.value(restWatts):
		return effort{Value: 0, Known: true}
	}
	return effort{}
}

// slowdown is the share of its speed that a slowed card has left, or 1. The power above rest falls
// at least in step with the clock, so without this a slowed card would look empty.
func (r *Readings) slowdown() float64 {
	clock, top := r.value(Clock), r.value(MaxClock)
	switch {
	case clock > 0 && clock < track.SlowClock*top:
		return clock / top
	case r.reaches(hardwareThrottled, OftenThrottled):
		return slowdownClock
	}
	return 1
}
