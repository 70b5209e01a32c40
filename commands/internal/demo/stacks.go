package demo

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// Environment gives ranks to the processes of the job that has four cards.
func (m *Machine) Environment(of procinfo.Process) []string {
	const firstCard = 2
	if p, _ := m.find(of.PID); p.uid == alice {
		return []string{fmt.Sprint("RANK=", p.gpu-firstCard)}
	}
	return nil
}

// Stacks is a simulated process's one thread, which stands still. Anyone's can be read, as under sudo.
type Stacks struct{ main pystack.Stack }

// Threads returns the thread.
func (s Stacks) Threads() ([]pystack.Thread, error) {
	if s.main == nil {
		return nil, pystack.ErrNotPython
	}
	return []pystack.Thread{{Stack: s.main}}, nil
}

// Close has nothing to release.
func (Stacks) Close() {}

// Stacks puts the rank of the starved card in a slow download, for which the other ranks wait.
func (m *Machine) Stacks(of procinfo.Process) Stacks {
	const (
		starvedCard = 4
		python      = "/opt/conda/lib/python3.12/"
		torch       = python + "site-packages/torch/"
	)
	at := func(file string, line int, function string) pystack.Frame {
		return pystack.Frame{File: file, Line: line, Function: function}
	}
	nextBatch := at(torch+"utils/data/dataloader.py", 734, "__next__")
	idle := pystack.Stack{at(python+"selectors.py", 468, "select"), at(python+"asyncio/base_events.py", 645, "run_forever")}
	finetune := pystack.Stack{nextBatch, at("/home/you/finetune.py", 73, "<module>")}
	switch p, _ := m.find(of.PID); {
	case p.uid == alice && p.gpu == starvedCard:
		return Stacks{pystack.Stack{
			at(python+"socket.py", 720, "readinto"),
			at(python+"site-packages/requests/api.py", 73, "get"),
			at("/home/alice/llm/data.py", 88, "fetch_shard"),
			at("/home/alice/llm/pretrain.py", 170, "<module>"),
		}}
	case p.uid == alice:
		return Stacks{pystack.Stack{
			at(torch+"distributed/distributed_c10d.py", 2942, "all_reduce"),
			at(torch+"distributed/c10d_logger.py", 81, "wrapper"),
			at("/home/alice/llm/pretrain.py", 142, "step"),
			at("/home/alice/llm/pretrain.py", 171, "<module>"),
		}}
	case p.name == "pt_data_worker":
		return Stacks{slices.Concat(pystack.Stack{
			at("/home/you/data.py", 41, "augment"),
			at("/home/you/data.py", 58, "__getitem__"),
			at(torch+"utils/data/_utils/worker.py", 349, "_worker_loop"),
			at(python+"multiprocessing/process.py", 314, "_bootstrap"),
		}, finetune)}
	case p.uid == you:
		return Stacks{finetune}
	case p.uid == root:
		return Stacks{}
	}
	return Stacks{idle}
}
