package verdict

import (
	"fmt"
	"strings"
)

// Advice says what the verdict means for this card, and what usually helps.
func (d *Diagnosis) Advice() string {
	w := d.Verdict.wording()
	switch {
	case d.isSlowedByFault():
		return "The card's hardware is slowing it down, which is a fault. Have that mended before you tune the job."
	case d.Has(ClockSetting):
		return "A setting holds the card's clock far below its top. Have that undone before you tune the job."
	case d.Verdict == Busy && d.isVideo():
		return "The card's video encoder or decoder is the limit."
	case d.Verdict == Unknown:
		return d.unknownAdvice()
	case d.isHealthy():
		return d.healthyAdvice()
	case d.Verdict == Mixed && d.Basis == Coarse:
		return "The card is working, with power and memory bandwidth to spare. Larger batches may fill it better. " +
			"If the job has several cards, it may also spend time waiting on the others."
	case d.Verdict == Underfilled && d.Basis == Coarse:
		return "A kernel is running, but the card draws little more than at rest: tiny kernels, copies, or a " +
			"collective waiting on a peer, perhaps for ever. Check the other ranks, then enlarge the batch."
	case d.Verdict == Underfilled && !d.Mean.has(PCIe):
		return w.advice + " The links were not measured, so the card may also be moving data."
	}
	return w.advice
}

// AdviceAfterWait is the advice to follow a sentence on how much the card waits. That wait is the
// first thing to mend, so the limit of the work in between is only named.
func (d *Diagnosis) AdviceAfterWait() string {
	switch {
	case d.isSlowedByFault(), d.Has(ClockSetting), d.Verdict == Starved, d.Verdict == Idle:
		return d.Advice()
	case d.Verdict == Unknown:
		return "How well it is used in the rest cannot be told. " + d.missingSentence()
	}
	return "In the rest of the time it is " + d.Verdict.Phrase() + "."
}

func (d *Diagnosis) isSlowedByFault() bool { return d.Has(HardwareSlowdown) && d.Verdict != Idle }

func (d *Diagnosis) isVideo() bool {
	return d.Mean.reaches(Video, d.limits.Idle) && d.Mean.value(Video) >= 0.9*d.Mean.value(Utilization)
}

// isHealthy reports whether a card with no single limit is nonetheless well fed and well filled.
func (d *Diagnosis) isHealthy() bool {
	const rounding = 0.5 // so that a card which shows the threshold itself has reached it
	r := &d.Mean
	if d.Verdict != Mixed && d.Verdict != Busy {
		return false
	}
	if d.Has(Stalled) || d.Has(Thermal) || d.BusyShare().Value < wellFed-rounding {
		return false
	}
	if r.has(SM) {
		return r.reaches(SM, wellUsed)
	}
	return r.effort().reaches(d.limits.Hard)
}

func (d *Diagnosis) healthyAdvice() string {
	const atLimit = 95 // % of the power limit
	state := "working hard"
	if d.Has(PowerCap) || d.Mean.PowerShare().Value >= atLimit {
		state = "at its power limit"
	}
	advice := "This is healthy: the card is well fed and " + state + ", so the host has nothing to give. "
	if d.Verdict == Busy {
		return advice + "Lower precision or faster kernels could still help; which unit limits them was not measured."
	}
	return advice + "Compute and memory share the time, so fused kernels, lower precision or larger batches could still help."
}

// unknownAdvice says what the readings do show, and what is missing.
func (d *Diagnosis) unknownAdvice() string {
	r := &d.Mean
	busy := d.BusyShare()
	units := r.describeKnown(TensorPipe, FP64Pipe, FP32Pipe, FP16Pipe, DRAM)
	active := fmt.Sprintf("The SMs are active %.0f%% of the time", r.value(SM))
	shown := "Too little was measured to say."
	switch {
	case !busy.Known && d.Basis == Coarse:
		return "Too little was measured to say: there is neither utilisation nor any GPM counter."
	case !busy.Known && r.below(SM, d.limits.SM):
		shown = active + ": the card waits for work, or its kernels are small."
	case r.has(SM) && units != "":
		shown = active + ", and these are not the limit: " + units + "."
	case r.has(SM):
		shown = active + ", but what they work on was not measured."
	case busy.Known:
		shown = fmt.Sprintf("The card waited %.0f%% of the time. How well it was used in the rest cannot be told", max(100-busy.Value, 0))
		if r.has(MemoryController) {
			shown += ", but memory bandwidth is not the limit"
		}
		shown += "."
	}
	return shown + " " + d.missingSentence()
}

func (d *Diagnosis) missingSentence() string {
	missing := d.missingPlain()
	if d.Basis == Counters {
		missing = d.Missing()
	}
	return "Missing: " + strings.Join(missing, ", ") + "."
}

// Phrase completes "the card is" and "the cards are".
func (v Verdict) Phrase() string { return v.wording().phrase }

type wording struct{ phrase, advice string }

func (v Verdict) wording() wording {
	switch v {
	case Idle:
		return wording{"idle", "Nothing is running on this card."}
	case Tensor:
		return wording{"limited by the tensor cores",
			"The tensor cores are the limit, which is the good case. Only lower precision or less work will make it faster."}
	case Memory:
		return wording{"limited by memory bandwidth",
			"Memory bandwidth is the limit. Fuse kernels, use smaller data types, or use larger batches when decoding."}
	case Starved:
		return wording{"waiting for work",
			"The card's own readings do not say what it waits for."}
	case Communication:
		return wording{"moving data",
			"The card spends much of its time moving data. Overlap that with compute, cut host copies, check the topology, and look for a slow rank."}
	case Underfilled:
		return wording{"running kernels that do little",
			"A kernel is running but few SMs work: tiny grids, or a collective waiting on a peer, perhaps for ever. Check the other ranks, then enlarge the batch."}
	case FP32:
		return wording{"limited by FP32 arithmetic",
			"The FP32 pipe is the limit. Use bf16 or TF32, so that the tensor cores take the work."}
	case FP64:
		return wording{"limited by FP64 arithmetic",
			"The FP64 pipe is the limit. Use mixed precision where accuracy allows, or kernels for the FP64 tensor cores."}
	case FP16:
		return wording{"limited by FP16 arithmetic",
			"Half precision is running outside the tensor cores. Use tensor-core kernels, with dimensions that are multiples of 8."}
	case Latency:
		return wording{"limited by latency",
			"The SMs have work but mostly wait. Look for synchronisation, atomics and scattered access, and profile the top kernels."}
	case Mixed:
		return wording{"working with no single limit",
			"No single limit stands out. Larger batches and fused kernels usually help, and a profile of one step shows which kernels take the time."}
	case Busy:
		return wording{"working hard",
			"The card is working hard. Which of its units is the limit was not measured; a profiler can tell."}
	default:
		return wording{"missing the readings for a verdict", "Too little was measured to say."}
	}
}

// Advice says what the flag means and what usually helps.
func (f Flag) Advice() string {
	switch f {
	case Stalled:
		return "the work comes in bursts, with pauses between them"
	case PowerCap:
		return "the power limit holds the clocks down, which is normal under load"
	case HardwareSlowdown:
		return "a fault: the hardware has cut the clocks to half or less; check the power supply, its cables and the cooling"
	case ClockSetting:
		return "a setting holds the clock down; root undoes it with nvidia-smi -rac and -rgc"
	default:
		return "heat holds the clocks down; check the cooling"
	}
}
