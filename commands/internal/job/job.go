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
	cmd       *exec.Cmd
	signals   chan os.Signal
	witnesses witnesses
}

// arrival is a signal that has reached us.
type arrival struct {
	signal os.Signal
	time   time.Time
}

// signalBacklog is how many signals may wait to be passed on.
const signalBacklog = 256

// StartError is a command that could not be run, with the status that a shell gives for it.
type StartError struct {
	Status int
	error
}

// Start runs the command. Until [Job.Release], signals sent to us are the job's, which gets each once.
func Start(argv []string) (*Job, *StartError) {
	j := &Job{cmd: command(argv), signals: make(chan os.Signal, signalBacklog), witnesses: startWitnesses(argv)}
	for _, sig := range handled() {
		// One that is ignored, as under nohup, stays so for the job to inherit.
		if !signal.Ignored(sig) && !isReserved(sig) {
			signal.Notify(j.signals, sig)
		}
	}
	notifyReserved(j.signals)
	// A closed stderr is to cost our messages, and not the job's exit status.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := j.cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) { // a script without a #! line, which a shell would run
		j.cmd = command(append([]string{"/bin/sh", j.cmd.Path}, argv[1:]...))
		err = j.cmd.Start()
	}
	if err == nil {
		return j, nil
	}
	signal.Stop(j.signals)
	j.witnesses.stop()
	return nil, startError(argv[0], err)
}

// Check finds out, without running it, whether a program is there and may be run.
func Check(program string) *StartError {
	if _, err := exec.LookPath(program); err != nil && !errors.Is(err, exec.ErrDot) {
		return startError(program, err)
	}
	return nil
}

func startError(program string, err error) *StartError {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &StartError{statusNotFound, fmt.Errorf("%s: command not found", program)}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &StartError{statusCannotRun, fmt.Errorf("%s: cannot be run: %w", program, err)}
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

// Witnesses returns the PIDs of the children that we have only to see signals by.
func (j *Job) Witnesses() []int { return j.witnesses.pids() }

// Wait passes signals on until the job ends, and returns its status as a shell would.
func (j *Job) Wait() int {
	go j.passSignalsOn()
	_ = j.cmd.Wait() // the state says the same
	j.witnesses.stop()
	if status, ok := j.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return statusSignaled + int(status.Signal())
	}
	return j.cmd.ProcessState.ExitCode()
}

// Release lets signals end us again, after [ReportPatience].
func (j *Job) Release() {
	time.AfterFunc(ReportPatience, func() { signal.Stop(j.signals) })
}

// passSignalsOn notes the time of each signal at once, since deciding on one takes a moment.
func (j *Job) passSignalsOn() {
	arrivals := make(chan arrival, signalBacklog)
	go func() {
		for sig := range j.signals {
			arrivals <- arrival{sig, time.Now()}
		}
	}()
	for a := range arrivals {
		if j.witnesses.jobMissed(j.PID(), a) {
			_ = j.cmd.Process.Signal(a.signal) // it fails only once the job has ended
		}
	}
}

// EndedBy tells a job that a signal ended from one that exited with the same status. It must follow [Job.Wait].
func (j *Job) EndedBy(sig syscall.Signal) bool {
	status, ok := j.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == sig
}
