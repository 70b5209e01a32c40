package smilog

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestNewerForms(t *testing.T) {
	for _, tt := range []struct{ file, samples, warning string }{
		{"dcgmi.txt", "#0 used=4 util=0 power=60\n#1 used=1200 util=0 power=71.5\n#0 used=4 util=0 power=60\n" +
			"#1 used=30500 util=97 power=402.25 smutil=80.1 dram=41 pcitx=2\n#0 used=4 util=0 power=60 smutil=0 dram=0 pcitx=0\n" +
			"#1 used=30500 util=88 smutil=75 dram=40 pcitx=1", ""},
		{"wide.csv", "#0 +0 used=1200 util=0\n#1 +0 used=512 util=0\n#0 +5 used=30500 util=97\n#0 +10 used=30500 util=88\n#1 +10 used=512 util=3",
			`"gpu#_util" as utilization.gpu`},
		{"wandb.csv", "#0 +0 util=0\n#1 +0 util=2.5\n#0 +15 util=97\n#0 +30 util=88\n#1 +30 util=3", ""},
		{"labelled.out", "#0 used=1200 util=0\n#1 used=4 util=0\n#1 used=4 util=1\n#0 used=30500 util=97", ""},
	} {
		t.Run(tt.file, func(t *testing.T) { read(formFile(t, tt.file)).expect(t, tt.samples, tt.warning) })
	}
}

func TestCasesThatWereOnceMisread(t *testing.T) {
	const twoRanks = "#0 +0 used=30000 util=90\n#1 +0.3 used=2000 util=10\n"
	for _, tt := range []struct {
		file           string
		cards, samples int
		start, warning string
	}{
		{"srun-label.out", 2, 16, twoRanks, ""},
		{"mpirun-tag.out", 2, 16, twoRanks, ""},
		{"wide-with-host-memory.csv", 2, 16, "#0 +0 used=30000 util=90\n#1 +0 used=2000 util=10\n", "own column names"},
		{"tracker-export.csv", 1, 8, "#0 +0 util=80\n#0 +15 util=80\n", ""},
		{"memory-util-is-capacity.csv", 1, 10, "#0 +0 used=36000 total=40000 util=95\n", "share of memory in use"},
		{"power-in-milliwatts.csv", 1, 6, "#0 +0\n", "no card draws 7050 W"},
		{"instant-power.csv", 1, 6, "#0 +0 util=90 power=300\n", ""},
	} {
		got := read(formFile(t, "../cases/"+tt.file))
		if len(got.cards) != tt.cards || len(got.samples) != tt.samples || !strings.HasPrefix(got.String(), tt.start) {
			t.Errorf("%s: %d cards, %v:\n%s", tt.file, len(got.cards), got.err, got)
		}
		if !strings.Contains(got.warnings, tt.warning) || tt.warning == "" && got.warnings != "" {
			t.Errorf("%s: warnings %q, want %q", tt.file, got.warnings, tt.warning)
		}
	}
}

func TestLabels(t *testing.T) {
	const header, row = "index, utilization.gpu [%]", "0, %d %%"
	for format, second := range map[string]Card{
		"%d: ":                                {Rank: smi.Some(1)},
		"%3d: ":                               {Rank: smi.Some(1)},
		"[1,%d]<stdout>:":                     {Rank: smi.Some(1)},
		"[prterun-node7-4242@1,%d]<stdout>: ": {Rank: smi.Some(1)},
		"[%d]<stdout>:":                       {Rank: smi.Some(1)},
		"[%d] ":                               {Rank: smi.Some(1)},
		"[rank%d]:":                           {Rank: smi.Some(1)},
		"10.0.0.%d: ":                         {Identity: smi.Identity{Host: "10.0.0.1"}},
		"(Worker pid=12%d, ip=10.0.0.7) ":     {Identity: smi.Identity{Host: "Worker pid=121, ip=10.0.0.7"}},
		"[pod/train-%d/main] ":                {Identity: smi.Identity{Host: "train-1"}},
		"node0%d: ":                           {Identity: smi.Identity{Host: "node01"}},
	} {
		line := func(n int, text string) string { return fmt.Sprintf(format, n) + text + "\n" }
		rows := line(0, fmt.Sprintf(row, 90)) + line(1, fmt.Sprintf(row, 10)) + line(0, fmt.Sprintf(row, 80))
		second.Index = smi.Some(0)
		for _, headers := range []string{line(0, header) + line(1, header), line(0, header), header + "\n"} {
			got := read(headers + rows)
			got.expect(t, "#0 util=90\n#1 util=10\n#0 util=80", "")
			if got.cards[1] != second {
				t.Errorf("%s: card %+v, want %+v", format, got.cards[1], second)
			}
		}
	}
}

