package rigtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Torch is a simulated machine on whose cards real PyTorch jobs work: see testdata/torch-rig.
// Its jobs end with the test.
type Torch struct {
	*Rig
	// Env is what a job needs on top of the test's environment.
	Env []string

	prefix, dir string
}

// NewTorch starts a machine with so many cards. It skips the test under -short, and unless $GPU_TORCH
// names an environment with PyTorch.
func NewTorch(t testing.TB, cards int) *Torch {
	t.Helper()
	prefix := os.Getenv("GPU_TORCH")
	if prefix == "" || testing.Short() {
		t.Skip("needs PyTorch, and no -short: see testdata/torch-rig/README.md")
	}
	m := &Torch{Rig: New(t, Latest, strings.Repeat("gpu\n", cards)), prefix: prefix, dir: Dir(t)}
	m.Env = []string{"SIM=" + m.dir, "GLOO_SOCKET_IFNAME=lo", "PYTHONWARNINGS=ignore", "PYTHONDONTWRITEBYTECODE=1"}
	if err := os.Mkdir(filepath.Join(m.dir, "state"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.endJobs)
	m.Start(m.Python("rigd.py", m.Scenario, strconv.Itoa(cards))...)
	return m
}

// TorchScript returns the path of a file of testdata/torch-rig.
func TorchScript(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(filepath.Dir(here)), "torch-rig", name)
}

// Python returns the command line that runs one of the rig's scripts.
func (m *Torch) Python(script string, args ...string) []string {
	return append([]string{filepath.Join(m.prefix, "bin", "python"), TorchScript(script)}, args...)
}

// Torchrun returns the command line that runs ddp.py with so many ranks, and so many restarts at most.
func (m *Torch) Torchrun(ranks, restarts int, args ...string) []string {
	return append([]string{
		filepath.Join(m.prefix, "bin", "torchrun"), "--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0",
		"--local-addr=127.0.0.1", fmt.Sprint("--nproc-per-node=", ranks), fmt.Sprint("--max-restarts=", restarts),
		"--log-dir=" + filepath.Join(m.dir, "logs"), TorchScript("ddp.py"),
	}, args...)
}

// Start runs a command line as a job. What it says on stderr is shown if the test fails.
func (m *Torch) Start(argv ...string) *Job {
	m.t.Helper()
	remarks, err := os.CreateTemp(m.dir, "stderr")
	if err != nil {
		m.t.Fatal(err)
	}
	defer remarks.Close()
	m.t.Cleanup(func() {
		if text, _ := os.ReadFile(remarks.Name()); m.t.Failed() {
			m.t.Logf("%q said:\n%s", argv, text)
		}
	})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), m.Env...), remarks
	return Start(m.t, cmd)
}

// File returns the path of a file in the folder that the jobs know as $SIM.
func (m *Torch) File(name string) string { return filepath.Join(m.dir, name) }

// Await waits until so many processes have marked an event, and returns their PIDs. A job marks
// "ready" once it is at work, and "fault" as its fault strikes.
func (m *Torch) Await(event string, count int) (pids []int) {
	m.t.Helper()
	const limit = 3 * time.Minute // several ranks import PyTorch on two busy cores
	for deadline := time.Now().Add(limit); len(pids) < count; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("%d of %d processes marked %q within %v", len(pids), count, event, limit)
		}
		marks, _ := filepath.Glob(filepath.Join(m.dir, event+".*"))
		pids = nil
		for _, mark := range marks {
			pid, _ := strconv.Atoi(strings.TrimPrefix(filepath.Ext(mark), "."))
			pids = append(pids, pid)
		}
	}
	return pids
}

// AwaitListed waits until the cards list so many processes.
func (m *Torch) AwaitListed(count int) {
	m.t.Helper()
	Eventually(m.t, func() bool {
		scenario, _ := os.ReadFile(m.Scenario)
		return bytes.Count(scenario, []byte("\nproc ")) == count
	})
}

// endJobs finds the test's own processes by the folder in their environment, since torchrun gives
// each rank a session of its own, which outlives the launcher.
func (m *Torch) endJobs() {
	Eventually(m.t, func() (ended bool) {
		ended = true
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range environments {
			if settings, _ := os.ReadFile(path); bytes.Contains(settings, []byte(m.Env[0]+"\x00")) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
				_ = syscall.Kill(pid, syscall.SIGKILL)
				ended = false
			}
		}
		return ended
	})
}
