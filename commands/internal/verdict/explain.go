package verdict

import (
	"fmt"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

func (s Signal) label() string {
	return [...]string{
		"engine", "SMs", "tensor", "FP64", "FP32", "FP16", "DRAM", "PCIe", "NVLink", "",
		"utilisation", "memory controller", "power",
	}[s]
}

// Evidence gives the readings that decided the verdict, the most telling first.
func (d Diagnosis) Evidence() string {
	r := &d.Mean
	engine, pipe := r.engineSignal(), r.busiest(TensorPipe, FP16Pipe)
	var signals []Signal
	switch {
	case d.Basis == Coarse:
		signals = []Signal{Utilization, MemoryController, PowerShare}
	case d.Verdict == Idle, d.Verdict == Starved:
		signals = []Signal{engine, SM}
	case d.Verdict == Memory:
		signals = []Signal{DRAM, pipe, SM}
	case d.Verdict == Communication, d.Verdict == Underfilled:
		signals = []Signal{SM, engine, r.busiest(PCIe, NVLink)}
	case d.Verdict == Tensor:
		signals = []Signal{TensorPipe, DRAM, SM}
	case d.Verdict == FP32, d.Verdict == FP64, d.Verdict == FP16:
		signals = []Signal{r.busiest(FP64Pipe, FP16Pipe), TensorPipe, DRAM, SM}
	default:
		signals = []Signal{SM, engine, pipe, DRAM}
	}
	var parts []string
	for _, s := range signals {
		switch v := r[s]; {
		case !v.Known:
		case s == PCIe || s == NVLink:
			parts = append(parts, s.label()+" "+words.Rate(v.Value))
		case s == PowerShare:
			parts = append(parts, fmt.Sprintf("power %.0f%% of its limit", v.Value))
		default:
			parts = append(parts, fmt.Sprintf("%s %.0f%%", s.label(), v.Value))
		}
	}
	if len(parts) == 0 {
		return "no readings"
	}
	return strings.Join(parts, ", ")
}

// Missing names the counters that the rules would have used and did not have, with their GPM ids.
func (d Diagnosis) Missing() (missing []string) {
	ids := [...]string{"1", "2", "5", "11", "12", "13", "10", "20,21", "60,61"}
	for s := Engine; s <= NVLink && d.Basis == Counters; s++ {
		if !d.Mean[s].Known && (s != Engine || !d.Mean[Utilization].Known) {
			missing = append(missing, fmt.Sprintf("%s (%s)", s.label(), ids[s]))
		}
	}
	return missing
}

// Advice says what the verdict means and what usually helps.
func (d Diagnosis) Advice() string {
	const hungPower = 30 // % of the limit; a card spinning in a collective draws little more than at rest
	switch {
	case d.Verdict != Unknown:
		return d.Verdict.Advice()
	case d.Basis == Counters:
		return "Too little was measured to say. Missing: " + strings.Join(d.Missing(), ", ") + "."
	case !d.Mean[Utilization].Known:
		return "Too little was measured to say: the card gives neither utilisation nor GPM counters, as under MIG."
	case !d.Mean[MemoryController].Known:
		return "Busy, but too little was measured to say with what. Missing: memory-controller activity (utilization.memory) and GPM counters."
	case d.Mean.below(PowerShare, hungPower):
		return "Busy, but drawing little power: perhaps tiny kernels, or a collective waiting on a peer. Only GPM counters or a profiler can tell."
	}
	return "Busy, and not on memory bandwidth. Telling more takes GPM counters (Hopper or newer, driver 535 or later) or a profiler."
}

// Advice says what the verdict means and what usually helps.
func (v Verdict) Advice() string {
	switch v {
	case Idle:
		return "Nothing is running on this card."
	case Tensor:
		return "The tensor cores are the limit, which is the good case. Only lower precision or less work will make it faster."
	case Memory:
		return "Memory bandwidth is the limit. Fuse kernels, quantise, or use larger batches when decoding."
	case Starved:
		return "The host is the limit: the card waits for work. Look at data loading, kernel launches (try CUDA graphs) and synchronisation."
	case Communication:
		return "The card is mostly moving data. Overlap it with compute, tune bucket sizes, cut host copies, check the topology, and look for a slow rank."
	case Underfilled:
		return "A kernel is resident but few SMs work: tiny grids, or a collective waiting on a peer, perhaps for ever. Check the other ranks, then enlarge the batch."
	case FP32:
		return "The FP32 pipe is the limit. Use bf16 or TF32, so that the tensor cores take the work."
	case FP64:
		return "The FP64 pipe is the limit. Use mixed precision where accuracy allows, or kernels for the FP64 tensor cores."
	case FP16:
		return "Half precision is running outside the tensor cores. Use tensor-core kernels, with dimensions that are multiples of 8."
	case Latency:
		return "Warps are resident but mostly waiting. Look for synchronisation, atomics and scattered access, and profile the top kernels."
	case Mixed:
		return "No single limit stands out. Profile one step to see which kernels take the time."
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
		return "clocks are held down by the power limit, as is usual under heavy compute"
	default:
		return "clocks are held down by heat; check the cooling"
	}
}
