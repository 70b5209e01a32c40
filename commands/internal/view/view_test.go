package view

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/board"
	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

var update = flag.Bool("update", false, "rewrite the golden frames")

const hostile = "\x1b[2J\n<script>=\u202e训练"

// live has cards that move from the tensor region to the memory region.
func live(cards int, name string) Live {
	b := &board.Board{Counters: verdict.DefaultCounters(), Thresholds: verdict.Defaults(), History: 300}
	for gpu := range cards {
		b.Expect(smi.Identity{Index: smi.Some(gpu), Name: name})
		for second := range 30 {
			var s smi.Sample
			for f, v := range map[smi.Field]int{
				smi.Utilization: 98, smi.Power: 610, smi.PowerLimit: 700, smi.Temperature: 66, smi.MemoryTemperature: 71,
				smi.MemoryUsed: 40960, smi.MemoryTotal: 81920, smi.ClockReasons: 4 * (1 - min(gpu, 1)),
				smi.Engine: 98, smi.SMActive: 92, smi.Occupancy: 30, smi.Tensor: 95 - 3*second, smi.DRAM: 10 + 3*second,
				smi.FP64: 0, smi.FP32: 4, smi.FP16: 1, smi.PCIeRX: 300, smi.PCIeTX: 40, smi.NVLinkRX: 2048, smi.NVLinkTX: 2048,
			} {
				if gpu != 3 || f < smi.Engine {
					s.Set(f, float64(v))
				}
			}
			b.Add(gpu, &s)
		}
	}
	l := Live{Source: "node1", Clock: "12:00:00", Thresholds: b.Thresholds, Cards: b.Statuses()}
	l.Gauges, l.Trail = b.Detail(0)
	return l
}

func TestGoldenFrames(t *testing.T) {
	for _, c := range []struct {
		cards, height int
		style         Style
	}{{8, 24, Style{Width: 80, Unicode: true}}, {2, 40, Style{Width: 132, Unicode: true}}, {1, 18, Style{Width: 60}}} {
		path := filepath.Join("..", "..", "..", "testdata", "frames", fmt.Sprintf("%dx%d.txt", c.style.Width, c.height))
		frame := live(c.cards, "NVIDIA H100 80GB HBM3")
		got := strings.Join(frame.Frame(c.style, c.height), "\n") + "\n"
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || string(want) != got {
			t.Errorf("%s differs (%v); -update rewrites it:\n%s", path, err, got)
		}
		c.style.Color = true
		coloured := frame.Frame(c.style, c.height)
		for i, line := range strings.Split(strings.TrimSuffix(got, "\n"), "\n") {
			if strings.TrimRight(text.StripEscape(coloured[i]), " ") != strings.TrimRight(line, " ") {
				t.Errorf("colour changes the text of line %d: %q", i, coloured[i])
			}
		}
	}
}

func TestFramesFitEverySize(t *testing.T) {
	l := live(20, hostile)
	l.Selected, l.Alert = 17, hostile
	for _, threshold := range []float64{0, 50, 100} {
		l.Thresholds.DRAM, l.Thresholds.Tensor, l.Help = threshold, threshold, false
		for wide := 1; wide < 220; wide += 13 {
			for high := 1; high < 70; high += 5 {
				lines := l.Frame(Style{Width: wide, Unicode: true}, high)
				for _, line := range lines {
					if width(line) > wide || len(lines) > high || strings.ContainsAny(line, "\x1b\n\u202e") {
						t.Fatalf("%dx%d: %d lines, one of them %q", wide, high, len(lines), line)
					}
				}
				if high >= 24 && wide >= 80 && !strings.Contains(strings.Join(lines, "\n"), "▸17") {
					t.Fatalf("%dx%d: the selected card is not in view", wide, high)
				}
			}
		}
	}
}

func TestDotIsOnItsSideOfTheLine(t *testing.T) {
	for cells := 5; cells < 90; cells++ {
		a := axis{cells, 60}
		if a.cell(0) != 0 || a.cell(59.9) >= a.line() || a.cell(60) <= a.line() || a.cell(140) != cells-1 {
			t.Errorf("%d cells: line at %d, 59.9 at %d, 60 at %d, 140 at %d", cells, a.line(), a.cell(59.9), a.cell(60), a.cell(140))
		}
	}
}

func analysis(t *testing.T, cards int, prefix string) Analysis {
	t.Helper()
	var gpus []*summary.GPU
	logs := demo.Run()
	for rank := range cards {
		log := summary.Read(summary.Source{
			Name: fmt.Sprint(prefix, "gpu_", rank%8, "_rank_", rank),
			Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(logs[rank%4].Text)), nil },
		}, smilog.Options{})
		if log.Err != nil {
			t.Fatal(log.Err)
		}
		log.GPUs[0].Host, log.GPUs[0].Name = fmt.Sprint(prefix, "node", rank/8), prefix
		gpus = append(gpus, log.GPUs...)
	}
	report, _ := summary.Build(gpus, nil)
	return Analysis{Report: report}
}

func TestAnalysisFits80Columns(t *testing.T) {
	for _, cards := range []int{1, 4, 64} {
		table := analysis(t, cards, hostile).Table(Style{Width: 80, Unicode: true})
		for line := range strings.SplitSeq(table, "\n") {
			if width(line) > 80 || strings.ContainsAny(line, "\x1b\u202e") {
				t.Errorf("%d cards: %q", cards, line)
			}
		}
		if lines := strings.Count(table, "\n"); cards == 64 && (lines > 120 || !strings.Contains(table, "node7\n")) {
			t.Errorf("64 cards take %d lines, or are not grouped by host:\n%s", lines, table)
		}
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	r := analysis(t, 1, "=1+"+hostile)
	var page strings.Builder
	if err := r.HTML(&page); err != nil {
		t.Fatal(err)
	}
	if html := page.String(); strings.Count(html, "<script>") != 1 || strings.Contains(html, "http") || !strings.Contains(html, "&lt;script&gt;") {
		t.Errorf("the page runs a name, or needs the network:\n%s", html)
	}
	if _, row, _ := strings.Cut(r.CSV(), "\n"); !strings.HasPrefix(row, "'=1+") {
		t.Errorf("a spreadsheet would run %q", row)
	}
	var m metrics
	if m.gauge("g", "h", smi.Some(1.0), "user", "a\"\\\n"); !strings.HasSuffix(m.String(), `g{user="a\"\\ "} 1`+"\n") {
		t.Errorf("label: %q", m.String())
	}
}

func TestLongPathsKeepTheirEnd(t *testing.T) {
	const long = "scratch/alice/sweeps/88213/node04_rank_31.log"
	for _, c := range []struct{ card, file, want string }{
		{"NVIDIA H200", "run.log", "NVIDIA H200  run.log"},
		{"NVIDIA H200", long, "NVIDIA H200  ~3/node04_rank_31.log"},
		{"NVIDIA H100 80GB HBM3", long, "NVIDIA H100 80GB~  ~04_rank_31.log"},
		{"", long, "~e/sweeps/88213/node04_rank_31.log"},
		{"NVIDIA H200", "", "NVIDIA H200"},
	} {
		if got := (Style{}).origin(c.card, c.file, 34); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
