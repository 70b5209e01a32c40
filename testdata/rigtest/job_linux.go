package rigtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Job is a real process that stands for a GPU job. It and its process group end with the test.
type Job struct {
	PID int

	t      testing.TB
	output *os.File
	lines  *bufio.Reader
}

// StartJob runs a shell script as a job. The job is not reaped before the test ends, so its PID
// cannot pass to a stranger while a scenario still lists it.
func StartJob(t testing.TB, script string) *Job {
	t.Helper()
	return Start(t, exec.Command("sh", "-c", script))
}

// Start is [StartJob] for any command.
func Start(t testing.TB, cmd *exec.Cmd) *Job {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Stdout, cmd.SysProcAttr.Setpgid = w, true
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		_ = r.Close()
	})
	return &Job{PID: cmd.Process.Pid, t: t, output: r, lines: bufio.NewReader(r)}
}

// Line waits for the next line that the job prints.
func (j *Job) Line() string {
	j.t.Helper()
	_ = j.output.SetReadDeadline(time.Now().Add(30 * time.Second))
	line, err := j.lines.ReadString('\n')
	if err != nil {
		j.t.Fatalf("job %d printed no line: %v", j.PID, err)
	}
	return strings.TrimSpace(line)
}

// Child waits for the job to print a PID, as with `echo $!`.
func (j *Job) Child() (pid int) {
	j.t.Helper()
	line := j.Line()
	if _, err := fmt.Sscan(line, &pid); err != nil {
		j.t.Fatalf("job %d printed %q, not a PID", j.PID, line)
	}
	return pid
}

// State returns the letter that the kernel has for a process's state, or 0 if there is none.
func State(pid int) byte {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if at := strings.LastIndex(string(stat), ") "); at >= 0 {
		return stat[at+2]
	}
	return 0
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	state := State(pid)
	return state != 0 && state != 'Z' && state != 'X'
}
