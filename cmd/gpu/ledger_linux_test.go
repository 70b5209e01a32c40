package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const (
	mebibyte = 1 << 20
	// noSuchPID is above the kernel's limit, so a scenario that lists it endangers nobody.
	noSuchPID = 5_000_000
	// Users that no machine has.
	alice, bob = 61001, 61002
)

type maybeBytes = smi.Optional[int64]

func held(mebibytes int64) maybeBytes { return smi.Some(mebibytes * mebibyte) }

// ledgerJSON is what scripts read from `gpu users` and `gpu free`.
type ledgerJSON struct {
	Schema   int
	Warnings []string
	Users    []struct {
		User       string
		UID        smi.Optional[uint32]
		GPUs       []int
		Count      int        `json:"process_count"`
		GPUMemory  maybeBytes `json:"gpu_memory_bytes"`
		HostMemory maybeBytes `json:"host_memory_bytes"`
		HostBasis  string     `json:"host_memory_basis"`
		Children   int        `json:"child_count"`
	}
	GPUs []struct {
		Index        int
		Free         bool
		Reason       string
		Before       maybeBytes `json:"memory_used_before_bytes"`
		Used         maybeBytes `json:"memory_used_bytes"`
		Unattributed maybeBytes `json:"unattributed_bytes"`
		HolderHint   string     `json:"holder_hint"`
	}
	Processes []struct {
		PID, GPU                int
		Command, Type, Standing string
		HostMemory              maybeBytes `json:"host_memory_bytes"`
	}
	Suspects []struct {
		PID     int
		GPUs    []int
		Status  string
		Cleared string
	}
	Actions []struct {
		PID             int
		Outcome, Reason string
	}
}

func ledgerOf(t *testing.T, cmd *exec.Cmd, exit int) ledgerJSON {
	t.Helper()
	stdout, _, code := runCommand(t, cmd)
	wantExit(t, code, exit)
	return decodeJSON[ledgerJSON](t, stdout)
}

// noWatch saves the two seconds for which gpu would watch the test, the parent of its jobs.
const noWatch = "--restart-watch=0"

func runLedger(t *testing.T, rig *rigtest.Rig, exit int, args ...string) ledgerJSON {
	t.Helper()
	if strings.Contains(strings.Join(args, " "), "--kill") {
		args = append(args, noWatch)
	}
	return ledgerOf(t, gpuCommand(t, rig, append([]string{"--json"}, args...)...), exit)
}

func (l ledgerJSON) wantAction(t *testing.T, pid int, outcome, reason string) {
	t.Helper()
	for _, a := range l.Actions {
		if a.PID == pid {
			if a.Outcome != outcome || !strings.Contains(a.Reason, reason) {
				t.Errorf("process %d: %s (%s), want %s (%s)", pid, a.Outcome, a.Reason, outcome, reason)
			}
			return
		}
	}
	t.Errorf("no action for process %d", pid)
}

// parallelRig makes the test parallel. Its scenario is for later, once the jobs have PIDs.
func parallelRig(t *testing.T) *rigtest.Rig {
	t.Helper()
	t.Parallel()
	return rigtest.New(t, rigtest.Latest, "gpu")
}

func onCard(gpu, pid, mebibytes int, more ...string) string {
	return fmt.Sprintf("\nproc gpu=%d pid=%d mem=%d %s", gpu, pid, mebibytes, strings.Join(more, " "))
}

func startJobAs(t *testing.T, uid uint32) *rigtest.Job {
	t.Helper()
	return rigtest.Start(t, rigtest.As(t, uid, exec.Command("sleep", strings.Fields(sleep())[1])))
}

// startReadyJob runs a script that prints a line once it is set up.
func startReadyJob(t *testing.T, script string) *rigtest.Job {
	t.Helper()
	job := rigtest.StartJob(t, script)
	job.Line()
	return job
}

// withGPU gives a script the program as $GPU, and the rig's scenario file as $SCENARIO.
func withGPU(t *testing.T, rig *rigtest.Rig, script *exec.Cmd) *exec.Cmd {
	script.Env = append(gpuCommand(t, rig).Env, "GPU="+binary, "SCENARIO="+rig.Scenario)
	return script
}

// asUser starts a shell command that runs as another user.
func asUser(uid int) string {
	return fmt.Sprintf("setpriv --reuid=%d --regid=%[1]d --clear-groups ", uid)
}

// inCgroup is the line with which a private script sees a process in a cgroup, though none is made.
func inCgroup(t *testing.T, pid int, path string) string {
	file := rigtest.Dir(t) + "/cgroup"
	rigtest.WriteFile(t, file, "0::"+path+"\n", 0o644)
	return fmt.Sprintf("mount --bind %s /proc/%d/cgroup\n", rigtest.Quote(file), pid)
}

func slurmCgroup(job string) string { return "/system.slice/slurmstepd.scope/job_" + job + "/step_0" }

// awaitProgram waits until a forked shell has become the program.
func awaitProgram(t *testing.T, pid int, name string) int {
	t.Helper()
	eventually(t, func() bool {
		comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(comm) == name+"\n"
	})
	return pid
}

func wantAlive(t *testing.T, want bool, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if rigtest.Alive(pid) != want {
			t.Errorf("process %d: alive is %v, want %v", pid, !want, want)
		}
	}
}
