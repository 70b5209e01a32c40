package rigtest

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// HostLoad builds testdata/hostload, which stands for the host side of a GPU job, and returns its path.
func HostLoad(t testing.TB) string {
	t.Helper()
	program := filepath.Join(Dir(t), "hostload")
	build := exec.Command("go", "build", "-o", program, "github.com/gpu-toolbox/gpu/testdata/hostload")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build hostload: %v\n%s", err, out)
	}
	return program
}

// Favoured goes before a shell command whose share of the CPU is measured, so that other tests
// disturb it less. Without the right to raise a priority, nice runs the command all the same.
const Favoured = "nice -n -15 "
