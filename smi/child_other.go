//go:build !linux

package smi

import (
	"os"
	"syscall"
)

func childAttributes(bool) *syscall.SysProcAttr { return nil }

func outputPipe(bool) (r, w *os.File, err error) { return os.Pipe() }

// Windows has no SIGTERM.
func terminateGroup(p *os.Process) {
	if p.Signal(syscall.SIGTERM) != nil {
		killGroup(p)
	}
}

func killGroup(p *os.Process) { _ = p.Kill() }
