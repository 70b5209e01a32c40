package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// hostFinding is the part of a card or a run that names the host cause.
type hostFinding struct {
	Cause    string `json:"host_cause"`
	Summary  string `json:"host_summary"`
	Evidence struct {
		Workers   int                 `json:"workers"`
		FreeCores float64             `json:"free_cores"`
		Queued    float64             `json:"run_queue_pct"`
		ReadRate  smi.Optional[int64] `json:"read_bytes_per_s"`
	} `json:"host_evidence"`
}

type hostFindings struct {
	GPUs []hostFinding `json:"gpus"`
	Runs []hostFinding `json:"runs"`
}

func readHostFindings(t *testing.T, rig *rigtest.Rig, args ...string) hostFindings {
	t.Helper()
	stdout, _, code := runGPU(t, rig, append(args, "--json")...)
	wantExit(t, code, 0)
	return decodeJSON[hostFindings](t, stdout)
}

// startCrowdedJob starts three workers on one core. Other tests can only add to their contention.
func startCrowdedJob(t *testing.T) int {
	t.Helper()
	const script = `core=$(taskset -cp $$ | sed 's/.*[ ,-]//'); exec taskset -c "$core" nice %s -processes 3 -work spin`
	return rigtest.StartJob(t, fmt.Sprintf(script, rigtest.HostLoad(t))).Child()
}

func TestHostCauseIsTheSameLiveAndFromALog(t *testing.T) {
	t.Parallel()
	crowded := startCrowdedJob(t)
	asleep := rigtest.StartJob(t, "echo $$; exec sleep 600").Child()
	rig := rigtest.New(t, rigtest.Latest, fmt.Sprintf(`gpu util=30 gpm=0
gpu util=60 gpm=0
gpu util=97 gpm=0 power=600
gpu util=60 gpm=0
proc gpu=0 pid=%d mem=9000
proc gpu=1 pid=%d mem=9000
proc gpu=2 pid=%[1]d mem=9000
proc gpu=3 pid=2147483000 ghost=1 mem=9000`, crowded, asleep))

	log := filepath.Join(t.TempDir(), "run.log")
	recorder := gpuCommand(t, rig, "record", "--quiet", "--duration", "7s", "-o", log)
	if err := recorder.Start(); err != nil {
		t.Fatal(err)
	}
	live := readHostFindings(t, rig, "bound").GPUs
	if err := recorder.Wait(); err != nil {
		t.Fatal(err)
	}
	logged := readHostFindings(t, nil, "bound", log).GPUs

	for gpu, want := range []string{"cpu_contention", "blocked", "", ""} {
		if live[gpu].Cause != want || logged[gpu].Cause != want {
			t.Errorf("GPU %d is %q live and %q in the log, want %q", gpu, live[gpu].Cause, logged[gpu].Cause, want)
		}
	}
	wantText(t, live[3].Summary, "could not be seen")
	if run := readHostFindings(t, nil, "analyze", log).Runs[0]; run.Cause != "cpu_contention" {
		t.Errorf("the run's cause is %q, want that of the card that waits most", run.Cause)
	}
}

func TestHostCauseOfAnotherUsersJob(t *testing.T) {
	t.Parallel()
	rigtest.NeedRoot(t)
	asleep := rigtest.StartJob(t, "echo $$; exec sleep 600").Child()
	rig := rigtest.New(t, "470", fmt.Sprintf("gpu util=30 gpm=0\nproc pid=%d mem=9000", asleep))
	stdout, _, _ := runCommand(t, rigtest.As(t, 4242, gpuCommand(t, rig, "bound", "--json")))
	got := decodeJSON[hostFindings](t, stdout).GPUs[0]
	if got.Cause != "blocked" || got.Evidence.ReadRate.Known {
		t.Errorf("got %+v, want blocked with an unknown read rate", got)
	}
}

// TestSlowTrainingWalkThrough runs the page's commands, with testdata/hostload for `python train.py`.
func TestSlowTrainingWalkThrough(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, rigtest.Latest, `gpu name="NVIDIA A100-SXM4-40GB" mem=40960 gpm=0 power=60 power_limit=400`)
	python := rigtest.Script(t, "python", fmt.Sprintf(`shift; SMI_RIG_SCENARIO=%s exec %s%s train -steps 150 "$@"`,
		rig.Scenario, rigtest.Favoured, rigtest.HostLoad(t)))
	dir := t.TempDir()

	var outputs []string
	for _, line := range commandsOfPage(t, "../../docs/slow-training.md") {
		cmd := gpuCommand(t, rig, strings.Fields(line)[1:]...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(python)+":"+os.Getenv("PATH"))
		stdout, stderr, code := runCommand(t, cmd)
		wantExit(t, code, 0)
		outputs = append(outputs, strings.Join(strings.Fields(stdout+stderr), " "))
	}

	before := readHostFindings(t, nil, "analyze", filepath.Join(dir, "before.log")).Runs[0]
	after := readHostFindings(t, nil, "analyze", filepath.Join(dir, "after.log")).Runs[0]
	if before.Cause != "workers" || after.Cause != "" {
		// One worker and a main thread leave the rest of a quiet machine free.
		crowded := before.Evidence.FreeCores < float64(runtime.NumCPU())-1.5
		if crowded || max(before.Evidence.Queued, after.Evidence.Queued) >= 10 {
			t.Skipf("the machine is too busy to judge the output: %s", before.Summary)
		}
		t.Fatalf("the cause went from %q to %q, want workers and then none", before.Cause, after.Cause)
	}
	wantText(t, outputs[0], "Its 1 worker uses", "At most")
	wantText(t, outputs[len(outputs)-1], "host cause", "workers")
}

// commandsOfPage returns the gpu commands that a page of the manual shows after a prompt.
func commandsOfPage(t *testing.T, path string) []string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var commands []string
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "$ gpu ") {
			commands = append(commands, strings.TrimPrefix(line, "$ "))
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s shows no command", path)
	}
	return commands
}
