package hang

import "github.com/gpu-toolbox/gpu/smi"

// PinnedUtilization is a percentage that real work seldom stays at without a dip.
const PinnedUtilization = 97

// EmptyCard is the MiB in use under which a card has no CUDA context, and so no job.
const EmptyCard = 64

const (
	restingUtilization  = 5  // %; a monitor or a desktop causes less
	spinningUtilization = 90 // %

	// A waiting collective polls a flag, which moves next to no data and keeps only a few SMs active.
	spinningMemoryActivity = 2    // %
	spinningSMActivity     = 30   // %
	spinningTraffic        = 1024 // MiB/s

	// Power is near rest below any of these shares. An H200 rests at 125 W with a context, spins at
	// 127 W and works at 694 W. A GeForce card leaves its deep sleep to spin, so rest alone says too little.
	ofRestingPower = 1.3
	ofPowerLimit   = 0.25
	ofWorkingPower = 0.38
	// A small card such as the T4 rests at half of its working power. This share stands in for the
	// resting power where that was never seen, and only if memory activity has fallen too.
	ofSmallCardsPower = 0.55
	// Where the rest was seen, such a card spins below these shares of its resting and its working power.
	ofSmallCardsRest = 1.6
	ofSmallCardsWork = 0.65
	// A card whose limit is at most this many watts is surely such a card.
	smallCardsLimit = 80
	// A card that spins has gone back to work only this far above these limits, since the reading is noisy.
	powerNoise = 1.15
	powerLag   = 2 // seconds that the reading takes to fall

	// The earlier work must have looked different, or this is simply how the job computes.
	workingMemoryActivity = 8    // %
	workingPowerContrast  = 1.25 // times the present power

	// A sample in which memory rose by more than this factor belongs to loading.
	loadingGrowth = 1.02
)

func memoryActivity(s *smi.Sample) (float64, bool) {
	if activity, known := s.Get(smi.MemoryUtilization); known {
		return activity, true
	}
	return s.Get(smi.DRAM)
}

func (c *Card) classify(s *smi.Sample, utilization float64) State {
	// A card whose usual level is low is at work at that level.
	if utilization == 0 || utilization < restingUtilization && c.utilization.reaches(4*utilization) {
		return Resting
	}
	memory, hasMemory := memoryActivity(s)
	power, hasPower := s.Get(smi.Power)
	if !hasMemory && !hasPower {
		c.utilization.add(utilization, 1)
		if utilization >= PinnedUtilization {
			return Pinned
		}
		return Working
	}
	if utilization >= spinningUtilization && c.isMemoryIdle(memory) && c.spins(s, hasMemory) {
		return Spinning
	}
	// Power that fell, but not as far as rest, tells no more than utilisation alone.
	if !hasMemory && utilization >= PinnedUtilization && c.power.reaches(workingPowerContrast*power) {
		return Pinned
	}
	c.utilization.add(utilization, 1)
	// Weighing by utilisation keeps the blips of a long start-up from passing for the work.
	if hasMemory {
		c.memoryActivity.add(memory, utilization)
	}
	if hasPower {
		c.power.add(power, utilization)
	}
	return Working
}

// isMemoryIdle lets a spin go on through readings a little above the limit, if others make up for them.
func (c *Card) isMemoryIdle(activity float64) bool {
	const mostExcess = 20 // points, summed over samples
	if c.State != Spinning {
		return activity <= spinningMemoryActivity
	}
	c.memoryExcess = max(c.memoryExcess+activity-spinningMemoryActivity, 0)
	return activity <= 2*spinningMemoryActivity && c.memoryExcess <= mostExcess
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
	if c.State == Spinning {
		power /= powerNoise
	}
	limit, _ := s.Get(smi.PowerLimit)
	powerFell := c.power.reaches(workingPowerContrast * power)
	return c.isNearRest(power, limit, memoryFell) && (powerFell || memoryFell)
}

func (c *Card) isNearRest(power, limit float64, memoryFell bool) bool {
	switch {
	case power <= ofPowerLimit*limit, c.power.reaches(power / ofWorkingPower):
		return true
	case c.restingPower.weight > 0 && memoryFell && c.power.reaches(power/ofSmallCardsWork):
		return c.restingPower.reaches(power / ofSmallCardsRest)
	case c.restingPower.weight > 0:
		return c.restingPower.reaches(power / ofRestingPower)
	case limit > 0 && limit <= smallCardsLimit:
		return memoryFell && c.power.reaches(power/ofSmallCardsWork)
	}
	return memoryFell && c.power.reaches(power/ofSmallCardsPower)
}

// isGlitch reports a rare sample of a long spin that looks different, but not like work: a dip, or
// the moment in which the job is torn down.
func (c *Card) isGlitch(s *smi.Sample, utilization, used float64) bool {
	const spinsPerGlitch = 20 // samples
	memory, hasMemory := memoryActivity(s)
	isRest := utilization < restingUtilization
	isPlainSpin := utilization >= spinningUtilization && memory <= 2*spinningMemoryActivity
	if isRest || isPlainSpin || c.glitches >= c.Samples/spinsPerGlitch {
		return false
	}
	tornDown := used < c.used/2
	if !tornDown && (memory >= workingMemoryActivity || !c.spins(s, hasMemory)) {
		return false
	}
	c.glitches++
	return true
}
