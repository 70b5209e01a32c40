package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const restingCard = "gpu util=0 mem_util=0 power=120 gpm=0"

// recordedRun is what the report says of a job's processes.
type recordedRun struct {
	Headline, Outcome, Program, Death string
	SuspectRank                       *int `json:"suspect_rank"`
	Restarts                          int
	HostPeak                          int64 `json:"peak_host_memory_bytes"`
	Ranks                             []struct {
		Rank *int
		PID  int
		GPUs []int
		At   *whereFrame
	}
	findings, messages string // those that are more than notes
}

func analyzed(t *testing.T, log string) recordedRun {
	t.Helper()
	stdout, _, _ := runGPU(t, nil, "analyze", "--json", log)
	return decodeRun(t, stdout)
}

func decodeRun(t *testing.T, document string) recordedRun {
	t.Helper()
	report := decodeJSON[struct {
		Runs     []recordedRun
		Findings []struct{ ID, Severity, Message string }
	}](t, document)
	if len(report.Runs) != 1 {
		t.Fatalf("%d runs", len(report.Runs))
	}
	run := report.Runs[0]
	for _, f := range report.Findings {
		if f.Severity != "note" {
			run.findings = strings.TrimSpace(run.findings + " " + f.ID)
			run.messages += f.Message + "\n"
		}
	}
	return run
}

// suspect is -1 if there is none.
func (r recordedRun) suspect() int {
	if r.SuspectRank == nil {
		return -1
	}
	return *r.SuspectRank
}

// phaseScript takes a card, and then does one thing for some seconds, or for good.
const phaseScript = `import asyncio, concurrent.futures, os, socket, subprocess, sys, threading, time
card, scenario = sys.argv[1:]
with open(scenario + ".job", "w") as new: new.write(f"{card}\nproc pid={os.getpid()} mem=4321\n")
os.rename(scenario + ".job", scenario)
end = time.monotonic() + 9
def during(): return time.monotonic() < end
def deadlock(): lock = threading.Lock(); lock.acquire(); lock.acquire()
def chatter():
    while True: time.sleep(0.2); os.write(1, b".")
def beside(work): threading.Thread(target=work, daemon=True).start()
def burn():
    while during(): sum(range(10000))
def copy():
    with open(os.devnull, "wb") as sink:
        while during(): sink.write(bytes(1 << 20)); time.sleep(0.2)
def pool(work): concurrent.futures.ThreadPoolExecutor().submit(work).result()
def join(work): thread = threading.Thread(target=work); thread.start(); thread.join()
def pace():
    while during():
        time.sleep(0.6)
        time.sleep(0.4)
def download():
    ours, theirs = socket.socketpair()
    def serve():
        while during(): theirs.send(b"."); time.sleep(0.5)
        theirs.close()
    beside(serve); ours.makefile("rb").read()
def child(code): return [sys.executable, "-c", "import os, time\nend = time.time() + 9\nwhile time.time() < end: " + code]
`

