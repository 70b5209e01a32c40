package recorder

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const gpuPlaceholder = "{gpu}"

// Here describes a recording that starts now, in this process's place in a cluster.
func Here(now time.Time) smilog.Recording {
	_, offset := now.Zone()
	r := smilog.Recording{
		UTCOffset: time.Duration(offset) * time.Second,
		Job:       cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID"), os.Getenv("PBS_JOBID"), os.Getenv("LSB_JOBID")),
	}
	r.Host, _ = os.Hostname()
	// The innermost launcher comes first: under mpirun in a batch script, every rank inherits
	// the script's SLURM_PROCID of 0.
	for _, name := range []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"} {
		if rank, err := strconv.ParseUint(os.Getenv(name), 10, 31); err == nil {
			r.Rank = smi.Some(int(rank))
			break
		}
	}
	return r
}

// DefaultName cannot collide: hosts differ by name, and ranks on one host by PID.
func DefaultName(r smilog.Recording) string {
	if r.Rank.Known {
		return fmt.Sprintf("gpu_{host}_{time}_rank_{rank}_%d.log", os.Getpid())
	}
	return fmt.Sprintf("gpu_{host}_{time}_%d.log", os.Getpid())
}

// Expand fills in a name's placeholders, all but {gpu}.
func Expand(template string, r smilog.Recording, now time.Time) (string, error) {
	// A value must stay one part of one name.
	part := func(value string) string {
		value = strings.Map(func(c rune) rune {
			if c <= ' ' || strings.ContainsRune(`/\:{}`, c) {
				return '_'
			}
			return c
		}, value)
		return cmp.Or(strings.TrimLeft(value, "."), "local")
	}
	name := strings.NewReplacer(
		"{rank}", strconv.Itoa(r.Rank.Value), "{host}", part(r.Host), "{job}", part(r.Job), "{time}", now.Format("20060102-150405"),
	).Replace(template)
	if _, rest, found := strings.Cut(strings.ReplaceAll(name, gpuPlaceholder, ""), "{"); found {
		unknown, _, _ := strings.Cut(rest, "}")
		return "", fmt.Errorf("there is no placeholder {%s}", unknown)
	}
	return name, nil
}
