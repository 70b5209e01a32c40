package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const (
	oneCard  = "gpu uuid=GPU-a"
	twoCards = "gpu uuid=GPU-a\ngpu uuid=GPU-b"
	// staysOn is a job that names its cards and stays on them.
	staysOn = `sh -c 'echo $CUDA_VISIBLE_DEVICES; exec sleep 600'`
)

type claimsReport struct {
	GPUs []struct {
		State string
		Free  bool
		Claim *struct {
			User  string
			PID   int
			Since time.Time
		}
	}
	Waiting []struct {
		PID       int
		Count     int `json:"gpu_count"`
		Suspended bool
	}
}

func claimsOn(t *testing.T, rig *rigtest.Rig, command string) claimsReport {
	t.Helper()
	stdout, _, _ := runGPU(t, rig, command, "--json")
	return decodeJSON[claimsReport](t, stdout)
}

func claimRig(t *testing.T, scenario string) *rigtest.Rig {
	t.Helper()
	rig := parallelRig(t)
	rig.Set(scenario)
	return rig
}

func shell(t *testing.T, rig *rigtest.Rig, script string) *exec.Cmd {
	return withGPU(t, rig, exec.CommandContext(t.Context(), "sh", "-c", script))
}

// startRun starts `gpu run`, whose remarks come with the job's lines.
func startRun(t *testing.T, rig *rigtest.Rig, arguments string) *rigtest.Job {
	t.Helper()
	return rigtest.Start(t, shell(t, rig, `exec "$GPU" run -q `+arguments+" 2>&1"))
}

func wantLine(t *testing.T, job *rigtest.Job, want string) {
	t.Helper()
	if line := job.Line(); line != want {
		t.Fatalf("got %q, want %q", line, want)
	}
}

