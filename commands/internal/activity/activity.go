// Package activity says which of the processes that hold GPU memory are working and which are idle.
package activity

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// DefaultDuration spans the pauses between the steps of real training, some of which reads 0% in
// half of its seconds.
const DefaultDuration = 5 * time.Second

// Observation is the ledger at the end of a stretch of time, with what was done during it.
type Observation struct {
	*ledger.Ledger
	Time     time.Time     // of its end
	Duration time.Duration // that [Observe] was asked to watch for
	Loads    map[int]Load  // by card index
	Holders  []Process     // the ledger's processes, in the same order
}

// Load is a card's means.
type Load struct {
	Utilization smi.Optional[float64] // %
	Power       smi.Optional[float64] // W
}

// Process is one process on one card, with its work there.
type Process struct {
	ledger.Entry
	// Utilization is exactly 0 only if it did nothing, and above 0 if any work was seen.
	Utilization smi.Optional[float64] `json:"utilization_pct"`
	Idle        smi.Optional[bool]    `json:"idle"`
	// Doubt says why a process that was watched could not be judged.
	Doubt string `json:"idle_unknown_reason,omitempty"`
	// WorksOn names the other cards on which a process that is idle on this one was working.
	WorksOn []int `json:"works_on_gpus,omitempty"`
	// IdleFor is for how many seconds a live view has seen it idle.
	IdleFor float64 `json:"idle_s,omitempty"`
	// A live view also knows its Rank, and the percentage of a core that it uses with its descendants.
	Rank smi.Optional[int]     `json:"rank,omitzero"`
	CPU  smi.Optional[float64] `json:"cpu_pct,omitzero"`
	// Background is a desktop or a daemon with little memory. It is never called idle, since it
	// keeps nobody from the card.
	Background bool `json:"background,omitempty"`
}

// Unwatched is a ledger on its own, in which nobody's work is known.
func Unwatched(l *ledger.Ledger) *Observation {
	allowances := map[int]int64{}
	for _, g := range l.GPUs {
		allowances[g.Index] = g.Allowance
	}
	o := &Observation{Ledger: l, Time: time.Now(), Loads: map[int]Load{}, Holders: make([]Process, len(l.Processes))}
	for i, e := range l.Processes {
		o.Holders[i] = Process{Entry: e, Background: e.Spared != "" && e.Memory.Value <= allowances[e.GPU]}
	}
	return o
}

// HoldersOn returns the processes on one card.
func (o *Observation) HoldersOn(gpu int) []Process {
	var holders []Process
	for _, p := range o.Holders {
		if p.GPU == gpu {
			holders = append(holders, p)
		}
	}
	return holders
}
