package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestASickCardFailsTheCheckAndIsNotOffered(t *testing.T) {
	rig := parallelRig(t)
	// Its answers name no fabric, so the first card's is put in.
	noFabric := rigtest.Script(t, "nvidia-smi", `case $1 in
		*fabric.state*) `+rigtest.Quote(rig.Path)+` "$@" | awk -F', ' -v OFS=', ' '
			NR == 1 { for (i = 1; i <= NF; i++) if ($i == "fabric.state") c = i }
			NR == 2 { $c = "state  In Progress" } 1' ;;
		*) exec `+rigtest.Quote(rig.Path)+` "$@" ;;
		esac`)
	for _, c := range []struct{ card, program, fault string }{
		{"util=!unknown temp=!unknown", rig.Path, "GPU 0: readings fail\n"},
		{"", noFabric, "GPU 0: fabric not ready\n"},
	} {
		rig.Set("gpu " + c.card + "\ngpu uuid=GPU-usable")
		table, stderr, code := runGPU(t, rig, "--nvidia-smi", c.program, "--check")
		wantExit(t, code, 1)
		wantText(t, table, "Free: GPU 1\n")
		wantText(t, stderr, c.fault)
		report, _, _ := runGPU(t, rig, "--nvidia-smi", c.program, "free", "--json")
		if gpus := decodeJSON[statusJSON](t, report).GPUs; gpus[0].Free || !gpus[1].Free {
			t.Errorf("got %+v", gpus)
		}
	}
}

func TestMetricsWhenEveryCardIsLost(t *testing.T) {
	rig := parallelRig(t)
	for _, c := range []struct{ scenario, flags string }{
		{"gpu handle=!lost", ""},
		{"gpu all=!lost", ""},
		{"gpu all=!16\ngpu handle=!unknown", ""},
		{"gpu handle=!lost\ngpu", "-i 0"},
	} {
		rig.Set(c.scenario)
		for _, command := range []string{"users", "users --idle --children", "bound"} {
			metrics, _, code := runGPU(t, rig, strings.Fields(command+" --format prometheus "+c.flags)...)
			wantExit(t, code, 0)
			if command != "bound" {
				wantText(t, metrics, `gpu_readable{gpu="0",uuid=""} 0`)
			}
		}
		_, _, code := runGPU(t, rig, strings.Fields("users "+c.flags)...)
		wantExit(t, code, 3)
	}
}

func TestNoCommandBelievesPowerFarAboveTheLimit(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu power=591.5 power_limit=150")
	status, _, _ := runGPU(t, rig, "--json")
	wantText(t, status, `"power_w": null`, `"power_limit_w": 150`)
	for _, command := range []string{"users --duration 1s --log", "record --duration 2s -o"} {
		path := filepath.Join(t.TempDir(), "log")
		runGPU(t, rig, append(strings.Fields(command), path)...)
		log, _ := os.ReadFile(path)
		if !strings.Contains(string(log), "GPU-a") || strings.Contains(string(log), "591.5") {
			t.Errorf("%s wrote:\n%s", command, log)
		}
	}
}

func TestStatusNamesAClockThatASettingHoldsDown(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu util=100 clock=345 max_clock=1980 reasons=2\ngpu util=0 clock=345 max_clock=1980 reasons=2")
	table, _, code := runGPU(t, rig, "--check")
	wantExit(t, code, 0)
	wantText(t, table, "clock of GPU 0 to 345 of 1980 MHz")
}

func TestANamedNvidiaSMIMustExist(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"", "status", "record -o " + filepath.Join(t.TempDir(), "log") + " -- echo started"} {
		stdout, stderr, code := runGPU(t, nil, strings.Fields("--nvidia-smi /no/such "+command)...)
		wantExit(t, code, 3)
		wantText(t, stderr, "/no/such")
		if stdout != "" {
			t.Errorf("%q printed %s", command, stdout)
		}
	}
}
