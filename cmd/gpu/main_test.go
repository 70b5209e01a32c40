package main_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// binary is the program under test: a fresh build, or the one that GPU_BINARY names.
var binary string

func TestMain(m *testing.M) {
	code, err := buildAndTest(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndTest(m *testing.M) (int, error) {
	if binary = os.Getenv("GPU_BINARY"); binary != "" {
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "gpu-build-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if binary = filepath.Join(dir, "gpu"); runtime.GOOS == "windows" {
		binary += ".exe"
	}
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("cannot build gpu: %w\n%s", err, out)
	}
	// Some tests run it as another user.
	if err := errors.Join(os.Chmod(dir, 0o755), os.Chmod(binary, 0o755)); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// gpuCommand returns gpu, not yet started, with the rig as its nvidia-smi. With a nil rig it has
// none, so that no test can reach a real GPU.
func gpuCommand(t *testing.T, rig *rigtest.Rig, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.WaitDelay = 5 * time.Second
	for _, setting := range os.Environ() {
		switch name, _, _ := strings.Cut(setting, "="); {
		case strings.HasPrefix(name, "SUDO_"), strings.HasPrefix(name, "SLURM_"), strings.HasPrefix(name, "CUDA_"):
		case strings.HasPrefix(name, "GPU_CLAIM"):
		case name == "NO_COLOR", name == "COLUMNS", name == "HOST_PROC":
		default:
			cmd.Env = append(cmd.Env, setting)
		}
	}
	program := filepath.Join(filepath.Dir(binary), "no-nvidia-smi")
	if rig != nil {
		program = rig.Path
	}
	cmd.Env = append(cmd.Env, "GPU_NVIDIA_SMI="+program, "GPU_CLAIM_DIR="+claimDir(t))
	return cmd
}

var claimDirs sync.Map // by test

// claimDir is where a test's claims are, so that it meets no other test's and no real one.
func claimDir(t *testing.T) string {
	t.Helper()
	if dir, made := claimDirs.Load(t); made {
		return dir.(string)
	}
	fresh := rigtest.Dir(t)
	if err := os.Chmod(fresh, os.ModeSticky|0o777); err != nil {
		t.Fatal(err)
	}
	dir, _ := claimDirs.LoadOrStore(t, fresh)
	return dir.(string)
}

// runGPU runs gpu to its end.
func runGPU(t *testing.T, rig *rigtest.Rig, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	return runCommand(t, gpuCommand(t, rig, args...))
}

func runCommand(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, code int) {
	t.Helper()
	var out, remarks strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &remarks
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	code = cmd.ProcessState.ExitCode()
	t.Logf("%q: exit %d\n%s%s", cmd.Args[1:], code, &out, &remarks)
	return out.String(), remarks.String(), code
}

func decodeJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("not the JSON expected: %v\n%s", err, text)
	}
	return v
}

func wantExit(t *testing.T, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("exit status %d, want %d", got, want)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, cond func() bool) {
	t.Helper()
	rigtest.Eventually(t, cond)
}
