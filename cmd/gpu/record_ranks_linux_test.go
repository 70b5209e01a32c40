package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// recordTorch records a job to its end, and checks that gpu analyze says of the log what gpu record did.
func recordTorch(t *testing.T, m *rigtest.Torch, status int, flags, job []string) (run recordedRun, page string) {
	t.Helper()
	rigtest.NeedYamaAtMost(t, 1)
	log := t.TempDir() + "/x.log"
	cmd := gpuCommand(t, m.Rig, slices.Concat([]string{"record", "--json", "-o", log, "--html", log + ".html"}, flags, []string{"--"}, job)...)
	stderr, err := os.Create(log + ".err")
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	cmd.Env = append(cmd.Env, m.Env...)
	cmd.Stderr = stderr
	_ = cmd.Run()
	said := contents(log + ".err")
	t.Log(said)
	wantExit(t, cmd.ProcessState.ExitCode(), status)
	run = analyzed(t, log)
	if live := decodeRun(t, said[strings.LastIndex("\n"+said, "\n{"):]); live.Headline != run.Headline || live.messages != run.messages {
		t.Errorf("record said %+v\nanalyze says %+v", live, run)
	}
	if run.Program != "ddp.py" || run.HostPeak < 100<<20 {
		t.Errorf("got %+v", run)
	}
	return run, contents(log + ".html")
}

// faults leaves out the findings that a busy test machine earns honestly.
func (r recordedRun) faults() string {
	return strings.Join(slices.DeleteFunc(strings.Fields(r.findings), func(id string) bool { return id == "low_utilization" }), " ")
}

func TestTorchHangIsEndedAndNamed(t *testing.T) {
	m := rigtest.NewTorch(t, 4)
	m.Env = append(m.Env, "CARDS=3,2", "SLURM_PROCID=7") // as under srun
	run, page := recordTorch(t, m, 124, []string{"--hang-timeout", "8s"}, m.Torchrun(2, 0, "deadlock", "2"))
	deadlock, allReduce := inDDP(t, "save_checkpoint", "lock.acquire()"), inDDP(t, "step", "dist.all_reduce(")
	if run.Outcome != "hung" || run.findings != "hang" || run.suspect() != 1 || len(run.Ranks) != 2 {
		t.Fatalf("got %+v", run)
	}
	if r := run.Ranks[1]; *r.At != deadlock || r.PID != m.Await("fault", 1)[0] || !slices.Equal(r.GPUs, []int{2}) || *run.Ranks[0].At != allReduce {
		t.Errorf("the ranks are %+v", run.Ranks)
	}
	wantText(t, run.Headline, "ddp.py on 2 × ", ": hung after")
	wantText(t, run.messages, fmt.Sprintf("Rank 1 (GPU 2) stands apart, at ddp.py:%d in save_checkpoint. Rank 0 (GPU 3) waits at", deadlock.Line))
	wantText(t, page, "Where the job stood", "distributed_c10d.py:", "Host memory of the job", "GPU 2 (rank 1)")
}

