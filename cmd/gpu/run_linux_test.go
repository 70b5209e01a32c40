package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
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
	wantText(t, stderr, "running on GPUs 1,2", "exit 7")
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
		{twoCards, `"$GPU" run -n 3`, 1, "3 GPUs wanted, but 2"},
		{twoCards, `"$GPU" run --memory 100G`, 1, "has only 79.6 GiB"},
		{twoCards, `"$GPU" run --memory 40`, 2, "such as 40G"},
		{twoCards, `"$GPU" run -n 0`, 2, "-n takes"},
		{twoCards, `CUDA_VISIBLE_DEVICES=1 "$GPU" run -i 0`, 1, "allows none"},
		{twoCards, `CUDA_VISIBLE_DEVICES= "$GPU" run`, 2, "gives none"},
		{twoCards, `GPU_CLAIM_DIR=/proc/claims "$GPU" run`, 1, "cannot keep claims in /proc/claims"},
		{"gpu ecc_uncorrected=1", `"$GPU" run`, 1, "has a fault"},
		{"gpu mig=1", `"$GPU" run`, 1, "MIG"},
		{"gpu\ngpu mem=16000 display=1", `"$GPU" run -n 2`, 1, "GPU 1 is a display card"},
		{"system init=!mismatch\ngpu", `"$GPU" run`, 3, "mismatch"},
		{"system init=!unknown\ngpu", `"$GPU" run --wait 300ms`, 3, "Unknown Error"},
		{"gpu used=450 util=100", `"$GPU" run --wait 0`, 1, "busy with no listed process"},
		{busy, `"$GPU" run --wait 1s`, 1, "gave up waiting: 1 GPU wanted"},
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
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
		// env undoes the ignoring of a test that was started in the background.
		script := rigtest.Start(t, shell(t, rig, `env --default-signal "$GPU" run -- echo started 2>&1; echo "exit $?"`))
		wantText(t, script.Line(), "waiting")
		_ = syscall.Kill(claimsOn(t, rig, "status").Waiting[0].PID, sig)
		wantLine(t, script, fmt.Sprint("exit ", 128+int(sig)))
		if left, _ := os.ReadDir(claimDir(t)); len(left) > 0 {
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
		"$GPU" free --pick 1
		"$GPU" run -q -- `+staysOn+` &
		until [ -e "$0.over" ]; do sleep 0.1; done
		echo over`)
	parent := startRun(t, rig, "-n 2 "+script)
	wantText(t, parent.Line(), "within a job that has claimed GPUs 0,1")
	wantLine(t, parent, "exit 1")
	wantLine(t, parent, "GPU-a,GPU-b")
	wantLine(t, parent, "GPU-b")
	wantLine(t, parent, "GPU-a")

	outsider := startRun(t, rig, "-i 0,1 "+staysOn)
	wantText(t, outsider.Line(), "each of GPUs 0,1 is claimed")
	rigtest.WriteFile(t, script+".over", "", 0o644)
	wantLine(t, parent, "over")
	wantLine(t, outsider, "GPU-b") // the nested job keeps the other
	_, stderr, _ := runGPU(t, rig, "run", "-i", "0", "--wait", "0", "true")
	wantText(t, stderr, "GPU 0 is claimed")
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
	eventually(t, func() bool { return !rigtest.Alive(before[0].Claim.PID) })
	if after := claimsOn(t, rig, "status").GPUs; after[0].Claim != nil || after[1].Claim == nil {
		t.Errorf("%+v", after)
	}

	heir := rigtest.Start(t, shell(t, rig, `CUDA_VISIBLE_DEVICES=GPU-b exec "$GPU" run -q --wait 0 `+staysOn))
	wantLine(t, heir, "GPU-b")
	eventually(t, func() bool { return !rigtest.Alive(before[1].Claim.PID) })
	if claim := claimsOn(t, rig, "status").GPUs[1].Claim; claim == nil || claim.PID != heir.PID {
		t.Errorf("%+v", claim)
	}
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
	var pid int // which /proc/locks can leave out while other locks come and go
	eventually(t, func() bool { pid = claimsOn(t, rig, "status").GPUs[0].Claim.PID; return pid != 0 })
	if !slices.Contains(childrenOf(t, inside.PID), pid) {
		t.Errorf("from the host, the claim is process %d's", pid)
	}
	stdout, _, _ := runCommand(t, withGPU(t, rig, rigtest.Container(t, `"$GPU" --json`)))
	if claim := decodeJSON[claimsReport](t, stdout).GPUs[0].Claim; claim == nil || claim.PID != 0 {
		t.Errorf("from a container: %+v", claim)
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
