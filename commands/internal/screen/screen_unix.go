//go:build unix

package screen

import (
	"os"
	"os/signal"
	"syscall"
)

// EnableEscapes reports whether the terminal takes escape sequences, switching them on if need be.
func EnableEscapes(*os.File) bool { return true }

func notify(signals chan<- os.Signal) { signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP) }

func isSuspend(sig os.Signal) bool { return sig == syscall.SIGTSTP }

// stopUntilContinued does what Ctrl-Z does outside raw mode: SIGTSTP for the whole job, such as a
// `go run` above us. We stop by SIGSTOP, since Go never gives SIGTSTP its default action back.
func stopUntilContinued(signals chan<- os.Signal) {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	signal.Ignore(syscall.SIGTSTP)
	defer notify(signals)
	_ = syscall.Kill(0, syscall.SIGTSTP)
	if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
		<-continued
	}
}
