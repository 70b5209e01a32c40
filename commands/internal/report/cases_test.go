package report

import (
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	cases  = "../../../testdata/cases/"
	h200   = "../../../testdata/hardware/h200-580.178.04/"
	corpus = "../../../../shared/corpus/"
)

func TestConclusions(t *testing.T) {
	for input, want := range map[string]struct {
		outcome        Outcome
		cards          int
		findings, says string
		passes         bool // --min-util 60
	}{
		"job-failed.log":                {Failed, 1, "failed", "failed with exit status 1 after 55s", true},
		"hang.log":                      {Hung, 3, "hang", "probably hung after 10m00s (GPU 2 stopped first), exit 143", false},
		"rank-stops":                    {Unknown, 3, "stopped_early", "GPU 2 (rank 2) stopped early: its log ends after 4m00s of 29m00s", false},
		"two-jobs":                      {Succeeded, 1, "low_utilization", "97% utilised", false},
		"each-rank-logs-all":            {Unknown, 2, "straggler", "GPU 1 (rank 1) lagged", true},
		"seven-cards-held-and-idle.csv": {Unknown, 8, "never_worked", "GPUs 1-7 each held memory but never worked: up to 39.1 GiB", false},
		"steady-quarter.csv":            {Unknown, 1, "low_utilization", "75% of the time", false},
		"staged-start-up.csv":           {Unknown, 1, "", "95% utilised", true},
		"readings-stop.csv":             {Unknown, 1, "readings_lost", "unreadable at 10m00s", false},
		"one-reading-then-none.log":     {Unknown, 1, "readings_lost too_short", "no readings for the remaining 20 samples", false},
		"one-table-before-the-job.out":  {Unknown, 0, "too_short", "one snapshot", false},
		"one-table-busy.out":            {Unknown, 1, "too_short", "one snapshot", false},
		"daily-cron.csv":                {Unknown, 1, "too_short", "24h00m apart", false},
		"busy-with-no-memory.csv":       {Unknown, 0, "no_job", "with no memory in use", false},
	} {
		r := ofFiles(t, cases+input)
		run := r.Runs[0]
		failures := Gates{MinUtilization: smi.Some(60.0)}.Check(&r, nil)
		if run.Outcome != want.outcome || run.GPUCount != want.cards || ids(r, Note) != want.findings ||
			!strings.Contains(prose(r), want.says) || (len(failures) == 0) != want.passes {
			t.Errorf("%s: %s on %d cards, findings %q, gate %q:\n%s", input, run.Outcome, run.GPUCount, ids(r, Note), failures, prose(r))
		}
	}
}

func TestFiguresOfTheCases(t *testing.T) {
	if run := ofFiles(t, cases+"staged-start-up.csv").Runs[0]; run.StartUp != smi.Some(95.0) {
		t.Errorf("staged start-up: %v", run.StartUp)
	}
	if run := ofFiles(t, cases+"hang.log").Runs[0]; run.AvgUtilization.Value != 93 || !near(run.Time.Hung, 1170, 0.1) {
		t.Errorf("hang: %v%%, %+v", run.AvgUtilization, run.Time)
	}
	if run := ofFiles(t, cases+"readings-stop.csv").Runs[0]; run.Time.Unobserved != 540 || run.Time.Tail != 0 {
		t.Errorf("readings stop: %+v", run.Time)
	}
	if run := ofFiles(t, cases+"rank-stops").Runs[0]; run.Time.Unobserved != 500 {
		t.Errorf("a third of 25 minutes is unobserved: %+v", run.Time)
	}
	runs := ofFiles(t, cases+"two-jobs").Runs
	if len(runs) != 2 || runs[0].AvgUtilization.Value != 20 || runs[0].MaxSpeedup.Value != 5 || runs[1].AvgUtilization.Value != 97 {
		t.Errorf("two jobs: %+v", runs)
	}
}

// In both logs the first sample has utilisation left over from the job before.
func TestRunsOnARealCard(t *testing.T) {
	for log, want := range map[string]struct {
		startUp, work, utilization float64
		limit                      verdict.Verdict
	}{
		"transformer": {17, 20, 99.4, verdict.Mixed},
		"short-gemm":  {6, 7, 96.4, verdict.Tensor},
	} {
		r := ofFiles(t, h200+log+".record.log")
		g := r.GPUs[0]
		if !near(g.Work.Start.Value, want.startUp, 0.2) || !near(g.Work.Duration.Value, want.work, 0.2) || !near(g.Work.AvgUtilization, want.utilization, 0.1) {
			t.Errorf("%s: work %+v", log, g.Work)
		}
		if limits := r.Runs[0].Verdicts; len(limits) != 1 || limits[0].Verdict != want.limit || g.Init.Samples != 0 {
			t.Errorf("%s: limited by %v, with %d samples before production", log, limits, g.Init.Samples)
		}
	}
}

func TestWorkloadsOnARealCard(t *testing.T) {
	paths, err := filepath.Glob(h200 + "*.dmon.log")
	if err != nil || len(paths) == 0 {
		t.Fatal("no logs", err)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		want := ""
		switch {
		case strings.HasPrefix(name, "starved"), strings.HasPrefix(name, "stalled"):
			want = "low_utilization"
		case strings.HasPrefix(name, "idle_context"):
			want = "never_worked"
		}
		if r := ofFiles(t, path); ids(r, Note) != want {
			t.Errorf("%s: %s", name, prose(r))
		}
	}
}

func readTable(t *testing.T, path string) [][]string {
	t.Helper()
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("the corpus is not here")
	}
	must(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	must(t, err)
	return rows[1:]
}

func TestRealRuns(t *testing.T) {
	for _, row := range readTable(t, corpus+"runs/expected.tsv") {
		r := ofFiles(t, corpus+"runs/"+row[0])
		start, startErr := strconv.ParseFloat(row[1], 64)
		utilization, _ := strconv.ParseFloat(row[2], 64)
		want := ""
		if startErr != nil {
			want = "never_worked"
		} else if utilization <= 75 {
			want = "low_utilization"
		}
		if run := r.Runs[0]; ids(r, Warning) != want || run.GPUCount != 8 || !near(run.AvgUtilization.Value, utilization, 5) {
			t.Errorf("%s: %s", row[0], prose(r))
		}
		for _, g := range r.GPUs {
			if (g.Work == nil) != (startErr != nil) {
				t.Errorf("%s, %s: work %+v", row[0], g.Card.Label, g.Work)
			} else if g.Work != nil && !near(g.Work.Start.Value, start, 4) {
				t.Errorf("%s, %s: work %+v", row[0], g.Card.Label, g.Work)
			}
		}
	}
	both := ofFiles(t, corpus+"runs/pipeline-node*.csv")
	if len(both.Runs) != 1 || both.Runs[0].GPUCount != 16 || ids(both, Warning) != "" {
		t.Errorf("two hosts of one job: %s", prose(both))
	}
}

func TestRealLogsRaiseNoError(t *testing.T) {
	for _, row := range readTable(t, corpus+"expected.tsv") {
		name := filepath.Base(row[0])
		if strings.HasPrefix(name, "csv-noheader") || strings.HasPrefix(name, "pmon") {
			continue // these need --fields or are no logs of cards, as the reader's tests show
		}
		sources := logs.Find([]string{corpus + "logs/" + name}, nil)
		if r, _ := load(t, sources...); ids(r, Error) != "" || strings.Contains(ids(r, Note), "straggler") {
			t.Errorf("%s: %s", row[0], prose(r))
		}
	}
}
