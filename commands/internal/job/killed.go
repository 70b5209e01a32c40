package job

import "syscall"

// WasKilled tells a job that SIGKILL ended from one that exited with 137, as a shell does for its
// child. It must follow [Job.Wait].
func (j *Job) WasKilled() bool {
	status, ok := j.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGKILL
}
