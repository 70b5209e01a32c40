package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestVerdictsOfRealRuns(t *testing.T) {
	t.Parallel()
	const corpus = "../../../shared/corpus/"
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("the recorded runs are not beside this checkout")
	}
	for log, want := range map[string]struct {
		verdict                   string
		leastSpeedup, mostSpeedup float64
	}{
		"runs/grad-accum.csv":           {"tensor", 1, 1.1},
		"runs/speculative-decoding.csv": {"starved", 1.35, 1.65},
		"runs/pipeline-node0.csv":       {"communication", 1, 1.1},
		"runs/pipeline-node1.csv":       {"communication", 1, 1.1},
		"runs/loaded-and-idle.csv":      {"idle", 0, 0},
	} {
		for _, g := range runBound(t, nil, corpus+log).GPUs {
			if speedup := g.MaxSpeedup.Value; g.Verdict != want.verdict || speedup < want.leastSpeedup || speedup > want.mostSpeedup {
				t.Errorf("%s, %s: %s and %v times faster at most, want %+v", log, g.Label, g.Verdict, speedup, want)
			}
		}
	}
}

func TestStartsAndStopsOfARealCardGiveNoVerdict(t *testing.T) {
	t.Parallel()
	for _, log := range []string{"transformer.record", "short-gemm.record", "stalled_bursts.dmon"} {
		g := runBound(t, nil, h200+log+".log").GPUs[0]
		for _, share := range g.Verdicts {
			if share.Verdict != g.Verdict && share.Verdict != "idle" {
				t.Errorf("%s is %s, and also %s", log, g.Verdict, share.Verdict)
			}
		}
	}
	healthy := runBound(t, nil, h200+"transformer.record.log").GPUs[0]
	wantText(t, healthy.Advice, "healthy", "the host has nothing to give", "could still help")
}

func TestADemoLogIsLabelledAndAReplayKeepsWarnings(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "demo.log")
	_, _, code := runGPU(t, nil, "--demo", "record", "--duration", "1s", "-o", log)
	wantExit(t, code, 0)
	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	rigtest.WriteFile(t, log, string(text)+"2026/01/05 10:0", 0o644)

	for _, args := range [][]string{{"bound", "--json", log}, {"bound", "--json", "--watch", log}} {
		stdout, stderr, code := runGPU(t, nil, args...)
		wantExit(t, code, 0)
		wantText(t, stderr, "from the demo", "warning: "+log)
		if slices.Contains(args, "--watch") {
			lines := strings.Split(strings.TrimSpace(stdout), "\n")
			stdout = lines[len(lines)-1]
		}
		if b := decodeJSON[boundJSON](t, stdout); !b.Demo || len(b.Warnings) == 0 {
			t.Errorf("%v: demo is %v, with the warnings %q", args, b.Demo, b.Warnings)
		}
	}
}

func TestANumberIsACardUnlessAFileHasThatName(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rigtest.WriteFile(t, filepath.Join(dir, "3"), "index, utilization.gpu [%]\n0, 0 %\n1, 40 %\n", 0o644)
	cmd := gpuCommand(t, nil, "bound", "--json", "3", "1")
	cmd.Dir = dir
	stdout, _, code := runCommand(t, cmd)
	wantExit(t, code, 0)
	if got := decodeJSON[boundJSON](t, stdout).verdicts(); got != "1:starved/coarse" {
		t.Errorf("card 1 of the file 3 is %s", got)
	}
}
