package ledger

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// StepJob returns the id of the Slurm job under whose slurmstepd a process runs, if it does.
// Where Slurm makes no cgroups, as under proctrack/linuxproc, nothing else ties a process to its job.
func (l *Ledger) StepJob(p procinfo.Process) string {
	for _, ancestor := range l.Table().Above(p) {
		job, seen := l.stepJobs[ancestor.PID]
		if !seen {
			details := readEach([]procinfo.Process{ancestor}, l.host.Describe)
			job = parseStepTitle(details[0].Command)
			l.stepJobs[ancestor.PID] = job
		}
		if job != "" {
			return job
		}
	}
	return ""
}

// parseStepTitle reads the job id in a title such as "slurmstepd: [25.batch]".
func parseStepTitle(command string) string {
	step, ok := strings.CutPrefix(command, "slurmstepd: [")
	if !ok {
		return ""
	}
	afterDigits := strings.TrimLeft(step, "0123456789")
	return strings.TrimSuffix(step, afterDigits)
}

// SlurmJob is a job that has a process on this machine.
type SlurmJob struct {
	ID     string // its $SLURM_JOB_ID
	Cgroup string // the id in its cgroup, which may be a SLUID
}

// JobsWithArrayVariables returns the jobs whose environment says that they are this task of this
// job array. A job that the task has submitted inherits the variables, and says so too.
func (l *Ledger) JobsWithArrayVariables(array, task string) (jobs []SlurmJob) {
	all := l.Table().All
	var members []procinfo.Process
	var ids []string
	for i, env := range l.Environments(all) {
		if env.Get("SLURM_ARRAY_JOB_ID") == array && env.Get("SLURM_ARRAY_TASK_ID") == task {
			members = append(members, all[i])
			ids = append(ids, env.Get("SLURM_JOB_ID"))
		}
	}
	for i, member := range l.Owners(members) {
		job := SlurmJob{ID: ids[i], Cgroup: member.Job}
		if job.Cgroup != "" && !slices.Contains(jobs, job) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
