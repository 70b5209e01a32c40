package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// statusJSON is what scripts read from `gpu status`.
type statusJSON struct {
	Time, Host string
	GPUs       []struct {
		State         string
		Free          bool
		Faults, Users []string
		Utilization   smi.Optional[float64] `json:"utilization_pct"`
		Temperature   smi.Optional[float64] `json:"temperature_c"`
		Power         smi.Optional[float64] `json:"power_w"`
	}
	Processes []struct {
		PID         int
		Idle        smi.Optional[bool]
		Utilization smi.Optional[float64] `json:"utilization_pct"`
	}
}

func TestStatusOfEachKindOfCard(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, "gpu util=90 temp=66 power=300.5\ngpu\ngpu reasons=0x88\ngpu handle=!lost\ngpu procs=!permission"+
			onCard(0, startJob(t).PID, 2048)+onCard(1, startJob(t).PID, 24, "type=G"))
		stdout, _, code := runGPU(t, rig, "--json")
		wantExit(t, code, 0)
		s := decodeJSON[statusJSON](t, stdout)
		var states []string
		for _, g := range s.GPUs {
			states = append(states, g.State)
			if g.Free != (g.State == "free") || g.Faults == nil || g.Users == nil {
				t.Errorf("got %+v", g)
			}
		}
		if want := []string{"in_use", "free", "faulty", "faulty", "unknown"}; !slices.Equal(states, want) {
			t.Fatalf("got %q, want %q", states, want)
		}
		if g := s.GPUs[0]; g.Utilization.Value != 90 || g.Temperature.Value != 66 || g.Power.Value != 300.5 || len(g.Users) != 1 {
			t.Errorf("got %+v", g)
		}
		if host, _ := os.Hostname(); s.Host != host || s.Time == "" || s.GPUs[3].Utilization.Known || s.Processes[0].Idle.Known {
			t.Errorf("got %+v", s)
		}

		table, stderr, code := runGPU(t, rig, "status", "--check", "-p")
		wantExit(t, code, 1)
		wantText(t, table, "1 free, 1 in use, 2 faulty, 1 unknown", " 2G\n", "hardware slowdown\n", "lost\n", "Free: GPU 1\n", "COMMAND")
		wantText(t, stderr, "GPU 2: hardware slowdown; GPU 3: lost")
		_, _, code = runGPU(t, rig, "--check", "-i", "0,1")
		wantExit(t, code, 0)
		if slices.ContainsFunc(rig.Calls(), func(c rigtest.Call) bool { return strings.Contains(c.Args, "mon") }) {
			t.Error("it waited for a measurement")
		}
	})
}

func TestCommandsAgreeOnAnEmptyCardThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		rig := rigtest.New(t, version, "gpu ecc_uncorrected=2\ngpu compute_mode=2\ngpu uuid=GPU-usable")
		status, _, _ := runGPU(t, rig)
		wantText(t, status, "Free: GPU 1,2 (but GPU 1 prohibits compute)\n")
		free, _, _ := runGPU(t, rig, "free")
		wantText(t, free, "free, but has a fault: ECC errors\n", "free, but prohibits compute\n")
		picked, _, code := runGPU(t, rig, "free", "--pick", "1")
		wantExit(t, code, 0)
		wantText(t, picked, "GPU-usable\n")
	})
}

func TestStatusNamesTheFaultWhenNoChosenCardWorks(t *testing.T) {
	rig := parallelRig(t)
	for _, c := range []struct{ scenario, flags, fault string }{
		{"gpu handle=!lost", "", "lost"},
		{"gpu all=!16", "", "needs reset"},
		{"gpu util=!16 temp=!16", "", "needs reset"},
		{"gpu\ngpu all=!lost", "-i 1", "lost"},
	} {
		rig.Set(c.scenario)
		table, _, code := runGPU(t, rig, strings.Fields("--check "+c.flags)...)
		wantExit(t, code, 1)
		wantText(t, table, c.fault, "No GPU is free")
	}
}

func TestACheckThatCouldNotBeMadeDoesNotPass(t *testing.T) {
	rig := parallelRig(t)
	refusing := rigtest.Script(t, "nvidia-smi", `case $1 in *ecc*) exit 255;; esac; exec `+rigtest.Quote(rig.Path)+` "$@"`)
	_, stderr, code := runGPU(t, rig, "--nvidia-smi", refusing)
	wantExit(t, code, 0)
	wantText(t, stderr, "health could not be checked")
	_, _, code = runGPU(t, rig, "--nvidia-smi", refusing, "--check")
	wantExit(t, code, 3)
}

func TestBareGPUWithoutNvidiaSMI(t *testing.T) {
	t.Parallel()
	stdout, stderr, code := runGPU(t, nil)
	wantExit(t, code, 0)
	wantText(t, stdout, "Usage:")
	if stderr != "" {
		t.Errorf("it complains: %s", stderr)
	}
	for args, want := range map[string]int{"status": 3, "--check": 3, "--json": 3, "-w staus": 2, "-- python": 2, "-w --check": 2} {
		_, stderr, code := runGPU(t, nil, strings.Fields(args)...)
		wantExit(t, code, want)
		wantText(t, stderr, "hint: ")
	}
}

