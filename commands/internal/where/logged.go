package where

import (
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// FromLog groups the processes of a standstill that one or several of gpu record have logged.
func FromLog(logged []smilog.Process) []Group {
	processes, members := make([]Process, len(logged)), make([]Member, len(logged))
	for i, p := range logged {
		processes[i] = Process{GPUs: p.GPUs, Stopped: p.Stopped, Launch: Launch{WorldSize: p.WorldSize}, Rests: p.Rests, Sighting: Sighting{Stack: p.Stack, Still: true}}
		members[i] = Member{PID: p.PID, Role: Main, Rank: p.Rank, GPUs: append([]int{}, p.GPUs...)}
		if Role(p.Role) == Worker {
			members[i].Role = Worker
		}
	}
	return group(processes, members)
}
