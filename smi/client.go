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
	mu        sync.Mutex // guards warnings
	warnings  []string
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

// Locate returns the path of the program, or a [NotInstalled] error.
func (c *Client) Locate() (string, error) {
	if c.Path != "" {
		path, err := exec.LookPath(c.Path)
		if err != nil {
			return "", &Error{NotInstalled, fmt.Sprintf("nvidia-smi was not found at %s, or cannot be run", c.Path)}
		}
		return path, nil
	}
	for _, place := range usualPlaces() {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", &Error{NotInstalled, "nvidia-smi was not found in PATH or the usual places"}
}

func usualPlaces() []string {
	if runtime.GOOS == "windows" {
		return []string{
			"nvidia-smi",
			filepath.Join(os.Getenv("SystemRoot"), "System32", "nvidia-smi.exe"),
			filepath.Join(os.Getenv("ProgramFiles"), "NVIDIA Corporation", "NVSMI", "nvidia-smi.exe"),
		}
	}
	return []string{
		"nvidia-smi",
		"/usr/lib/wsl/lib/nvidia-smi",
		"/usr/local/nvidia/bin/nvidia-smi",
		"/run/nvidia/driver/usr/bin/nvidia-smi",
		"/usr/bin/nvidia-smi",
	}
}

// answer is what one run of nvidia-smi printed, and its exit status.
type answer struct {
	out  string
	code int
}

// query runs nvidia-smi to its end. With an error it still returns what was printed.
func (c *Client) query(ctx context.Context, args ...string) (string, error) {
	started := time.Now()
	child, err := c.start(args, false)
	if err != nil {
		return "", err
	}
	answered := make(chan answer, 1)
	go func() { answered <- readAnswer(child) }()
	deadline := time.NewTimer(c.timeout())
	defer deadline.Stop()
	select {
	case a := <-answered:
		c.debugf("nvidia-smi %s: exit %d after %v\n%s", strings.Join(args, " "), a.code, time.Since(started), a.out)
		return c.accept(a)
	case <-deadline.C:
		c.debugf("nvidia-smi %s: no answer", strings.Join(args, " "))
		child.stop(hungPatience)
		return "", &Error{NoAnswer, fmt.Sprintf("nvidia-smi did not answer within %v", c.timeout())}
	case <-ctx.Done():
		child.stop(0)
		return "", ctx.Err()
	}
}

func readAnswer(child *child) answer {
	const longestAnswer = 64 << 20
	var out strings.Builder
	_, _ = io.Copy(&out, io.LimitReader(child.output, longestAnswer)) // a broken read shows in the exit status
	_ = child.output.Close()
	<-child.done
	return answer{out.String(), child.code}
}

// accept decides whether an answer can be used. One that is followed by a warning can, whatever
// the exit status: a card with a corrupt infoROM makes every call end with a warning and status 14.
func (c *Client) accept(a answer) (string, error) {
	if complaint := diagnose(firstLine(a.out)); complaint != nil {
		return a.out, complaint
	}
	body, warnings := cutWarnings(a.out)
	onlyWarned := a.code > 0 && len(warnings) > 0 && strings.TrimSpace(body) != "" && firstComplaint(body) == nil
	if a.code != 0 && !onlyWarned {
		return a.out, failure(a.code, a.out)
	}
	c.addWarnings(warnings)
	return body, nil
}

// failure explains a non-zero exit.
func failure(code int, out string) *Error {
	if complaint := firstComplaint(out); complaint != nil {
		return complaint
	}
	return exited(code, firstLine(out))
}

// firstComplaint looks at every line, since newer drivers name a lost card after the healthy ones' rows.
func firstComplaint(out string) *Error {
	for line := range strings.Lines(out) {
		if complaint := diagnose(line); complaint != nil {
			return complaint
		}
	}
	return nil
}