func TestTorchTimeOutBlamesTheRankThatNeverCame(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	run, _ := recordTorch(t, m, 1, nil, m.Torchrun(2, 0, "socket", "2", "20"))
	if run.Outcome != "hung" || run.findings != "hang" || run.Death != "collective_timeout" || run.suspect() != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestTorchDeathNamesTheRankAndTheCause(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	run, _ := recordTorch(t, m, 1, nil, m.Torchrun(2, 0, "raise", "4"))
	if run.Outcome != "failed" || run.faults() != "failed" || run.Death != "gpu_out_of_memory" || run.suspect() != 1 {
		t.Errorf("got %+v", run)
	}
}

func TestTorchRestartIsAFindingOfAJobThatSucceeds(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	run, _ := recordTorch(t, m, 0, nil, m.Torchrun(2, 2, "kill", "4", "--more=2"))
	if run.Outcome != "succeeded" || run.faults() != "restarted" || run.Restarts != 1 || run.suspect() != 1 || run.Death != "" {
		t.Errorf("got %+v", run)
	}
	wantText(t, run.messages, "Rank 1 (GPU 1) went first, by SIGKILL")
}

func TestTorchHealthyJobIsLeftAlone(t *testing.T) {
	m := rigtest.NewTorch(t, 2)
	run, _ := recordTorch(t, m, 0, []string{"--hang-timeout", "8s"}, m.Torchrun(2, 1, "none", "2"))
	if run.faults() != "" || run.Restarts != 0 || run.suspect() != -1 || len(run.Ranks) != 2 || run.Ranks[1].At != nil {
		t.Errorf("got %+v", run)
	}
}

// rankScript waits until the log has both ranks of this attempt, and then does what it is told for its rank.
const rankScript = `import os, sys, time
log, *steps = sys.argv[1:]
def known():
    last = open(log).read().rpartition("# ranks:")[2]
    return f"pid={os.getpid()} " in last and last.count("# process:") >= 2 and last.count(" 95 %") > 5
while not known(): time.sleep(0.05)
exec(steps[int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])])
`

func TestOnlyEvidenceNamesTheFirstRankOrARestart(t *testing.T) {
	t.Parallel()
	const killed, waits = "'os.kill(os.getpid(), 9)'", "'time.sleep(600)'"
	// This launcher ends the other rank as soon as one has failed.
	const launcher = `launch() {
		RANK=0 "$python" "$script" "$log" "$@" & first=$!
		RANK=1 "$python" "$script" "$log" "$@" || kill $first
		wait $first
	}
	`
	for name, c := range map[string]struct {
		script            string
		suspect, restarts int
	}{
		"one is killed":                   {"launch " + waits + " " + killed, 1, 0},
		"all are ended from outside":      {"launch " + waits + " 'os.kill(os.getpid(), 15)'", -1, 0},
		"the first is slow to exit":       {"launch 'import atexit; atexit.register(time.sleep, 600); 1/0' 'time.sleep(3); 1/0'", -1, 0},
		"the first has lost its peer":     {"launch " + waits + ` 'sys.exit("[rank1]: RuntimeError: Connection closed by peer")'`, -1, 0},
		"one has run out of data":         {"launch pass 'time.sleep(2); 1/0'; exit 1", -1, 0},
		"the same command again":          {"for i in 1 2 3; do launch " + waits + " " + killed + "; done", 1, 2},
		"another command after a failure": {"launch " + waits + " " + killed + "; launch pass pass", -1, 0},
		"the same again after a success":  {"launch pass pass; launch pass pass", -1, 0},
		"under mpirun":                    {`mpirun --allow-run-as-root --oversubscribe -n 2 "$python" "$script" "$log" ` + waits + " " + killed, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("mpirun"); err != nil && strings.Contains(c.script, "mpirun") {
				t.Skip("needs mpirun")
			}
			dir := t.TempDir()
			log := dir + "/x.log"
			rigtest.WriteFile(t, dir+"/rank.py", rankScript, 0o644)
			script := fmt.Sprintf("python=$1 script=$2 log=$3\n%s%s", launcher, c.script)
			cmd, _ := startRecording(t, rigtest.New(t, "550", workingCard), log, "--", "sh", "-c", script, "sh", rigtest.Pythons(t)[0], dir+"/rank.py", log)
			_ = exitOf(cmd)
			if run := analyzed(t, log); run.suspect() != c.suspect || run.Restarts != c.restarts || run.Program != "rank.py" || len(run.Ranks) != 2 {
				t.Errorf("got %+v, with the suspect %d", run, run.suspect())
			} else if strings.Contains(run.messages, "Rank 0 had already left") != strings.Contains(name, "out of data") {
				t.Error(run.messages)
			}
		})
	}
}
