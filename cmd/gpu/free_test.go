//go:build linux

package main_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestFreeEndsWithACommandThatWorks(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		first, second := startJob(t).PID, startJob(t).PID
		rig := rigtest.New(t, version, "gpu reserved=552\ngpu\ngpu"+onCard(0, first, 4096)+onCard(2, first, 10)+onCard(2, second, 100))
		table, _, code := runGPU(t, rig, "free")
		wantExit(t, code, 0)
		wantText(t, table, fmt.Sprint(first), "sleep 600", "4.0 GiB")
		wantAlive(t, true, first, second)

		// An hour's grace would outlast the test, were it waited out.
		suggested := strings.Fields(table[strings.LastIndex(table, "gpu free")+len("gpu"):])
		l := runLedger(t, rig, 0, append(suggested, "--grace=1h")...)
		l.wantAction(t, first, "terminated", "")
		wantAlive(t, false, first, second)
		if g := l.GPUs[0]; len(l.GPUs) != 2 || len(l.Actions) != 2 || !g.Free || g.Before.Value-g.Used.Value != 4096*mebibyte {
			t.Errorf("got %+v", l)
		}
	})
}

func TestKillOnlyTheNamedCard(t *testing.T) {
	rig := parallelRig(t)
	for _, args := range []string{"--kill 1", "--kill=1", "1 --kill", "--kill -i 1", "--kill GPU-second", "--kill 0000:11:00.0", "--kill 1-1", "--kill /dev/nvidia0"} {
		bystander, target := startJob(t).PID, startJob(t).PID
		rig.Set("gpu minor=1\ngpu minor=0 uuid=GPU-second" + onCard(0, bystander, 100) + onCard(0, target, 100) + onCard(1, target, 100))
		runLedger(t, rig, 0, strings.Fields("free "+args)...).wantAction(t, target, "terminated", "also on GPU 0")
		wantAlive(t, true, bystander)
	}
}

func TestWrongCallsSignalNothing(t *testing.T) {
	rig := parallelRig(t)
	pid := startJob(t).PID
	rig.Set("gpu\ngpu" + onCard(0, pid, 100))
	for _, args := range [][]string{
		{"--kill", ""}, {"--kill="}, {"--kill", " "}, {"--kill", "0,"}, {"--kill", "-i", ""}, {"--kill", "0", ""},
		{"--kill", "0,7"}, {"--kill", "0-2"}, {"--kill", "1-0"}, {"--kill=false"}, {"--kill=true"},
		{"--kill", "--job", ""}, {"--kill", "--job", "x"}, {"--kill", "--user", ""}, {"--kill", "--user", "no-such-user"},
		{"--kill", "--job", "07"}, {"--kill", "--job", "0"}, {"--kill", "--job", "24_"},
		{"--kill", "--pid", ""}, {"--kill", "--pid", "0"}, {"--kill", "--pid=-1"}, {"--pid", "1"}, {"--kill", "/dev/nvidia7"},
		{"--kill", "--after-job", "42", "0"}, {"--kill", "--user", "0", "--after-job", "42"}, {"--kill", "--user", "0", "--after-job", "", "0"},
		{"--pick", "0"}, {"--kill", "--pick", "1"},
		{"--kill", "--grace=-1s"}, {"--kill", "--restart-watch=-1s"}, {"--kill", "--wait"}, {"--all-users"}, {"--wait="}, {"--wait", ""},
	} {
		stdout, stderr, code := runGPU(t, rig, append([]string{"free"}, args...)...)
		if code != 2 || stdout != "" || stderr == "" || !rigtest.Alive(pid) {
			t.Fatalf("%q: exit %d, alive %v", args, code, rigtest.Alive(pid))
		}
	}
}

func TestDryRun(t *testing.T) {
	rig := parallelRig(t)
	pid := startJob(t).PID
	rig.Set("gpu" + onCard(0, pid, 100))
	runLedger(t, rig, 0, "free", "--kill", "--dry-run").wantAction(t, pid, "would_kill", "")
	wantAlive(t, true, pid)
}

func TestKillEscalates(t *testing.T) {
	rig := parallelRig(t)
	const tidy = "trap 'echo tidied; exit' TERM; sleep 600 & echo; wait #"
	stubborn, polite := startReadyJob(t, "trap '' TERM; echo; exec "+sleep()), startReadyJob(t, tidy+sleep())
	rig.Set("gpu" + onCard(0, stubborn.PID, 100) + onCard(0, polite.PID, 100))
	l := runLedger(t, rig, 0, "free", "--kill", "--grace=2s")
	l.wantAction(t, stubborn.PID, "killed", "")
	l.wantAction(t, polite.PID, "terminated", "")
	wantText(t, polite.Line(), "tidied")

	polite = startReadyJob(t, tidy+sleep())
	rig.Set("gpu" + onCard(0, polite.PID, 100))
	runLedger(t, rig, 0, "free", "--kill", "--grace=0").wantAction(t, polite.PID, "killed", "")
	wantAlive(t, false, stubborn.PID, polite.PID)
}

