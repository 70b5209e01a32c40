// Package hostcause says why a card waits for its host.
//
// A [Sampler] puts a few readings of the card's job on each sample, where they can be logged.
// [Judge] names the cause from their track, whether they come from a live machine or from a log.
package hostcause

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// followFor goes on reading stacks after a wait, since a stall is often over by the time that it shows.
const followFor = 30 * time.Second

// Meter measures processes: a [procinfo.Meter], or a simulated host.
type Meter interface {
	Measure(pids []int) map[int]procinfo.Load
}

// Resolver finds the process behind an id that the driver lists: a [ledger.Lookout].
type Resolver interface {
	Resolve(gpu, id int) (procinfo.Process, ledger.Standing)
}

// Sampler sets the host readings of each tick's samples.
type Sampler struct {
	resolver Resolver
	meter    Meter
	stacks   hotlines.Source
	jobs     map[int]*job // by PID
}

// NewSampler returns a sampler of the host's processes that ends with ctx. A simulated host measures itself.
func NewSampler(ctx context.Context, host ledger.Host, resolver Resolver, e hotlines.Eagerness) *Sampler {
	if meter, simulated := host.(Meter); simulated {
		return &Sampler{resolver: resolver, meter: meter, stacks: host.(hotlines.Source)}
	}
	return &Sampler{resolver: resolver, meter: procinfo.NewMeter(), stacks: hotlines.NewSampler(ctx, e)}
}

// Available reports whether the host's processes can be measured on this system at all.
func Available(host ledger.Host) bool {
	_, simulated := host.(Meter)
	return simulated || runtime.GOOS == "linux"
}

// Note sets the host readings of each card whose job can be measured. The tick must come from a
// watch that asked for processes. A process is first measured about a second after it appears.
func (s *Sampler) Note(tick smi.Tick) {
	var pids []int
	largest := map[int]int64{} // that each listed process holds on any one card
	for i := range tick.Samples {
		sample := &tick.Samples[i]
		for _, p := range tick.Processes[sample.Index.Value] {
			largest[p.PID] = max(largest[p.PID], p.Memory.Value)
			if process, standing := s.resolver.Resolve(p.GPU, p.PID); standing == ledger.Local && !slices.Contains(sample.PIDs, process.PID) {
				sample.PIDs = append(sample.PIDs, process.PID)
			}
		}
		pids = append(pids, sample.PIDs...)
	}
	jobs, seen := map[int]*job{}, s.stacks.Take()
	for pid, load := range s.meter.Measure(pids) {
		jobs[pid] = cmp.Or(s.jobs[pid], &job{Job: hotlines.Job{PID: pid}})
		jobs[pid].update(load, seen[pid])
	}
	s.jobs = jobs

	followed := map[int]hotlines.Job{}
	for i := range tick.Samples {
		sample := &tick.Samples[i]
		j := s.jobOf(tick.Processes[sample.Index.Value], largest)
		if j == nil {
			continue
		}
		j.setOn(sample)
		sample.Sightings = j.seen
		if busy := track.BusyOf(sample); busy.Known && 100-busy.Value >= leastWait {
			j.followUntil = sample.Time.Add(followFor)
			j.IsStarved = busy.Value >= track.Noise
		}
		if sample.Time.Before(j.followUntil) {
			followed[j.PID] = j.Job
		}
	}
	s.stacks.Follow(followed)
}

// CPU returns, by PID, the percentage of a core that each process of the last tick used with its descendants.
func (s *Sampler) CPU() map[int]smi.Optional[float64] {
	used := map[int]smi.Optional[float64]{}
	for pid, j := range s.jobs {
		used[pid] = smi.Some(math.Round(j.cpu))
	}
	return used
}

// jobOf picks one of a card's jobs, since the card waits only while all of them do: the one that
// holds most, of those that are awake and have more than a context on it. A notebook that sleeps
// explains nothing beside a process that cannot be seen.
func (s *Sampler) jobOf(processes []smi.Process, largest map[int]int64) (chosen *job) {
	var best []int64
	unseen := false
	for _, p := range processes {
		process, standing := s.resolver.Resolve(p.GPU, p.PID)
		j := s.jobs[process.PID]
		if j == nil {
			unseen = unseen || standing != ledger.Exited
			continue
		}
		rank := []int64{1, int64(j.liveliness()), p.Memory.Value}
		if ledger.LooksLikeContext(p.Memory.Value, largest[p.PID]) {
			rank[0] = 0
		}
		if slices.Compare(rank, best) > 0 {
			chosen, best = j, rank
		}
	}
	if chosen != nil && unseen && chosen.liveliness() < leastPool {
		return nil
	}
	return chosen
}
