package reclaim

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// IsJobID reports whether an id is written as a job's cgroup has it: a plain number, or a SLUID.
func IsJobID(id string) bool {
	number, err := strconv.ParseUint(id, 10, 32)
	isPlainNumber := err == nil && number > 0 && strconv.FormatUint(number, 10) == id
	return isPlainNumber || procinfo.IsSLUID(id)
}

// IsArrayTask reports whether an id names a task of a job array as squeue does, such as 24_1.
func IsArrayTask(id string) bool {
	array, task, _ := strings.Cut(id, "_")
	return IsJobID(array) && (task == "0" || IsJobID(task))
}

// squeueDeadline is far more than a controller that is up needs.
const squeueDeadline = 5 * time.Second

// ResolveArrayTask returns the job of an array task, as its cgroup names it. Only Slurm knows it
// for certain. If Slurm does not say, the job is empty, and the candidates are the jobs on this
// machine that have the task's variables.
func ResolveArrayTask(ctx context.Context, l *ledger.Ledger, id string) (job string, candidates []string) {
	job = askSqueue(ctx, id)
	array, task, _ := strings.Cut(id, "_")
	for _, local := range l.JobsWithArrayVariables(array, task) {
		if job != "" && local.ID == job && procinfo.IsSLUID(local.Cgroup) {
			return local.Cgroup, nil
		}
		candidates = append(candidates, local.Cgroup)
	}
	return job, distinct(candidates)
}

// askSqueue returns the job id of an array task, or nothing if squeue does not give exactly one.
func askSqueue(ctx context.Context, task string) string {
	ctx, cancel := context.WithTimeout(ctx, squeueDeadline)
	defer cancel()
	squeue := exec.CommandContext(ctx, "squeue", "-h", "-o", "%A", "-j", task)
	squeue.WaitDelay = time.Second
	out, err := squeue.Output()
	job := strings.TrimSpace(string(out))
	if err != nil || !IsJobID(job) {
		return ""
	}
	return job
}

// sameKindOfID reports whether two ids can be compared. A number and a SLUID cannot.
func sameKindOfID(a, b string) bool { return procinfo.IsSLUID(a) == procinfo.IsSLUID(b) }

// otherJob returns the job, other than the one that has ended, of which a process is a part.
func (s Scope) otherJob(l *ledger.Ledger, o ledger.Owner) string {
	if s.AfterJob == "" || o.Standing != ledger.Local || o.Job == s.AfterJob {
		return ""
	}
	if o.Job != "" && sameKindOfID(o.Job, s.AfterJob) {
		return o.Job
	}
	switch step := l.StepJob(o.Process); step {
	case s.AfterJob:
		return ""
	case "":
		return o.Job
	default:
		return step
	}
}