func TestStatusScreenFollowsTheMachine(t *testing.T) {
	rig := parallelRig(t)
	machine := "gpu util=90 gpm.1=99 gpm.2=90 gpm.5=80" + onCard(0, startJob(t).PID, 100, "sm=88") + onCard(0, startJob(t).PID, 4096)
	rig.Set(machine)
	c := openConsole(t, gpuCommand(t, rig, "-w"))
	c.press("", "No GPU is free")
	c.press("", "4G  idle ")
	rig.Set(strings.Replace(machine, "gpu ", "gpu ecc_uncorrected=1 ", 1))
	c.press("", "ECC errors")
	c.press("", "tensor")
	c.press(" ", "PAUSED")
	c.press("q", "\x1b[?1049l")
	c.wantExit(0)
	for _, call := range rig.Calls() {
		eventually(t, func() bool { return !rigtest.Alive(call.PID) })
	}
}

func TestUsersIdle(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		pid := func() int { return startJob(t).PID }
		rig := rigtest.New(t, version, "gpu util=6\ngpu\ngpu util=90\ngpu mig=1 util=!unsupported\nmig gpu=3 gi=1 ci=0\ngpu procs=!unsupported\ngpu handle=!lost"+
			onCard(0, pid(), 100, "sm=6")+onCard(0, pid(), 1024)+onCard(1, pid(), 2048)+onCard(2, pid(), 100)+onCard(3, pid(), 100, "gi=1 ci=0"))
		stdout, _, code := runGPU(t, rig, "users", "--idle", "--duration", "1s", "--json")
		wantExit(t, code, 0)
		var got []smi.Optional[bool]
		for _, p := range decodeJSON[statusJSON](t, stdout).Processes {
			got = append(got, p.Idle)
		}
		if want := []smi.Optional[bool]{smi.Some(false), smi.Some(true), smi.Some(true), {}, {}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		wantText(t, stdout, `"idle_gpu_memory_bytes": 3221225472`, `"utilization_pct": 6,`)
		if version == rigtest.Latest {
			table, _, _ := runGPU(t, rig, "users", "--idle", "--duration", "1s")
			wantText(t, table, "2 processes held 3.0 GiB", "on GPU 2: the card was busy", "on GPU 3: the driver gives no")
		}
	})
}

func TestLoggingGoesOnAfterAFailedSample(t *testing.T) {
	rig := parallelRig(t)
	log := filepath.Join(t.TempDir(), "usage.csv")
	logged := func(text string) func() bool {
		return func() bool {
			content, _ := os.ReadFile(log)
			return strings.Contains(string(content), text)
		}
	}
	rig.Set("gpu power=111")
	writer := rigtest.Start(t, gpuCommand(t, rig, "users", "--log", log, "--watch", "--duration", "1s", "--interval", "100ms"))
	eventually(t, logged(",111,"))
	rig.Set("system init=!nodriver")
	calls := len(rig.Calls())
	eventually(t, func() bool { return len(rig.Calls()) > calls+6 })
	rig.Set("gpu power=222")
	eventually(t, logged(",222,"))
	if err := syscall.Kill(writer.PID, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !rigtest.Alive(writer.PID) })
}

func TestUsersMachineFormsOfUnattributedMemoryAndALostCard(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu used=9000\ngpu mem=!lost\ngpu handle=!lost")
	csv, _, _ := runGPU(t, rig, "users", "--format", "csv")
	wantText(t, csv, "\n(unattributed),,0,,9437184000,\n")
	metrics, _, _ := runGPU(t, rig, "users", "--format", "prometheus")
	wantText(t, metrics, `gpu_readable{gpu="1",uuid="GPU-a0000001-1111-2222-3333-000000000001"} 0`, `gpu_readable{gpu="2",uuid=""} 0`)
}

func TestLostCardKeepsTheUUIDThatTheKernelRemembers(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu\ngpu handle=!lost\ngpu all=!lost")
	script := rigtest.Private(t, `mount -t tmpfs tmpfs /proc/driver
		for bus in 11 12; do
			mkdir -p /proc/driver/nvidia/gpus/0000:$bus:00.0
			printf 'GPU UUID: \t GPU-%s\n' $bus >/proc/driver/nvidia/gpus/0000:$bus:00.0/information
		done
		"$GPU" users --format prometheus`)
	metrics, _, code := runCommand(t, withGPU(t, rig, script))
	wantExit(t, code, 0)
	wantText(t, metrics, `gpu_readable{gpu="1",uuid="GPU-11"} 0`, `gpu_readable{gpu="2",uuid="GPU-12"} 0`)
}
