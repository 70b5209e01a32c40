package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