func TestRunGoesOnAsRecordDoes(t *testing.T) {
	rig := claimRig(t, twoCards+"\ngpu uuid=GPU-c")
	dir := t.TempDir()
	cmd := gpuCommand(t, rig, "run", "-n", "2", "-i", "1,2", "--interval", "100ms", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; sleep 2; exit 7")
	cmd.Dir = dir
	stdout, stderr, code := runCommand(t, cmd)
	wantExit(t, code, 7)
	wantText(t, stderr, "running on GPUs 1,2", "report on sh -c ", "exit 7")
	for _, folder := range []string{dir, claimDir(t)} {
		if left, _ := os.ReadDir(folder); len(left) > 0 || stdout != "GPU-b,GPU-c\n" {
			t.Errorf("the job printed %q, and left %v", stdout, left)
		}
	}
	_, _, code = runGPU(t, rig, "run", "-o", dir+"/x.log", "--", "sh", "-c", "kill $$")
	wantExit(t, code, 143)
	if log := contents(dir + "/x.log"); !strings.Contains(log, "GPU-a") || strings.Contains(log, "GPU-b") {
		t.Errorf("the log is not of the job's card alone:\n%s", log)
	}
}

func TestRunNeverStartsTheJobWithoutItsCards(t *testing.T) {
	rig := parallelRig(t)
	busy := oneCard + onCard(0, startJob(t).PID, 9000)
	for _, c := range []struct {
		scenario, call string
		code           int
		why            string
	}{
		{twoCards, `"$GPU" run -n 3`, 1, "3 GPUs wanted, but this machine has 2"},
		{twoCards, `"$GPU" run --memory 100G`, 1, "has only 79.6 GiB"},
		{twoCards, `"$GPU" run --memory 40`, 2, "such as 40G"},
		{twoCards, `"$GPU" run -n 0`, 2, "-n takes"},
		{twoCards, `CUDA_VISIBLE_DEVICES=1 "$GPU" run -i 0`, 1, "GPU 0 is not in CUDA_VISIBLE_DEVICES"},
		{twoCards, `CUDA_VISIBLE_DEVICES= "$GPU" run`, 2, "gives none"},
		{twoCards, `GPU_CLAIM_DIR=/proc/claims "$GPU" run`, 1, "cannot keep claims in /proc/claims"},
		{"gpu ecc_uncorrected=1", `"$GPU" run`, 1, "has a fault"},
		{"gpu mig=1", `"$GPU" run`, 1, "MIG"},
		{"gpu\ngpu mem=8192 display=1", `"$GPU" run -n 2`, 1, "GPU 1 is a display card"},
		{"system init=!mismatch\ngpu", `"$GPU" run`, 3, "mismatch"},
		{"system init=!unknown\ngpu", `"$GPU" run --wait 300ms`, 3, "Unknown Error"},
		{"gpu used=450 util=100", `"$GPU" run --wait 0`, 1, "busy with no listed process"},
		{busy, `"$GPU" run --wait 1s`, 1, "gave up waiting: 1 GPU wanted, but GPU 0 is in use by "},
		{busy + "\ngpu uuid=GPU-b", `CUDA_VISIBLE_DEVICES=0 "$GPU" run --wait 0`, 1, "GPU 1 is not in CUDA_VISIBLE_DEVICES"},
		{"gpu all=!lost\ngpu", `"$GPU" run -n 2`, 1, "GPU 0 has a fault"},
		{busy, `"$GPU" run -o /proc/x.log`, 1, "cannot write the log"},
		{busy, `"$GPU" run --fields nonsense`, 2, "nonsense"},
		{busy, `"$GPU" run -- no-such-program`, 127, "not found"},
	} {
		rig.Set(c.scenario)
		stdout, stderr, code := runCommand(t, shell(t, rig, c.call+" echo started"))
		if code != c.code || stdout != "" || !strings.Contains(stderr, c.why) {
			t.Errorf("%s: exit %d, %s%s", c.call, code, stdout, stderr)
		}
	}
}

func TestFourUsersShareTwoCards(t *testing.T) {
	rig := claimRig(t, twoCards)
	rigtest.NeedRoot(t)
	occupied := rigtest.Dir(t)
	if err := os.Chmod(occupied, 0o777); err != nil {
		t.Fatal(err)
	}
	job := fmt.Sprintf(`mkdir %s/$CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir %[1]s/$CUDA_VISIBLE_DEVICES && echo done`, occupied)
	var users sync.WaitGroup
	for uid := range uint32(4) {
		cmd := rigtest.As(t, 61000+uid, shell(t, rig, `umask 077; for i in 1 2 3 4 5; do "$GPU" run -q -- sh -c '`+job+`' & done; wait`))
		users.Go(func() {
			if out, _ := cmd.CombinedOutput(); strings.Count(string(out), "done\n") != 5 {
				t.Errorf("user %d:\n%s", uid, out)
			}
		})
	}
	users.Wait()
}

func TestClaimsAndWaitersAreShownAndEndWithTheirProcess(t *testing.T) {
	rig := claimRig(t, oneCard)
	holder := startRun(t, rig, staysOn)
	wantLine(t, holder, "GPU-a")
	var waiters []*rigtest.Job
	for range 4 {
		waiters = append(waiters, startRun(t, rig, staysOn))
		wantText(t, waiters[len(waiters)-1].Line(), "waiting: 1 GPU wanted", "GPU 0 is claimed by")
	}
	for _, command := range []string{"status", "free"} {
		r := claimsOn(t, rig, command)
		card := r.GPUs[0]
		if card.Free || card.State == "free" || card.Claim == nil || card.Claim.PID != holder.PID || card.Claim.User == "" || card.Claim.Since.IsZero() {
			t.Errorf("%s: %+v", command, card)
		}
		if len(r.Waiting) != 4 || r.Waiting[0].PID != waiters[0].PID || r.Waiting[3].PID != waiters[3].PID || r.Waiting[0].Count != 1 {
			t.Errorf("%s: %+v", command, r.Waiting)
		}
		table, _, _ := runGPU(t, rig, command)
		wantText(t, table, "Claimed", "for 4 jobs of 1 GPU")
	}

	_ = syscall.Kill(holder.PID, syscall.SIGSTOP)
	_, stderr, _ := runGPU(t, rig, "free", "--wait=1s")
	wantText(t, stderr, "gave up", "claimed by")
	_ = syscall.Kill(waiters[0].PID, syscall.SIGSTOP)
	_ = syscall.Kill(waiters[1].PID, syscall.SIGKILL)
	_ = syscall.Kill(holder.PID, syscall.SIGKILL) // its job lives on, and must not keep the claim
	wantLine(t, waiters[2], "GPU-a")

	_ = syscall.Kill(waiters[0].PID, syscall.SIGCONT)
	eventually(t, func() bool { return !claimsOn(t, rig, "status").Waiting[0].Suspended })
	_ = syscall.Kill(waiters[2].PID, syscall.SIGTERM)
	wantLine(t, waiters[0], "GPU-a")
}

func TestASignalEndsAWait(t *testing.T) {
	rig := claimRig(t, oneCard+onCard(0, startJob(t).PID, 9000))
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		// env undoes the ignoring of a test that was started in the background.
		script := rigtest.Start(t, shell(t, rig, `env --default-signal "$GPU" run -- echo started 2>&1 & wait $!; echo "exit $?"`))
		wantText(t, script.Line(), "waiting")
		_ = syscall.Kill(claimsOn(t, rig, "status").Waiting[0].PID, sig)
		wantLine(t, script, fmt.Sprint("exit ", 128+int(sig)))
		if left := claimsOn(t, rig, "status").Waiting; len(left) > 0 {
			t.Errorf("%v left %v", sig, left)
		}
	}
}

