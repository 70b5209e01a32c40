package main_test

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestWait(t *testing.T) {
	rig := parallelRig(t)
	first, second := startJob(t).PID, startJob(t).PID
	rig.Set("gpu\ngpu" + onCard(0, first, 100) + onCard(1, second, 100))
	_, stderr, code := runGPU(t, rig, "free", "--wait=200ms", "0")
	wantExit(t, code, 1)
	wantText(t, stderr, "gave up", "GPU 0 is not free")

	waiter := rigtest.Start(t, withGPU(t, rig, exec.Command("sh", "-c", `"$GPU" free --wait 0 2>&1 >/dev/null; echo "exit $?"`)))
	wantText(t, waiter.Line(), "waiting")
	wantAlive(t, true, first, waiter.PID)
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	wantText(t, waiter.Line(), "exit 0")
	wantAlive(t, true, second)
}

func TestPick(t *testing.T) {
	rig := parallelRig(t)
	busy := startJob(t).PID
	rig.Set("gpu uuid=GPU-busy\ngpu uuid=GPU-a\ngpu temp=!16\ngpu mig=1\ngpu handle=!lost\ngpu uuid=GPU-b\ngpu remap_failed=1" + onCard(0, busy, 100))
	for count, want := range map[string]string{"1": "GPU-a\n", "2": "GPU-a,GPU-b\n", "3": ""} {
		t.Run(count, func(t *testing.T) { // with claims of its own
			stdout, _, code := runGPU(t, rig, "free", "--pick", count)
			if stdout != want || (code == 0) != (want != "") {
				t.Errorf("exit %d, %q", code, stdout)
			}
		})
	}

	waiter := rigtest.Start(t, withGPU(t, rig, exec.Command("sh", "-c", `"$GPU" free --pick 3 --wait 0-3,5 2>&1`)))
	wantText(t, waiter.Line(), "waiting: 3 GPUs wanted")
	if err := syscall.Kill(busy, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	wantText(t, waiter.Line(), "GPU-busy,GPU-a,GPU-b")
}
