package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

type analysisJSON struct {
	Warnings []string
	Runs     []struct{ Outcome string }
	GPUs     []struct {
		Index, Rank smi.Optional[int]
		Samples     int
		Counted     bool
		JobMemory   smi.Optional[int64] `json:"max_job_memory_bytes"`
	}
	Combined struct {
		GPUs        int     `json:"gpu_count"`
		Utilization float64 `json:"avg_utilization_pct"`
	}
	Findings []struct {
		ID   string
		Rank int
	}
}

func analyze(t *testing.T, logs ...string) analysisJSON {
	t.Helper()
	stdout, _, code := runGPU(t, nil, append([]string{"analyze", "--json"}, logs...)...)
	wantExit(t, code, 0)
	return decodeJSON[analysisJSON](t, stdout)
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// untilLogged is a shell command that waits for text to appear in a log.
func untilLogged(log, text string) string { return untilRows(log, text, 1) }

func untilRows(log, text string, rows int) string {
	const loop = `for i in $(seq 600); do [ "$(cat %s 2>/dev/null | grep -c %s)" -ge %d ] && break; sleep 0.05; done`
	return fmt.Sprintf(loop, log, rigtest.Quote(text), rows)
}

// holdMemory is a job whose child takes memory on a card and keeps it until the log has enough to judge by.
func holdMemory(rig *rigtest.Rig, gpu, log string) string {
	return fmt.Sprintf(`sleep 60 >/dev/null 2>&1 & echo "proc pid=$! gpu=%s mem=4321" >>%s; %s; kill $!`, gpu, rig.Scenario, untilRows(log, "0000, 4321 MiB", 8))
}

func TestRecordFollowsTheJobsOwnCard(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, "gpu util=10\ngpu util=90\n"+onCard(0, startJob(t).PID, 500))
		log, page := t.TempDir()+"/new/run.log", t.TempDir()+"/run.html"
		cmd := gpuCommand(t, rig, "record", "-o", log, "--html", page, "--interval", "100ms", "--fields", "pstate", "--",
			"sh", "-c", `cat; echo "$TZ $1"; `+holdMemory(rig, "1", log)+"; exit 7", "sh", "--json")
		cmd.Env, cmd.Stdin = append(cmd.Env, "TZ=Asia/Tokyo", "CUDA_VISIBLE_DEVICES=0", "TOKEN=hunter2"), strings.NewReader("input\n")
		stdout, stderr, code := runCommand(t, cmd)
		wantExit(t, code, 7)
		if stdout != "input\nAsia/Tokyo --json\n" || strings.Contains(contents(log), "hunter2") {
			t.Errorf("the job printed %q, or the log has its environment", stdout)
		}
		wantText(t, stderr, "not used     GPU 0", "sh on 1 ", "failed, exit 7", "Log: "+log)
		wantText(t, contents(log), "timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%], index", "gpm.nvltx [MiB/s], pstate, pcie.rx", ", P0, ", "# program: sh\n", "# exit: 7\n")
		wantText(t, contents(page), "<svg")
		if a := analyze(t, log); a.Combined.Utilization != 90 || a.GPUs[0].Counted || a.GPUs[1].JobMemory != held(4321) {
			t.Errorf("%+v", a)
		}
		wantChildrenGone(t, rig)
	})
}

func TestRecordLogsTheCounters(t *testing.T) {
	t.Parallel()
	log := t.TempDir() + "/x.log"
	_, stderr, code := runGPU(t, rigtest.New(t, "535", "gpu used=9000"+strings.TrimPrefix(tensorCard, "gpu")), "record", "-o", log, "--", "sh", "-c", untilRows(log, "95 %, 0 %, 80 %", 5))
	wantExit(t, code, 0)
	wantText(t, stderr, "the tensor cores", "never seen on any card")
	if got := runBound(t, nil, log).verdicts(); got != "0:tensor/counters" {
		t.Error(got)
	}
}

func TestRecordExitsAsTheJobDid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rigtest.WriteFile(t, dir+"/data", "", 0o644)
	rigtest.WriteFile(t, dir+"/bare", "exit 9\n", 0o755)
	for want, command := range map[int][]string{
		0: {"true"}, 9: {dir + "/bare"}, 137: {"sh", "-c", "kill -9 $$"}, 126: {dir + "/data"}, 127: {"no-such-program"},
	} {
		log := fmt.Sprint(dir, "/", want)
		_, _, code := runGPU(t, nil, append([]string{"--demo", "record", "-o", log, "--"}, command...)...)
		wantExit(t, code, want)
		if _, err := os.Stat(log); (err != nil) != (want == 126 || want == 127) {
			t.Errorf("%v: the log should exist only if the job ran: %v", command, err)
		}
	}
}

func TestNothingStopsTheJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario, output, warning string
		alone                     int
	}{
		"no driver": {"system init=!nodriver", "", "driver is not loaded", 3},
		"hung":      {hungDriver, "", "did not answer", 3},
		"silent":    {"gpu delay_ms=600000", "", "did not answer", 3},
		"full disk": {"gpu", "/dev/full", "no space left", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig, dir := rigtest.New(t, "550", c.scenario), t.TempDir()
			if c.output == "" {
				c.output = dir + "/x.log"
			}
			args := []string{"record", "-o", c.output, "--timeout", "2s", "--interval", "100ms"}
			_, stderr, code := runGPU(t, rig, args...)
			wantExit(t, code, c.alone)
			wantText(t, stderr, c.warning)

			cmd := gpuCommand(t, rig, append(args, "--", "sh", "-c", untilLogged(dir+"/err", "goes on")+"; sleep 0.5; exit 5")...)
			cmd.Stderr, _ = os.Create(dir + "/err")
			_ = cmd.Run()
			wantExit(t, cmd.ProcessState.ExitCode(), 5)
			if said := contents(dir + "/err"); strings.Count(said, "goes on") != 1 || !strings.Contains(said, c.warning) {
				t.Errorf("want one warning, got:\n%s", said)
			}
		})
	}
}

