package where

import (
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// FromLog groups the processes of a standstill that gpu record has logged. Those of each recorder of
// the job come in a list of their own, since PIDs repeat from host to host.
func FromLog(recorders ...[]smilog.Process) []Group {
	const pidRange = 1 << 22 // Linux has no more
	var processes []Process
	for i, logged := range recorders {
		for _, p := range logged {
			read := Process{PID: i*pidRange + p.PID, GPUs: p.GPUs, Settings: RankSettings{p.Rank}, Rests: p.Rests}
			if Role(p.Role) == Worker {
				read.Name = "pt_data_worker"
				read.Parent = i*pidRange + p.Parent
			}
			read.Stack = p.Stack
			read.Still = len(read.Stack) > 0
			processes = append(processes, read)
		}
	}
	groups := Groups(processes)
	for _, g := range groups {
		for i := range g.Members {
			g.Members[i].PID %= pidRange
		}
	}
	return groups
}
