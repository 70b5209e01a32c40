package where

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// Launch is how a process was started.
type Launch struct {
	Command  string // which may hold secrets, and is never shown or logged
	Settings RankSettings
	// WorldSize counts the ranks on all hosts. Like Restarts, it is 0 unless a launcher says.
	WorldSize, Restarts int
}

// RankSettings holds what an environment has for each of the variables that give a rank, from that
// of the innermost launcher outwards.
type RankSettings [5]smi.Optional[int]

// ReadLaunch reads from the process's memory, which can block.
func ReadLaunch(host Host, p procinfo.Process) Launch {
	l := ParseLaunch(host.Environment(p))
	l.Command = host.Describe(p).Command
	return l
}

// ParseLaunch keeps what launchers put in an environment, and nothing else of it.
func ParseLaunch(environment []string) (l Launch) {
	ranks := []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}
	for _, setting := range environment {
		name, value, _ := strings.Cut(setting, "=")
		number, err := strconv.ParseUint(value, 10, 31)
		switch {
		case err != nil:
		case slices.Contains(ranks, name):
			l.Settings[slices.Index(ranks, name)] = smi.Some(int(number))
		case name == "WORLD_SIZE", name == "OMPI_COMM_WORLD_SIZE", name == "PMI_SIZE", name == "SLURM_STEP_NUM_TASKS":
			l.WorldSize = max(l.WorldSize, int(number))
		case name == "TORCHELASTIC_RESTART_COUNT":
			l.Restarts = int(number)
		}
	}
	return l
}

// Rank is the one that the nearest launcher gave. Under mpirun in a batch script, every rank also
// inherits the script's SLURM_PROCID of 0.
func (l Launch) Rank() smi.Optional[int] { return l.Settings[max(l.Settings.innermost(), 0)] }

// innermost returns the position of the first variable that is set, or -1.
func (s RankSettings) innermost() int {
	return slices.IndexFunc(s[:], func(rank smi.Optional[int]) bool { return rank.Known })
}

// isChild reports a process that was forked, or started by multiprocessing, and so has its parent's settings.
func (p Process) isChild() bool {
	return p.Forked || strings.HasSuffix(p.Command, " --multiprocessing-fork")
}