func TestRecordRestartsADeadStream(t *testing.T) {
	t.Parallel()
	rig, log := rigtest.New(t, "550", "gpu util=11\ngpu"), t.TempDir()+"/x.log"
	job := rigtest.Start(t, gpuCommand(t, rig, "record", "-o", log, "--interval", "100ms", "--", "sleep", "60"))
	eventually(t, func() bool { return strings.Contains(contents(log), " 11 %") })
	for _, call := range rig.Calls() {
		if strings.Contains(call.Args, "--query-gpu=timestamp") {
			_ = syscall.Kill(call.PID, syscall.SIGKILL)
		}
	}
	rig.Set("gpu util=22\ngpu handle=!lost")
	eventually(t, func() bool { return strings.Contains(contents(log), " 22 %") })
	wantAlive(t, true, job.PID)
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	t.Parallel()
	log := t.TempDir() + "/x.log"
	cmd := gpuCommand(t, nil, "--demo", "record", "-o", log, "--", "sh", "-c",
		`grep SigIgn /proc/$$/status; while :; do sleep 0.05; done`)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap '' HUP; exec "$@"`, "sh"}, cmd.Args...)
	job := rigtest.Start(t, cmd)
	if mask := job.Line(); strings.IndexByte("13579bdf", mask[len(mask)-1]) < 0 {
		t.Errorf("SIGHUP is no longer ignored: %s", mask)
	}
	_ = cmd.Process.Signal(syscall.SIGHUP)
	before := len(contents(log))
	eventually(t, func() bool { return len(contents(log)) > before })
}

func TestTheJobAndTheLogOutliveSIGKILL(t *testing.T) {
	t.Parallel()
	rig, log := rigtest.New(t, "550", "gpu util=50\ngpu"), t.TempDir()+"/x.log"
	job := rigtest.Start(t, gpuCommand(t, rig, "record", "-o", log, "--interval", "100ms", "--", "sh", "-c", "echo $$; exec sleep 60"))
	pid := job.Child()
	eventually(t, func() bool { return strings.Count(contents(log), " 50 %") > 2 })
	growing := analyze(t, log)
	_ = syscall.Kill(job.PID, syscall.SIGKILL)
	wantChildrenGone(t, rig)
	wantAlive(t, true, pid)
	if a := analyze(t, log); a.GPUs[0].Samples != strings.Count(contents(log), " 50 %") || a.GPUs[1].Samples != a.GPUs[0].Samples || growing.GPUs[0].Samples < 3 {
		t.Errorf("%+v", a)
	}
}

func TestRecordFollowsAPID(t *testing.T) {
	t.Parallel()
	target, log := startJob(t), t.TempDir()+"/x.log"
	rig := rigtest.New(t, "550", "gpu\ngpu util=70\n"+onCard(1, target.PID, 4321))
	recording := rigtest.Start(t, gpuCommand(t, rig, "record", "-o", log, "--interval", "100ms", "--pid", fmt.Sprint(target.PID)))
	eventually(t, func() bool { return strings.Contains(contents(log), "0000, 4321 MiB") })
	_ = syscall.Kill(target.PID, syscall.SIGKILL)
	eventually(t, func() bool { return !rigtest.Alive(recording.PID) })
	if a := analyze(t, log); a.Combined.GPUs != 1 || a.Combined.Utilization != 70 {
		t.Errorf("%+v", a)
	}
}

func TestALogIsNeverLost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log := dir + "/x.log"
	record := func(want int, args ...string) string {
		t.Helper()
		_, stderr, code := runGPU(t, nil, append([]string{"--demo", "record", "-q", "--duration", "500ms", "-o", log}, args...)...)
		wantExit(t, code, want)
		return stderr
	}
	rigtest.WriteFile(t, log, "precious", 0o644)
	wantText(t, record(1), "--force")
	wantText(t, record(1, "--append"), "not a log")
	wantText(t, record(0, "--", "true"), "x.1.log")
	record(127, "--force", "--", "no-such-program")
	record(2, "--force", "-i", "9", "--", "touch", dir+"/ran")
	record(1, "-o", log+"/under/{gpu}", "--", "touch", dir+"/ran")
	record(1, "--force", "--html", log+"/page.html", "--", "touch", dir+"/ran")
	rigtest.WriteFile(t, dir+"/card3", "notes", 0o644)
	record(1, "--append", "-o", dir+"/card{gpu}", "--", "touch", dir+"/ran")
	if _, err := os.Stat(dir + "/ran"); err == nil || contents(log) != "precious" {
		t.Fatalf("the job ran after a wrong call, or the file now holds %q", contents(log))
	}
	record(0, "--force")
	record(0, "--append")
	if a := analyze(t, log); len(a.Runs) != 2 || len(a.GPUs) != 16 {
		t.Errorf("%+v", a)
	}
}

func TestNamesOfLogs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := gpuCommand(t, nil, "--demo", "record", "--duration", "500ms", "-i", "2,5", "-o", dir+"/{job}/gpu_{gpu}_rank_{rank}.log")
	cmd.Env = append(cmd.Env, "SLURM_JOB_ID=../77", "SLURM_PROCID=0", "OMPI_COMM_WORLD_RANK=3", "RANK=")
	_, _, code := runCommand(t, cmd)
	wantExit(t, code, 0)
	if a := analyze(t, dir+"/_77/gpu_5_rank_3.log"); len(a.GPUs) != 1 || a.GPUs[0].Index != smi.Some(5) || a.GPUs[0].Rank != smi.Some(3) {
		t.Errorf("%+v", a)
	}
	for range 2 {
		cmd := gpuCommand(t, nil, "--demo", "record", "--", "true")
		cmd.Dir = dir
		runCommand(t, cmd)
	}
	if logs, _ := filepath.Glob(dir + "/gpu_*.log"); len(logs) != 2 {
		t.Errorf("default names: %v", logs)
	}
}

func TestOneReportForAnMPIJob(t *testing.T) {
	t.Parallel()
	rig, dir := rigtest.New(t, "550", "gpu util=95\ngpu util=95\ngpu util=55\ngpu util=95\ngpu util=5"), t.TempDir()
	const rank = "$OMPI_COMM_WORLD_RANK"
	// No rank ends before all have been seen, so that their logs overlap.
	script := holdMemory(rig, rank, dir+"/*_rank_"+rank+".log") + "; touch " + dir + "/." + rank +
		"; until [ $(ls " + dir + "/.[0-3] | wc -l) = 4 ]; do sleep 0.05; done; sleep 0.5"
	gpu := gpuCommand(t, rig, "record", "-q", "--interval", "200ms", "-o", dir+"/{host}_rank_{rank}.log", "--", "sh", "-c", script)
	// Ranks on one machine need no network beyond loopback.
	mpirun := exec.CommandContext(t.Context(), needProgram(t, "mpirun"), append([]string{
		"--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "4",
	}, gpu.Args...)...)
	mpirun.Env = gpu.Env
	_, _, code := runCommand(t, mpirun)
	wantExit(t, code, 0)
	a := analyze(t, dir)
	stragglers := ""
	for _, f := range a.Findings {
		if f.ID == "straggler" {
			stragglers += fmt.Sprint(f.Rank)
		}
	}
	if len(a.GPUs) != 5 || a.Combined.GPUs != 4 || a.Combined.Utilization != 85 || stragglers != "2" {
		t.Errorf("%+v", a)
	}
}

func TestAnUnrecordedEndIsReported(t *testing.T) {
	t.Parallel()
	rig, log := rigtest.New(t, "550", "gpu util=50"), t.TempDir()+"/x.log"
	// The scenario is replaced in one step, since the rig would take an empty one for a lost card.
	hangDriver := fmt.Sprintf("echo gpu delay_ms=600000 >%[1]s.new; mv %[1]s.new %[1]s", rig.Scenario)
	_, stderr, code := runGPU(t, rig, "record", "-o", log, "--interval", "100ms", "--",
		"sh", "-c", untilLogged(log, " 50 %")+"; "+hangDriver+"; sleep 5")
	wantExit(t, code, 0)
	wantText(t, stderr, "no sample for the last")
}
