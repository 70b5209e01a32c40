//go:build linux

package main_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func wantNoSMI(t *testing.T, rig *rigtest.Rig, args string, parts ...string) {
	t.Helper()
	stdout, stderr, code := runGPU(t, rig, strings.Fields(args)...)
	wantExit(t, code, 3)
	wantText(t, stderr, append(parts, "\nhint: ")...)
	if stdout != "" {
		t.Errorf("%s printed a result: %s", args, stdout)
	}
}

func TestMissingNvidiaSMI(t *testing.T) {
	t.Parallel()
	wantNoSMI(t, nil, "users", "was not found", "tegrastats")
}

func TestFailedQueryIsNotAnEmptyGPU(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		for scenario, message := range map[string]string{
			"system init=!nodriver":   "driver is not loaded",
			"system init=!mismatch":   "version mismatch",
			"system init=!permission": "no permission",
			"system":                  "no GPUs",
			"gpu handle=!lost":        "GPU is lost",
		} {
			rig := rigtest.New(t, version, scenario)
			for _, args := range []string{"users --json", "free", "free --kill", "free --wait"} {
				wantNoSMI(t, rig, args, message)
			}
		}
	})
}

func TestLostCardIsAWarning(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		pid := startJob(t).PID
		rig := rigtest.New(t, version, "gpu handle=!lost\ngpu"+onCard(1, pid, 100))
		l := runLedger(t, rig, 0, "users")
		if len(l.Warnings) != 1 || l.Users[0].GPUMemory != held(100) || l.GPUs[0].Used.Known {
			t.Fatalf("got %+v", l)
		}
		wantText(t, l.Warnings[0], "GPU 0", "GPU is lost")
		table, _, _ := runGPU(t, rig, "users")
		wantText(t, table, "in use on 1 GPU\n")
		wantNoSMI(t, rig, "free --kill 0", "GPU 0")
		runLedger(t, rig, 0, "free", "--kill", "1").wantAction(t, pid, "terminated", "")
	})
}

func TestSlowDriverIsNoFailure(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("system init_delay_ms=3000\ngpu")
	if l := runLedger(t, rig, 0, "free"); !l.GPUs[0].Free {
		t.Errorf("got %+v", l.GPUs)
	}
}

func wantChildrenGone(t *testing.T, rig *rigtest.Rig) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Second)
	for _, call := range rig.Calls() {
		for rigtest.Alive(call.PID) && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		if rigtest.Alive(call.PID) {
			t.Errorf("nvidia-smi %s has outlived gpu", call.Args)
			_ = syscall.Kill(call.PID, syscall.SIGKILL)
		}
	}
}

const hungDriver = "system init_delay_ms=600000\ngpu"

func TestHungDriver(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, hungDriver)
		wantNoSMI(t, rig, "free --kill --timeout 500ms", "did not answer within 500ms")
		wantChildrenGone(t, rig)
	})
}

func TestChildrenEndWithAKilledGPU(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, hungDriver)
		gpu := rigtest.Start(t, gpuCommand(t, rig, "users"))
		eventually(t, func() bool { return len(rig.Calls()) == 3 })
		if err := syscall.Kill(gpu.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		wantChildrenGone(t, rig)
	})
}

func TestStreamsEndWithAKilledGPU(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, "gpu util=50")
		gpu := rigtest.Start(t, gpuCommand(t, rig, "bound", "--watch", "--json"))
		gpu.Line()
		if err := syscall.Kill(gpu.PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		wantChildrenGone(t, rig)
	})
}
