package smilog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestNumbersInColumnNames(t *testing.T) {
	for _, tt := range []struct{ text, samples, warning string }{
		{"gpu_util,gpu2_util\n90,10\n", "#0 util=90", `not read: "gpu2_util"`},
		{"gpu_util,gpu_util_95,gpu_temp_1\n50,90,60\n", "#0 util=50", `not read: "gpu_util_95"`},
		{"gpu_util,gpu_mem_mb,gpu_util_5\n90,3000,70\n", "#0 used=3000 util=90", `not read: "gpu_util_5"`},
		{"gpu_power_w,gpu_util_1,gpu_util_5,gpu_util_15\n70,1,2,3\n", "#0 power=70", `not read: "gpu_util_1" "gpu_util_5" "gpu_util_15"`},
		{"gpu_util_4,gpu_util_5\n90,10\n", "#0 util=90\n#1 util=10", "own column names"},
		{"gpu3_util\n90\n", "#0 util=90", "own column names"},
		{"gpu1_util,gpu2_util,gpu_util\n90,10,50\n", "#0 util=90\n#1 util=10", `not read: "gpu_util"`},
		{"time,util0,mem0,util1,mem1\n09:00:00,90,3000,10,2000\n", "#0 +0 used=3000 util=90\n#1 +0 used=2000 util=10", "own column names"},
		{"gpu0_used,gpu0_power_w\n30000,70\n", "#0 power=70", "no percentages"},
		{"gpu0_usage,gpu1_usage\n90,10\n", "#0 util=90\n#1 util=10", "as utilization.gpu"},
	} {
		t.Run(tt.text, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestWhatAColumnHolds(t *testing.T) {
	for _, tt := range []struct{ text, samples, warning string }{
		{"gpu_memory_mb,gpu_memory_used_mb\n81920,3000\n", "#0 used=3000", `"gpu_memory_mb" is not read`},
		{"index,time,gpu_util\n0,09:00:00,90\n1,09:00:05,80\n", "#0 +0 util=90\n#0 +5 util=80", "own column names"},
		{"index,time,gpu_util\n0,09:00:00,90\n1,09:00:00,10\n", "#0 +0 util=90\n#1 +0 util=10", "own column names"},
		{"index, memory.used, index, memory.used\n0, 5, 0, 5\n", "#0 used=5", "repeats the name"},
		{"index,gpu_id,gpu_util\n0,0,90\n0,1,10\n1,0,80\n", "#0 util=90\n#1 util=10\n#0 util=80", "own column names"},
		{"index, index, power.draw\n0, 0, 70\n10001, 0, 80\n", "#0 power=70\n#0 power=80", ""},
		{"gpu,index,utilization.gpu\n0, 0, 90\n1, 0, 10\n0, 0, 80\n", "#0 util=90\n#1 util=10\n#0 util=80", `not read: "index"`},
		{"gpu,index,utilization.gpu\n0, 0, 90\n0, 1, 10\n0, 0, 80\n", "#0 util=90\n#1 util=10\n#0 util=80", `not read: "gpu"`},
		{"Relative_Time_s,GPU_Utilization_%\n0.00,24\n0.50,22\n", "#0 +0 util=24\n#0 +0.5 util=22", `"Relative_Time_s" as timestamp`},
		{"uptime,gpu_util\n0.00,24\n0.50,22\n", "#0 util=24\n#0 util=22", `not read: "uptime"`},
		{"Zeit (s), utilization.gpu [%], pstate, fan.speed [%]\n1, 24 %, P0, 30 %\n", "#0 util=24", `not read: "Zeit (s)"`},
		{"power.draw [W];power.limit [W];utilization.gpu [%]\n591,5;150;0\n", "#0 util=0 limit=150", ""},
		{"pod,gpu,gpu_util\na,0,90\nb,0,10\n", "#0 util=90\n#1 util=10", `"pod" as host`},
		{"rank,gpu,gpu_util\n0,0,90\n1,0,10\n", "#0 util=90\n#0 util=10", `not read: "rank"`},
		{"date,time,gpu_util\n20260302,105959,90\n20260302,110004,80\n", "#0 +0 util=90\n#0 +5 util=80", "own column names"},
		{"gpu_util,gpu_util\n90,10\n", "#0 util=90", "repeats the name"},
	} {
		t.Run(tt.text, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestHeadersThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"index, utilization.gpu [%],index, utilization.gpu [%]\n0, 90 %,1, 10 %\n": "side by side",
		"time,gpu_util,gpu_mem_mb,gpu_util,gpu_mem_mb\n09:00:00,90,300,10,200\n":   "side by side",
		"time,gpu0,gpu1\n09:00:00,90,10\n":                                         "no name in the header",
		"time,core0_util,core1_util\n09:00:00,90,10\n":                             "not a GPU log",
		"time,load1,load5,load15\n09:00:00,3,2,1\n":                                "not a GPU log",
	} {
		if got := read(text).message(); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	if got := read("0,90,1,10\n", "index", "utilization.gpu", "index", "utilization.gpu").message(); !strings.Contains(got, "index twice") {
		t.Errorf("--fields: got %s", got)
	}
}

func TestMemoryThatOutgrowsItsUnitIsNoReading(t *testing.T) {
	got := read("gpu_util,gpu_mem\n" + strings.Repeat("0,4096\n", 2*sampleLines) + "90,30720000\n")
	if !strings.HasSuffix(got.String(), "#0 used=4096 util=0") || !strings.Contains(got.warnings, "(line 4002)") {
		t.Errorf("%d samples, %v, %q", len(got.samples), got.err, got.warnings)
	}
}

func TestNodesAndRunsOfWeightsAndBiases(t *testing.T) {
	for header, want := range map[string][]string{
		"system.gpu.0.gpu,system.gpu.0.gpu/l:b,system.gpu.0.gpu/l:b__MIN":          {" 90", "b 10"},
		"a - system/gpu.0.gpu/l:n0,a - system/gpu.0.gpu/l:n1,b - system/gpu.0.gpu": {"a/n0 90", "a/n1 10", "b 20"},
		"a - system/gpu.0.gpu,a - system/gpu.0.gpu,a - system/gpu.0.gpu":           {"a 90", "a (2) 10", "a (3) 20"},
	} {
		got := read("_runtime," + header + "\n0,90,10,20\n")
		var cards []string
		for i, card := range got.of {
			cards = append(cards, fmt.Sprint(got.cards[card].Host, " ", strings.TrimPrefix(readings(&got.samples[i]), " util=")))
		}
		if !slices.Equal(cards, want) {
			t.Errorf("%s: got %q, want %q", header, cards, want)
		}
	}
}

func TestSpacesPartCellsAsCommasDo(t *testing.T) {
	for _, commas := range []string{
		"timestamp,dev_uuid,dev_util_pc,dev_mem_used_mb\n2026-03-02T10:00:00Z,GPU-a,99,1100\n2026-03-02T10:00:01Z,GPU-b,98,1100\n",
		"Time(s),CPU(%),GPU(%)\n0,46.6,42\n1,13.9,36\n",
		"Time (s),GPU (%),Power (W)\n0,42,70.5\n1,36,80\n",
		"time,gpu_util\n2026-03-02 10:00:00,42\n2026-03-02 10:00:01,36\n",
		"timestamp,index,utilization.gpu [%],memory.used [MiB]\n" + stamp(0) + ",0,90 %,5 MiB\n" + stamp(1) + ",1,10 %,6 MiB\n",
		"time,gpu0_util,gpu1_util\n2026-03-02 10:00:00,42,1\n2026-03-02 10:00:01,36,2\n",
	} {
		want := read(commas)
		if want.err != nil || want.samples[0].Time.IsZero() {
			t.Fatalf("%q: %v\n%s", commas, want.err, want)
		}
		header, rows, _ := strings.Cut(commas, "\n")
		for _, text := range []string{
			strings.ReplaceAll(commas, ",", " "),
			strings.ReplaceAll(commas, ",", "   "),
			strings.ReplaceAll(strings.Replace(header, ",", "\t", 1), ",", " ") + "\n" + strings.ReplaceAll(rows, ",", "\t"),
		} {
			if got := read(text); got.String() != want.String() || !slices.Equal(got.cards, want.cards) {
				t.Errorf("%q: %v\n%s\nwant\n%s", text, got.err, got, want)
			}
		}
	}
}

func TestCountersAndCardsOfWeightsAndBiases(t *testing.T) {
	for _, tt := range []struct{ name, metrics, rows, samples, warning string }{
		{"DCGM's ratios", "0.memoryUsed/l:a,0.smActive/l:a", "0,60000,0.93\n", "#0 +0 used=60000 smutil=93", "fractions of 1"},
		{"a percentage among them", "0.smActive,0.dramActive", "0,0.5,0.5\n1,55,0.5\n", "#0 +0 smutil=0.5 dram=0.5\n#0 +1 smutil=55 dram=0.5", ""},
		{"W&B's own, of an idle card", "0.memoryAllocatedBytes,0.smActive", "0,1048576,0.5\n", "#0 +0 used=1 smutil=0.5", ""},
		{"each node by itself", "0.smActive/l:a,0.smActive/l:b", "0,0.5,50\n", "#0 +0 smutil=50\n#1 +0 smutil=50", "fractions of 1"},
		{"the run's own card", "0.gpu,1.gpu,1.memoryAllocatedBytes,process.1.gpu", "0,11,0,0,\n1,12,96,2097152,96\n2,13,97,,97\n",
			"#0 +0 util=11 job=0\n#1 +0 used=0 util=0 job=0\n#0 +1 util=12 job=0\n#1 +1 used=2 util=96 job=2\n#0 +2 util=13 job=0\n#1 +2 util=97 job=1", ""},
		{"marked by a metric that is not read", "0.gpu,1.gpu,process.1.powerPercent", "0,11,96,80\n", "#0 +0 util=11 job=0\n#1 +0 util=96 job=1", ""},
		{"a node that does not say", "0.gpu,process.0.gpu,0.gpu/l:b", "0,90,90,80\n", "#0 +0 util=90 job=1\n#1 +0 util=80", ""},
	} {
		header := "_runtime,system.gpu." + strings.ReplaceAll(tt.metrics, ",", ",system.gpu.")
		t.Run(tt.name, func(t *testing.T) { read(header+"\n"+tt.rows).expect(t, tt.samples, tt.warning) })
	}
}
