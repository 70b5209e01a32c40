package rigtest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Dir is like t.TempDir, but other users can read it.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gpu-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// WriteFile writes a file with exactly this mode, whatever the umask.
func WriteFile(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	// A child forked by a parallel test would inherit the open file, and a program that is
	// open for writing cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(path, mode); err != nil {
		t.Fatal(err)
	}
}

// Script writes a shell script into a directory of its own and returns its path. It needs no rig.
func Script(t testing.TB, name, body string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	path := filepath.Join(Dir(t), name)
	WriteFile(t, path, "#!/bin/sh\n"+body+"\n", 0o755)
	return path
}

// Quote makes one shell word of any text.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Eventually waits for a condition, with a limit that only a failure should reach.
func Eventually(t testing.TB, cond func() bool) {
	t.Helper()
	const limit = 30 * time.Second
	for deadline := time.Now().Add(limit); !cond(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the condition did not hold within %v", limit)
		}
	}
}
