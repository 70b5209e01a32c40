package main_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

type boundJSON struct {
	Schema   int
	Demo     bool
	Warnings []string
	GPUs     []struct {
		Index                  int
		Verdict, Basis, Advice string
		Flags, Missing         []string
		Metrics                map[string]smi.Optional[float64]
		Stale                  bool
		Label, Evidence        string
		MaxSpeedup             smi.Optional[float64] `json:"max_speedup"`
		Verdicts               []struct{ Verdict string }
	}
}

func (b boundJSON) verdicts() string {
	var all []string
	for _, g := range b.GPUs {
		all = append(all, fmt.Sprintf("%d:%s/%s", g.Index, g.Verdict, g.Basis))
	}
	return strings.Join(all, " ")
}

func runBound(t *testing.T, rig *rigtest.Rig, args ...string) boundJSON {
	t.Helper()
	stdout, _, code := runGPU(t, rig, append([]string{"bound", "--json"}, args...)...)
	wantExit(t, code, 0)
	return decodeJSON[boundJSON](t, stdout)
}

const tensorCard = "gpu util=99 gpm.1=99 gpm.2=95 gpm.5=80 gpm.10=30\n"

func TestBoundOnEachDriver(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		b := runBound(t, rigtest.New(t, version, strings.TrimSpace(tensorCard)+` reasons=0x24
gpu gpm=0 util=95 mem_util=80
gpu util=100
gpu handle=!lost
gpu dmon=0 util=20
gpu mig=1 util=!unsupported gpm=0`))
		want := "0:tensor/counters 1:memory/coarse 2:underfilled/coarse 4:starved/coarse 5:unknown/coarse"
		if version == "470" {
			want = strings.Replace(want, "tensor/counters", "underfilled/coarse", 1)
		} else if got := b.GPUs[0].Metrics["mmaact"]; got != smi.Some(80.0) {
			t.Errorf("tensor activity is %v, so a warm-up tick was counted", got)
		}
		if b.verdicts() != want || b.Schema != 1 || !slices.Equal(b.GPUs[0].Flags, []string{"power_cap", "thermal"}) {
			t.Errorf("got %s, want %s", b.verdicts(), want)
		}
		if len(b.Warnings) != 1 || !strings.Contains(b.Warnings[0], "GPU 3") || b.GPUs[2].Metrics["smutil"].Known {
			t.Errorf("warnings %q; counters stuck at 0 read %v", b.Warnings, b.GPUs[2].Metrics["smutil"])
		}
	})
}

func TestBoundWithFewerMetrics(t *testing.T) {
	t.Parallel()
	b := runBound(t, rigtest.New(t, "550", tensorCard+"gpu util=99 gpm.1=99 gpm.2=99 gpm.11=90"), "--metrics", "2,3,5,10,12")
	if b.verdicts() != "0:tensor/counters 1:unknown/counters" {
		t.Errorf("an FP64 job whose pipe was not measured: %s", b.verdicts())
	}
	wantText(t, b.GPUs[1].Advice, "FP64 (11)")
}

func TestPublishedWorkloads(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("../../../shared/workloads.tsv")
	if err != nil {
		t.Skip("the table of published counter values is not beside this checkout")
	}
	var (
		scenario string
		rows     [][]string
	)
	for line := range strings.Lines(strings.ReplaceAll(string(table), "~", "")) {
		if r := strings.Split(line, "\t"); len(r) > 10 && r[0] != "name" {
			rows = append(rows, r)
			scenario += fmt.Sprintf("gpu util=%[1]s gpm.1=%[1]s gpm.2=%s gpm.5=%s gpm.10=%s gpm.11=%s gpm.12=%s gpm.21=%s gpm.60=%s power=%s\n",
				r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9])
		}
	}
	b := runBound(t, rigtest.New(t, "550", scenario))
	if len(b.GPUs) != len(rows) || len(rows) < 11 {
		t.Fatalf("%d verdicts for %d rows", len(b.GPUs), len(rows))
	}
	for i, row := range rows {
		if g := b.GPUs[i]; g.Basis != "counters" || !slices.Contains(strings.Split(row[10], "|"), g.Verdict) {
			t.Errorf("%s is %s on %s, want %s", row[0], g.Verdict, g.Basis, row[10])
		}
	}
}

// watchBound returns a function that reads JSON lines until one satisfies a condition.
func watchBound(t *testing.T, rig *rigtest.Rig, args ...string) func(until func(boundJSON) bool) {
	t.Helper()
	cmd := gpuCommand(t, rig, append([]string{"bound", "--watch", "--json"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	return func(until func(boundJSON) bool) {
		t.Helper()
		for n := 0; n < 40 && lines.Scan(); n++ {
			if until(decodeJSON[boundJSON](t, lines.Text())) {
				return
			}
		}
		t.Fatalf("the watch never got there; its last line was %s", lines.Text())
	}
}

func TestWatchShowsSilenceAsStaleAndRecovers(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, "550", tensorCard)
	read := watchBound(t, rig, "--timeout", "3s")
	isTensor := func(b boundJSON) bool { return b.verdicts() == "0:tensor/counters" }
	read(func(b boundJSON) bool {
		if !isTensor(b) && b.GPUs[0].Verdict != "unknown" {
			t.Errorf("while warming up: %s", b.verdicts())
		}
		return isTensor(b)
	})
	if calls := rig.Calls(); len(calls) != 4 {
		t.Errorf("want one query and three streams, got %v", calls)
	}
	rig.Set("gpu delay_ms=600000")
	read(func(b boundJSON) bool {
		return b.GPUs[0].Stale && b.GPUs[0].Verdict == "unknown" && len(b.Warnings) > 0
	})
	rig.Set(tensorCard)
	read(isTensor)
}

func TestASlowNodeIsNotStale(t *testing.T) {
	t.Parallel()
	rounds := 0
	watchBound(t, rigtest.New(t, "550", "gpu delay_ms=3200 "+tensorCard[len("gpu "):]))(func(b boundJSON) bool {
		rounds++
		if b.GPUs[0].Stale {
			t.Errorf("round %d is stale", rounds)
		}
		return rounds == 3
	})
}

func TestPrometheusTextPassesPromtool(t *testing.T) {
	t.Parallel()
	for command, sample := range map[string]string{
		"users": `gpu_user_memory_bytes{user="alice",gpu="2"} 69793218560`,
		"bound": `verdict="starved",basis="counters"} 1`,
	} {
		stdout, _, code := runGPU(t, nil, "--demo", command, "--format", "prometheus")
		wantExit(t, code, 0)
		wantText(t, stdout, sample)
		check := exec.Command(needProgram(t, "promtool"), "check", "metrics")
		check.Stdin = strings.NewReader(stdout)
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
}

// needProgram skips a test for want of a program, except in CI, which installs them all.
func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "" && os.Getenv("GPU_RIG") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs %s", name)
	}
	return path
}
