package verdict

// judge applies the rules to some readings. The first rule that fits wins.
func judge(r *Readings, t *Thresholds) Verdict {
	switch {
	case r.reaches(Video, t.Fed):
		return Busy
	case r.reaches(Video, t.Idle) && r.value(Video) >= r.value(Utilization):
		return Starved
	case isIdle(r, t):
		return Idle
	// Copies run on engines of their own, so a card can move data with no kernel at all.
	case hasNoKernel(r, t):
		return Communication
	case r.has(anyCounter):
		return byCounters(r, t)
	}
	return byCoarse(r, t)
}

func hasNoKernel(r *Readings, t *Thresholds) bool {
	return r.below(r.kernelSignal(), t.Idle) && r.value(SM) < t.Idle
}

func movesData(r *Readings, t *Thresholds) bool { return r.reaches(r.busiestLink(), t.Link) }

func isIdle(r *Readings, t *Thresholds) bool {
	if !r.has(r.kernelSignal()) && !r.has(SM) { // as under MIG
		return r.reaches(idleClocks, 100)
	}
	return hasNoKernel(r, t) && !movesData(r, t)
}

func byCounters(r *Readings, t *Thresholds) Verdict {
	kernel := r.kernelSignal()
	// SMs are active only while a kernel is resident, so that share bounds them from above.
	fewSMs := r.below(SM, t.SM) || !r.has(SM) && r.below(kernel, t.SM)
	plainPipe := r.busiest(FP64Pipe, FP16Pipe)
	switch {
	case r.reaches(TensorPipe, t.Tensor):
		return Tensor
	case saturatesMemory(r, t):
		return Memory
	case fewSMs:
		return byEmptySMs(r, t)
	case r.reaches(plainPipe, t.Pipe):
		return [...]Verdict{FP64, FP32, FP16}[plainPipe-FP64Pipe]
	case !r.has(SM):
		return byCoarse(r, t)
	case r.below(kernel, t.Fed):
		return Starved
	case movesData(r, t) && r.value(kernel)-r.value(SM) >= muchEmpty:
		return Communication
	}
	return byActiveSMs(r, t)
}

func saturatesMemory(r *Readings, t *Thresholds) bool {
	if r.has(DRAM) {
		return r.reaches(DRAM, t.DRAM)
	}
	return r.reaches(MemoryController, t.MemoryController())
}

// byEmptySMs finds out why most SMs have no work.
func byEmptySMs(r *Readings, t *Thresholds) Verdict {
	kernel := r.kernelSignal()
	switch {
	// Plain utilisation counts copies and the counter does not: an H200 that copied 55 GiB/s from
	// its host showed 99 and 0.
	case movesData(r, t) && r.reaches(Utilization, t.Engine):
		return Communication
	case r.below(kernel, t.Engine):
		return Starved
	case !r.has(kernel):
		return Unknown
	case movesData(r, t):
		return Communication
	}
	return Underfilled
}

// byActiveSMs judges a card whose SMs have work, and none of whose measured units is at its limit.
func byActiveSMs(r *Readings, t *Thresholds) Verdict {
	someUnitWorks := r.reaches(r.busiest(TensorPipe, DRAM), t.Latency)
	allMeasured := true
	for signal := TensorPipe; signal <= DRAM; signal++ {
		allMeasured = allMeasured && r.has(signal)
	}
	switch {
	case allMeasured && someUnitWorks:
		return Mixed
	case allMeasured:
		return Latency
	// From here on, a pipe that was not measured may be the limit.
	case r.effort().reaches(t.Hard), someUnitWorks && r.reaches(SM, wellUsed):
		return Busy
	case someUnitWorks:
		return Mixed
	}
	return Unknown
}

// byCoarse takes power for a sign of how full the SMs are.
func byCoarse(r *Readings, t *Thresholds) Verdict {
	effort := r.effort()
	kernel := r.kernelSignal()
	switch {
	case saturatesMemory(r, t):
		return Memory
	case r.below(kernel, t.Fed):
		return Starved
	case r.below(kernel, t.Engine) && effort.below(t.Light):
		return Starved
	case effort.reaches(t.Hard):
		return Busy
	case !r.has(kernel):
		return Unknown
	case movesData(r, t) && effort.below(t.Light):
		return Communication
	case r.reaches(r.busiestLink(), heavyTraffic*t.Link):
		return Communication
	case effort.below(mostEffortAtRest(r, t)):
		return Underfilled
	case effort.Known:
		return Mixed
	case r.reaches(MemoryController, workingController):
		return Busy
	}
	return Unknown
}

// mostEffortAtRest is the effort up to which the SMs count as empty. Rest is only an estimate, and
// small or consumer cards lie well above it, so the quieter the memory, the more power may be rest.
func mostEffortAtRest(r *Readings, t *Thresholds) float64 {
	switch {
	case r.below(MemoryController, silentController):
		return 1.5 * t.Rest
	case r.below(MemoryController, quietController):
		return t.Rest
	case r.reaches(MemoryController, workingController):
		return 0
	}
	return t.Rest / 2
}