func TestNestedCallsShareOutTheirParentsCards(t *testing.T) {
	rig := claimRig(t, twoCards+"\ngpu uuid=GPU-c")
	script := rigtest.Script(t, "sweep", `
		echo "proc gpu=0 pid=$$ mem=9000" >>"$SCENARIO"
		"$GPU" run -q -n 3 -- true; echo "exit $?"
		"$GPU" free --wait 1 >/dev/null
		env -u GPU_CLAIM -u CUDA_VISIBLE_DEVICES "$GPU" run -q -n 2 -- "$GPU" run -q -n 2 -- printenv CUDA_VISIBLE_DEVICES
		mkfifo "$0.done"
		( (sleep 0.2; "$GPU" run -q -n 2 --wait 0 -- echo orphan; echo >"$0.done") & ); read done <"$0.done"
		"$GPU" free --pick 1
		"$GPU" run -q -- `+staysOn+` &
		until [ -e "$0.over" ]; do sleep 0.1; done
		echo over`)
	parent := startRun(t, rig, "-n 2 "+script)
	wantText(t, parent.Line(), "GPU 2 is outside the job")
	wantLine(t, parent, "exit 1")
	wantLine(t, parent, "GPU-a,GPU-b")
	wantLine(t, parent, "orphan")
	wantLine(t, parent, "GPU-b")
	wantLine(t, parent, "GPU-a")

	outsider := startRun(t, rig, "-i 0,1 "+staysOn)
	wantText(t, outsider.Line(), "each of GPUs 0,1 is claimed")
	rigtest.WriteFile(t, script+".over", "", 0o644)
	wantLine(t, parent, "over")
	_, stderr, _ := runGPU(t, rig, "run", "-i", "0", "--wait", "0", "true")
	wantText(t, stderr, "GPU 0 is claimed")
	eventually(t, func() bool { return !rigtest.Alive(parent.PID) })
	_ = syscall.Kill(claimsOn(t, rig, "status").GPUs[0].Claim.PID, syscall.SIGKILL) // which held both for what was left
	wantLine(t, outsider, "GPU-b")                                                  // the nested job keeps the other
}

func TestPickHoldsItsCardsUntilAJobTakesThem(t *testing.T) {
	rig := claimRig(t, twoCards)
	// Neither the output nor another inherited end of the pipe may stay open.
	stdout, _, code := runCommand(t, shell(t, rig, `for i in 1 2 3; do echo "[$("$GPU" free --pick 1 3>&1 7>&1)]"; done`))
	if code != 0 || stdout != "[GPU-a]\n[GPU-b]\n[]\n" {
		t.Fatalf("exit %d, %q", code, stdout)
	}
	before := claimsOn(t, rig, "status").GPUs
	rig.Set(twoCards + onCard(0, startJob(t).PID, 9000))
	eventually(t, func() bool { return claimsOn(t, rig, "status").GPUs[0].Claim == nil })
	_, stderr, _ := runGPU(t, rig, "free", "--pick", "1")
	wantText(t, stderr, "GPU 1 is held by your own --pick until ")

	// A run that is given the pick goes before all waiters, takes the card's own lock, and ends the hold.
	waiter := startRun(t, rig, staysOn)
	wantText(t, waiter.Line(), "waiting")
	stdout, _, _ = runCommand(t, shell(t, rig, `CUDA_VISIBLE_DEVICES=GPU-b "$GPU" run -q --wait 0 -- sh -c 'cd "$GPU_CLAIM_DIR"; ls gpu-claim-*'`))
	if stdout != "gpu-claim-GPU-b\n" {
		t.Errorf("the locks were %q", stdout)
	}
	wantLine(t, waiter, "GPU-b")
	eventually(t, func() bool { return !rigtest.Alive(before[1].Claim.PID) })
}

