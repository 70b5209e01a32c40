package main_test

import (
	"io"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestKillLeavesAnotherCardsJob(t *testing.T) {
	rig := parallelRig(t)
	notebook, trainer, spanning := startJob(t).PID, startJob(t).PID, startJob(t).PID
	rig.Set("gpu\ngpu" + onCard(0, notebook, 40000) + onCard(0, trainer, 420) + onCard(1, trainer, 50000) +
		onCard(0, spanning, 9000) + onCard(1, spanning, 9000))
	table, _, _ := runGPU(t, rig, "free", "0")
	wantText(t, table, "real share is on GPU 1", "also on GPU 1", "your 2 running processes")

	l := runLedger(t, rig, 0, "free", "--kill", "0")
	l.wantAction(t, trainer, "skipped", "real share is on GPU 1")
	wantAlive(t, true, trainer)
	wantAlive(t, false, notebook, spanning)
	if gpus := runLedger(t, rig, 0, "users").GPUs; !l.GPUs[0].Free || !gpus[0].Free || gpus[1].Free {
		t.Errorf("got %+v, and from users %+v", l.GPUs, gpus)
	}
}

func TestBareKillKeepsToTheVisibleCards(t *testing.T) {
	rig := parallelRig(t)
	for _, c := range []struct {
		visible, secondCard string
		args                []string
		exit, ends          int // ends is a card, or -1
	}{
		{visible: "1", ends: 1},
		{visible: "GPU-sec", secondCard: "name=T4", ends: 1},
		{visible: "1", args: []string{"--all-users"}, ends: 1},
		{visible: "1", args: []string{"0"}, ends: 0},
		{visible: "1", secondCard: "name=T4", exit: 2, ends: -1},
		{visible: "", exit: 2, ends: -1},
	} {
		jobs := []int{startJob(t).PID, startJob(t).PID}
		rig.Set("gpu\ngpu uuid=GPU-second " + c.secondCard + onCard(0, jobs[0], 100) + onCard(1, jobs[1], 100))
		cmd := gpuCommand(t, rig, append([]string{"free", "--kill", noWatch}, c.args...)...)
		cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES="+c.visible, "CUDA_DEVICE_ORDER=")
		_, _, code := runCommand(t, cmd)
		wantExit(t, code, c.exit)
		for gpu, pid := range jobs {
			wantAlive(t, gpu != c.ends, pid)
		}
	}
}

func TestSuggestionsKeepToTheVisibleCards(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu\ngpu" + onCard(0, startJob(t).PID, 100) + onCard(1, startJob(t).PID, 100))
	cmd := gpuCommand(t, rig, "free")
	cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES=1")
	table, _, _ := runCommand(t, cmd)
	wantText(t, table, "gpu free --kill 1\n")
}

func TestBareKillAsksBeforeSeveralJobs(t *testing.T) {
	rig := parallelRig(t)
	for _, c := range []struct {
		args        []string
		jobs        int
		answer      string
		hidesStderr bool
	}{
		{jobs: 2, answer: "\n"},
		{jobs: 2, answer: "y\n"},
		{jobs: 2, answer: "y\n", hidesStderr: true},
		{jobs: 1},
		{jobs: 2, args: []string{"--yes"}},
		{jobs: 2, args: []string{"0"}},
	} {
		scenario := "gpu"
		var pids []int
		for range c.jobs {
			pids = append(pids, rigtest.StartJob(t, "exec "+sleep()).PID)
			scenario += onCard(0, pids[len(pids)-1], 100)
		}
		rig.Set(scenario)
		cmd := gpuCommand(t, rig, append([]string{"free", "--kill", noWatch}, c.args...)...)
		if c.hidesStderr {
			cmd.Stderr = io.Discard
		}
		console := openConsole(t, cmd)
		if c.answer != "" {
			console.press("", "[y/N]")
			wantAlive(t, true, pids...)
		}
		declined := c.answer == "\n"
		if declined {
			console.press(c.answer, "nothing was signalled")
		} else {
			console.press(c.answer, "terminated")
		}
		_ = cmd.Wait() // the jobs' fate says more than the status
		wantAlive(t, declined, pids...)
	}
}
