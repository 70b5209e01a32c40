// Package hang tells when a job's cards have stopped doing real work. The report on a saved log and
// the live watch of gpu record both use it, so that they agree.
package hang

import "github.com/gpu-toolbox/gpu/smi"

// State is what a card is doing in one sample.
type State uint8

// The states.
const (
	Unknown  State = iota // there is no utilisation reading
	Resting               // next to no kernel runs
	Spinning              // a kernel is resident and does nothing, as while it waits for a peer
	Pinned                // at about 100%, with no other reading that tells work from spinning
	Working
)

// mean is a running, weighted mean of readings.
type mean struct{ sum, weight float64 }

func (m *mean) add(v, weight float64) {
	m.sum += v * weight
	m.weight += weight
}

// reaches is false while there is no reading.
func (m *mean) reaches(v float64) bool { return m.weight > 0 && m.sum >= v*m.weight }

// Card follows one card. Its zero value is ready for use.
type Card struct {
	Status

	utilization, memoryActivity, power mean // while it worked
	restingPower                       mean // while it held the job and did nothing
	used                               float64
	lastKnown                          bool
	glitches                           int     // in the present spin
	memoryExcess                       float64 // above the limit, in the present spin
	lastPinned                         Status  // as it was when the card last left that state
}

// Status is where a card stands after its latest reading. Times are in seconds.
type Status struct {
	State   State
	Since   float64 // when it last stopped working, or became pinned
	Until   float64 // its latest reading
	Lasted  float64 // the observed time from Since on
	Samples int     // from Since on
	Spun    float64 // the part of Lasted in which it spun
	Worked  float64 // loading left out, and counted only until it is surely enough

	LongestPause float64 // that it went back to work from
	Released     bool    // the job has given its memory back

	// leadIn is how long it was pinned just before a spin. It may have been spinning then already.
	leadIn float64
}

// Add takes the card's next sample, and returns its state. Step is the observed time since the
// previous sample, which is 0 after a gap.
func (c *Card) Add(s *smi.Sample, at, step float64) State {
	utilization, known := s.Get(smi.Utilization)
	if !known {
		c.lastKnown = false
		return Unknown
	}
	used, _ := s.Get(smi.MemoryUsed)
	if c.lastKnown {
		c.pass(step, used)
	}
	state := Spinning
	if c.Spun == 0 || !c.isGlitch(s, utilization, used) {
		state = c.classify(s, utilization)
	}
	if state != c.State {
		c.change(state, at)
	}
	if state == Resting {
		c.rest(s, used)
	} else {
		c.used = used
	}
	c.Until = at
	c.Samples++
	c.lastKnown = true
	return state
}

// GoOn takes the place of Add for samples in which a card that has worked keeps its state.
func (c *Card) GoOn(samples int, at, seconds float64) {
	c.Samples += samples
	c.Until = at
	c.Lasted += seconds
}

// HasWorked reports whether the card has worked for long enough that it can be said to hang.
func (s *Status) HasWorked() bool { return s.Worked >= workSeconds }

// pass credits time to the state of the previous sample.
func (c *Card) pass(step, used float64) {
	c.Lasted += step
	switch {
	case c.State == Spinning:
		c.Spun += step
	case c.State != Resting && c.Worked < workSeconds && used <= loadingGrowth*c.used:
		c.Worked += step
	}
}

func (c *Card) change(state State, at float64) {
	if c.State == Pinned {
		c.lastPinned = c.Status
	}
	wasStuck := c.State.stuck()
	wasPinned := c.State == Pinned
	c.State = state
	c.Released = false
	if wasStuck && state.stuck() {
		return // going from spinning to resting, or back, is still no work
	}
	if wasStuck && c.HasWorked() { // a pause before that is start-up
		c.LongestPause = max(c.LongestPause, c.Lasted)
	}
	c.leadIn = 0
	if wasPinned && state == Spinning {
		c.leadIn = at - c.Since
	}
	c.Since = at
	c.Lasted = 0
	c.Samples = 0
	c.Spun = 0
	c.glitches = 0
	c.memoryExcess = 0
}

func (s State) stuck() bool { return s == Resting || s == Spinning }

// rest notes the power of a card that holds the job and does nothing. An empty card draws far less.
func (c *Card) rest(s *smi.Sample, used float64) {
	c.Released = used < c.used/2
	c.used = max(c.used, used)
	power, known := s.Get(smi.Power)
	if known && used >= EmptyCard && !c.Released && c.Lasted >= powerLag {
		c.restingPower.add(power, 1)
	}
}

// Final is the card's status at the end of a log. A logger often outlives its job by a few
// samples, which do not undo a long time of being pinned.
func (c *Card) Final() Status {
	const outlives = 15 // seconds
	if p := c.lastPinned; c.State != Pinned && p.State == Pinned && c.Until-p.Until <= min(outlives, p.Lasted/10) {
		return p
	}
	return c.Status
}
