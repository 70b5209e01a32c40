package hosts

import (
	"os/exec"
	"syscall"
)

// tieToUs takes the terminal from ssh, ends its proxy command with it, and has the kernel end it when we end.
func tieToUs(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
