package reclaim

import (
	"cmp"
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

// JobOfArrayTask returns the job id of an array task, or nothing if squeue does not give exactly one.
// The variables of a process would not do, since a job that the task has submitted inherits them.
func JobOfArrayTask(ctx context.Context, task string) string {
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

// jobOf returns a process's Slurm job. If that is the named one, it has the name that the scope has for it.
func (s Scope) jobOf(l *ledger.Ledger, o ledger.Owner) string {
	named := cmp.Or(s.Job, s.AfterJob)
	switch {
	case o.Standing != ledger.Local:
		return ""
	case o.Job != "" && o.Job == s.SLUID:
		return named
	case o.Job != "" && s.canCompare(o.Job):
		return o.Job
	}
	return cmp.Or(l.JobNumber(o), o.Job)
}

// canCompare reports whether an id tells if it is the named job's. A SLUID says nothing of a number.
func (s Scope) canCompare(id string) bool {
	return procinfo.IsSLUID(id) == procinfo.IsSLUID(cmp.Or(s.Job, s.AfterJob)) || procinfo.IsSLUID(id) && s.SLUID != ""
}

// inNamedJob reports whether a process is in the cgroup of the job that the scope names.
func (s Scope) inNamedJob(l *ledger.Ledger, o ledger.Owner) bool {
	named := cmp.Or(s.Job, s.AfterJob)
	return named != "" && o.Job != "" && s.jobOf(l, o) == named
}

// otherJob returns the running job, other than the one that has ended, of which a process is a part.
func (s Scope) otherJob(l *ledger.Ledger, o ledger.Owner) string {
	if s.AfterJob == "" {
		return ""
	}
	job := s.jobOf(l, o)
	if job == s.AfterJob || s.mayBeEndedJob(l, o) {
		return ""
	}
	return job
}

// mayBeEndedJob is true of a process whose job is known only by a SLUID, and has no step running.
func (s Scope) mayBeEndedJob(l *ledger.Ledger, o ledger.Owner) bool {
	job := s.jobOf(l, o)
	return procinfo.IsSLUID(job) && !s.canCompare(job) && !l.MayBeRunning(job)
}

// Among returns the scope for a kill among these holders. An epilog that was not told its job's
// SLUID takes one for that only if no other could be it.
func (s Scope) Among(survey Survey) Scope {
	if s.AfterJob == "" {
		return s
	}
	candidates := map[string]bool{}
	consider := func(o ledger.Owner) {
		if s.includesUser(o.UID.Value) && (s.inNamedJob(survey.Ledger, o) || s.mayBeEndedJob(survey.Ledger, o)) {
			candidates[o.Job] = true
		}
	}
	for _, e := range survey.Processes {
		consider(e.Owner)
	}
	for _, suspect := range survey.Suspects {
		consider(suspect.Owner)
	}
	s.rivalSLUIDs = len(candidates) > 1
	return s
}