func TestPicksThatAreExportedInALoopDiffer(t *testing.T) {
	rig := claimRig(t, twoCards+"\ngpu uuid=GPU-c\ngpu uuid=GPU-d")
	stdout, _, _ := runCommand(t, shell(t, rig, `export CUDA_VISIBLE_DEVICES=1,2,3
		pick() { export CUDA_VISIBLE_DEVICES=$("$GPU" free --pick 1); echo "[$CUDA_VISIBLE_DEVICES]"; }
		pick
		pick
		printf 'proc gpu=2 pid=%d mem=9000\n' $$ >>"$SCENARIO"
		while [ -e "$GPU_CLAIM_DIR/gpu-claim-GPU-c" ]; do sleep 0.1; done
		pick
		pick
		for i in 1 2; do CUDA_VISIBLE_DEVICES=GPU-a "$GPU" free --pick 1; done`))
	if stdout != "[GPU-b]\n[GPU-c]\n[GPU-d]\n[]\nGPU-a\n" {
		t.Errorf("%q", stdout)
	}
}

func TestCardsAreHeldForWhatACommandLeavesRunning(t *testing.T) {
	rig := claimRig(t, oneCard)
	for _, getsOn := range []bool{false, true} {
		stdout, _, code := runGPU(t, rig, "run", "--", "sh", "-c", "nohup sleep 600 >/dev/null 2>&1 & echo $!")
		job, err := strconv.Atoi(strings.TrimSpace(stdout))
		if err != nil || code != 0 {
			t.Fatalf("exit %d, %q", code, stdout)
		}
		end := sync.OnceFunc(func() { _ = syscall.Kill(job, syscall.SIGKILL) })
		t.Cleanup(end)
		_, stderr, _ := runGPU(t, rig, "run", "--wait", "2s", "true")
		wantText(t, stderr, "gave up waiting: 1 GPU wanted, but GPU 0 is claimed by")
		if getsOn {
			rig.Set(oneCard + onCard(0, job, 9000))
		} else {
			end()
		}
		eventually(t, func() bool { return claimsOn(t, rig, "status").GPUs[0].Claim == nil })
	}
}

func TestCardsThatAreNotForTheTakingSaySo(t *testing.T) {
	rig := claimRig(t, twoCards+"\ngpu uuid=GPU-c\ngpu uuid=GPU-d name=T400 mem=2048"+onCard(0, startJob(t).PID, 9000))
	wantText(t, startRun(t, rig, "-n 3 true").Line(), "waiting: 3 GPUs wanted, but GPU 0 is in use by")
	for _, c := range []struct{ call, want string }{
		{"status -i 1,2", "Free: GPU 1,2 (but each of GPUs 1,2 is kept for "},
		{"status -i 3", "Free: GPU 3 (but GPU 3 is a display card)"},
		{"status --json", `"caveat": "is kept for `},
		{"free 2", "free, but is kept for "},
		{"free --pick 1", "each of GPUs 1,2 is kept for "},
	} {
		stdout, stderr, _ := runGPU(t, rig, strings.Fields(c.call)...)
		wantText(t, stdout+stderr, c.want)
	}
}

func TestRunTakesACardThatBlinksOrDrivesAScreen(t *testing.T) {
	const machine = "gpu uuid=GPU-a mem=24576 display=1 %s\ngpu uuid=GPU-b mem=49140"
	for _, failing := range []string{"procs", "all", "handle"} {
		t.Run(failing, func(t *testing.T) {
			rig := claimRig(t, fmt.Sprintf(machine, failing+"=!unknown"))
			job := startRun(t, rig, "-n 2 "+staysOn)
			wantText(t, job.Line(), "warning")
			wantText(t, job.Line(), "waiting")
			rig.Set(fmt.Sprintf(machine, ""))
			wantLine(t, job, "GPU-a,GPU-b")
		})
	}
}

