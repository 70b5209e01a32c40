package hostcause

import (
	"fmt"
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

const (
	unseenText   = "Its processes could not be seen, so the cause is not known."
	unseenAdvice = "To learn the cause, run gpu where the job runs: on Linux, in the same container, as the job's user."

	// leastBusy is the share of work below which a speed-up would be a figure of the noise.
	leastBusy = 2
	// mentioned is the share of the time from which a wait is worth a mention.
	mentioned = 5
)

func sentence(waiting float64, host string) string {
	text := fmt.Sprintf("The card waits %.0f%% of the time. %s", waiting, host)
	if busy := 100 - waiting; busy >= leastBusy {
		text += fmt.Sprintf(" At most %.1f× faster if it never waited.", 100/busy)
	}
	return text
}

func (e *Evidence) describe(cause Cause) string {
	switch cause {
	case Workers:
		return "Its " + e.workersUse() + e.andFreeCores() + "."
	case MainThread:
		return fmt.Sprintf("Its main thread uses %.0f%% of a core, and %s.", e.MainCPU, e.otherWorkers())
	case CPUContention:
		return e.describeContention()
	case Storage:
		return fmt.Sprintf("Its job waits for storage %.0f%% of the time%s.", e.DiskWait, e.reading())
	case Blocked:
		return e.describeSleep()
	}
	return e.describeMixed()
}

func (e *Evidence) describeContention() string {
	if e.overQuota() {
		return fmt.Sprintf("Its job has used up its CPU quota, and is stopped %.0f%% of the time.", e.Throttled)
	}
	return fmt.Sprintf("Its threads wait for a core %.0f%% of the time%s.", e.Queued, e.andFreeCores())
}

func (e *Evidence) describeSleep() string {
	if e.MainCPU > asleepShare {
		return fmt.Sprintf("Its processes are asleep meanwhile: the main thread's %.0f%% of a core is about what CUDA spins away.", e.MainCPU)
	}
	return fmt.Sprintf("Its processes are asleep: the main thread uses %.0f%% of a core, and %s.", e.MainCPU, e.otherWorkers())
}

func (e *Evidence) describeMixed() string {
	text := fmt.Sprintf("The evidence is mixed: its main thread uses %.0f%% of a core, and %s.", e.MainCPU, e.otherWorkers())
	if e.Queued >= mentioned {
		text += fmt.Sprintf(" The job waits for a core %.0f%% of the time.", e.Queued)
	}
	if e.DiskWait >= mentioned || e.ReadRate.Value >= asleepReadRate<<20 {
		text += fmt.Sprintf(" It waits for storage %.0f%% of the time%s.", e.DiskWait, e.reading())
	}
	return text
}

// overQuota reports whether the quota, rather than other threads, causes most of the queueing.
func (e *Evidence) overQuota() bool { return e.Throttled > e.Queued/2 }

func (e *Evidence) workersUse() string {
	if e.Workers == 1 {
		return fmt.Sprintf("1 worker uses %.0f%% of a core", e.EachWorkerCPU.Value)
	}
	return fmt.Sprintf("%d workers use %.0f%% of a core each", e.Workers, e.EachWorkerCPU.Value)
}

func (e *Evidence) otherWorkers() string {
	if e.Workers == 0 {
		return "no worker is active"
	}
	return "its " + e.workersUse()
}

func (e *Evidence) wholeFreeCores() int { return int(math.Round(e.FreeCores.Value)) }

func (e *Evidence) andFreeCores() string {
	switch free := e.wholeFreeCores(); {
	case !e.FreeCores.Known:
		return ""
	case free == 0:
		return ", and no core that it may use is free"
	case free == 1:
		return ", and 1 core is free"
	default:
		return fmt.Sprintf(", and %d cores are free", free)
	}
}

func (e *Evidence) reading() string {
	switch {
	case !e.ReadRate.Known:
		return "; only its owner can see how fast it reads"
	case e.ReadRate.Value < 1<<20:
		return ", reading under 1 MiB/s"
	}
	return ", reading " + words.Size(e.ReadRate.Value) + "/s"
}

func (e *Evidence) advise(cause Cause) string {
	switch cause {
	case Workers:
		return e.adviseWorkers()
	case MainThread:
		return "Take work out of the main loop: load data in worker processes (Python's threads only take turns), " +
			"and avoid calls that synchronise, such as .item() and .cpu(). " +
			"If it is launch overhead, use larger batches, torch.compile or CUDA graphs."
	case CPUContention:
		return e.adviseContention()
	case Storage:
		return e.adviseStorage()
	case Blocked:
		return "It waits for something else: the network, a lock, another rank, or requests that do not come. " +
			"A stack dump, as from py-spy dump, shows which."
	}
	return "No one cause stands out on the host. Measure for longer with gpu record, or profile a few steps."
}

func (e *Evidence) adviseWorkers() string {
	const cheaper = "make the transforms cheaper, or do them ahead of time or on the GPU."
	switch free := e.wholeFreeCores(); {
	case !e.FreeCores.Known:
		return "Use more workers if cores are free. Or " + cheaper
	case free == 0:
		return "More workers need more cores, so ask for more CPUs. Or " + cheaper
	default:
		return fmt.Sprintf("Use more workers: the free cores have room for %d more. Or %s", free, cheaper)
	}
}

func (e *Evidence) adviseContention() string {
	if e.overQuota() {
		return "Raise the CPU limit of the container or job, or run fewer workers and threads (OMP_NUM_THREADS)."
	}
	return "Ask for more CPUs, check that the job is not bound to too few cores (taskset -cp PID), " +
		"or run fewer workers and threads (OMP_NUM_THREADS)."
}

func (e *Evidence) adviseStorage() string {
	const advice = "Copy the data to a local disk or cache it in memory, and pack small files into larger ones."
	if e.ReadRate.Known && e.ReadRate.Value < 1<<20 {
		return "It reads little, so look for many small files, writes such as checkpoints, or a stalled file server. " + advice
	}
	return advice
}
