package procinfo

import "strings"

// Scope is what a process runs inside, as far as its cgroup tells.
type Scope struct {
	Job       string // the Slurm job id, or from Slurm 26.05 on its SLUID
	Container string // the short id or name
	Pod       string // the Kubernetes pod's UID
}

// parseScope reads /proc/PID/cgroup, of version 1 or 2, as cgroupfs and systemd name things.
func parseScope(cgroups string) (s Scope) {
	for line := range strings.Lines(cgroups) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		path := parts[len(parts)-1]
		inSlurm, previous := false, ""
		for part := range strings.SplitSeq(path, "/") {
			name := strings.TrimSuffix(strings.TrimSuffix(part, ".scope"), ".slice")
			last := name[strings.LastIndexAny(name, "-:")+1:]
			job, isJob := strings.CutPrefix(name, "job_")
			_, pod, isPod := strings.Cut("-"+name, "-pod")
			lxc, isLXC := strings.CutPrefix(name, "lxc.payload.")
			switch {
			case isJob && inSlurm && s.Job == "" && consistsOf(job, "0123456789"):
				s.Job = job
			case strings.HasSuffix(previous, "slurmstepd") && s.Job == "" && IsSLUID(name):
				s.Job = name
			case isPod && len(pod) >= 32 && strings.Contains(path, "kubepods"):
				s.Pod = strings.ReplaceAll(pod, "_", "-")
			case len(last) == 64 && consistsOf(last, "0123456789abcdef"):
				s.Container = last[:12]
			case isLXC || previous == "lxc":
				s.Container = lxc
			}
			inSlurm, previous = inSlurm || strings.Contains(name, "slurm"), name
		}
	}
	return s
}

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }

// IsSLUID recognises the id that names a job's cgroup from Slurm 26.05 on, such as sEKNKTV3WPV500.
func IsSLUID(name string) bool {
	id, ok := strings.CutPrefix(name, "s")
	return ok && consistsOf(id, "0123456789ABCDEFGHJKMNPQRSTVWXYZ")
}
