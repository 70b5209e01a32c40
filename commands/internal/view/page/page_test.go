package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// rankLog is the log of one rank with a card of its own, sampled every 10 seconds.
type rankLog struct {
	job, program string
	rank         int
	samples      int
	utilization  float64
	hostMiB      float64 // half of its limit, or 0 for not known
	hangsAt      int     // a sample, or 0 for never
}

func (l rankLog) source(t *testing.T) logs.Source {
	t.Helper()
	var text strings.Builder
	w := smilog.NewWriter(&text, smilog.Recording{
		Host: fmt.Sprint("node", l.rank/8), Job: l.job, Program: l.program, Rank: smi.Some(l.rank), UTCOffset: time.Hour,
	})
	for i := range l.samples {
		s := smi.Sample{Time: time.Date(2026, 3, 2, 9, 0, 10*i, 0, time.UTC)}
		s.Index = smi.Some(l.rank % 8)
		s.UUID = fmt.Sprint("GPU-", l.rank)
		readings := map[smi.Field]float64{
			smi.MemoryUsed: 60000, smi.MemoryFree: 20000, smi.Utilization: l.utilization, smi.MemoryUtilization: 40, smi.Power: 600,
			smi.Engine: l.utilization, smi.SMActive: 0.9 * l.utilization, smi.Tensor: 0.7 * l.utilization, smi.DRAM: 30,
			smi.Occupancy: 30, smi.FP16: 0, smi.FP32: 0, smi.FP64: 0,
		}
		if l.hangsAt > 0 && i >= l.hangsAt {
			for f, v := range map[smi.Field]float64{
				smi.Utilization: 100, smi.Engine: 100, smi.MemoryUtilization: 0, smi.Power: 120, smi.SMActive: 2, smi.Tensor: 0, smi.DRAM: 0,
			} {
				readings[f] = v
			}
		}
		if l.hostMiB > 0 {
			readings[smi.JobHostMemory], readings[smi.HostMemoryLimit] = l.hostMiB, 2*l.hostMiB
		}
		for f, v := range readings {
			s.Set(f, v)
		}
		if err := w.Write([]smi.Sample{s}); err != nil {
			t.Fatal(err)
		}
	}
	exit := 0
	if l.hangsAt > 0 {
		exit = 143
	}
	if err := w.End(smi.Some(exit)); err != nil {
		t.Fatal(err)
	}
	return logs.FromText(fmt.Sprintf("%s_%d.log", l.job, l.rank), text.String())
}

func analysisOfRanks(t *testing.T, ranks ...rankLog) view.Analysis {
	t.Helper()
	var sources []logs.Source
	for _, l := range ranks {
		sources = append(sources, l.source(t))
	}
	loaded := logs.Load(sources, smilog.Options{}, phases.Read)
	if len(loaded.Errors) > 0 {
		t.Fatal(loaded.Errors)
	}
	return view.Analysis{Report: report.Build(phases.Find(slices.Concat(loaded.Results...), func(smi.Identity) bool { return true }), new(verdict.Defaults()))}
}

func wantOnPage(t *testing.T, r view.Analysis, parts ...string) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, r); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(page.String(), part) {
			t.Errorf("the page lacks %q", part)
		}
	}
	for _, fault := range []string{"NaN", "ZgotmplZ", "Inf%"} {
		if strings.Contains(page.String(), fault) {
			t.Errorf("the page has %q", fault)
		}
	}
	return page.String()
}

func TestThePageMarksAHangAtItsTime(t *testing.T) {
	t.Parallel()
	hung := rankLog{job: "7", program: "train.py", samples: 121, utilization: 95, hangsAt: 30}
	peer := hung
	peer.rank = 1
	r := analysisOfRanks(t, hung, peer)
	page := wantOnPage(t, r, "<h1>"+r.Headline().String()+"</h1>", "node0", "Mon 2 Mar 2026, 10:00", "<small>10:05</small>",
		`class="mark-line error" style="left:25.00%"`, `class="shade hung" style="left:25.00%;width:75.00%"`,
		`data-name="GPU 0 (rank 0)"`, `data-name="GPU 1 (rank 1)"`, `data-name="tensor cores"`, `<i class="tensor" style=`)
	if strings.Contains(page, `<i class="underfilled"`) {
		t.Error("the hang is shown as what limited the work")
	}
}

func TestThePageShowsStacksAndHostMemory(t *testing.T) {
	t.Parallel()
	r := analysisOfRanks(t, rankLog{job: "1", samples: 31, utilization: 95, hostMiB: 8192})
	stack := pystack.Stack{{File: "/lib/python3.12/site-packages/a.py", Line: 7, Function: "wait"}, {File: "/home/a/fit.py", Line: 42, Function: "<module>"}}
	r.Runs[0].Groups = []where.Group{{Members: []where.Member{{PID: 9, Role: where.Main}}, Place: where.Place{At: stack[1]}, Stack: stack}}
	wantOnPage(t, r, `<tr class="faint"><td>wait</td>`, "<tr><td>&lt;module&gt;</td><td>/home/a/fit.py:42</td>",
		`data-name="in use" d="M 0,600 1000,600h0"`, `data-name="limit" d="M 2,200 998,200h0"`)
}

func TestThePageSetsTheBaselineBesideTheRun(t *testing.T) {
	t.Parallel()
	r := analysisOfRanks(t, rankLog{job: "2", samples: 31, utilization: 95})
	old := analysisOfRanks(t, rankLog{job: "1", samples: 61, utilization: 50})
	r.Comparison, _ = report.Compare(&r.Report, &old.Report)
	wantOnPage(t, r, r.Sentence, "-50.0%", `data-length="600"`, `data-name="baseline" d="M 2,500 998,500h0"`, `d="M 0,50 500,50h0"`)
}

func TestThePageOfManyRanksShowsTheSpreadAndTheOutliers(t *testing.T) {
	t.Parallel()
	ranks := make([]rankLog, 300)
	for i := range ranks {
		ranks[i] = rankLog{job: "1", rank: i, samples: 12, utilization: 95}
	}
	ranks[201].utilization = 40
	page := wantOnPage(t, analysisOfRanks(t, ranks...),
		`data-name="median"`, `data-name="GPU 1 on node25 (rank 201)"`, "the other 299", "least busy 32 of the 300 cards", "35 other hosts")
	if len(page) > 50<<10 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestThePageOfManyRunsChartsTheWorst(t *testing.T) {
	t.Parallel()
	runs := make([]rankLog, 2*view.MostChartedRuns)
	for i := range runs {
		runs[i] = rankLog{job: fmt.Sprint(100 + i), rank: i, samples: 61, utilization: 95}
	}
	runs[0].hangsAt = 30
	page := wantOnPage(t, analysisOfRanks(t, runs...), "probably hung after 5m00s", "<details open>", "Runs without charts here: 12.")
	if charted := strings.Count(page, `class="charts"`); charted != view.MostChartedRuns {
		t.Errorf("%d runs have charts", charted)
	}
}

func TestOutsideTextStaysTextOnThePage(t *testing.T) {
	t.Parallel()
	const name = "<img src=x>\x1b\"</title><script>"
	r := analysisOfRanks(t, rankLog{job: name, program: name, samples: 9, utilization: 20}, rankLog{job: "2", rank: 1, samples: 1})
	r.Warnings = []string{name}
	page := wantOnPage(t, r, "&lt;img src=x&gt;")
	if strings.Contains(page, "<img") || strings.Contains(page, "http") || strings.Contains(page, "\x1b") || strings.Count(page, "<script>") != 1 {
		t.Errorf("a name became markup:\n%s", page)
	}
}
