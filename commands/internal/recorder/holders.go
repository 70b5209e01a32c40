package recorder

import (
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// owner is whose a listed process is.
type owner int

const (
	ownedByJob    owner = iota
	ownedByOthers       // it is here and outside the job, or is another user's
	ownerUnknown        // its PID is of another namespace
)

// listing is a process as the driver lists it on one card.
type listing struct{ gpu, id int }

// occupants says who is on a card.
type occupants struct {
	job          []smi.Process
	others       bool
	unidentified bool
}

// holders tells the job's processes on the cards from the others.
type holders struct {
	resolver hostcause.Resolver
	tree     *job.Tree
	owners   map[listing]owner // of the last tick, since finding out takes reading /proc
}

// sort returns the occupants of each card whose processes are known, by its index.
func (h *holders) sort(processes map[int][]smi.Process) map[int]occupants {
	cards := make(map[int]occupants, len(processes))
	owners := make(map[listing]owner, len(h.owners))
	for gpu, listed := range processes {
		var on occupants
		for _, p := range listed {
			key := listing{gpu, p.PID}
			owners[key] = h.ownerOf(key)
			switch owners[key] {
			case ownedByJob:
				on.job = append(on.job, p)
			case ownedByOthers:
				on.others = true
			case ownerUnknown:
				on.unidentified = true
			}
		}
		cards[gpu] = on
	}
	h.owners = owners // an id that has left the cards may come back as another process
	return cards
}

func (h *holders) ownerOf(key listing) owner {
	if known, met := h.owners[key]; met {
		return known
	}
	p, standing := h.resolver.Resolve(key.gpu, key.id)
	switch {
	case standing == ledger.Foreign:
		return ownerUnknown
	case standing == ledger.Local && h.tree.Has(p):
		return ownedByJob
	}
	return ownedByOthers
}

// setJobMemory fills in each sample whose card's processes and their sizes are known.
func setJobMemory(samples []smi.Sample, cards map[int]occupants) {
	for i := range samples {
		on, known := cards[samples[i].Index.Value]
		var bytes int64
		for _, p := range on.job {
			bytes += p.Memory.Value
			known = known && p.Memory.Known
		}
		if known {
			samples[i].Set(smi.JobMemory, float64(bytes>>20))
		}
	}
}

func jobProcesses(cards map[int]occupants) map[int][]smi.Process {
	processes := make(map[int][]smi.Process, len(cards))
	for gpu, on := range cards {
		processes[gpu] = on.job
	}
	return processes
}
