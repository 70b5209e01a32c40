// Package job runs a command as `time` does: with our streams, environment and process group,
// and with nothing that would end it if we ended.
package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// The exit statuses that a shell gives.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignaled  = 128 // plus the signal's number
)

// ReportPatience is how long signals are dropped once the work is over, so that a second copy of
// the one that ended it cannot cost the report. After that they end a report that is blocked.
const ReportPatience = 5 * time.Second

// Job is a running command.
type Job struct {
	cmd     *exec.Cmd
	signals chan os.Signal
}

// StartError is a command that could not be run, with the status that a shell gives for it.
type StartError struct {
	Status int
	error
}

// Start runs the command. Until [Job.Release], signals sent to us are the job's.
func Start(argv []string) (*Job, *StartError) {
	j := &Job{signals: make(chan os.Signal, 64)}
	for _, sig := range handled() {
		if !signal.Ignored(sig) { // as under nohup: the job is to inherit that
			signal.Notify(j.signals, sig)
		}
	}
	// A closed stderr is to cost our messages, and not the job's exit status.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	j.cmd = command(argv)
	err := j.cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) { // a script without a #! line, which a shell would run
		j.cmd = command(append([]string{"/bin/sh", j.cmd.Path}, argv[1:]...))
		err = j.cmd.Start()
	}
	if err == nil {
		return j, nil
	}
	signal.Stop(j.signals)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, &StartError{statusNotFound, fmt.Errorf("%s: command not found", argv[0])}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return nil, &StartError{statusCannotRun, fmt.Errorf("%s: cannot be run: %w", argv[0], err)}
}

func command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user put "." in PATH, and their shell honours it
	}
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

// PID is the job's process id.
func (j *Job) PID() int { return j.cmd.Process.Pid }

// Wait passes signals on until the job ends, and returns its status as a shell would.
func (j *Job) Wait() int {
	go j.passSignalsOn()
	_ = j.cmd.Wait() // the state says the same
	if status, ok := j.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return statusSignaled + int(status.Signal())
	}
	return j.cmd.ProcessState.ExitCode()
}

// Release lets signals end us again, after [ReportPatience].
func (j *Job) Release() {
	time.AfterFunc(ReportPatience, func() { signal.Stop(j.signals) })
}

func (j *Job) passSignalsOn() {
	for sig := range j.signals {
		if passOn(sig) {
			_ = j.cmd.Process.Signal(sig) // it fails only once the job has ended
		}
	}
}
