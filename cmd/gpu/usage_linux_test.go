package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// usageJSON is what scripts read from `gpu usage`.
type usageJSON struct {
	Warnings []string
	Users    []struct {
		Hours     float64 `json:"gpu_hours"`
		IdleHours float64 `json:"idle_gpu_hours"`
	}
	FreeHours       float64 `json:"free_gpu_hours"`
	UnobservedHours float64 `json:"unobserved_gpu_hours"`
	Idle            []struct{ PID int }
	Current         bool
}

func TestUsageOfWhatWasLogged(t *testing.T) {
	rig := parallelRig(t)
	sleeper := startJob(t).PID
	rig.Set("gpu util=90\ngpu\ngpu\ngpu handle=!lost" + onCard(0, startJob(t).PID, 2048, "sm=90") + onCard(1, sleeper, 1024))
	log := filepath.Join(t.TempDir(), "usage.csv")
	for range 2 {
		stdout, stderr, code := runGPU(t, rig, "users", "--log", log, "--duration", "1s")
		wantExit(t, code, 0)
		if stdout+stderr != "" {
			t.Errorf("cron would mail %q", stdout+stderr)
		}
	}
	stdout, _, code := runGPU(t, nil, "usage", log, "--json")
	wantExit(t, code, 0)
	r := decodeJSON[usageJSON](t, stdout)
	if len(r.Users) != 1 || len(r.Idle) != 1 || r.Idle[0].PID != sleeper || !r.Current {
		t.Fatalf("got %+v", r)
	}
	// Each of the four cards has the same time: one worked, one was idle, one free and one lost.
	cardHours := r.FreeHours
	if cardHours == 0 || r.Users[0].IdleHours != cardHours || r.UnobservedHours != cardHours || r.Users[0].Hours < 1.99*cardHours {
		t.Errorf("got %+v", r)
	}
}

func TestFullDiskCostsOneSample(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "usage.csv")
	const earlier = "time,host,gpu,uuid,card_utilization_pct,card_power_w,pid,user,uid,program,memory_mib,utilization_pct\n" +
		"2026-03-02T10:00:00Z,demo,0,,0,60,,,,,,\n"
	if err := os.WriteFile(log, []byte(earlier), 0o666); err != nil {
		t.Fatal(err)
	}
	args := []string{"--demo", "users", "--log", log, "--duration", "1s"}

	// A limit of one block on the size of files stops the write in the middle, as a full disk does.
	limited := gpuCommand(t, nil, args...)
	limited.Path = "/bin/sh"
	limited.Args = append([]string{"sh", "-c", `ulimit -f 1; exec "$@"`, "sh"}, limited.Args...)
	_, stderr, code := runCommand(t, limited)
	wantExit(t, code, 1)
	wantText(t, stderr, "cannot write the usage log", "file too large")
	if text, _ := os.ReadFile(log); string(text) != earlier {
		t.Fatalf("the log holds:\n%s", text)
	}

	_, _, code = runGPU(t, nil, args...)
	wantExit(t, code, 0)
	stdout, _, code := runGPU(t, nil, "usage", log, "--json")
	wantExit(t, code, 0)
	if r := decodeJSON[usageJSON](t, stdout); len(r.Warnings) > 0 || !strings.Contains(stdout, "ipykernel_launcher") {
		t.Errorf("got %+v", r)
	}
}

func TestAReadersLockStopsNoWriter(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "usage.csv")
	reader, err := os.OpenFile(log, os.O_RDONLY|os.O_CREATE, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := syscall.Flock(int(reader.Fd()), syscall.LOCK_SH); err != nil {
		t.Fatal(err)
	}
	writer := rigtest.Start(t, gpuCommand(t, nil, "--demo", "users", "--log", log, "--duration", "1s", "--watch", "--interval", "1s"))
	eventually(t, func() bool { return strings.Contains(contents(log), "alice") })
	if err := syscall.Kill(writer.PID, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !rigtest.Alive(writer.PID) })
}

func TestLogsGetAProgramsNameAndNoMore(t *testing.T) {
	rig, dir := parallelRig(t), t.TempDir()
	titled := rigtest.StartJob(t, `exec bash -c 'exec -a "ray::Worker(token=SECRET)" sleep 60'`)
	eventually(t, func() bool { return strings.HasPrefix(contents(fmt.Sprintf("/proc/%d/cmdline", titled.PID)), "ray") })
	rig.Set("gpu" + onCard(0, titled.PID, 1000))
	runGPU(t, rig, "users", "--log", dir+"/usage.csv", "--duration", "1s")
	wantText(t, contents(dir+"/usage.csv"), ",ray,1000,")
	runGPU(t, rig, "record", "-o", dir+"/run.log", "--", "env", "TOKEN=SECRET", "sh", rigtest.Script(t, "train.sh", ":"), "SECRET")
	wantText(t, contents(dir+"/run.log"), "# program: train.sh\n")
}
