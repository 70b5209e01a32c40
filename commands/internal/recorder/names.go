package recorder

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const gpuPlaceholder = "{gpu}"

// PerCard reports whether a name asks for a file for each card.
func PerCard(name string) bool { return strings.Contains(name, gpuPlaceholder) }

// Here describes a recording that starts now, in this process's place in a cluster.
func Here(now time.Time) smilog.Recording {
	_, offset := now.Zone()
	r := smilog.Recording{
		UTCOffset: time.Duration(offset) * time.Second,
		Job:       cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID"), os.Getenv("PBS_JOBID"), lsfJob()),
	}
	r.Host, _ = os.Hostname()
	r.Rank = where.ParseLaunch(os.Environ()).Rank()
	return r
}

// lsfJob writes an element of an array as LSF does, since all of its elements have the one LSB_JOBID.
func lsfJob() string {
	id, element := os.Getenv("LSB_JOBID"), os.Getenv("LSB_JOBINDEX")
	if id == "" || element == "" || element == "0" { // a job outside any array has 0
		return id
	}
	return id + "[" + element + "]"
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
	placeholders := strings.NewReplacer(
		"{rank}", strconv.Itoa(r.Rank.Value),
		"{host}", namePart(r.Host),
		"{job}", namePart(r.Job),
		"{time}", now.Format("20060102-150405"),
	)
	name := placeholders.Replace(template)
	withoutGPU := strings.ReplaceAll(name, gpuPlaceholder, "")
	if _, rest, found := strings.Cut(withoutGPU, "{"); found {
		unknown, _, _ := strings.Cut(rest, "}")
		return "", fmt.Errorf("there is no placeholder {%s}", unknown)
	}
	return name, nil
}

// namePart keeps a value from leading into another folder or from hiding the file.
func namePart(value string) string {
	value = strings.Map(func(c rune) rune {
		if c <= ' ' || strings.ContainsRune(`/\:{}`, c) {
			return '_'
		}
		return c
	}, value)
	return cmp.Or(strings.TrimLeft(value, "."), "local")
}
