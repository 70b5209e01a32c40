package main_test

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestSparedProcessesMayHoldOnlySoMuch(t *testing.T) {
	rig := parallelRig(t)
	first, second := startJob(t).PID, startJob(t).PID
	windows := onCard(0, first, 0, "mem=N/A type=CG name=dwm.exe") + onCard(0, second, 0, "mem=N/A type=CG name=firefox.exe")
	for scenario, complaint := range map[string]string{
		onCard(0, first, 2048, "type=G"): "",
		" used=800" + windows:            "",
		" used=9000" + windows:           "8.8 GiB is held by 2 processes that are spared",
		onCard(0, first, 1500, "type=G") + onCard(0, second, 549, "name=Xorg"): fmt.Sprintf("process %d (sleep), which is spared: graphics only", first),
		onCard(0, first, 70000, "name=X"):                                      "part of the desktop",
		onCard(0, first, 70000, "name=nvidia-cuda-mps-server"):                 "the MPS server",
	} {
		rig.Set("gpu" + scenario)
		for _, flag := range []string{"--kill", "--wait=1ms"} {
			_, stderr, code := runGPU(t, rig, "free", flag)
			if (code == 0) != (complaint == "") || !strings.Contains(stderr, complaint) {
				t.Errorf("%s on %q: exit %d: %s", flag, scenario, code, stderr)
			}
		}
	}
	wantAlive(t, true, first, second)
}

func TestPID1KeepsItsCard(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu" + onCard(0, 1, 70000))
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, rigtest.Devices(0)+`exec 3</dev/nvidia0; "$GPU" free --kill --json 3<&-; exit`)), 1)
	wantText(t, l.GPUs[0].Reason, "68.4 GiB", "spared: PID 1")
}

func TestTheCallingNotebookKeepsItsCard(t *testing.T) {
	rig := parallelRig(t)
	notebook := withGPU(t, rig, exec.Command("sh", "-c", `echo "proc pid=$$ mem=70000" >>"$SCENARIO"; "$GPU" free; "$GPU" free --kill; exit`))
	stdout, stderr, code := runCommand(t, notebook)
	wantExit(t, code, 1)
	wantText(t, stdout, "Not free: 68.4 GiB is held by process")
	wantText(t, stderr, "spared: an ancestor of gpu")
}

func TestCardThatNeedsAResetIsNotFree(t *testing.T) {
	rig := parallelRig(t)
	for _, scenario := range []string{"gpu used=1 util=!16 temp=!16 power=!16", "gpu reset_required=1", "gpu remap_pending=1"} {
		rig.Set(scenario)
		stdout, _, code := runGPU(t, rig, "free", "--kill", "--json")
		wantExit(t, code, 1)
		wantText(t, stdout, "it needs a reset", `"needs_reset": true`)
	}
}

func TestAnswerWithAWarningAndStatus14(t *testing.T) {
	rig := parallelRig(t)
	rig.Path = rigtest.Script(t, "nvidia-smi", rig.Path+` "$@"; echo "WARNING: infoROM is corrupted at gpu 0000:10:00.0"; exit 14`)
	for _, command := range []string{"free", "users"} {
		if l := runLedger(t, rig, 0, command); len(l.Warnings) != 1 || !strings.Contains(l.Warnings[0], "infoROM") || !l.GPUs[0].Free {
			t.Errorf("%s: got %+v", command, l)
		}
	}
}

func TestInterruptionStillSaysWhatWasDone(t *testing.T) {
	rig := parallelRig(t)
	pid := startJob(t).PID
	rig.Set("gpu" + onCard(0, pid, 9000, "ghost=1")) // its memory never returns
	var stdout strings.Builder
	cmd := gpuCommand(t, rig, "free", "--kill", "--json", "--settle=1h")
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !rigtest.Alive(pid) })
	calls := len(rig.Calls())
	eventually(t, func() bool { return len(rig.Calls()) > calls }) // it is measuring again
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {    // a test in the background ignores SIGINT
		t.Fatal(err)
	}
	_ = cmd.Wait() // the status is checked below
	wantExit(t, cmd.ProcessState.ExitCode(), 1)
	decodeJSON[ledgerJSON](t, stdout.String()).wantAction(t, pid, "terminated", "")
}
