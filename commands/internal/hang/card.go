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
	Pinned                // at about 100%, with no other reading to tell work from spinning
	Working
)

const (
	restingUtilization  = 5  // %; a monitor or a desktop causes less
	spinningUtilization = 90 // %
	pinnedUtilization   = 97 // %; real work seldom stays above this without a dip

	// A waiting collective polls a flag, which moves next to no data and keeps only a few SMs active.
	spinningMemoryActivity = 2    // %
	spinningSMActivity     = 30   // %
	spinningTraffic        = 1024 // MiB/s

	// Power is near rest below any of these shares. An H200 rests at 125 W with a context, spins at
	// 127 W and works at 694 W. A GeForce card leaves its deep sleep to spin, so rest alone says too little.
	ofRestingPower = 1.3
	ofPowerLimit   = 0.25
	ofWorkingPower = 0.38

	// The earlier work must have looked different, or this is simply how the job computes.
	workingMemoryActivity = 8    // %
	workingPowerContrast  = 1.25 // times the present power

	// A sample in which memory rose by more than this factor belongs to loading.
	loadingGrowth = 1.02
)

// mean is a running mean of readings.
type mean struct{ sum, count float64 }

func (m *mean) add(v float64) {
	m.sum += v
	m.count++
}

// reaches is false while there is no reading.
func (m *mean) reaches(v float64) bool { return m.count > 0 && m.sum >= v*m.count }

// Card follows one card. Its zero value is ready for use.
type Card struct {
	Status

	utilization, memoryActivity, power mean // while it worked
	restingPower                       float64
	used                               float64
	lastKnown                          bool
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
	state := c.classify(s, utilization)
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
	wasStuck := c.State.stuck()
	c.State = state
	c.Released = false
	if wasStuck && state.stuck() {
		return // going from spinning to resting, or back, is still no work
	}
	if wasStuck && c.Worked > 0 {
		c.LongestPause = max(c.LongestPause, c.Lasted)
	}
	c.Since = at
	c.Lasted = 0
	c.Samples = 0
	c.Spun = 0
}

func (s State) stuck() bool { return s == Resting || s == Spinning }

// rest notes the power of a card that holds the job and does nothing. It keeps the lowest, since
// the reading takes some seconds to fall.
func (c *Card) rest(s *smi.Sample, used float64) {
	c.Released = used < c.used/2
	c.used = max(c.used, used)
	power, known := s.Get(smi.Power)
	if known && used > 0 && !c.Released && (c.restingPower == 0 || power < c.restingPower) {
		c.restingPower = power
	}
}

func (c *Card) classify(s *smi.Sample, utilization float64) State {
	// A card whose usual level is low is at work at that level.
	if utilization == 0 || utilization < restingUtilization && c.utilization.reaches(4*utilization) {
		return Resting
	}
	memory, hasMemory := s.Get(smi.MemoryUtilization)
	if !hasMemory {
		memory, hasMemory = s.Get(smi.DRAM)
	}
	power, hasPower := s.Get(smi.Power)
	if !hasMemory && !hasPower {
		c.utilization.add(utilization)
		if utilization >= pinnedUtilization {
			return Pinned
		}
		return Working
	}
	if utilization >= spinningUtilization && memory <= spinningMemoryActivity && c.spins(s, hasMemory) {
		return Spinning
	}
	c.utilization.add(utilization)
	if hasMemory {
		c.memoryActivity.add(memory)
	}
	if hasPower {
		c.power.add(power)
	}
	return Working
}

// spins judges a sample that is fully utilised and shows no memory activity.
func (c *Card) spins(s *smi.Sample, hasMemory bool) bool {
	if active, _ := s.Get(smi.SMActive); active >= spinningSMActivity {
		return false
	}
	for _, link := range [...]smi.Field{smi.PCIeRX, smi.PCIeTX, smi.NVLinkRX, smi.NVLinkTX, smi.SampledPCIeRX, smi.SampledPCIeTX} {
		if traffic, _ := s.Get(link); traffic >= spinningTraffic {
			return false
		}
	}
	memoryFell := hasMemory && c.memoryActivity.reaches(workingMemoryActivity)
	power, hasPower := s.Get(smi.Power)
	if !hasPower {
		return memoryFell
	}
	limit, _ := s.Get(smi.PowerLimit)
	nearRest := power <= ofRestingPower*c.restingPower || power <= ofPowerLimit*limit || c.power.reaches(power/ofWorkingPower)
	powerFell := c.power.reaches(workingPowerContrast * power)
	return nearRest && (powerFell || memoryFell)
}
