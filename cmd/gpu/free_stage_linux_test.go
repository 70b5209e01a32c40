package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// forkedWorker is shell that forks a child which never execs, as a data loader does, and prints its PID.
const forkedWorker = "(read _ </dev/never) >/dev/null & echo $!"

// forkedLoader is a forkedWorker that names itself as PyTorch's do.
const forkedLoader = "(printf pt_data_worker >/proc/self/comm; read _ </dev/never) >/dev/null & echo $!"

// stageDevices gives a private script device files, and two pipes to wait on.
func stageDevices(minors ...int) string {
	return rigtest.Devices(minors...) + "mkfifo -m 666 /dev/never /dev/ready\n"
}

// stage is a machine with two cards, whose device files only its own scripts can see.
type stage struct {
	t           *testing.T
	rig         *rigtest.Rig
	card, other int // the minors of GPUs 0 and 1
}

// newStage makes the test parallel.
func newStage(t *testing.T) *stage {
	t.Helper()
	minor := rigtest.Minor()
	return &stage{t: t, rig: parallelRig(t), card: minor + 1, other: minor}
}

// scenario takes the settings of each card, and further lines.
func (s *stage) scenario(first, second string, lines ...string) string {
	return fmt.Sprintf("gpu minor=%d %s\ngpu minor=%d %s", s.card, first, s.other, second) + strings.Join(lines, "")
}

func (s *stage) set(first, second string, lines ...string) {
	s.rig.Set(s.scenario(first, second, lines...))
}

// script returns a command in which $card and $other are the cards' device files.
func (s *stage) script(text string) *exec.Cmd {
	s.t.Helper()
	names := fmt.Sprintf("card=/dev/nvidia%d other=/dev/nvidia%d\n", s.card, s.other)
	return withGPU(s.t, s.rig, rigtest.Private(s.t, stageDevices(s.card, s.other)+names+text))
}

func (s *stage) start(script string) *rigtest.Job {
	s.t.Helper()
	return rigtest.Start(s.t, s.script(script))
}

// job starts a process that has a file open.
func (s *stage) job(file string) int {
	s.t.Helper()
	return awaitProgram(s.t, s.start("exec 3<"+file+"; exec "+sleep()).PID, "sleep")
}

// orphan returns the data loader of a job that had a file open and has died.
func (s *stage) orphan(file string) int {
	s.t.Helper()
	parent := s.start("exec 3<" + file + "; " + forkedLoader)
	worker := awaitProgram(s.t, parent.Child(), "pt_data_worker")
	eventually(s.t, func() bool { return !rigtest.Alive(parent.PID) })
	return worker
}

// run runs gpu where it sees the device files.
func (s *stage) run(exit int, args string, more ...int) ledgerJSON {
	s.t.Helper()
	for _, number := range more {
		args += fmt.Sprint(" ", number)
	}
	args = strings.Replace(args, "--kill", noWatch+" --kill", 1)
	return ledgerOf(s.t, s.script(`exec "$GPU" --json `+args), exit)
}

func (s *stage) table(args string) string {
	s.t.Helper()
	stdout, _, _ := runCommand(s.t, s.script(`exec "$GPU" `+args))
	return stdout
}

// endWithTest is for processes that have left their job's process group.
func endWithTest(t *testing.T, pids ...int) {
	for _, pid := range pids {
		process, _ := os.FindProcess(pid) // a pidfd, which never comes to mean another process
		t.Cleanup(func() { _ = process.Kill() })
	}
}

func (l ledgerJSON) wantSuspect(t *testing.T, pid int, status, reason string) {
	t.Helper()
	for _, s := range l.Suspects {
		if s.PID == pid && s.Status == status && strings.Contains(s.Cleared, reason) {
			return
		}
	}
	t.Errorf("process %d should be %s (%s): %+v", pid, status, reason, l.Suspects)
}
