// Package rigtest gives tests NVIDIA's real nvidia-smi over a mock library, and real processes to
// list in it. The scenario language is described in testdata/smi-rig/README.md.
package rigtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Versions are the drivers whose nvidia-smi is expected under $GPU_RIG, oldest first.
var Versions = []string{"470", "535", "550"}

// Latest is the version for tests that do not depend on one.
const Latest = "550"

// Rig is one test's nvidia-smi.
type Rig struct {
	// Path is the program. It has its scenario built in, so tests can run in parallel.
	Path string
	// Scenario is the file that it plays, for a script to append to.
	Scenario string

	t     testing.TB
	calls string
}

// New returns an nvidia-smi of the given version that plays the scenario. It skips the test where
// the rig is not set up, unless CI has promised one.
func New(t testing.TB, version, scenario string) *Rig {
	t.Helper()
	root := os.Getenv("GPU_RIG")
	program := filepath.Join(root, version, "bin", "nvidia-smi")
	if _, err := os.Stat(program); root == "" || err != nil {
		if root != "" && os.Getenv("CI") != "" {
			t.Fatalf("GPU_RIG is set but has no nvidia-smi %s: %v", version, err)
		}
		t.Skipf(`needs the real nvidia-smi: set GPU_RIG to an absolute path outside the checkout and run: sh testdata/smi-rig/setup.sh "$GPU_RIG/%s" %[1]s`, version)
	}
	dir := Dir(t)
	r := &Rig{t: t, Scenario: filepath.Join(dir, "scenario"), calls: filepath.Join(dir, "calls")}
	WriteFile(t, r.calls, "", 0o666)
	r.Set(scenario)
	r.Path = Script(t, "nvidia-smi", fmt.Sprintf("echo \"$$ $*\" >>%s\nSMI_RIG_SCENARIO=%s exec %s \"$@\"",
		Quote(r.calls), Quote(r.Scenario), Quote(program)))
	return r
}

// Each runs a parallel subtest for each of [Versions].
func Each(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range Versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// Set replaces the scenario in one step. Running streams follow it.
func (r *Rig) Set(scenario string) {
	r.t.Helper()
	WriteFile(r.t, r.Scenario+".new", scenario+"\n", 0o644)
	if err := os.Rename(r.Scenario+".new", r.Scenario); err != nil {
		r.t.Fatal(err)
	}
}

// Call is one run of nvidia-smi.
type Call struct {
	PID  int
	Args string
}

// Calls returns the runs that have started so far.
func (r *Rig) Calls() (calls []Call) {
	r.t.Helper()
	log, err := os.ReadFile(r.calls)
	if err != nil {
		r.t.Fatal(err)
	}
	for line := range strings.Lines(string(log)) {
		var call Call
		pid, args, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, err := fmt.Sscan(pid, &call.PID); err != nil {
			r.t.Fatalf("unreadable call %q", line)
		}
		call.Args = args
		calls = append(calls, call)
	}
	return calls
}
