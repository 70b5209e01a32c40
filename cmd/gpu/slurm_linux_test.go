package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// runOnSlurm runs one of the rig's checks on a real Slurm, and returns its "name: value" lines.
func runOnSlurm(t *testing.T, check string, settings ...string) map[string]string {
	t.Helper()
	if testing.Short() {
		t.Skip("Slurm takes half a minute to notice a time limit")
	}
	rigtest.New(t, rigtest.Latest, "") // skips without the smi-rig
	folder := repositoryPath(t, "testdata/slurm-rig")
	cmd := exec.CommandContext(t.Context(), "bash", filepath.Join(folder, "up.sh"), "bash", filepath.Join(folder, "checks", check))
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it removes its cgroup
	cmd.Env = append(settings,
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin",
		"GPU="+binary,
		"RIG="+filepath.Join(os.Getenv("GPU_RIG"), rigtest.Latest))
	stdout, stderr, code := runCommand(t, cmd)
	const cannotRun = 77
	if code == cannotRun {
		t.Skip(stderr)
	}
	if code != 0 {
		t.Fatalf("%s exited %d", check, code)
	}
	seen := map[string]string{}
	for line := range strings.Lines(stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		seen[name] = value
	}
	return seen
}

func repositoryPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSlurmJobScript(t *testing.T) {
	t.Parallel()
	type run struct {
		GPUCount int `json:"gpu_count"`
		Exit     int `json:"exit_status"`
	}
	seen := runOnSlurm(t, "job.sh", "NODES=2")
	for name, want := range map[string]struct {
		runs []run
		says []string
	}{
		"succeeded": {[]run{{2, 0}}, []string{"succeeded"}},
		"failed":    {[]run{{2, 3}}, []string{"failed", "exit 3"}},
		"cancelled": {[]run{{2, 143}}, []string{"SIGTERM", "it was cancelled"}},
		"timed_out": {[]run{{2, 143}}, []string{"SIGTERM", "it reached its time limit"}},
		"requeued":  {[]run{{2, 143}, {2, 143}}, []string{"2 runs"}},
	} {
		report := decodeJSON[struct{ Runs []run }](t, seen[name+" json"])
		if fmt.Sprint(report.Runs) != fmt.Sprint(want.runs) {
			t.Errorf("%s: the runs' cards and exit statuses are %v, want %v", name, report.Runs, want.runs)
		}
		wantText(t, seen[name+" report"], want.says...)
		if seen[name+" page"] != "1" {
			t.Errorf("%s: the page is not whole", name)
		}
	}
}

func TestSlurmEpilog(t *testing.T) {
	t.Parallel()
	for _, tracking := range []string{"cgroup", "linuxproc"} {
		t.Run(tracking, func(t *testing.T) {
			t.Parallel()
			seen := runOnSlurm(t, "epilog.sh",
				"EPILOG="+repositoryPath(t, "docs/slurm/epilog.sh"),
				"PROCTRACK=proctrack/"+tracking,
				"GRES=Name=gpu File=/dev/nvidia[4-7]\nName=gpu File=/dev/nvidia[0-3]")
			for name, want := range map[string]string{
				"leftover on the job's card":             "ended",
				"the owner's process on another card":    "alive",
				"node beside a lost card and a held one": "up",
				"another running job":                    "alive",
				"leftover beside it":                     "ended",
				"node with another job on the card":      "up",
				"another user's process":                 "alive",
				"node with a card that stays held":       "drained",
			} {
				if seen[name] != want {
					t.Errorf("%s: %q, want %q", name, seen[name], want)
				}
			}
		})
	}
}