func TestHangTimeoutEndsOnlyAPythonThatMakesNoProgress(t *testing.T) {
	t.Parallel()
	rigtest.NeedYamaAtMost(t, 1)
	const ended = 124
	for name, c := range map[string]struct {
		card, code string
		exit       int
	}{
		"a deadlock from the start":       {restingCard, "deadlock()", ended},
		"a deadlock with a heartbeat":     {restingCard, "beside(chatter); deadlock()", ended},
		"a core that spins for its card":  {spinningCard, "end += 600; beside(burn); deadlock()", ended},
		"a loop of short sleeps":          {restingCard, "while during(): time.sleep(0.5)", 0},
		"a download":                      {restingCard, "download()", 0},
		"a crash that cannot exit":        {spinningCard, "threading.Thread(target=deadlock).start(); time.sleep(2); sys.exit('CUDA out of memory')", ended},
		"a tight loop on a working card":  {workingCard, "time.sleep(9)", 0},
		"a loop of sleep and print":       {spinningCard, "while during(): time.sleep(0.5); os.write(1, b'.')", 0},
		"a silent loop of two lines":      {spinningCard, "pace()", 0},
		"the same in a pool":              {spinningCard, "pool(pace)", 0},
		"a deadlock in a thread":          {spinningCard, "join(deadlock)", ended},
		"a sleep while a thread reports":  {restingCard, "beside(chatter); time.sleep(9)", 0},
		"a silent event loop":             {spinningCard, "asyncio.run(asyncio.sleep(9))", 0},
		"a shell command that reports":    {restingCard, "os.system('for i in $(seq 18); do echo; sleep 0.5; done')", 0},
		"a thread that computes":          {restingCard, "beside(burn); time.sleep(9)", 0},
		"a thread that copies":            {restingCard, "beside(copy); time.sleep(9)", 0},
		"a child that computes":           {spinningCard, "subprocess.Popen(child('pass')); time.sleep(9)", 0},
		"a wait for a child that reports": {spinningCard, "subprocess.run(child('time.sleep(0.5); os.write(1, bytes(1))'))", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig, dir := rigtest.New(t, "550", "gpu"), t.TempDir()
			script, log := filepath.Join(dir, "job.py"), filepath.Join(dir, "x.log")
			rigtest.WriteFile(t, script, phaseScript+c.code+"\n", 0o644)
			cmd, _ := startRecording(t, rig, log, "--hang-timeout", "3s", "--", rigtest.Pythons(t)[0], script, c.card, rig.Scenario)
			wantExit(t, exitOf(cmd), c.exit)
			if c.exit != ended {
				return
			}
			run := analyzed(t, log)
			if len(run.Ranks) != 1 || run.Ranks[0].At == nil || run.Ranks[0].At.File != script || run.findings != "hang" {
				t.Errorf("got %+v", run)
			}
			if (run.Death == "gpu_out_of_memory") != strings.Contains(c.code, "CUDA") {
				t.Errorf("it died of %q", run.Death)
			}
			wantText(t, run.Headline, map[string]string{restingCard: ": probably hung ", spinningCard: ": hung "}[c.card], "ended by --hang-timeout")
		})
	}
}

func TestWithoutStacksAnyOutputIsProgressAndRestAloneIsNoHang(t *testing.T) {
	t.Parallel()
	const take = `printf '%s\nproc pid=%s mem=4321\n' "$1" $$ >"$2.job"; mv "$2.job" "$2"; `
	for name, c := range map[string]struct {
		card, code string
		exit       int
	}{
		"a spin from the start":    {spinningCard, "sleep 600", 124},
		"a spin with output":       {spinningCard, "for i in $(seq 18); do /bin/echo $i; sleep 0.5; done", 0},
		"a card that only rests":   {restingCard, "sleep 9", 0},
		"a spin that the job logs": {spinningCard, `"$GPU_NVIDIA_SMI" --query-gpu=index --format=csv -lms 200 >/dev/null & sleep 600`, 124},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig, log := rigtest.New(t, "550", "gpu"), t.TempDir()+"/x.log"
			cmd, _ := startRecording(t, rig, log, "--hang-timeout", "3s", "--", "sh", "-c", take+c.code, "sh", c.card, rig.Scenario)
			wantExit(t, exitOf(cmd), c.exit)
		})
	}
}

func TestAPythonThatHoldsNoCardIsLeftAlone(t *testing.T) {
	t.Parallel()
	cmd, _ := startRecording(t, rigtest.New(t, "550", "gpu"), t.TempDir()+"/x.log", "--hang-timeout", "1s", "--",
		rigtest.Pythons(t)[0], "-c", "import time; time.sleep(5)")
	wantExit(t, exitOf(cmd), 0)
}

