package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestMeasuredWorkloadsWithoutCounters(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("../../../shared/coarse.tsv")
	if err != nil {
		t.Skip("the table of measured workloads is not beside this checkout")
	}
	var (
		scenario string
		rows     [][]string
	)
	for line := range strings.Lines(string(table)) {
		if r := strings.Split(line, "\t"); len(r) > 6 && r[0] != "name" {
			rows = append(rows, r)
			scenario += fmt.Sprintf("gpu gpm=0 util=%s mem_util=%s power=%s power_limit=%s pcie_rx=%s000\n", r[1], r[2], r[3], r[4], r[5])
		}
	}
	for _, version := range []string{"470", rigtest.Latest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			b := runBound(t, rigtest.New(t, version, scenario), "--duration", "4s")
			if len(b.GPUs) != len(rows) || len(rows) < 13 {
				t.Fatalf("%d verdicts for %d rows", len(b.GPUs), len(rows))
			}
			for i, row := range rows {
				if g := b.GPUs[i]; g.Basis != "coarse" || !slices.Contains(strings.Split(row[6], "|"), g.Verdict) {
					t.Errorf("%s is %s on %s, want %s", row[0], g.Verdict, g.Basis, row[6])
				}
			}
		})
	}
}

func TestAPowerBrakeIsAFault(t *testing.T) {
	t.Parallel()
	const card = "gpu gpm=0 power_limit=450 max_clock=2520 "
	rig := rigtest.New(t, rigtest.Latest, "gpu\n"+
		card+"util=99 mem_util=20 power=150 clock=500 reasons=0x88\n"+
		card+"util=0 power=30 clock=210 reasons=0x4")
	b := runBound(t, rig, "1-2", "--duration", "4s", "--metrics", "2,8")
	if b.verdicts() != "1:busy/coarse 2:idle/coarse" || fmt.Sprint(b.GPUs[0].Flags, b.GPUs[1].Flags) != "[hardware_slowdown] []" {
		t.Errorf("%s, with the flags %v and %v", b.verdicts(), b.GPUs[0].Flags, b.GPUs[1].Flags)
	}
	wantText(t, b.GPUs[0].Advice+b.GPUs[0].Evidence, "a fault", "clock 500 of 2520 MHz")
}

// No driver that has the Grace link's ids is on the rig, so a script stands in for its dmon.
func TestTheGraceLinkCountsWhereTheDriverHasIt(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, rigtest.Latest, `gpu name="NVIDIA GH200 480GB" util=99 gpm.1=99 gpm.2=7`)
	newer := &rigtest.Rig{Path: rigtest.Script(t, "nvidia-smi", `case "$*" in
		*"-c 1") ;;
		*,100,101*) echo '# gpu a b c d e f g h i j k l m n'; while echo '0 99 7 1 0 0 0 0 0 0 0 0 0 9 90000'; do sleep 0.3; done ;;
		*) exec `+rig.Path+` "$@" ;;
		esac`)}
	for want, driver := range map[string]*rigtest.Rig{"0:underfilled/counters": rig, "0:communication/counters": newer} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			watchBound(t, driver)(func(b boundJSON) bool { return b.verdicts() == want })
		})
	}
}

// withoutCounters copies a dmon log with only the columns that every card has.
func withoutCounters(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	const plainColumns = 17
	var plain strings.Builder
	for line := range strings.Lines(string(text)) {
		fmt.Fprintln(&plain, strings.Join(strings.Fields(line)[:plainColumns], " "))
	}
	copied := filepath.Join(t.TempDir(), filepath.Base(path))
	rigtest.WriteFile(t, copied, plain.String(), 0o644)
	return copied
}

// A dmon log has no power limit, so the last two cannot be told from light work.
func TestARealCardWithoutItsCounters(t *testing.T) {
	t.Parallel()
	for log, want := range map[string]string{
		"idle_context": "idle", "tensor_bf16-gemm": "busy", "fp32_gemm": "busy", "fp64_gemm": "busy", "memory_add": "memory",
		"starved_tiny-kernels": "starved", "starved_slow-loader": "starved",
		"underfilled_spin": "unknown", "communication_host-copy": "unknown",
	} {
		if g := runBound(t, nil, withoutCounters(t, h200+log+".dmon.log")).GPUs[0]; g.Verdict != want || g.Basis != "coarse" {
			t.Errorf("%s: %s on %s, want %s", log, g.Verdict, g.Basis, want)
		}
	}
}