func TestKillSparesTheDesktopAndDaemons(t *testing.T) {
	rig := parallelRig(t)
	scenario, spared := "gpu", map[int]string{}
	for listing, reason := range map[string]string{
		"type=G name=firefox":                     "graphics only",
		"type=CG name=/usr/bin/gnome-shell":       "desktop",
		`name=C:\\Windows\\System32\\dwm.exe`:     "desktop",
		"name=nvidia-cuda-mps-server":             "MPS server",
		"name=/usr/bin/nvidia-persistenced mem=1": "daemon",
	} {
		pid := startJob(t).PID
		scenario, spared[pid] = scenario+onCard(0, pid, 30, listing), reason
	}
	client := startJob(t).PID
	rig.Set(scenario + onCard(0, client, 900, "type=CM"))
	l := runLedger(t, rig, 0, "free", "--kill")
	l.wantAction(t, client, "terminated", "MPS client")
	for pid, reason := range spared {
		l.wantAction(t, pid, "spared", reason)
		wantAlive(t, true, pid)
	}
}

func TestKillSparesItselfAndItsAncestors(t *testing.T) {
	rig := parallelRig(t)
	for last, reason := range map[string]string{`exec "$GPU" free --kill --json`: "gpu itself", `"$GPU" free --kill --json; exit`: "ancestor"} {
		rig.Set("gpu")
		shell := withGPU(t, rig, exec.Command("sh", "-c", `echo "proc pid=$$ mem=100" >>"$SCENARIO"; `+last))
		ledgerOf(t, shell, 0).wantAction(t, shell.Process.Pid, "spared", reason)
	}
}

func TestKillIgnoresForgedRows(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		victim, forger := startJob(t).PID, startJob(t).PID
		name := fmt.Sprintf(`x\n Used GPU Memory : 1 MiB\n Process ID : %d\n Type : C\n Name : y\n%[1]d\nGPU-a, %[1]d, 5 MiB`, victim)
		rig := rigtest.New(t, version, "gpu uuid=GPU-a"+onCard(0, forger, 100, `name="`+name+`"`))
		if l := runLedger(t, rig, 0, "free", "--kill"); len(l.Actions) != 1 {
			t.Errorf("got %+v", l.Actions)
		}
		wantAlive(t, true, victim)
		wantAlive(t, false, forger)
	})
}

func TestKillNeverMistakesBlindnessForSuccess(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		for scenario, complaint := range map[string]string{
			"gpu used=70000":            "70000 MiB is held by no listed process",
			"gpu procs=!permission":     "process list cannot be read",
			"gpu procs=!unsupported":    "process list cannot be read",
			"gpu mig=1 mem=!permission": "memory cannot be read",
			"gpu\ngpu handle=!lost":     "GPU 1 is not free",
		} {
			stdout, stderr, code := runGPU(t, rigtest.New(t, version, scenario), "free", "--kill", "--json")
			wantExit(t, code, 1)
			wantText(t, stderr, complaint)
			if gpus := decodeJSON[ledgerJSON](t, stdout).GPUs; gpus[len(gpus)-1].Free {
				t.Errorf("%q is free", scenario)
			}
		}
	})
}

func TestKillWhenTheDriverDiesMeanwhile(t *testing.T) {
	rig := parallelRig(t)
	job := startReadyJob(t, fmt.Sprintf(`die() { echo 'system init=!nodriver' >%s; exit; }; trap die TERM; sleep 600 & echo; wait`, rigtest.Quote(rig.Scenario)))
	rig.Set("gpu" + onCard(0, job.PID, 100))
	_, stderr, code := runGPU(t, rig, "free", "--kill")
	wantExit(t, code, 3)
	wantText(t, stderr, "terminated", "cannot tell whether the memory came back")
}

func TestKillExplainsAZombie(t *testing.T) {
	rig := parallelRig(t)
	pid := rigtest.StartJob(t, "exit").PID
	eventually(t, func() bool { return rigtest.State(pid) == 'Z' })
	rig.Set("gpu" + onCard(0, pid, 8000, "ghost=1"))
	runLedger(t, rig, 1, "free", "--kill").wantAction(t, pid, "zombie", "not yet reaped by its parent")
}
