//go:build unix

package job

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-toolbox/gpu/procinfo"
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
// our process group, as the job is at first. The other is outside it, as a job may be later, and has
// the job's words in its command line, so that `pkill -f train.py` reaches it along with us and the job.
type witnesses struct {
	inside, outside *witness
	words           string
}

// startWitnesses returns once both are ready.
func startWitnesses(argv []string) witnesses {
	w := witnesses{inside: startWitness(false, nil), outside: startWitness(true, argv), words: strings.Join(argv, " ")}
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
	insideGot, insideLives := w.inside.got(a)
	outsideGot, outsideLives := w.outside.got(a)
	group, _ := syscall.Getpgid(job)
	switch inOurGroup := group == syscall.Getpgrp(); {
	case inOurGroup && !insideLives, !inOurGroup && !outsideLives:
		return !isFromKeyboard(a.signal)
	case insideGot: // it was sent to the group, or to every process
		return !inOurGroup && !outsideGot
	case outsideGot: // it was sent by pattern
		return !goesBy(commandOf(job), w.words)
	}
	return true
}

// goesBy reports whether a job's command line still has only the words that it was started with, but
// for folders and the interpreter that a #! line puts first. A pattern that finds those finds the job.
// That is not so once it has set a title, or a script has replaced itself with another program.
func goesBy(command, words string) bool {
	now := strings.Fields(command)
	if len(now) > 1 && strings.Contains(now[1], "/") {
		now = now[1:]
	}
	isNew := func(word string) bool { return !strings.Contains(words, path.Base(word)) }
	return len(now) > 0 && !slices.ContainsFunc(now, isNew)
}

func commandOf(pid int) string { return procinfo.System{}.Describe(procinfo.Process{PID: pid}).Command }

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
