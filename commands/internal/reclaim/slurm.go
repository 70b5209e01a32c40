package reclaim

import (
	"strconv"
	"strings"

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

// ResolveArrayTask returns the job id of an array task, if its processes here agree on one.
func ResolveArrayTask(l *ledger.Ledger, id string) (job string, ok bool) {
	array, task, _ := strings.Cut(id, "_")
	jobs := l.ArrayTaskJobs(array, task)
	if len(jobs) != 1 {
		return "", false
	}
	return jobs[0], true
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
