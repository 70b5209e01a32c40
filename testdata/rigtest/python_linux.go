package rigtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Pythons returns the interpreters that $GPU_PYTHONS lists, with colons between them, or else
// python3. It skips the test if there is neither, or if no test may read its own children.
func Pythons(t testing.TB) []string {
	t.Helper()
	NeedYamaAtMost(t, 1)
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

// NeedYamaAtMost skips a test that this machine would keep from reading its own processes: 0 is
// for reading any of them, and 1 for reading descendants. Root is held back only by 3.
func NeedYamaAtMost(t testing.TB, limit int) {
	t.Helper()
	if os.Geteuid() == 0 {
		limit = 2
	}
	text, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if scope, _ := strconv.Atoi(strings.TrimSpace(string(text))); scope > limit {
		t.Skipf("needs kernel.yama.ptrace_scope of %d at most", limit)
	}
}

// EachPython runs a subtest for each of [Pythons].
func EachPython(t *testing.T, test func(t *testing.T, python string)) {
	for _, python := range Pythons(t) {
		prefix := filepath.Dir(filepath.Dir(python))
		t.Run(filepath.Base(prefix), func(t *testing.T) { test(t, python) })
	}
}
