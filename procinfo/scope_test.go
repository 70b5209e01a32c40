package procinfo

import (
	"strings"
	"testing"
)

func TestParseScope(t *testing.T) {
	const pod = "0f1e2d3c-aaaa-bbbb-cccc-0123456789ab"
	id := strings.Repeat("0123456789abcdef", 4)
	for name, c := range map[string]struct {
		cgroups string
		want    Scope
	}{
		"login session":           {"0::/user.slice/user-1000.slice/session-3.scope\n", Scope{}},
		"Slurm, version 1":        {"9:name=systemd:/system.slice/slurmd.service\n5:devices:/slurm/uid_1000/job_4242/step_0\n", Scope{Job: "4242"}},
		"Slurm, version 2":        {"0::/system.slice/slurmstepd.scope/job_4242/step_batch/user/task_0\n", Scope{Job: "4242"}},
		"Slurm 26.05":             {"0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0\n", Scope{Job: "sEKNKTV3WPV500"}},
		"Slurm's own":             {"0::/system.slice/slurmstepd.scope/system\n", Scope{}},
		"a job within a job":      {"0::/system.slice/slurmstepd.scope/job_1/step_0/user/job_2\n", Scope{Job: "1"}},
		"a job without Slurm":     {"0::/batch/job_4242\n", Scope{}},
		"Docker":                  {"4:memory:/docker/" + id + "\n", Scope{Container: id[:12]}},
		"Docker by systemd":       {"0::/system.slice/docker-" + id + ".scope\n", Scope{Container: id[:12]}},
		"Podman":                  {"0::/machine.slice/libpod-" + id + ".scope/container\n", Scope{Container: id[:12]}},
		"LXC":                     {"0::/lxc.payload.web/init.scope\n", Scope{Container: "web"}},
		"Kubernetes":              {"3:cpu:/kubepods/burstable/pod" + pod + "/" + id + "\n", Scope{Pod: pod, Container: id[:12]}},
		"Apptainer":               {"0::/apptainer/4242\n", Scope{Container: "apptainer-4242"}},
		"Apptainer by systemd":    {"0::/user.slice/user-1000.slice/user@1000.service/user.slice/apptainer-4242.scope\n", Scope{Container: "apptainer-4242"}},
		"Singularity":             {"0::/system.slice/singularity-4242.scope\n", Scope{Container: "singularity-4242"}},
		"Apptainer's own service": {"0::/system.slice/apptainer-cache.service\n", Scope{}},
		"containerd": {
			"3:cpu:/system.slice/containerd.service/kubepods-burstable-pod" + strings.ReplaceAll(pod, "-", "_") + ".slice:cri-containerd:" + id + "\n",
			Scope{Pod: pod, Container: id[:12]},
		},
		"Kubernetes by systemd": {
			"0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" + strings.ReplaceAll(pod, "-", "_") + ".slice/cri-containerd-" + id + ".scope\n",
			Scope{Pod: pod, Container: id[:12]},
		},
	} {
		if got := parseScope(c.cgroups); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
