// Package smi asks nvidia-smi about NVIDIA GPUs and turns its answers into typed values.
//
// Any reading may be unknown, and an unknown reading is never zero. Every call has a deadline,
// and a child that will not die is abandoned rather than waited for.
package smi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// DefaultTimeout is generous because a busy node without persistence mode takes seconds to answer.
const DefaultTimeout = 15 * time.Second

// Client runs nvidia-smi. The zero Client is ready to use, from any number of goroutines.
type Client struct {
	// Path is the program. By default it is looked for in PATH, then in the usual places.
	Path string
	// Timeout bounds a query, and a stream's silence beyond its interval.
	Timeout time.Duration
	// Debug, if set, receives every call, its output and its time.
	Debug io.Writer
	// Simulate, if set, is called in place of starting a process, and returns the exit status.
	Simulate func(ctx context.Context, args []string, stdout io.Writer) int

	debugging sync.Mutex
}

func (c *Client) timeout() time.Duration { return cmp.Or(c.Timeout, DefaultTimeout) }

func (c *Client) debugf(format string, args ...any) {
	if c.Debug == nil {
		return
	}
	c.debugging.Lock()
	defer c.debugging.Unlock()
	fmt.Fprintf(c.Debug, "debug: "+format+"\n", args...)
}

func (c *Client) locate() (string, error) {
	if c.Path != "" {
		path, err := exec.LookPath(c.Path)
		if err != nil {
			return "", &Error{NotInstalled, fmt.Sprintf("nvidia-smi was not found at %s, or cannot be run", c.Path)}
		}
		return path, nil
	}
	places := []string{"nvidia-smi", "/usr/lib/wsl/lib/nvidia-smi", "/usr/local/nvidia/bin/nvidia-smi", "/run/nvidia/driver/usr/bin/nvidia-smi", "/usr/bin/nvidia-smi"}
	if runtime.GOOS == "windows" {
		places = []string{
			"nvidia-smi",
			filepath.Join(os.Getenv("SystemRoot"), "System32", "nvidia-smi.exe"),
			filepath.Join(os.Getenv("ProgramFiles"), "NVIDIA Corporation", "NVSMI", "nvidia-smi.exe"),
		}
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", &Error{NotInstalled, "nvidia-smi was not found in PATH or the usual places"}
}

// query runs nvidia-smi to its end. With an error it still returns what was printed.
func (c *Client) query(ctx context.Context, args ...string) (string, error) {
	started := time.Now()
	child, err := c.start(args, false)
	if err != nil {
		return "", err
	}
	type answer struct {
		out  string
		code int
	}
	answered := make(chan answer, 1)
	go func() {
		const most = 64 << 20
		var out strings.Builder
		_, _ = io.Copy(&out, io.LimitReader(child.output, most)) // a broken read shows in the exit status
		_ = child.output.Close()
		<-child.done
		answered <- answer{out.String(), child.code}
	}()
	deadline := time.NewTimer(c.timeout())
	defer deadline.Stop()
	select {
	case a := <-answered:
		c.debugf("nvidia-smi %s: exit %d after %v\n%s", strings.Join(args, " "), a.code, time.Since(started), a.out)
		if complaint := diagnose(firstLine(a.out)); complaint != nil {
			return a.out, complaint
		}
		if a.code != 0 {
			return a.out, failure(a.code, a.out)
		}
		return a.out, nil
	case <-deadline.C:
		c.debugf("nvidia-smi %s: no answer", strings.Join(args, " "))
		child.stop(hungPatience)
		return "", &Error{NoAnswer, fmt.Sprintf("nvidia-smi did not answer within %v", c.timeout())}
	case <-ctx.Done():
		child.stop(0)
		return "", ctx.Err()
	}
}

// failure explains a non-zero exit. Newer drivers name a lost card after the healthy ones' rows.
func failure(code int, out string) *Error {
	for line := range strings.Lines(out) {
		if complaint := diagnose(line); complaint != nil {
			return complaint
		}
	}
	return exited(code, firstLine(out))
}