func TestAnIdleClaimCanBeEnded(t *testing.T) {
	rig := claimRig(t, oneCard)
	runGPU(t, rig, "free", "--pick", "1")
	advice := fmt.Sprint("To end your idle claim:  gpu free --kill --pid ", claimsOn(t, rig, "free").GPUs[0].Claim.PID)
	for _, call := range []string{"free", "free --kill 0"} {
		eventually(t, func() bool {
			stdout, _, _ := runGPU(t, rig, strings.Fields(call)...)
			return strings.Contains(stdout, advice)
		})
	}
	first := startRun(t, rig, staysOn)
	wantText(t, first.Line(), "waiting")
	second := startRun(t, rig, staysOn)
	wantText(t, second.Line(), "waiting")
	end := func(pid int) {
		_, _, code := runGPU(t, rig, "free", "--kill", "--pid", fmt.Sprint(pid))
		wantExit(t, code, 0)
		wantAlive(t, false, pid)
	}
	end(second.PID)
	end(claimsOn(t, rig, "free").GPUs[0].Claim.PID)
	wantLine(t, first, "GPU-a")
	end(first.PID)
}

func TestTheNextJobInTheLineIsNoRestart(t *testing.T) {
	rig := claimRig(t, oneCard)
	trial := rigtest.Script(t, "trial", `printf 'proc pid=%d mem=9000\n' $$ >>"$SCENARIO"; echo on; exec sleep 600`)
	script := rigtest.Start(t, shell(t, rig, `for i in 1 2; do "$GPU" run -q `+trial+` 2>&1 & done; wait`))
	wantText(t, script.Line()+script.Line(), "on", "waiting")
	stdout, _, code := runGPU(t, rig, "free", "--kill", "--restart-watch", "5s", "0")
	if code != 0 && !strings.Contains(stdout, "the next job in the line") || strings.Contains(stdout, "respawned") {
		t.Errorf("exit %d:\n%s", code, stdout)
	}
}

func TestARunWithLittleToReport(t *testing.T) {
	rig := claimRig(t, oneCard+" util=0")
	_, stderr, _ := runGPU(t, rig, "run", "--", "sleep", "2")
	if strings.Count(stderr, "\n") != 2 {
		t.Errorf("want two lines:\n%s", stderr)
	}
	_, stderr, _ = runGPU(t, rig, "run", "--json", "--", "sleep", "3")
	wantText(t, stderr, `"files": []`)
}

func TestPickKeepsToVisibleCardsAndSaysWhenItCannotHold(t *testing.T) {
	rig := claimRig(t, twoCards)
	stdout, stderr, code := runCommand(t, shell(t, rig, `CUDA_VISIBLE_DEVICES=1 GPU_CLAIM_DIR=/proc/claims "$GPU" free --pick 1`))
	wantExit(t, code, 0)
	wantText(t, stdout, "GPU-b")
	wantText(t, stderr, "not held")
}

func TestAClaimIsSeenFromAnotherContainer(t *testing.T) {
	rig := claimRig(t, twoCards)
	inside := rigtest.Start(t, withGPU(t, rig, rigtest.Container(t, `"$GPU" run -q `+staysOn+`; true`)))
	wantLine(t, inside, "GPU-a")
	if claim := claimsOn(t, rig, "status").GPUs[0].Claim; claim == nil || claim.PID != 0 {
		t.Errorf("its PID means nothing here: %+v", claim)
	}
}

func TestTheDemoTakesNoRealClaim(t *testing.T) {
	t.Parallel()
	runGPU(t, nil, "--demo", "free", "--pick", "1")
	stdout, _, code := runGPU(t, nil, "--demo", "run", "-q", "--", "sh", "-c", `ls -A "$GPU_CLAIM_DIR"; echo $CUDA_VISIBLE_DEVICES`)
	if code != 0 || stdout != "GPU-de300000-0000-4000-8000-000000000007\n" {
		t.Errorf("exit %d, %q", code, stdout)
	}
}
