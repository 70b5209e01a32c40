package main_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestReusedPIDIsNotItsDeadHolder(t *testing.T) {
	s := newStage(t)
	s.orphan("$card") // which keeps the dead holders listed
	stranger, jobElsewhere := startJob(t).PID, s.job("$other")
	s.set("", "", onCard(0, stranger, 9000), onCard(0, jobElsewhere, 9000), onCard(1, jobElsewhere, 100))
	for _, flags := range []string{"--all-users", fmt.Sprint("--pid ", stranger), fmt.Sprint("--pid ", jobElsewhere)} {
		l := s.run(1, "free --kill 0 "+flags)
		for _, p := range l.Processes {
			if p.Standing != "exited" || p.Command != "" {
				t.Errorf("%s: got %+v", flags, p)
			}
		}
	}
	wantAlive(t, true, stranger, jobElsewhere)
}

// threadsOf waits until a process has two threads besides its first, and returns their ids.
func threadsOf(t *testing.T, pid int) (ids []int) {
	eventually(t, func() bool {
		ids = nil
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, task := range tasks {
			if id, _ := strconv.Atoi(task.Name()); id != pid {
				ids = append(ids, id)
			}
		}
		return len(ids) >= 2
	})
	return ids
}

func TestListedThreadIsItsProcess(t *testing.T) {
	s := newStage(t)
	job := s.start(`exec 3<$card; exec "$GPU" --demo free --wait 2 2>/dev/null`).PID // any program with threads will do
	threads := threadsOf(t, job)
	s.set("used=9000", "", onCard(0, threads[0], 1000), onCard(0, threads[1], 500))

	l := s.run(0, "free")
	if len(l.Processes) != 1 || l.Processes[0].PID != job || l.Processes[0].Standing != "local" || len(l.Suspects) != 0 {
		t.Errorf("got %+v and suspects %+v", l.Processes, l.Suspects)
	}
	if u := s.run(0, "users").Users[0]; !u.UID.Known || u.GPUMemory != held(1500) {
		t.Errorf("got %+v", u)
	}
	s.run(0, "free --kill --grace=0 --pid", threads[0]).wantAction(t, job, "killed", "")
}

func TestKillOnePID(t *testing.T) {
	s := newStage(t)
	crashed := s.start("exec 3<$card; " + forkedWorker + "; exec " + sleep())
	worker := crashed.Child()
	good, bobs, bystander := s.job("$card"), s.jobOf(bob, "$card"), startJob(t).PID
	s.set("", "", onCard(0, crashed.PID, 9000), onCard(0, good, 100), onCard(0, bobs, 100))

	s.run(1, "free --kill --pid", bobs).wantAction(t, bobs, "skipped", "--all-users")
	s.run(0, "free --kill --pid", bystander).wantAction(t, bystander, "skipped", "holds none")
	s.run(0, "free --kill --pid", crashed.PID).wantAction(t, worker, "terminated", "descendant")
	wantAlive(t, false, crashed.PID, worker)
	s.run(0, "free --kill --pid", crashed.PID) // a script may be run twice
	wantAlive(t, true, good, bobs, bystander)
}

func TestKillTheWorkersOfADeadPID(t *testing.T) {
	s := newStage(t)
	parent := s.start("exec 3<$card; " + forkedWorker)
	worker, unrelated := parent.Child(), s.orphan("$card")
	eventually(t, func() bool { return !rigtest.Alive(parent.PID) })
	s.set("", "", onCard(0, parent.PID, 9000, "ghost=1"))
	killAndRelease(t, s.rig, worker, s.scenario("", ""), fmt.Sprint("--pid=", parent.PID))
	wantAlive(t, true, unrelated)
}

func TestKillALauncher(t *testing.T) {
	s := newStage(t)
	launcher := s.start("while :; do sh -c \"sleep 600 & echo \\$! \\$\\$; exec sleep 600 3<$card\"; done")
	var forkServer, rank int
	if _, err := fmt.Sscan(launcher.Line(), &forkServer, &rank); err != nil {
		t.Fatal(err)
	}
	neighbour := s.job("$card")
	s.set("", "", onCard(0, awaitProgram(t, rank, "sleep"), 9000), onCard(0, neighbour, 100))
	s.run(0, "free --kill --pid", launcher.PID).wantAction(t, launcher.PID, "terminated", "launcher")
	wantAlive(t, false, launcher.PID, rank, forkServer)
	wantAlive(t, true, neighbour)
}
