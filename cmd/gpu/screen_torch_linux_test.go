package main_test

import (
	"fmt"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestTorchStandstillOnBothScreens(t *testing.T) {
	rigtest.NeedYamaAtMost(t, 0)
	m := rigtest.NewTorch(t, 2)
	m.Start(m.Torchrun(2, 0, "deadlock", "0", "--more=600")...)
	m.Await("fault", 1)
	m.AwaitListed(2)
	status, bound := openConsole(t, gpuCommand(t, m.Rig, "-w")), openConsole(t, gpuCommand(t, m.Rig, "bound", "-w"))
	status.press("", "RANK")
	status.press("", "idle 1") // the standstill takes longer than one wait may
	status.press("", "idle 2")
	for _, c := range []*console{status, bound} {
		c.press("", fmt.Sprint("rank 1 (GPU 1) stands apart, at ddp.py:", inDDP(t, "", "lock.acquire()").Line))
		c.press("q", leaveScreen)
		c.wantExit(0)
	}
}
