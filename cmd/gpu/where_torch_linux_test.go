package main_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// inDDP returns the frame of the last line of ddp.py that has this text.
func inDDP(t *testing.T, function, text string) whereFrame {
	t.Helper()
	path := rigtest.TorchScript("ddp.py")
	source, err := os.ReadFile(path)
	at := strings.LastIndex(string(source), text)
	if at < 0 {
		t.Fatalf("no %q in ddp.py: %v", text, err)
	}
	return whereFrame{File: path, Line: 1 + strings.Count(string(source[:at]), "\n"), Function: function}
}

// whereOnceStill asks until the job has come to rest after its fault.
func whereOnceStill(t *testing.T, m *rigtest.Torch, ranks int, args ...string) (report whereReport) {
	t.Helper()
	m.Await("ready", ranks)
	m.Await("fault", 1)
	m.AwaitListed(ranks)
	eventually(t, func() bool {
		report = askWhere(t, m.Rig, args...)
		return !slices.ContainsFunc(report.Groups, func(g whereGroup) bool { return !g.Still && g.Processes[0].Role != "launcher" })
	})
	return report
}

func TestTorchDeadlockOfTwoRanks(t *testing.T) {
	m := rigtest.NewTorch(t, 4)
	m.Env = append(m.Env, "CARDS=3,2", "SLURM_PROCID=7") // as under srun, where every child inherits it
	launcher := m.Start(m.Torchrun(2, 0, "deadlock", "0", "--more=600")...)
	report := whereOnceStill(t, m, 2, "3") // one card stands for its whole job
	deadlock, allReduce := inDDP(t, "save_checkpoint", "lock.acquire()"), inDDP(t, "step", "dist.all_reduce(")
	report.wantSummary(t, fmt.Sprintf("rank 1 (GPU 2) stands apart, at ddp.py:%d in save_checkpoint. "+
		"Rank 0 (GPU 3) waits at ddp.py:%d in step, in all_reduce.", deadlock.Line, allReduce.Line))
	if g := report.Groups[0]; g.At != deadlock || g.Stack[0] != deadlock || !slices.Equal(g.PIDs, m.Await("fault", 1)) {
		t.Errorf("the suspect is %+v", g)
	}

	report = whereOnceStill(t, m, 2, "--pid", strconv.Itoa(launcher.PID))
	roles := map[string]int{}
	for _, g := range report.Groups {
		roles[g.Processes[0].Role] += len(g.PIDs)
		if g.Processes[0].Role == "worker" && g.OwnCode {
			t.Errorf("an idle worker is at its parent's line: %+v", g.At)
		}
	}
	if roles["main"] != 2 || roles["worker"] != 2 || roles["launcher"] != 1 || !report.blames(1) {
		t.Errorf("under the launcher are %v", roles)
	}
}

func TestTorchSpawnedRankWaitsForItsWorker(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	m.Env = append(m.Env, "SLURM_PROCID=0")
	m.Start(m.Python("ddp.py", "loader", "0", "--spawn=2", "--more=600")...)
	report := whereOnceStill(t, m, 2)
	if len(report.Jobs) != 1 || len(report.Groups) != 3 {
		t.Fatalf("got %+v", report)
	}
	wantText(t, report.Jobs[0].Summary, "(GPU 1) stands apart, at ddp.py:", "in train, in DataLoader", "in all_reduce")
	if job, worker := report.Jobs[0], report.Groups[2]; job.SuspectRank != nil || job.Program != "ddp.py" ||
		worker.At != inDDP(t, "fetch_shard", ".read(1)") || !slices.Equal(worker.PIDs, m.Await("fault", 1)) {
		t.Errorf("the job is %+v, and its worker %+v", job, worker)
	}
}

func TestTorchHealthyJobHasNoSuspect(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	m.Start(m.Torchrun(2, 0, "slow", "600")...) // rank 0 spends most of each step waiting for rank 1
	m.Await("ready", 2)
	m.AwaitListed(2)
	for range 3 {
		if report := askWhere(t, m.Rig); len(report.Jobs) != 1 || len(report.Groups) == 0 || report.Jobs[0].SuspectPID != nil {
			t.Errorf("got %+v", report)
		}
	}
}
