package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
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
	read := logs.Load(sources, smilog.Options{}, phases.Read).Results
	for rank, parts := range read {
		parts[0].Cards[0].Host = fmt.Sprint(prefix, "node", rank/8)
		parts[0].Cards[0].Name = prefix
	}
	return analysisOfLogs(read)
}

func analysisOfLogs(read [][]*phases.Log) Analysis {
	return Analysis{Report: report.Build(phases.Find(slices.Concat(read...), func(smi.Identity) bool { return true }), new(verdict.Defaults()))}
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
