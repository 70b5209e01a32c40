package hostcause

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// These tell a job's main thread from its workers and its helpers. Shares are % of one core.
const (
	// takingTurns is the most that threads can want together and still be one line of work, as
	// Python's threads are under its lock, and as PyTorch's forward and backward passes are.
	takingTurns = 120
	// spinning is the share from which a thread never sleeps.
	spinning = 90
	// pollingInKernel is the part of its CPU time that a thread spends in the kernel when it only
	// calls sched_yield in a loop, as NCCL's do.
	pollingInKernel = 0.5
	// leastPool is what processes or threads must want together to count as workers at all.
	leastPool = 10
	// peerRatio leaves out of the workers those that want less than this part of what the busiest
	// wants, such as loggers and idle compiler processes.
	peerRatio = 0.5
	// peakHalfLife keeps a worker among the workers while it rests between batches. Otherwise
	// eight workers that take turns would look like one that never stops.
	peakHalfLife = 10 * time.Second
)

// job is one process on a card, with its threads and descendants.
type job struct {
	readings readings
	peaks    map[int]float64 // the most that each thread and descendant has wanted lately
	updated  time.Time
}

// demand is the share of the time for which a thread or process was not asleep.
func demand(u procinfo.Usage) float64 { return u.CPU + u.Queued + u.Disk }

func total(usages []procinfo.Usage) procinfo.Usage {
	var sum procinfo.Usage
	for _, u := range usages {
		sum.CPU += u.CPU
		sum.Queued += u.Queued
		sum.Disk += u.Disk
	}
	return sum
}

func (j *job) update(load procinfo.Load, now time.Time) {
	j.updatePeaks(slices.Concat(load.Threads, load.Children), now)
	main, candidates := splitThreads(load)
	workers := j.busiestPeers(append(candidates, load.Children...))
	pool := total(workers)

	r := readings{mainCPU: min(main.CPU, 100), workers: float64(len(workers)), workerCPU: pool.CPU}
	// A worker process with several threads can wait for more than all of the time.
	poolThreads := max(r.workers, demand(pool)/100, 1)
	r.queued = min(max(main.Queued, pool.Queued/poolThreads), 100)
	// The kernel counts a throttled thread as queued. What the cgroup lost beyond that was others' loss.
	r.throttled = min(load.Throttled, r.queued)
	r.diskWait = min(max(main.Disk, pool.Disk/poolThreads), 100)
	if load.Departed > max(demand(pool), leastPool) {
		// The workers live too briefly to be met. It took at least this many to use that much.
		r.workers = max(r.workers, math.Ceil(load.Departed/takingTurns))
		r.workerCPU = min(load.Departed, 100*r.workers)
	}
	if load.ReadRate >= 0 {
		r.readRate = smi.Some(load.ReadRate / (1 << 20))
	}
	if load.FreeCores >= 0 {
		r.freeCores = smi.Some(load.FreeCores)
	}
	j.readings = r
}

func (j *job) updatePeaks(usages []procinfo.Usage, now time.Time) {
	decay := math.Exp2(-max(now.Sub(j.updated), 0).Seconds() / peakHalfLife.Seconds())
	peaks := make(map[int]float64, len(usages))
	for _, u := range usages {
		peaks[u.ID] = max(min(demand(u), 100), j.peaks[u.ID]*decay)
	}
	j.peaks = peaks
	j.updated = now
}

// busiestPeers picks the workers out of all that could be.
func (j *job) busiestPeers(candidates []procinfo.Usage) []procinfo.Usage {
	var highest, sum float64
	for _, u := range candidates {
		highest = max(highest, j.peaks[u.ID])
		sum += j.peaks[u.ID]
	}
	if sum < leastPool {
		return nil
	}
	return slices.DeleteFunc(candidates, func(u procinfo.Usage) bool { return j.peaks[u.ID] < peerRatio*highest })
}

// splitThreads divides a process's threads into the line of work that drives the card, and those
// that could be workers. Helpers of CUDA, NCCL and OpenMP are neither.
func splitThreads(load procinfo.Load) (main procinfo.Usage, others []procinfo.Usage) {
	drivers := []procinfo.Usage{load.Threads[0]}
	for _, thread := range load.Threads[1:] {
		switch {
		case strings.HasPrefix(thread.Name, "pt_autograd"):
			drivers = append(drivers, thread)
		case !isNamedHelper(thread.Name):
			others = append(others, thread)
		}
	}
	main = total(drivers)

	if together := total(slices.Concat(drivers, others)); demand(together) <= takingTurns {
		return together, nil
	}
	if demand(main) < spinning {
		return main, others
	}
	// The main thread never sleeps, so it does not wait for these threads. Beside worker processes
	// they are its own OpenMP team. Alone they may still be workers, unless they only poll.
	if demand(total(load.Children)) >= leastPool {
		return main, nil
	}
	return main, slices.DeleteFunc(others, func(u procinfo.Usage) bool { return u.Kernel > pollingInKernel*u.CPU })
}

// isNamedHelper knows the names that CUDA, NCCL and PyTorch give to threads which serve the card.
func isNamedHelper(name string) bool {
	prefixes := []string{"cuda", "NCCL", "pt_nccl", "pt_tcpstore"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
