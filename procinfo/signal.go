package procinfo

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// Signal sends sig to p if its PID still belongs to it, and otherwise returns [ErrGone].
// On Windows any signal ends the process at once.
func (s System) Signal(p Process, sig syscall.Signal) error {
	if err := checkSignalling(); err != nil {
		return err
	}
	if p.PID <= 0 {
		return ErrGone
	}
	// The handle is a pidfd where the kernel has them. Taken before the check, it cannot come
	// to mean another process after it.
	target, err := os.FindProcess(p.PID)
	if err != nil {
		return err
	}
	defer func() { _ = target.Release() }()
	now, err := s.Lookup(p.PID)
	switch {
	case err != nil:
		return err
	case now.Start != p.Start:
		return ErrGone
	case runtime.GOOS == "windows":
		sig = syscall.SIGKILL
	}
	err = target.Signal(sig)
	if errors.Is(err, os.ErrProcessDone) {
		return ErrGone
	}
	if err == nil && now.State == Stopped && sig == syscall.SIGTERM {
		resume(target) // or it would never get to clean up
	}
	return err
}
