package procinfo

import (
	"cmp"
	"strings"
)

// Scope is what a process runs inside, as far as its cgroup tells.
type Scope struct {
	Job       string // the Slurm job id, or from Slurm 26.05 on its SLUID
	Container string // the short id or name
	Pod       string // the Kubernetes pod's UID
}

// parseScope reads /proc/PID/cgroup, of version 1 or 2, as cgroupfs and systemd name things.
func parseScope(cgroups string) (s Scope) {
	for line := range strings.Lines(cgroups) {
		columns := strings.SplitN(strings.TrimSpace(line), ":", 3)
		names := cgroupNames(columns[len(columns)-1])
		s.Job = cmp.Or(s.Job, slurmJob(names))
		s.Pod = cmp.Or(pod(names), s.Pod)
		s.Container = cmp.Or(container(names), s.Container)
	}
	return s
}

// cgroupNames splits a cgroup's path. It splits at colons too, because containerd can write
// a pod and its container as one folder, PODSLICE:cri-containerd:ID.
func cgroupNames(path string) []string {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == ':' })
	for i, name := range names {
		name = strings.TrimSuffix(name, ".scope")
		names[i] = strings.TrimSuffix(name, ".slice")
	}
	return names
}

// slurmJob takes the outermost job, since a user can make any cgroup inside their own.
func slurmJob(names []string) string {
	inSlurm := false
	previous := ""
	for _, name := range names {
		id, isJob := strings.CutPrefix(name, "job_")
		if inSlurm && isJob && consistsOf(id, digits) {
			return id
		}
		if strings.HasSuffix(previous, "slurmstepd") && IsSLUID(name) {
			return name
		}
		inSlurm = inSlurm || strings.Contains(name, "slurm")
		previous = name
	}
	return ""
}

func pod(names []string) (uid string) {
	const shortestUID = 32
	inKubernetes := false
	for _, name := range names {
		inKubernetes = inKubernetes || strings.Contains(name, "kubepods")
		_, id, isPod := strings.Cut("-"+name, "-pod")
		if inKubernetes && isPod && len(id) >= shortestUID {
			uid = strings.ReplaceAll(id, "_", "-")
		}
	}
	return uid
}

// container takes the innermost container.
func container(names []string) (label string) {
	previous := ""
	for _, name := range names {
		label = cmp.Or(containerNamed(previous, name), label)
		previous = name
	}
	return label
}

func containerNamed(parent, name string) string {
	const fullID, shortID = 64, 12
	id := name[strings.LastIndex(name, "-")+1:]
	switch {
	case len(id) == fullID && consistsOf(id, digits+"abcdef"):
		return id[:shortID]
	case parent == "lxc", strings.HasPrefix(name, "lxc.payload."):
		return strings.TrimPrefix(name, "lxc.payload.")
	}
	// Apptainer, once Singularity, names its cgroup after a PID: apptainer/PID or apptainer-PID.scope.
	for _, engine := range []string{"apptainer", "singularity"} {
		if consistsOf(id, digits) && (parent == engine || name == engine+"-"+id) {
			return engine + "-" + id
		}
	}
	return ""
}

const digits = "0123456789"

func consistsOf(s, characters string) bool { return s != "" && strings.Trim(s, characters) == "" }

// IsSLUID recognises the id that names a job's cgroup from Slurm 26.05 on, such as sEKNKTV3WPV500.
func IsSLUID(name string) bool {
	id, ok := strings.CutPrefix(name, "s")
	return ok && consistsOf(id, "0123456789ABCDEFGHJKMNPQRSTVWXYZ")
}
