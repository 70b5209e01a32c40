package usage

import (
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// Held is the use of a user, or of everyone on a host, a card or a day.
type Held struct {
	Hours         float64 `json:"gpu_hours"`
	IdleHours     float64 `json:"idle_gpu_hours"`
	UnjudgedHours float64 `json:"unjudged_gpu_hours"` // held, and not known to be idle or working
	Energy        Figure  `json:"energy_j"`
	// UnmeteredHours had no power reading, so Energy lacks them.
	UnmeteredHours float64 `json:"unmetered_gpu_hours"`
	LongestIdle    float64 `json:"longest_idle_s"`
}

// CardTime is all the time of some cards. Held, free and unobserved hours add up to it, and the
// energy takes in what free cards drew.
type CardTime struct {
	Held
	FreeHours       float64 `json:"free_gpu_hours"`
	UnobservedHours float64 `json:"unobserved_gpu_hours"`
}

// AllHours is the number of cards times the time.
func (c CardTime) AllHours() float64 { return c.Hours + c.FreeHours + c.UnobservedHours }

// totals adds up GPU-seconds.
type totals struct {
	held, idle, unjudged, free float64
	metered, unmetered         float64
	joules                     float64
	longestIdle                float64
}

func (t *totals) add(other *totals) {
	t.held += other.held
	t.idle += other.idle
	t.unjudged += other.unjudged
	t.free += other.free
	t.metered += other.metered
	t.unmetered += other.unmetered
	t.joules += other.joules
	t.longestIdle = max(t.longestIdle, other.longestIdle)
}

// entry returns a key's totals, which it adds if need be.
func entry[Key comparable](all map[Key]*totals, key Key) *totals {
	t := all[key]
	if t == nil {
		t = new(totals)
		all[key] = t
	}
	return t
}

func (t *totals) addHolder(h *holder, seconds float64) {
	held := seconds * h.time
	t.held += held
	t.meter(h.CardPower, seconds, h.share)
	switch h.state() {
	case idle:
		t.idle += held
	case unjudged:
		t.unjudged += held
	}
}

// meter adds a share of what a card drew over some seconds.
func (t *totals) meter(power Figure, seconds float64, part share) {
	if !power.Known {
		t.unmetered += seconds * part.time
		return
	}
	t.metered += seconds * part.time
	t.joules += power.Value * seconds * part.energy
}

func (t *totals) asHeld() Held {
	h := Held{
		Hours:          hours(t.held),
		IdleHours:      hours(t.idle),
		UnjudgedHours:  hours(t.unjudged),
		UnmeteredHours: hours(t.unmetered),
		LongestIdle:    t.longestIdle,
	}
	if t.metered > 0 {
		h.Energy = smi.Some(math.Round(1000*t.joules) / 1000)
	}
	return h
}

// asCardTime takes whatever of the GPU-seconds was neither held nor free as unobserved.
func (t *totals) asCardTime(gpuSeconds float64) CardTime {
	return CardTime{
		Held:            t.asHeld(),
		FreeHours:       hours(t.free),
		UnobservedHours: hours(max(0, gpuSeconds-t.held-t.free)),
	}
}

// hours rounds off the noise of adding millions of fractions.
func hours(seconds float64) float64 {
	const precision = 1e8
	return math.Round(seconds/3600*precision) / precision
}
