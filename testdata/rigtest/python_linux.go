package rigtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Pythons returns the interpreters that $GPU_PYTHONS lists, with colons between them, or else
// python3. It skips the test only if there is neither.
func Pythons(t testing.TB) []string {
	t.Helper()
	if listed := filepath.SplitList(os.Getenv("GPU_PYTHONS")); len(listed) > 0 {
		return listed
	}
	// The name on PATH may be a wrapper, such as pyenv's.
	out, err := exec.Command("python3", "-c", "import sys; assert sys.version_info >= (3, 9); print(sys.executable)").Output()
	if err != nil {
		t.Skip("needs Python 3.9 or later: put python3 on PATH, or list interpreters in GPU_PYTHONS")
	}
	return []string{strings.TrimSpace(string(out))}
}

// EachPython runs a subtest for each of [Pythons].
func EachPython(t *testing.T, test func(t *testing.T, python string)) {
	for _, python := range Pythons(t) {
		prefix := filepath.Dir(filepath.Dir(python))
		t.Run(filepath.Base(prefix), func(t *testing.T) { test(t, python) })
	}
}
