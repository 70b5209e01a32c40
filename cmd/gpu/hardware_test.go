package main_test

import (
	"slices"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const h200 = "../../testdata/hardware/h200-580.178.04/"

func TestVerdictsOnARealCard(t *testing.T) {
	t.Parallel()
	for log, want := range map[string]string{
		"idle_empty.dmon": "idle", "idle_context.dmon": "idle", "tensor_bf16-gemm.dmon": "tensor", "fp32_gemm.dmon": "fp32",
		"fp64_gemm.dmon": "tensor", "memory_add.dmon": "memory", "starved_tiny-kernels.dmon": "starved",
		"starved_slow-loader.dmon": "starved", "underfilled_spin.dmon": "underfilled",
		"communication_host-copy.dmon": "communication", "stalled_bursts.dmon": "tensor", "transformer.record": "mixed",
		"short-gemm.record": "tensor",
	} {
		g := runBound(t, nil, h200+log+".log").GPUs[0]
		if g.Verdict != want || g.Basis != "counters" || slices.Contains(g.Flags, "stalled") != (log == "stalled_bursts.dmon") {
			t.Errorf("%s: %s on %s with flags %v, want %s", log, g.Verdict, g.Basis, g.Flags, want)
		}
	}
}

func TestQueriesOfARealCard(t *testing.T) {
	t.Parallel()
	replay := &rigtest.Rig{Path: rigtest.Script(t, "nvidia-smi", `case "$*" in
		--query-gpu*) sed '1s/^/pci.bus_id, /; 2s/^/00000000:00:06.0, /' `+h200+`orphan.gpu.txt ;;
		--query-compute-apps*) cat `+h200+`orphan.apps.txt ;;
		"-q -d PIDS") cat `+h200+`orphan.pids.txt ;;
		esac`)}
	stdout, _, code := runGPU(t, replay, "users", "--json")
	wantExit(t, code, 0)
	wantText(t, stdout, `"pid": 1630`, `"gpu_memory_bytes": 1713373184`, `"unattributed_bytes": 9437184`, `"free": false`)
}
