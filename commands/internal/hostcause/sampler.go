// Package hostcause says why a card waits for its host.
//
// A [Sampler] puts a few readings of the card's processes on each sample, where they can be logged.
// [Judge] names the cause from their track, whether they come from a live machine or from a log.
package hostcause

import (
	"runtime"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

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
	jobs     map[int]*job // by PID
}

// NewSampler returns a sampler of the host's processes. A host that is a [Meter] measures itself.
func NewSampler(host ledger.Host, resolver Resolver) *Sampler {
	meter, simulated := host.(Meter)
	if !simulated {
		meter = procinfo.NewMeter()
	}
	return &Sampler{resolver: resolver, meter: meter}
}

// Available reports whether the host's processes can be measured on this system at all.
func Available(host ledger.Host) bool {
	_, simulated := host.(Meter)
	return simulated || runtime.GOOS == "linux"
}

// Note sets the host readings of each card whose processes can be measured. The tick must come
// from a watch that asked for processes. A process is first measured about a second after it appears.
func (s *Sampler) Note(tick smi.Tick) {
	if len(tick.Samples) == 0 {
		return
	}
	loads := s.meter.Measure(s.identify(tick.Processes))

	jobs := make(map[int]*job, len(loads))
	for pid, load := range loads {
		j := s.jobs[pid]
		if j == nil {
			j = new(job)
		}
		j.update(load, tick.Samples[0].Time)
		jobs[pid] = j
	}
	s.jobs = jobs

	largest := largestHoldings(tick.Processes)
	for i := range tick.Samples {
		sample := &tick.Samples[i]
		processes := withoutStrayContexts(tick.Processes[sample.Index.Value], largest)
		if r, known := s.cardReadings(processes); known {
			r.setOn(sample)
		}
	}
}

// identify returns the PIDs of the local processes behind the listed ids.
func (s *Sampler) identify(byCard map[int][]smi.Process) (pids []int) {
	for _, processes := range byCard {
		for _, p := range processes {
			process, standing := s.resolver.Resolve(p.GPU, p.PID)
			if standing == ledger.Local && !slices.Contains(pids, process.PID) {
				pids = append(pids, process.PID)
			}
		}
	}
	return pids
}

// cardReadings combines the jobs on a card. One that is asleep, such as a notebook beside a
// training run, explains nothing while another is awake.
func (s *Sampler) cardReadings(processes []smi.Process) (readings, bool) {
	var (
		awake, asleep []readings
		counted       []*job
		unseen        bool
	)
	for _, p := range processes {
		process, standing := s.resolver.Resolve(p.GPU, p.PID)
		j := s.jobs[process.PID]
		switch {
		case standing == ledger.Exited:
		case j == nil:
			unseen = true
		case slices.Contains(counted, j): // listed under two of its threads
		case j.readings.asleep(0):
			asleep = append(asleep, j.readings)
		default:
			awake = append(awake, j.readings)
		}
		counted = append(counted, j)
	}
	if len(awake) > 0 {
		return combine(awake), true
	}
	if unseen || len(asleep) == 0 {
		return readings{}, false
	}
	return combine(asleep), true
}

// largestHoldings gives the most memory that each listed process holds on any one card.
func largestHoldings(byCard map[int][]smi.Process) map[int]int64 {
	largest := map[int]int64{}
	for _, processes := range byCard {
		for _, p := range processes {
			largest[p.PID] = max(largest[p.PID], p.Memory.Value)
		}
	}
	return largest
}

// withoutStrayContexts leaves out the processes that work on another card, unless that is all of them.
func withoutStrayContexts(processes []smi.Process, largest map[int]int64) []smi.Process {
	own := slices.DeleteFunc(slices.Clone(processes), func(p smi.Process) bool {
		return ledger.LooksLikeContext(p.Memory.Value, largest[p.PID])
	})
	if len(own) == 0 {
		return processes
	}
	return own
}
