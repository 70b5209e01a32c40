//go:build unix

package job

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func handled() []os.Signal {
	return []os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGINT, syscall.SIGQUIT}
}

// passOn holds back what the terminal has already sent to the job. Outside its foreground, a
// keyboard signal came from kill, perhaps to us alone.
func passOn(sig os.Signal) bool {
	if sig == syscall.SIGINT || sig == syscall.SIGQUIT {
		return !inForeground()
	}
	return true
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
