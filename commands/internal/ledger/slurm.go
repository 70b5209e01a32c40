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

// ArrayTaskJobs returns the jobs, as their cgroups name them, that have a process on this machine
// whose environment says that it is this task of this job array.
func (l *Ledger) ArrayTaskJobs(array, task string) (jobs []string) {
	all := l.Table().All
	var members []procinfo.Process
	for i, env := range l.Environments(all) {
		if env.Get("SLURM_ARRAY_JOB_ID") == array && env.Get("SLURM_ARRAY_TASK_ID") == task {
			members = append(members, all[i])
		}
	}
	for _, member := range l.Owners(members) {
		if member.Job != "" && !slices.Contains(jobs, member.Job) {
			jobs = append(jobs, member.Job)
		}
	}
	return jobs
}
