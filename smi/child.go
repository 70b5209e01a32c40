package smi

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL. nvidia-smi takes up to a second to obey,
	// and killing a reader of GPM counters outright has been known to freeze a card.
	stopGrace = 1500 * time.Millisecond
	// hungPatience is how long a caller stays to see off a child that has stopped answering.
	hungPatience = 300 * time.Millisecond
)

// child is one run of nvidia-smi, real or simulated.
type child struct {
	output    io.ReadCloser // stdout and stderr
	done      chan struct{} // closed once code is set
	code      int
	terminate func()
	kill      func()
}

func (c *Client) start(args []string, stream bool) (*child, error) {
	if c.Simulate != nil {
		return c.simulate(args), nil
	}
	path, err := c.Locate()
	if err != nil {
		return nil, err
	}
	r, w, err := outputPipe(stream)
	if err != nil {
		return nil, &Error{Failed, fmt.Sprintf("cannot start %s: %v", path, err)}
	}
	defer w.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout = w
	cmd.Stderr = w
	// UTC has no daylight saving, and dmon stops at 16 cards unless told otherwise.
	cmd.Env = append(os.Environ(), "TZ=UTC", "NVSMI_SHOW_ALL_DEVICES=1")
	cmd.Env = append(cmd.Env, "GPU_CLAIM=") // or `gpu run` would take it for a process that its job has left
	cmd.SysProcAttr = childAttributes(stream)
	ch := &child{output: r, done: make(chan struct{})}
	if !stream {
		ch.output = batched{r, ch.done}
	}
	ch.terminate = func() { ch.unlessDone(terminateGroup, cmd) }
	ch.kill = func() { ch.unlessDone(killGroup, cmd) }

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the exit code says the same
			ch.code = cmd.ProcessState.ExitCode()
			close(ch.done)
		}
	}()
	if err := <-started; err != nil {
		_ = r.Close()
		return nil, &Error{Failed, fmt.Sprintf("cannot start %s: %v", path, err)}
	}
	return ch, nil
}

// batched lets output gather between reads, until the child ends. nvidia-smi makes a write of
// each cell, and waking up for every one slows both sides.
type batched struct {
	io.ReadCloser
	done <-chan struct{}
}

func (b batched) Read(p []byte) (int, error) {
	select {
	case <-b.done:
	case <-time.After(2 * time.Millisecond):
	}
	return b.ReadCloser.Read(p)
}

// unlessDone keeps a signal from reaching a later owner of the child's PID.
func (ch *child) unlessDone(signal func(*os.Process), cmd *exec.Cmd) {
	select {
	case <-ch.done:
	default:
		signal(cmd.Process)
	}
}

func (c *Client) simulate(args []string) *child {
	ctx, cancel := context.WithCancel(context.Background())
	r, w := io.Pipe()
	ch := &child{output: r, done: make(chan struct{}), terminate: cancel, kill: cancel}
	go func() {
		defer cancel()
		ch.code = c.Simulate(ctx, args, w)
		_ = w.Close()
		close(ch.done)
	}()
	return ch
}

// stop sends SIGTERM and closes the pipe, since nvidia-smi ignores the signal while blocked on
// a full one. With no patience it returns at once, and SIGKILL follows in the background.
func (ch *child) stop(patience time.Duration) {
	ch.terminate()
	go func() { _ = ch.output.Close() }() // on Windows, closing waits for a read in progress
	if patience == 0 {
		time.AfterFunc(stopGrace, ch.kill)
		return
	}
	select {
	case <-ch.done:
	case <-time.After(patience):
		ch.kill()
	}
}
