package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const hostile = "\x1b[2J\n<script>=\u202e训练"

func analysis(t *testing.T, cards int, prefix string) Analysis {
	t.Helper()
	var sources []logs.Source
	for rank := range cards {
		name := fmt.Sprint(prefix, "gpu_", rank%8, "_rank_", rank)
		sources = append(sources, logs.FromText(name, demo.Run()[rank%4].Text))
	}
	gpus := slices.Concat(logs.Load(sources, smilog.Options{}, summary.Digest).Results...)
	for rank, g := range gpus {
		g.Host = fmt.Sprint(prefix, "node", rank/8)
		g.Name = prefix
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
		if lines := strings.Count(table, "\n"); cards == 64 && lines > 100 {
			t.Errorf("64 cards take %d lines:\n%s", lines, table)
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
	m.gauge("g", "h", smi.Some(1.0), "user", "a\"\\\n")
	if !strings.HasSuffix(m.String(), `g{user="a\"\\ "} 1`+"\n") {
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
