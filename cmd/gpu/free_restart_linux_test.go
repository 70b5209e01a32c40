package main_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// watchedKill frees the first card, with the usual watch for a restart.
func watchedKill(t *testing.T, rig *rigtest.Rig, exit int) ledgerJSON {
	t.Helper()
	return ledgerOf(t, gpuCommand(t, rig, "free", "--json", "--kill", "0"), exit)
}

func TestKillNamesTheParentOfARespawn(t *testing.T) {
	rig := parallelRig(t)
	// The first worker outlives SIGTERM until its successor is on the card.
	supervisor := rigtest.Start(t, withGPU(t, rig, exec.Command("sh", "-c", `
		respawn() { sleep 600 & echo "proc pid=$! mem=100" >>"$SCENARIO"; echo $!; kill -KILL "$worker"; }
		trap respawn USR1
		sh -c 'trap "kill -USR1 $PPID" TERM; echo $$; while :; do sleep 600 & wait; done' & worker=$!
		while :; do sleep 600 & wait; done`)))
	rig.Set("gpu" + onCard(0, supervisor.Child(), 100))
	l := runLedger(t, rig, 1, "free", "--kill", "--grace=1m")
	successor := supervisor.Child()
	l.wantAction(t, successor, "respawned", fmt.Sprintf("by %d (sh)", supervisor.PID))
	wantAlive(t, true, supervisor.PID, successor)
}

func TestKillWatchesAnAgentThatPolls(t *testing.T) {
	rig := parallelRig(t)
	agent := rigtest.StartJob(t, "while :; do "+sleep()+" & echo $!; wait; sleep 0.3; done")
	rig.Set("gpu" + onCard(0, awaitProgram(t, agent.Child(), "sleep"), 100))
	watchedKill(t, rig, 1).wantAction(t, agent.Child(), "respawned", fmt.Sprint("restarted by ", agent.PID))
}

func TestSameCommandForAnotherCardIsNoRestart(t *testing.T) {
	rig := parallelRig(t)
	queue := rigtest.StartJob(t, "for card in 0 1; do CUDA_VISIBLE_DEVICES=$card "+sleep()+" & echo $!; wait; done")
	rig.Set("gpu\ngpu" + onCard(0, awaitProgram(t, queue.Child(), "sleep"), 100))
	watchedKill(t, rig, 0)
	wantAlive(t, true, queue.Child())
}

func TestJobOfAnInteractiveShellIsNotWatched(t *testing.T) {
	rig := parallelRig(t)
	shell := rigtest.Start(t, exec.Command("sh", "-i", "+m", "-c", sleep()+" & echo $!; sleep 600; exit"))
	rig.Set("gpu" + onCard(0, awaitProgram(t, shell.Child(), "sleep"), 100))
	watchedKill(t, rig, 0)
	readings := 0
	for _, call := range rig.Calls() {
		readings += strings.Count(call.Args, "-d PIDS")
	}
	if readings != 2 {
		t.Errorf("%d readings, want one before and one after", readings)
	}
}
