package smilog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gpu-toolbox/gpu/smi/lines"
)

func formFile(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("../../testdata/forms", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

const formSamples = "#0 +0 used=1200 free=79800 util=0\n#0 +5 used=30500 free=50500 util=97\n#0 +10 used=30500 free=50500 util=88"

func TestForms(t *testing.T) {
	for _, tt := range []struct{ file, samples, warning string }{
		{"query.csv", formSamples, ""},
		{"no-header.csv", formSamples, "no header: read as timestamp, memory.used, memory.free, utilization.gpu"},
		{"query-nounits.csv", "#0 +0 used=1200 util=0 power=71.5\n#1 +0.001 used=4 util=0\n#0 +5 used=30500 util=97 power=402.25\n" +
			"#1 +5.001 used=4 util=0\n#0 +10 used=30500 util=88 power=390\n#1 +10.001 used=4 util=0", ""},
		{"rhythm.csv", "#0 +0 used=1200 free=79800 util=0\n#1 +0.003 used=4 free=80996 util=0\n#0 +5 used=30500 free=50500 util=97\n" +
			"#1 +5.003 used=4 free=80996 util=0\n#0 +10 used=30500 free=50500 util=88\n#1 +10.003 used=4 free=80996 util=0", "2 GPUs apart by the rhythm"},
		{"blocks.log", "#0 used=1200 util=0\n#1 used=4 util=0\n#0 used=30500 util=97\n#1 used=4 util=0\n#0 used=30500 util=88\n#1 used=4 util=0", "by the blocks"},
		{"wrapper.csv", "#0 +0 used=1200 util=0\n#0 +5 used=30500 util=97\n#0 +10 used=30500 util=88", `"vram_used_mb" as memory.used [MiB]`},
		{"spreadsheet.csv", "#0 +0 used=1200 util=0 power=71.5\n#0 +5 used=30500 util=97 power=402.25\n#0 +10 used=30500 util=88 power=390", ""},
		{"dmon.log", "#0 +0 used=1200 util=0 power=71\n#0 +5 used=30500 util=97 power=402\n#0 +10 used=30500 util=88 power=390 smutil=80 dram=41", ""},
		{"dmon.csv", "#0 +0 used=1200 util=0 power=71\n#0 +5 used=30500 util=97 power=402\n#0 +10 used=30500 util=88 power=390", ""},
		{"table.log", "#0 +0 used=1200 total=40960 util=0 power=71 limit=400 temp=64\n#0 +5 used=30500 total=40960 util=97 power=402 limit=400 temp=64\n" +
			"#0 +10 used=30500 total=40960 util=88 power=390 limit=400 temp=64", ""},
	} {
		t.Run(tt.file, func(t *testing.T) { read(formFile(t, tt.file)).expect(t, tt.samples, tt.warning) })
	}
}

func TestLogsAsTheyArrive(t *testing.T) {
	const header = "timestamp, memory.used [MiB], utilization.gpu [%]\n"
	a, b := stamp(0)+", 10 MiB, 1 %\n", stamp(1000)+", 20 MiB, 2 %\n"
	const first, both = "#0 +0 used=10 util=1", "#0 +0 used=10 util=1\n#0 +1 used=20 util=2"
	const bare = "memory.used [MiB], utilization.gpu [%]\n"
	table := formFile(t, "table.log")
	oneTable := table[:len(table)/3]
	for _, tt := range []struct{ name, text, samples, warning string }{
		{"job output", "nohup: ignoring input\n" + header + a + "Epoch 1, loss 0.3, gpu memory low\n2025-03-14 09:00:00,123 INFO saved\n" + b, both, ""},
		{"the job's own CSV", header + a + "epoch,gpu_mem,loss\n1,4000,0.25\n" + b, both, "skipped 1 line that looked like data (line 4)"},
		{"an echoed command", header + a + "+ nvidia-smi --query-gpu=index,memory.free,power.draw --format=csv\n" + b, both, ""},
		{"a sentence that names fields", header + a + "Now logging timestamp, memory.free, power.draw, and more to the same file\n" + b, both, ""},
		{"an inventory", header + a + "name, memory.total [MiB]\nNVIDIA H100, 81559 MiB\n" + b, both, "skipped 1 line"},
		{"an inventory of the same width", "name, memory.used\nT4, 5\nname, memory.total\nT4, 15360\n", "#0 used=5", ""},
		{"a changed header", header + a + "utilization.gpu [%], timestamp, memory.used [MiB]\n2 %, " + stamp(1000) + ", 20 MiB\n", both, ""},
		{"a stamp on every line", "1741942800, " + bare + "1741942800, 10 MiB, 1 %\n1741942801, 20 MiB, 2 %\n", both, ""},
		{"a stamp on every line of dmon", "09:00:00 # gpu fb sm\n09:00:00 # Idx MB %\n09:00:00 0 10 1\n09:00:01 0 20 2\n", both, ""},
		{"a table without its top", oneTable[strings.Index(oneTable, "| N/A"):] + oneTable, "#0 +0 used=1200 total=40960 util=0 power=71 limit=400 temp=64", "cut off (line 1)"},
		{"a commented header", "# " + header + a + b, both, ""},
		{"a progress bar", header + a + " 40%|####  | 4/10 [00:01<00:02, 3.1it/s]\r 50%|#####  | 5/10" + b, both, "1 row was read from behind other text (line 3)"},
		{"a progress bar, no time", bare + "10 MiB, 1 %\n4/10 [00:01<00:02, 3.1it/s]20 MiB, 2 %\n", "#0 used=10 util=1\n#0 used=20 util=2", "behind other text"},
		{"colour", header + "\x1b[32m" + a + "\x1b[0m" + b, both, ""},
		{"a hole", header + a + "\x00\x00\x00\x00" + b, both, "a hole of NUL bytes, so rows may be missing (line 3)"},
		{"a hole at the start", strings.Repeat("\x00", 3*lines.BlockSize) + header + a + b, both, "NUL bytes"},
		{"a hole in a row", header + a + stamp(500) + ", 15 MiB, 9\x00\x00\x00" + b, both, "skipped 1 line that is cut off (line 3)"},
		{"no last line end", header + a + strings.TrimSpace(b), both, ""},
		{"cut in the timestamp", header + a + b[:9], first, "cut off (line 3)"},
		{"cut in the last number", header + a + strings.TrimSuffix(b, " %\n"), first, "cut off (line 3)"},
		{"cut after a comma", header + a + strings.TrimSuffix(b, "2 %\n"), first, "cut off"},
		{"cut without units", bare + "10, 98\n20, 9", "#0 used=10 util=98", "cut off"},
		{"short but whole", bare + "10, 100\n20, 95", "#0 used=10 util=100\n#0 used=20 util=95", ""},
		{"cut in a UUID", "memory.used [MiB], uuid\n1 MiB, GPU-aaaa\n2 MiB, GPU-bb", "#0 used=1", "cut off"},
		{"an unknown cell", header + a + stamp(1000) + ", [Insufficient Permissions], 2 %\n", first + "\n#0 +1 util=2", ""},
		{"an impossible cell", header + a + stamp(1000) + ", 20 MiB, 250 %\n", first + "\n#0 +1 used=20", "unreadable cell, taken as unknown (line 3)"},
		{"rows of another width", header + a + stamp(1) + ", 1 MiB\n" + stamp(2) + ", 1 MiB\n" + b, both, "skipped 2 lines that looked like data (the first at line 3)"},
		{"a driver error", header + a + "Unable to determine the device handle for GPU0: Unknown Error\n" + b, both, `an error (line 3): "Unable to`},
		{"a clock that steps back", header + b + a, "#0 +0 used=20 util=2\n#0 +-1 used=10 util=1", ""},
		{"a table first", oneTable + header + a + b, both, "table is not counted"},
		{"a table, then the job's own CSV", oneTable + "epoch,gpu_mem,loss\n1,4,0.5\n2,4,0.4\n",
			"#0 +0 used=1200 total=40960 util=0 power=71 limit=400 temp=64", "skipped 2 lines"},
		{"a table last", header + a + b + oneTable, both, "table is not counted"},
		{"a process list between", header + a + "pid, used_gpu_memory [MiB]\n4242, 500 MiB\n" + header + b, both, ""},
		{"units, then none", bare + "10 MiB, 1 %\n" + bare + "20, 2\n", "#0 used=10 util=1\n#0 used=20 util=2", ""},
		{"a foreign unit", "memory.used [pages], power.draw [m W]\n5, 7000\n", "#0 power=7", `"memory.used [pages]" is not read`},
		{"a units row", "memory.used,power.draw\nGiB,mW\n1.5,250000\n", "#0 used=1536 power=250", ""},
		{"quoted thousands", bare + "\"25,073 MiB\",92%\n", "#0 used=25073 util=92", ""},
		{"tabs and decimal commas", "power.draw [W]\tmemory.used [MiB]\n1 021,5\t25 073\n", "#0 used=25073 power=1021.5", ""},
		{"each row in one cell", "\"" + strings.ReplaceAll(strings.TrimSpace(header+a+b), "\n", "\"\n\"") + "\"\n", both, ""},
		{"only the table's readings", "| 30%   45C    P2   N/A /  75W |   Not Supported  |     N/A      Default |\n", "#0 limit=75 temp=45", ""},
		{"counters over 100", "# gpu pwr gract smutil\n0 400 98 95\n0 400 104 900\n", "#0 power=400\n#0 power=400 gract=100", "unreadable cell"},
		{"video engines", "# gpu sm enc dec\n0 8 98 3\n", "#0 util=8 utilization.encoder=98 utilization.decoder=3", ""},
		{"MIG instances", "# gpu gi_id smutil\n0 1 -\n0 2 -\n0 1 30\n0 2 60\n", "#0\n#1\n#0 smutil=30\n#1 smutil=60", ""},
	} {
		t.Run(tt.name, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestWrapperHeaders(t *testing.T) {
	for _, tt := range []struct{ text, samples, warning string }{
		{"Time (s),GPU Utilization (%),Memory Used (GB),Temp (°C)\n0.5,40,1.5,60\n", "#0 +0 used=1536 util=40 temp=60", `"Time (s)" as timestamp`},
		{"elapsed_ms,gpuUtil,memFreeMiB\n0,1,2\n1500,3,4\n", "#0 +0 free=2 util=1\n#0 +1.5 free=4 util=3", "as timestamp"},
		{"Date,Time,GPU,Load\n2025-03-14,23:59:59,0,5\n2025-03-15,00:00:01,1,6\n", "#0 +0 util=5\n#1 +2 util=6", `"GPU" as index`},
		{"gpu_util,gpu_mem\n50,4000\n", "#0 used=4000 util=50", `"gpu_mem" as memory.used`},
		{"gpu_util,gpu_mem\n50,40\n", "#0 util=50", `column "gpu_mem" is not read: it has no unit`},
		{"gpu_util,mem_used,mem_total\n50,4,8192\n", "#0 total=8192 util=50", `column "mem_used" is not read: it has no unit`},
		{"gpu_load,vram_mb\n0.5,100\n", "#0 used=100", "fractions of 1"},
		{"cpu_pct,mem_used_mb,gpu_pct\n1,2,3\n", "#0 util=3", "own column names"},
		{"gpu_pct,mem_used_mb,gpu_mem_used_mb,max_mem_mb\n1,2,3,4\n", "#0 used=3 util=1", "own column names"},
		{"epoch,gpu_util\n1,50\n2,60\n", "#0 util=50\n#0 util=60", "own column names"},
		{"id,gpu_util\n1,50\n2,60\n", "#0 util=50\n#0 util=60", "own column names"},
		{"time,gpu_util\nstep one,50\n", "#0 util=50", `column "time" is not read`},
		{"node,gpu,util\na,0,1\nb,0,2\na,0,3\n", "#0 util=1\n#1 util=2\n#0 util=3", `"node" as host`},
		{"elapsed,gpu_util\n1e-05,5\n1.5E+01,6\n", "#0 +0 util=5\n#0 +14.999 util=6", "own column names"},
		{"time,gpu_util\n09:00:00,5\nloss 0.4, gpu memory 12 GB\n09:00:01,6\n", "#0 +0 util=5\n#0 +1 util=6", "own column names"},
		{"time,gpu_util\n09:00:00,5\nGPU memory\n09:00:01,6\ntook 12.5\n09:00:02,7\n", "#0 +0 util=5\n#0 +1 util=6\n#0 +2 util=7", "own column names"},
		{"gpu_util,gpu_temp\n5,60\ngpu_temp,gpu_util\n61,6\n", "#0 util=5 temp=60\n#0 util=6 temp=61", "own column names"},
		{"time util\n09:00:00 5\n09:00:02 6\n", "#0 +0 util=5\n#0 +2 util=6", "own column names"},
		{"Time,memory.used [MiB]\n09:00:00,5 MiB\n", "#0 +0 used=5", `"Time" as timestamp`},
	} {
		t.Run(tt.text, func(t *testing.T) { read(tt.text).expect(t, tt.samples, tt.warning) })
	}
}

func TestFields(t *testing.T) {
	for _, tt := range []struct{ text, fields, samples string }{
		{"starting\n5, P0, 100\n", "utilization.gpu,pstate,memory.used", "#0 used=100 util=5"},
		{"a,gpu_util\n1.5,7\n", "memory.used[GiB],power.draw", "#0 used=1536 power=7"},
		{"memory.used [MiB], utilization.gpu [%]\n100, 5\n", "power.draw,memory.free", "#0 used=100 util=5"},
		{"0  70  98\n1  60  0\n", "index,power.draw,utilization.gpu", "#0 util=98 power=70\n#1 util=0 power=60"},
		{"5;70,5\n", "utilization.gpu,power.draw", "#0 util=5 power=70.5"},
	} {
		t.Run(tt.fields, func(t *testing.T) { read(tt.text, strings.Split(tt.fields, ",")...).expect(t, tt.samples, "") })
	}
	for fields, want := range map[string]string{
		"timestamp,pstate":                   "--fields names no reading",
		"memory.used,power.draw,memory.free": "--fields names 3 columns but the rows have 2",
		"power.draw,memory.used":             "no row fits the columns that --fields names",
	} {
		if got := read("5 MiB, 7 %\n", strings.Split(fields, ",")...).message(); !strings.Contains(got, want) {
			t.Errorf("--fields %s: got %s, want %s", fields, got, want)
		}
	}
}

func rowsOf(n int, row func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

func TestHeaderlessTotalIsNotFree(t *testing.T) {
	got := read(rowsOf(12, func(i int) string { return fmt.Sprintf("%s, %d MiB, 8192 MiB, 5 %%", stamp(i*1000), i*100) }))
	if !strings.HasPrefix(got.String(), "#0 +0 used=0 total=8192 util=5\n") || !strings.Contains(got.warnings, "memory.total") {
		t.Errorf("got %s\n%s", got, got.warnings)
	}
}

func TestRefusals(t *testing.T) {
	totalFirst := rowsOf(12, func(i int) string { return fmt.Sprintf("%s, 8192 MiB, %d MiB, 5 %%", stamp(i*1000), i*100) })
	for _, tt := range []struct{ name, text, want string }{
		{"empty", "", "the file is empty"},
		{"blank", "\ufeff \n\n", "the file is empty"},
		{"zeros", strings.Repeat("\x00", 5000), "nothing but NUL bytes"},
		{"binary", "\x7fELF\x02\x01\x01\x00\x00\x03", "binary file"},
		{"workbook", "PK\x03\x04\x14\x00\x06\x00abc", "save the sheet as CSV"},
		{"prose", "Dear colleague,\nthe GPU is yours.\n", "not nvidia-smi's query CSV"},
		{"a script's header only", "time,gpu_util\n", "a header but no samples"},
		{"a wide header only", "time,gpu0_util,gpu1_util\n", "a header but no samples"},
		{"header only", bestKnownHeader, "a header but no samples"},
		{"a usage log", "time,host,gpu,uuid,card_utilization_pct,card_power_w,pid,user\n2026-03-02T10:00:00Z,box1,0,GPU-a,97,361.5,7,bob\n", "usage log"},
		{"pmon", "# gpu pid type sm mem enc dec command\n# Idx # C/G % % % % name\n0 42 C 5 1 - - python\n", "pmon"},
		{"processes", "timestamp, pid, used_gpu_memory [MiB]\n" + stamp(0) + ", 42, 500 MiB\n", "list of processes"},
		{"XML", "<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n", "nvidia-smi -q"},
		{"help text", "    Usage: nvidia-smi dmon [options]\n 62, 64, 66\n", "help text"},
		{"no driver", "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n", `only an error at line 1: "NVIDIA-SMI has failed`},
		{"no header", stamp(0) + ", 0, 5 %, 100 MiB, 70.50 W\n" + stamp(1) + ", 1, 5 %, 100 MiB, 70.50 W\n", `(2) "0" "1"; (3) "5 %"; (4) "100 MiB"; (5) "70.50 W".`},
		{"no header, no units", stamp(0) + ", 1200, 79800, 0\n", "--fields timestamp,skip,skip,skip"},
		{"no header, total first", totalFirst, "its second column stands still"},
		{"another width", bestKnownHeader + stamp(0) + ", 5 MiB, 7 %\n", "the header has 4 columns but the rows have 3 (line 2"},
		{"only a doubtful column", "time,gpu_mem\n09:00:00,12\n", "--fields timestamp,skip"},
		{"a long line", bestKnownHeader + strings.Repeat("x", lines.MaxLineBytes), "line 2 is longer than 1 MiB"},
		{"many cards", "index, memory.used\n" + rowsOf(maxCards+1, func(i int) string { return fmt.Sprint(i, ", 5") }), "more than 1024 cards"},
		{"many headers", rowsOf(maxHeaders+1, func(i int) string { return fmt.Sprint("memory.used, x", i) }), "more than 256 different headers"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := read(tt.text).message(); !strings.Contains(got, tt.want) {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for text, want := range map[string]string{"\x00": "NUL bytes", "1, 2, 3\n": "no header", "x": "longer than"} {
		if got := readAll(endless(text)).message(); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestReadErrorIsNotTheEnd(t *testing.T) {
	broken := errors.New("input/output error")
	for _, rows := range []int{1, 1000} {
		got := readAll(io.MultiReader(strings.NewReader(bestKnownHeader+bestKnownRows(rows)), iotest.ErrReader(broken)))
		if !errors.Is(got.err, broken) || len(got.samples) != rows {
			t.Errorf("%d samples of %d, and %v", len(got.samples), rows, got.err)
		}
	}
}

func gzipped(tb testing.TB, text string) string {
	tb.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := io.WriteString(w, text); err != nil {
		tb.Fatal(err)
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return packed.String()
}

func TestDamagedGzip(t *testing.T) {
	text := bestKnownHeader + bestKnownRows(2000)
	packed := gzipped(t, text)
	got := read(packed[:len(packed)/2])
	if got.err != nil || len(got.samples) < 900 || !strings.HasPrefix(read(text).String(), got.String()+"\n") || !strings.Contains(got.warnings, "gzip") {
		t.Errorf("cut off: %d samples, %v, %q", len(got.samples), got.err, got.warnings)
	}
	if got := read(packed[:len(packed)-8] + "00000000").message(); !strings.Contains(got, "gzip data is damaged") {
		t.Errorf("wrong checksum: %s", got)
	}
}
