//go:build unix

package job

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// sameSending is how far apart one sender's signals to us and to the job may come. The kernel signals
// a group at once, but systemd and Slurm go through a cgroup one process at a time.
const sameSending = 250 * time.Millisecond

// handled returns the signals that are the job's. It leaves out those that stop a process, which
// must stop us too, and those that the kernel sends for our own doings, such as SIGPIPE and SIGXFSZ.
func handled() []syscall.Signal {
	return append([]syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGALRM, syscall.SIGVTALRM, syscall.SIGXCPU, syscall.SIGCONT, syscall.SIGWINCH, syscall.SIGIO,
	}, systemSignals()...)
}

// witnesses tell whether a signal was sent to us alone, which nothing in the signal says. One is in
// our process group, as the job is at first. The other is outside it, as a job may be later.
type witnesses struct{ inside, outside *witness }

// startWitnesses returns once both are ready.
func startWitnesses() witnesses {
	w := witnesses{inside: startWitness(false), outside: startWitness(true)}
	w.inside.catchUp()
	w.outside.catchUp()
	return w
}

func (w witnesses) pids() []int { return []int{w.inside.pid(), w.outside.pid()} }

func (w witnesses) stop() {
	w.inside.stop()
	w.outside.stop()
}

// jobMissed reports whether a signal that reached us has not reached the job too.
func (w witnesses) jobMissed(job int, a arrival) bool {
	time.Sleep(time.Until(a.time.Add(sameSending)))
	beside := w.outside
	if group, _ := syscall.Getpgid(job); group == syscall.Getpgrp() {
		beside = w.inside
	}
	last, alive := beside.lastGot(a.signal)
	if !alive {
		return !isFromKeyboard(a.signal)
	}
	return a.time.Sub(last) > sameSending
}

// isFromKeyboard is the guess that is left without a witness, as in a container that has no shell.
func isFromKeyboard(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