func TestTheTimeoutStartsAnewAfterCtrlZ(t *testing.T) {
	t.Parallel()
	rig, log := rigtest.New(t, "550", workingCard), t.TempDir()+"/x.log"
	cmd, job := startRecording(t, rig, log, "--hang-timeout", "5s", "--", "sh", "-c", "echo $$; exec sleep 600")
	pid := job.Child()
	rig.Set(spinningCard + onCard(0, pid, 4321))
	waitForRows(t, log, "0000, 4321 MiB", 1)
	_ = syscall.Kill(-job.PID, syscall.SIGSTOP)
	clock := t.TempDir() + "/clock.log" // another recording tells when the timeout would have been up
	startRecording(t, rig, clock)
	waitForRows(t, clock, " 100 %, 0, ", 60)
	_ = syscall.Kill(-job.PID, syscall.SIGCONT)
	waitForRows(t, clock, " 100 %, 0, ", 75)
	wantAlive(t, true, pid)
	wantExit(t, exitOf(cmd), 124)
}

func TestHostMemoryCountsSharedPagesOnceAndNoPageCache(t *testing.T) {
	t.Parallel()
	const own, segment = 200, 100 // MiB
	dir := t.TempDir()
	log := dir + "/x.log"
	code := fmt.Sprintf(`import mmap, os, sys
def touch(memory): return sum(memory[i] for i in range(0, len(memory), 4096))
own = b"x" * (%d << 20)
shared = mmap.mmap(-1, %d << 20)
with open(%q, "w+b") as file:
    file.write(own); file.flush()
    cached = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
for _ in range(4):
    if not os.fork(): break
touch(shared); touch(cached)
os.write(1, b"ready\n")
os.read(os.pipe()[0], 1)`, own, segment, dir+"/cached")
	cmd, job := startRecording(t, rigtest.New(t, "550", workingCard), log, "--", rigtest.Pythons(t)[0], "-c", code)
	for range 5 {
		job.Line()
	}
	// Shared memory shows at the next survey, which a busy machine puts off.
	waitForRows(t, log, " 95 %", strings.Count(contents(log), " 95 %")+50)
	_ = syscall.Kill(job.PID, syscall.SIGTERM)
	_ = exitOf(cmd)
	if peak := analyzed(t, log).HostPeak >> 20; peak < own || peak > own+segment+60 {
		t.Errorf("the peak is %d MiB", peak)
	}
}

func TestTheKindOfDeathIsReadFromStderrAndItsTextIsNotKept(t *testing.T) {
	t.Parallel()
	const outOfMemory = "torch.OutOfMemoryError: CUDA out of memory. s3cret"
	for name, c := range map[string]struct{ before, says, then, death string }{
		"CUDA":           {says: outOfMemory, then: "exit 1", death: "gpu_out_of_memory"},
		"Slurm":          {says: "slurmstepd: error: *** JOB 7 ON s3cret CANCELLED AT 2026-03-02T10:00:00 DUE TO TIME LIMIT ***", then: "kill $$", death: "time_limit"},
		"survived":       {says: outOfMemory, then: "exit 0"},
		"killed later":   {says: outOfMemory, then: "kill -9 $$"},
		"an earlier job": {before: outOfMemory + "\n", then: "exit 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := t.TempDir() + "/x.log"
			rigtest.WriteFile(t, log+".err", c.before, 0o644)
			stderr, err := os.OpenFile(log+".err", os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer stderr.Close()
			script := untilRows(log, " 95 %", 6) + "; echo " + rigtest.Quote(c.says) + " >&2; " + c.then
			cmd := gpuCommand(t, rigtest.New(t, "550", workingCard), "record", "-o", log, "--interval", "100ms", "--", "sh", "-c", script)
			cmd.Stderr = stderr
			_ = cmd.Run()
			if run := analyzed(t, log); run.Death != c.death || strings.Contains(contents(log), "s3cret") {
				t.Errorf("got %+v from\n%s", run, contents(log))
			}
		})
	}
}
