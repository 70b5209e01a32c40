package smi

import (
	"os"
	"syscall"
)

// childAttributes puts the child in its own process group, out of the keyboard's reach, and has
// the kernel end it when we end: gently for a stream, which may be reading GPM counters.
func childAttributes(stream bool) *syscall.SysProcAttr {
	if stream {
		return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// The group includes the real program behind a wrapper script. An error means that it has gone.
func terminateGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGTERM)
	_ = syscall.Kill(-p.Pid, syscall.SIGCONT)
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
