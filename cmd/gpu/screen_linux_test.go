package main_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// console is a real pseudo-terminal with gpu in its foreground.
type console struct {
	t       *testing.T
	cmd     *exec.Cmd
	control *os.File

	mu    sync.Mutex
	shown string
}

func openConsole(t *testing.T, cmd *exec.Cmd) *console {
	t.Helper()
	cmd.Env = append(cmd.Env, "TERM=xterm", "LC_ALL=C.UTF-8", "NO_COLOR=1")
	control, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = control.Close() })
	c := &console{t: t, cmd: cmd, control: control}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := control.Read(buffer)
			if err != nil {
				return
			}
			c.mu.Lock()
			c.shown += string(buffer[:n])
			c.mu.Unlock()
		}
	}()
	return c
}

// press types keys, and waits for text that comes after whatever was awaited before.
func (c *console) press(keys, await string) {
	c.t.Helper()
	if _, err := c.control.WriteString(keys); keys != "" && err != nil {
		c.t.Fatal(err)
	}
	eventually(c.t, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, rest, found := strings.Cut(c.shown, await)
		if found {
			c.shown = rest
		}
		return found
	})
}

func (c *console) wantCooked() {
	c.t.Helper()
	eventually(c.t, func() bool {
		modes, err := unix.IoctlGetTermios(int(c.control.Fd()), unix.TCGETS)
		return err == nil && modes.Lflag&(unix.ECHO|unix.ICANON) == unix.ECHO|unix.ICANON
	})
}

func (c *console) wantExit(want int) {
	c.t.Helper()
	_ = c.cmd.Wait()
	wantExit(c.t, c.cmd.ProcessState.ExitCode(), want)
}

const enterScreen, leaveScreen = "\x1b[?1049h", "\x1b[?25h\x1b[?1049l"

func TestLiveScreen(t *testing.T) {
	t.Parallel()
	c := openConsole(t, gpuCommand(t, nil, "bound", "--watch", "--demo"))
	c.press("", "DEMO")
	c.press("", "●")
	c.press("\x1b[A\x1b[A", "GPU 6 NVIDIA A100")
	c.press(" ", "PAUSED")
	c.press("?", "no roofline")
	c.press("? ", "COARSE MAP")
	if err := pty.Setsize(c.control, &pty.Winsize{Cols: 130, Rows: 40}); err != nil {
		t.Fatal(err)
	}
	c.press("", "\x1b[40;1H")

	c.press("\x1a", leaveScreen)
	eventually(t, func() bool { return rigtest.State(c.cmd.Process.Pid) == 'T' })
	c.wantCooked()
	_ = c.cmd.Process.Signal(syscall.SIGCONT)
	c.press("", enterScreen)
	c.press("q", leaveScreen)
	c.wantExit(0)
}

func TestEveryWayOutRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{0, syscall.SIGTERM, syscall.SIGQUIT} {
		c := openConsole(t, gpuCommand(t, nil, "users", "--watch", "--demo"))
		c.press("", "alice")
		if sig == 0 {
			c.press("\x03", "")
		}
		_ = c.cmd.Process.Signal(sig)
		c.press("", leaveScreen)
		c.wantExit(0)
		c.wantCooked()
	}
}

func TestReplayOnTheScreen(t *testing.T) {
	t.Parallel()
	c := openConsole(t, gpuCommand(t, nil, "bound", "--watch", "--speed", "1000", "../../testdata/logs/gpu_2_rank_2.log"))
	c.press("", "starved (coarse)")
	c.press("", "End of the log")
	c.press("q", leaveScreen)
	c.wantExit(0)
}

func TestKeyboardSignalsReachTheJobOnce(t *testing.T) {
	t.Parallel()
	script := `trap 'n=$((n+1)); echo "got $n"' INT; test -t 0 && echo ready; until [ "$line" = end ]; do read line; done; exit $((10+n))`
	c := openConsole(t, gpuCommand(t, nil, "--demo", "record", "-o", t.TempDir()+"/x.log", "--", "sh", "-c", script))
	c.press("", "ready")
	c.press("\x03", "got 1")
	c.press("end\n", "")
	c.wantExit(11)
}

func TestTheDemoShowsARankACauseAndALine(t *testing.T) {
	t.Parallel()
	c := openConsole(t, gpuCommand(t, nil, "--demo", "-w"))
	c.press("", "RANK")
	c.press("", "waits for its workers, at data.py:41 in augment")
	c.press("q", leaveScreen)
	c.wantExit(0)

	job := rigtest.Start(t, gpuCommand(t, nil, "--demo", "-w", "--json", "-i", "4"))
	var line string
	eventually(t, func() bool {
		line = job.Line()
		return strings.Contains(line, `"host_cause":"workers"`)
	})
	wantText(t, line, `"line":41`, `"rank":2`, `"cpu_pct":2`)
}
