package main_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// hostFinding is the part of a card or a run that names the host cause.
type hostFinding struct {
	Cause    string    `json:"host_cause"`
	Summary  string    `json:"host_summary"`
	Advice   string    `json:"host_advice"`
	PIDs     []int     `json:"pids"`
	HotLines []hotLine `json:"hot_lines"`
	Evidence struct {
		Workers  int                 `json:"workers"`
		ReadRate smi.Optional[int64] `json:"read_bytes_per_s"`
	} `json:"host_evidence"`
}

type hotLine struct {
	whereFrame
	Share float64 `json:"share_pct"`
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

// TestHostCauseInALogOfTheRelease reads what 211b2b6 wrote beside real PyTorch, which has no stacks.
func TestHostCauseInALogOfTheRelease(t *testing.T) {
	t.Parallel()
	run := readHostFindings(t, nil, "analyze", "../../testdata/cases/rec-busy-worker.log").Runs[0]
	if run.Cause != "workers" || run.HotLines == nil || len(run.HotLines) > 0 {
		t.Errorf("got %+v, want workers and no lines", run)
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
