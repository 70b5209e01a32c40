package hostcause

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Waits is the sentence that [Evidence.Text] follows.
func Waits(percent float64) string { return fmt.Sprintf("The card waits %.0f%% of the time.", percent) }

// explain gives the host's side of the finding, beginning with its lines, and what to try.
func (f *Finding) explain() (text, advice string) {
	e := f.Evidence
	workers := e.Workers
	if f.Cause == Blocked || e.Restarts { // sleepers look like idle workers, and new ones are seen in part
		workers = 0
	}
	lines := f.HotLines.Sentence(workers, 100-e.Waiting)
	top := f.HotLines.Hottest()
	subject := "Its main thread"
	if lines != "" {
		subject = "It"
	}
	switch f.Cause {
	case Workers:
		text, advice = e.explainWorkers(lines != "" && top.Thread == smi.RoleWorker)
	case MainThread:
		text = fmt.Sprintf("%s uses %.0f%% of a core.", subject, e.MainCPU)
		advice = "Take work out of the main loop: load data in worker processes, and avoid calls that synchronise, such as " +
			".item() and .cpu()."
		if top.Percent < mostly || strings.HasPrefix(top.Call, "torch") {
			advice += " If it is launch overhead, use larger batches, torch.compile or CUDA graphs."
		}
	case CPUContention:
		text = fmt.Sprintf("Its threads wait for a core %.0f%% of the time%s.", e.Queued, e.andFreeCores())
		advice = "Ask for more CPUs, check that the job is not bound to too few cores (taskset -cp PID),"
		if e.Throttled > e.Queued/2 {
			text = fmt.Sprintf("Its job has used up its CPU quota, and is stopped %.0f%% of the time.", e.Throttled)
			advice = "Raise the CPU limit of the container or job,"
		}
		advice += " or run fewer workers and threads (OMP_NUM_THREADS)."
	case Storage:
		text = fmt.Sprintf("Its job waits for storage %.0f%% of the time.", e.DiskWait)
		if e.ReadRate.Known {
			text = fmt.Sprintf("Its job waits for storage %.0f%% of the time, reading %s/s.", e.DiskWait, words.Size(e.ReadRate.Value))
		}
		advice = "Copy the data to a local disk or cache it in memory, and pack small files into larger ones."
	case Blocked:
		text = subject + " is asleep meanwhile."
		switch {
		case lines == "":
			advice = "It waits for something else: the network, a lock, a child, another rank, or requests that do not come." +
				" For a Python job, gpu where shows which."
		case top.Thread == smi.RoleWorker && e.Waiting > 99: // they may be stuck
			text = "That time is spent asleep."
			advice = "If that lasts, gpu where shows whether they are stuck."
		case top.Thread == smi.RoleWorker:
			text = "That time is spent asleep, as in a wait for the network."
			advice = "Use more workers, even more than there are cores, or fetch the data ahead of time."
		default:
			advice = "Shorten that wait, as for the network or another rank, or overlap it with the card's work."
		}
	default:
		text = fmt.Sprintf("No one cause stands out: its main thread uses %.0f%% of a core.", e.MainCPU)
		if e.Workers > 0 {
			text = fmt.Sprintf("No one cause stands out: its main thread uses %.0f%% of a core, and its %s.", e.MainCPU, e.workersUse())
		}
		advice = "Measure for longer with gpu record, or profile a few steps."
	}
	if e.Restarts {
		if f.Cause == Workers || f.Cause == Blocked { // their use of a core says little, and more of them would not help
			text, advice = "", ""
		}
		text = words.Sentences(text, "Its workers start again each epoch.")
		advice = words.Sentences("Keep the workers, with persistent_workers=True in the DataLoader.", advice)
	}
	return words.Sentences(lines, text), advice
}

func (e *Evidence) explainWorkers(named bool) (text, advice string) {
	switch {
	case !named:
		text = "Its " + e.workersUse()
	case e.Workers == 1:
		text = fmt.Sprintf("It uses %.0f%% of a core", e.EachWorkerCPU.Value)
	default:
		text = fmt.Sprintf("They use %.0f%% of a core each", e.EachWorkerCPU.Value)
	}
	switch free := math.Round(e.FreeCores.Value); {
	case !e.FreeCores.Known:
		advice = "Use more workers if cores are free."
	case free == 0:
		advice = "More workers need more cores, so ask for more CPUs."
	default:
		advice = fmt.Sprintf("Use more workers: the free cores have room for %.0f more.", free)
	}
	return text + e.andFreeCores() + ".", advice + " Or make the transforms cheaper, or do them ahead of time or on the GPU."
}

func (e *Evidence) workersUse() string {
	if e.Workers == 1 {
		return fmt.Sprintf("1 worker uses %.0f%% of a core", e.EachWorkerCPU.Value)
	}
	return fmt.Sprintf("%d workers use %.0f%% of a core each", e.Workers, e.EachWorkerCPU.Value)
}

func (e *Evidence) andFreeCores() string {
	switch free := math.Round(e.FreeCores.Value); {
	case !e.FreeCores.Known:
		return ""
	case free == 0:
		return ", and no core is free"
	case free == 1:
		return ", and 1 core is free"
	default:
		return fmt.Sprintf(", and %.0f cores are free", free)
	}
}
