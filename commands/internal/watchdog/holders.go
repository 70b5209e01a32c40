package watchdog

import (
	"maps"
	"slices"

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

// holder is who a listing stands for.
type holder struct {
	owner
	pid int
}

// occupants says who is on a card.
type occupants struct {
	job          []smi.Process
	pids         []int // of those, since the driver may list a thread
	others       bool
	unidentified bool
}

func (on occupants) hasNeighbour() bool { return on.others || on.unidentified }

// holders tells the job's processes on the cards from the others.
type holders struct {
	resolver hostcause.Resolver
	tree     *job.Tree
	owners   map[listing]holder // of the last tick, since finding out takes reading /proc
}

// sort returns the occupants of each card whose processes are known, by its index.
func (h *holders) sort(processes map[int][]smi.Process) map[int]occupants {
	cards := make(map[int]occupants, len(processes))
	owners := make(map[listing]holder, len(h.owners))
	for gpu, listed := range processes {
		var on occupants
		for _, p := range listed {
			key := listing{gpu, p.PID}
			owners[key] = h.ownerOf(key)
			switch owners[key].owner {
			case ownedByJob:
				on.job = append(on.job, p)
				on.pids = append(on.pids, owners[key].pid)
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

func (h *holders) ownerOf(key listing) holder {
	if known, met := h.owners[key]; met {
		return known
	}
	p, standing := h.resolver.Resolve(key.gpu, key.id)
	switch {
	case standing == ledger.Foreign:
		return holder{owner: ownerUnknown}
	case standing == ledger.Local && h.tree.Has(p):
		return holder{ownedByJob, p.PID}
	}
	return holder{owner: ownedByOthers}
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

// ownCards gives the cards of each of the job's processes, by PID. It leaves out one on which a process
// has only a context, as every rank of a careless job has on card 0.
func ownCards(cards map[int]occupants) map[int][]int {
	largest := map[int]int64{}
	for _, on := range cards {
		for i, pid := range on.pids {
			largest[pid] = max(largest[pid], on.job[i].Memory.Value)
		}
	}
	own := map[int][]int{}
	for _, gpu := range slices.Sorted(maps.Keys(cards)) {
		for i, pid := range cards[gpu].pids {
			if !ledger.LooksLikeContext(cards[gpu].job[i].Memory.Value, largest[pid]) && !slices.Contains(own[pid], gpu) {
				own[pid] = append(own[pid], gpu)
			}
		}
	}
	return own
}

func jobProcesses(cards map[int]occupants) map[int][]smi.Process {
	processes := make(map[int][]smi.Process, len(cards))
	for gpu, on := range cards {
		processes[gpu] = on.job
	}
	return processes
}
