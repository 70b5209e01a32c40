package recorder

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Tree tells a job's processes from the others on the cards.
type Tree struct {
	host ledger.Host
	self procinfo.Self
	root int
	// known holds each listed PID's answer. A worker stays the job's after its parent has gone.
	known map[int]bool
}

// NewTree follows a process and its descendants.
func NewTree(host ledger.Host, root int) *Tree {
	return &Tree{host: host, self: host.Self(), root: root}
}

// Note sets each sample's job memory, where the card's processes and their sizes are known.
func (t *Tree) Note(tick smi.Tick) {
	listed := map[int]bool{}
	for i := range tick.Samples {
		s := &tick.Samples[i]
		processes, known := tick.Processes[s.Index.Value]
		var bytes int64
		for _, p := range processes {
			if listed[p.PID] = t.owns(p.PID); listed[p.PID] {
				bytes, known = bytes+p.Memory.Value, known && p.Memory.Known
			}
		}
		if known {
			s.Set(smi.JobMemory, float64(bytes>>20))
		}
	}
	t.known = listed // a PID that has left the cards may come back as another process
}

func (t *Tree) owns(pid int) bool {
	if own, met := t.known[pid]; met {
		return own
	}
	_, standing := ledger.Identify(t.host, t.self, pid)
	return standing == ledger.Local && slices.Contains(ledger.Ancestors(t.host, pid), t.root)
}
