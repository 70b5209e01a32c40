package ledger

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// JobNumber returns the id of a process's Slurm job where its cgroup does not give it: under
// proctrack/linuxproc, which makes no cgroups, or where they are named by SLUID.
func (l *Ledger) JobNumber(o Owner) string {
	for _, ancestor := range l.Table().Above(o.Process) {
		job, seen := l.jobNumbers[ancestor.PID]
		if !seen {
			details := ReadEach([]procinfo.Process{ancestor}, l.host.Describe)
			job = parseStepTitle(details[0].Command)
			l.jobNumbers[ancestor.PID] = job
		}
		if job != "" {
			return job
		}
	}
	if o.Job == "" {
		return "" // a process that has left its job still has the job's variables
	}
	return l.Environments([]procinfo.Process{o.Process})[0].Get("SLURM_JOB_ID")
}

// MayBeRunning is false of a job in whose cgroup root sees no slurmstepd. Slurm keeps one there for
// each step, until the job ends.
func (l *Ledger) MayBeRunning(cgroup string) bool {
	daemons := slices.DeleteFunc(slices.Clone(l.Table().All), func(p procinfo.Process) bool { return p.Name != "slurmstepd" })
	isOrMayBeIts := func(daemon Owner) bool { return daemon.Job == cgroup || !daemon.Age.Known }
	return l.Self.UID != 0 || slices.ContainsFunc(l.Owners(daemons), isOrMayBeIts)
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
