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

// outputPipe keeps a query's pipe out of Go's poller, which would wake at every write even while
// nobody reads. A stream needs the poller, so that closing its pipe ends a read in progress.
func outputPipe(stream bool) (r, w *os.File, err error) {
	if stream {
		return os.Pipe()
	}
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}

// The group includes the real program behind a wrapper script. An error means that it has gone.
func terminateGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGTERM)
	_ = syscall.Kill(-p.Pid, syscall.SIGCONT)
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
