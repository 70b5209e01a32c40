package verdict

import (
	"fmt"
	"strings"
)

// Advice says what the verdict means for this card, and what usually helps.
func (d *Diagnosis) Advice() string {
	r := &d.Mean
	switch {
	case d.Has(HardwareSlowdown) && d.Verdict != Idle:
		return "The card's hardware is slowing it down, which is a fault. Have that mended before you tune the job."
	case d.Verdict == Unknown:
		return d.unknownAdvice()
	case d.Verdict == Starved && d.hasUtilizationAlone():
		return "Utilisation alone does not say what the card waits for."
	case d.isHealthy():
		return d.healthyAdvice()
	case d.Verdict == Mixed && d.Basis == Coarse:
		return "The card is working, below its power limit and with memory bandwidth to spare. " +
			"Larger batches or grids may fill it better, and a profiler can tell."
	case d.Verdict == Underfilled && d.Basis == Coarse:
		return "A kernel is running, but the card draws little more than at rest: tiny kernels, copies, or a " +
			"collective waiting on a peer, perhaps for ever. Check the other ranks, then enlarge the batch."
	case d.Verdict == Underfilled && !r.has(PCIe):
		return d.Verdict.Advice() + " The links were not measured, so the card may also be moving data."
	}
	return d.Verdict.Advice()
}

func (d *Diagnosis) hasUtilizationAlone() bool {
	return d.Basis == Coarse && !d.Mean.has(MemoryController) && !d.Mean.has(Watts)
}

// isHealthy reports whether a card with no single limit is nonetheless well fed and well filled.
func (d *Diagnosis) isHealthy() bool {
	r := &d.Mean
	if d.Verdict != Mixed && d.Verdict != Busy || d.Has(Stalled) || d.Has(Thermal) {
		return false
	}
	filled := r.reaches(SM, wellUsed) || !r.has(SM) && r.effort().reaches(Defaults().Hard)
	return filled && r.reaches(r.kernelSignal(), wellFed)
}

func (d *Diagnosis) healthyAdvice() string {
	const atLimit = 95 // % of the power limit
	state := "working hard"
	if d.Has(PowerCap) || d.Mean.PowerShare().Value >= atLimit {
		state = "at its power limit"
	}
	advice := "This is healthy: the card is well fed and " + state + ", so the host has nothing to give. "
	if d.Verdict == Busy {
		return advice + "Only faster kernels would help, and which unit limits them was not measured."
	}
	return advice + "Compute and memory share the time, so fused kernels, lower precision or larger batches could still help."
}

// unknownAdvice says what the readings do show, and what is missing.
func (d *Diagnosis) unknownAdvice() string {
	r := &d.Mean
	missing := d.missingPlain()
	if d.Basis == Counters {
		missing = d.Missing()
	}
	shown := "Too little was measured to say."
	kernel := r.kernelSignal()
	switch units := r.describeKnown(TensorPipe, FP64Pipe, FP32Pipe, FP16Pipe, DRAM); {
	case !r.has(kernel) && d.Basis == Coarse:
		return "Too little was measured to say: the card gives neither utilisation nor GPM counters."
	case !r.has(kernel) && r.below(SM, Defaults().SM):
		shown = fmt.Sprintf("The SMs are active only %.0f%% of the time: the card waits for work, or its kernels are small.", r.value(SM))
	case r.has(SM) && units != "":
		shown = fmt.Sprintf("The SMs are active %.0f%% of the time, and these are not the limit: %s.", r.value(SM), units)
	case r.has(kernel):
		waited := max(100-r.value(kernel), 0)
		shown = fmt.Sprintf("The card waited %.0f%% of the time. How well it was used in the rest cannot be told.", waited)
	}
	return shown + " Missing: " + strings.Join(missing, ", ") + "."
}

// Advice says what the verdict means and what usually helps.
func (v Verdict) Advice() string {
	switch v {
	case Idle:
		return "Nothing is running on this card."
	case Tensor:
		return "The tensor cores are the limit, which is the good case. Only lower precision or less work will make it faster."
	case Memory:
		return "Memory bandwidth is the limit. Fuse kernels, use smaller data types, or use larger batches when decoding."
	case Starved:
		return "The host is the limit: the card waits for work. Look at data loading, kernel launches (try CUDA graphs) and synchronisation."
	case Communication:
		return "The card spends much of its time moving data. Overlap that with compute, cut host copies, check the topology, and look for a slow rank."
	case Underfilled:
		return "A kernel is running but few SMs work: tiny grids, or a collective waiting on a peer, perhaps for ever. Check the other ranks, then enlarge the batch."
	case FP32:
		return "The FP32 pipe is the limit. Use bf16 or TF32, so that the tensor cores take the work."
	case FP64:
		return "The FP64 pipe is the limit. Use mixed precision where accuracy allows, or kernels for the FP64 tensor cores."
	case FP16:
		return "Half precision is running outside the tensor cores. Use tensor-core kernels, with dimensions that are multiples of 8."
	case Latency:
		return "The SMs have work but mostly wait. Look for synchronisation, atomics and scattered access, and profile the top kernels."
	case Mixed:
		return "No single limit stands out. Larger batches and fused kernels usually help, and a profile of one step shows which kernels take the time."
	case Busy:
		return "The card is working hard. Which of its units is the limit was not measured; a profiler can tell."
	default:
		return "Too little was measured to say."
	}
}

// Advice says what the flag means and what usually helps.
func (f Flag) Advice() string {
	switch f {
	case Stalled:
		return "work comes in bursts with gaps; look at data loading, checkpoints and evaluation"
	case PowerCap:
		return "the power limit holds the clocks down, which is normal under load"
	case HardwareSlowdown:
		return "a fault: the hardware has cut the clocks to half or less; check the power supply, its cables and the cooling"
	default:
		return "heat holds the clocks down; check the cooling"
	}
}
