package hostcause

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Shares are percentages of one core.
const (
	// takingTurns is the most that threads can want together and still be one line of work.
	takingTurns = 120
	// leastPool is what processes or threads must want together to count as workers without the name.
	leastPool = 10
)

// job is a process on a card, with its threads and descendants, since the last tick.
type job struct {
	hotlines.Job
	readings
	loaders     []int   // the latest that it had of PyTorch's workers
	cpu         float64 // of all of it
	seen        smi.Sightings
	followUntil time.Time
}

// liveliness tells a job that is asleep from one that is not, and is the same for all that are well awake.
func (j *job) liveliness() float64 { return min(j.mainCPU+j.workerCPU+j.queued+j.diskWait, leastPool) }

// demand is the share of the time for which a thread or process was not asleep.
func demand(u procinfo.Usage) float64 { return u.CPU + u.Queued + u.Disk }

func total(usages ...procinfo.Usage) (sum procinfo.Usage) {
	for _, u := range usages {
		sum.CPU += u.CPU
		sum.Queued += u.Queued
		sum.Disk += u.Disk
	}
	return sum
}

func ids(usages []procinfo.Usage) (ids []int) {
	for _, u := range usages {
		ids = append(ids, u.ID)
	}
	return ids
}

func (j *job) update(load procinfo.Load, seen hotlines.Seen) {
	main, threads, unknown := splitThreads(load.Threads, seen.Threads)
	workers := slices.DeleteFunc(slices.Clone(load.Children), func(u procinfo.Usage) bool { return u.Name != procinfo.LoaderName })
	j.cpu = total(load.Threads...).CPU + total(load.Children...).CPU + load.Departed
	j.seen = seen.Sightings
	j.noteLoaders(workers, load.Children)
	if others := slices.Concat(threads, load.Children); len(workers) == 0 && demand(total(others...)) >= leastPool {
		workers = others
	}
	workers = withoutIdle(workers)
	j.Job = hotlines.Job{PID: j.PID, Threads: ids(load.Threads[1:]), Workers: ids(workers)}

	pool := total(workers...)
	r := readings{mainCPU: min(main.CPU, 100), workers: float64(len(workers)), workerCPU: pool.CPU}
	// A worker process with several threads can wait for more than all of the time.
	poolThreads := max(r.workers, demand(pool)/100, 1)
	r.queued = min(max(main.Queued, pool.Queued/poolThreads), 100)
	r.diskWait = min(max(main.Disk, pool.Disk/poolThreads), 100)
	// The kernel counts a throttled thread as queued. What the cgroup lost beyond that was others' loss.
	r.throttled = min(load.Throttled, r.queued)
	switch {
	case load.Departed > max(demand(pool), leastPool):
		// The workers live too briefly to be met. It took at least this many to use that much.
		r.workers = max(r.workers, math.Ceil(load.Departed/takingTurns))
		r.workerCPU = min(load.Departed, 100*r.workers)
	case len(workers) == 0:
		r.workerCPU = unknown.CPU
	}
	r.readRate = smi.Optional[float64]{Value: load.ReadRate / (1 << 20), Known: load.ReadRate >= 0}
	r.freeCores = smi.Optional[float64]{Value: load.FreeCores, Known: load.FreeCores >= 0}
	j.readings = r
}

// noteLoaders sights a restart when there are workers, and all those before have gone. Without the name,
// they are the busy children of a job that is in a DataLoader.
func (j *job) noteLoaders(loaders, children []procinfo.Usage) {
	if len(loaders) == 0 && slices.ContainsFunc(j.seen, func(s smi.Sighting) bool { return s.Spot.Value().Call == where.DataLoader }) {
		loaders = withoutIdle(slices.Clone(children))
	}
	if len(loaders) == 0 {
		return
	}
	if len(j.loaders) > 0 && !slices.ContainsFunc(children, func(u procinfo.Usage) bool { return slices.Contains(j.loaders, u.ID) }) {
		j.seen = j.seen.Add(smi.Sight(smi.Spot{Role: smi.RoleRestart}, 1))
	}
	j.loaders = ids(loaders)
}

// withoutIdle leaves out those that are awake for under half as long as the busiest, such as loggers
// and the workers of a validation loader. Where all are nearly asleep, it keeps all.
func withoutIdle(candidates []procinfo.Usage) []procinfo.Usage {
	var most float64
	for _, u := range candidates {
		most = max(most, min(demand(u), 100))
	}
	return slices.DeleteFunc(candidates, func(u procinfo.Usage) bool { return most >= leastPool && demand(u) < most/2 })
}

// splitThreads divides a process's threads into the line of work that drives the card, those that
// could be workers, and those that only a stack would tell from OpenMP's, which take their creator's name.
func splitThreads(threads []procinfo.Usage, kinds map[int]hotlines.Kind) (main procinfo.Usage, workers []procinfo.Usage, unknown procinfo.Usage) {
	main = threads[0]
	var native []procinfo.Usage
	for _, thread := range threads[1:] {
		isNamed := func(prefix string) bool { return strings.HasPrefix(thread.Name, prefix) }
		switch kind := kinds[thread.ID]; {
		case kind == hotlines.Driver, isNamed("pt_autograd"):
			main = total(main, thread)
		case kind == hotlines.Helper, slices.ContainsFunc([]string{"cuda", "NCCL", "pt_nccl", "pt_gloo", "pt_tcpstore"}, isNamed):
		case kind == hotlines.Python:
			workers = append(workers, thread)
		case kind == hotlines.Unknown && thread.Name == threads[0].Name:
			unknown = total(unknown, thread)
		default:
			native = append(native, thread)
		}
	}
	if together := total(main, total(native...)); demand(together) <= takingTurns {
		return together, workers, unknown
	}
	return main, append(workers, native...), unknown
}