func TestEveryFormCanBeLabelled(t *testing.T) {
	for _, name := range formNames(t) {
		if name == "labelled.out" {
			continue
		}
		var twice strings.Builder
		for line := range strings.Lines(formFile(t, name)) {
			twice.WriteString("0: " + line + "1: " + line)
		}
		one, got := read(formFile(t, name)), read(twice.String())
		for rank := range 2 {
			var own result
			for i, card := range got.of {
				if got.cards[card].Rank == smi.Some(rank) {
					own.samples = append(own.samples, got.samples[i])
				}
			}
			own.of = one.of
			if len(own.samples) != len(one.samples) || own.String() != one.String() || len(got.cards) != 2*len(one.cards) {
				t.Errorf("%s, rank %d: %d cards, %v:\n%s", name, rank, len(got.cards), got.err, got)
			}
		}
	}
}

func TestOtherToolsAsTheyArrive(t *testing.T) {
	const mig = "# Entity  GRACT\n      Id\n" + "    GPU 0  0.400\n  GPU-I 3  0.800\n Switch 0  N/A\n"
	for _, tt := range []struct{ name, text, samples, warning string }{
		{"dcgmi with MIG", mig + mig, "#0\n#1\n#0 gract=40\n#1 gract=80", ""},
		{"dcgmi with stamps", "2025-03-14 09:00:00 #Entity  GPUTL\n2025-03-14 09:00:00 ID\n2025-03-14 09:00:00 GPU 0  5\n2025-03-14 09:00:02 GPU 0  6\n",
			"#0 +0 util=5\n#0 +2 util=6", ""},
		{"dcgmi, where an instance repeats its card's power", "#Entity  FBUSD  POWER\nGPU 0    30     300\nGPU-I 0  20     300\n",
			"#0 used=30 power=300\n#1 used=20", ""},
		{"dcgmi with a name", "#Entity  DVNAM                  GPUTL  POWER\nGPU 0    NVIDIA H100 80GB HBM3  90     300\n" +
			"GPU 0    NVIDIA H100 80GB HBM3         200\n", "#0 util=90 power=300\n#0 power=200", ""},
		{"dcgmi, cut off", "#Entity  GPUTL  POWER\nGPU 0    5      70.000\nGPU 0    6", "#0 util=5 power=70", "cut off"},
		{"dcgmi, overlong", "#Entity  GPUTL  FBUSD\nGPU 0    5      12...\n", "#0 util=5", ""},
		{"dcgmi and a job", "#Entity  GPUTL  POWER\nGPU 0    5      70\nGPU 0 has 80 GB free\n", "#0 util=5 power=70", ""},
		{"the W&B API", ",system.cpu,system.gpu.0.gpu,system.gpu.process.0.gpu,system.gpu.0.memoryAllocatedBytes,_runtime,_wandb\n" +
			"0,9,50,50,2147483648,10,True\n1,9,,,,12,True\n2,9,,60,1073741824.0,20,True\n",
			"#0 +0 used=2048 util=50 job=2048\n#0 +10 used=1024 util=60 job=1024", ""},
		{"W&B's counters", "_timestamp,system.gpu.0.smActive\n1741942800.5,55.5\n", "#0 +0 smutil=55.5", ""},
		{"two W&B runs", "Relative Time (Wall),a - system/gpu.0.gpu,b - system/gpu.0.gpu\n1,50,\n2,,60\n", "#0 +0 util=50\n#1 +1 util=60", "2 Weights & Biases runs"},
		{"W&B by step", "Step,a - system/gpu.0.gpu\n1,50\n", "#0 util=50", "no time column"},
		{"wide, with spaces", "Time,GPU 0 Util (%),GPU 1 Util (%)\n09:00:00,5,6\n", "#0 +0 util=5\n#1 +0 util=6", "own column names"},
		{"wide, number last", "ts,util_gpu0,util_gpu1,load1\n1741942800,5,6,0.5\n", "#0 +0 util=5\n#1 +0 util=6", "own column names"},
		{"wide, run together", "gpu_util_0,gpu_util_1,gpu1MemUsedMB\n5,6,700\n", "#0 util=5\n#1 used=700 util=6", "own column names"},
		{"hosts without digits", "alpha: index, power.draw\nbeta: index, power.draw\nalpha: 0, 70\nbeta: 0, 80\n", "#0 power=70\n#1 power=80", ""},
		{"a bar with a label", "timestamp, power.draw\nepoch1: 40%|##  | 4/10" + stamp(0) + ", 70\n", "#0 +0 power=70", "behind other text"},
		{"a busy memory controller", "gpu_util,mem_util,mem_used_mb,mem_total_mb\n95,40,36000,40000\n", "#0 used=36000 total=40000 util=95 memutil=40", "own column names"},
	} {
		t.Run(tt.name, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestAFileOfAnotherKindIsToldFromAnUnreadableLog(t *testing.T) {
	var archive strings.Builder
	log := formFile(t, "query.csv")
	packer := tar.NewWriter(&archive)
	err := packer.WriteHeader(&tar.Header{Name: "query.csv", Size: int64(len(log))})
	if err != nil {
		t.Fatal(err)
	}
	archive.WriteString(log)
	nvitop := "| NVITOP 1.3.2      Driver Version: 550.54 |\n" + "| 30%   45C    P2   70W / 300W |   900MiB / 24576MiB |     10%      Default |\n"
	for _, tt := range []struct {
		text, message string
		otherKind     bool
	}{
		{formFile(t, "../cases/not-a-gpu-log.txt"), "not a GPU log", true},
		{"step,loss\n1,0.5\n2,0.4\n", "not a GPU log", true},
		{"Dear colleague,\nthe GPU is yours.\n", "no samples", true},
		{"box  Fri Mar 14 09:00:00 2025  550.54\n[0] Tesla T4 | 36°C,  12 % |   800 / 15360 MB | ann(790M)\n", "gpustat", true},
		{"{\n\"query_time\": \"2025-03-14T09:00:00\",\n\"utilization.gpu\": 0,\n\"memory.used\": 4,\n", "gpustat", true},
		{nvitop, "nvitop", true},
		{"│ NVITOP 1.3.2      Driver Version: 550.54 │\n", "nvitop", true},
		{"metrics/timestamp,metrics/gpu:0/gpu_utilization (%)/mean\n1741942800,5\n", "nvitop", true},
		{"03-14-2025 09:00:00 RAM 855/7620MB (lfb 7x4MB) CPU [0%@729,1%@729] GR3D_FREQ 0% gpu@36.3C\n", "tegrastats", true},
		{archive.String(), "binary file", true},
		{gzipped(t, archive.String()), "binary file", true},
		{utf16Of(log, false), "save it as UTF-8", true},
		{formFile(t, "../cases/rows-per-container.csv"), "no fixed order", false},
		{formFile(t, "../cases/total-guessed-as-free.log"), `(5) "40960". In place of skip`, false},
		{"Step,a - system/gpu.0.memoryAllocated\n1,50\n", "memory allocated in bytes", false},
		{bestKnownHeader, "no samples", false},
		{"", "empty", false},
	} {
		got := read(tt.text)
		otherKind := IsNotALog(got.err)
		if !strings.Contains(got.message(), tt.message) || otherKind != tt.otherKind || strings.Contains(got.message(), "skip,memory.free") {
			t.Errorf("%.40q: %s (of another kind: %t), want %s", tt.text, got.message(), otherKind, tt.message)
		}
	}
}
