package cardstatus

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/report"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// checkAgreement holds what bound says of a log against what analyze says, and the phases against the run.
func checkAgreement(t *testing.T, r *report.Report) {
	t.Helper()
	statuses := Review(r, new(defaultOptions()))
	for _, run := range r.Runs {
		checkPhases(t, run)
		for _, c := range run.Cards {
			at := slices.IndexFunc(statuses, func(s Status) bool {
				return !s.NotUsedByJob && s.card.Identity == c.Identity && s.card.Rank() == c.Rank()
			})
			s := statuses[at]
			statuses = slices.Delete(statuses, at, at+1)
			if isHung := run.Outcome == report.Hung; strings.HasSuffix(s.Trouble, "hung") != isHung || isHung && s.Trouble != "in a job that "+run.HungText() {
				t.Errorf("%s: %s is %s", run.Headline, s.Label, s.Phrase())
			}
			if c.Figures == nil {
				continue
			}
			busy := c.Figures.AvgUtilization
			if s.Verdict == verdict.Idle || math.Abs(s.MaxSpeedup.Value*busy/100-1) > 0.01 || busy >= 97 && slices.Contains(s.Flags, verdict.Stalled) {
				t.Errorf("%s: %s is %.1f%% utilised, but %s %v, and %v times faster at most", run.Headline, s.Label, busy, s.Verdict, s.Flags, s.MaxSpeedup)
			}
		}
	}
}

func checkPhases(t *testing.T, run *report.Run) {
	t.Helper()
	end := run.Model.From
	for _, phase := range run.Model.Phases {
		if phase.From != end || phase.Seconds() < 0 {
			t.Errorf("%s: the phases %v do not tile the run", run.Headline, run.Model.Phases)
		}
		end = phase.To
	}
	if end != run.Model.To {
		t.Errorf("%s: the phases end at %v of %v", run.Headline, end, run.Model.To)
	}
	if s := run.Time; s != nil {
		parts := []float64{s.StartUp, s.Working, s.Waiting, s.Hung, s.Tail, s.Unobserved}
		sum := s.StartUp + s.Working + s.Waiting + s.Hung + s.Tail + s.Unobserved
		if math.Abs(sum-run.Duration.Value) > 0.01 || slices.Min(parts) < -1e-3 {
			t.Errorf("%s: %+v does not make up %v s", run.Headline, *s, run.Duration.Value)
		}
	}
}

// reportOn returns nil for a file that is no log.
func reportOn(source logs.Source) *report.Report {
	loaded := logs.Load([]logs.Source{source}, smilog.Options{}, phases.Read)
	if len(loaded.Results) == 0 {
		return nil
	}
	return new(report.Build(phases.Find(loaded.Results[0], everyCard), new(verdict.Defaults())))
}

func TestBoundAndAnalyzeAgreeOnEveryLog(t *testing.T) {
	const testdata, corpus = "../../../testdata/", "../../../../shared/corpus/"
	refused := []string{
		"not-a-gpu-log.txt", "rows-per-container.csv", "total-guessed-as-free.log", "pmon-mig.log",
		"csv-noheader-nounits-na-gb10.csv", "csv-noheader-nounits-truncated.csv", "csv-noheader-units.csv",
	}
	for _, pattern := range []string{
		testdata + "cases/*", testdata + "forms/*", testdata + "logs/*", testdata + "hardware/*/*.log",
		corpus + "jobs/*.*", corpus + "logs/*", corpus + "more/*", corpus + "runs/*",
	} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 && strings.HasPrefix(pattern, testdata) {
			t.Errorf("there is no %s", pattern)
		}
		for _, path := range paths {
			name := filepath.Base(path)
			if slices.Contains(refused, name) || slices.Contains([]string{".md", ".tsv"}, filepath.Ext(name)) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				r := reportOn(logs.Find([]string{path}, nil)[0])
				if r == nil {
					t.Fatal("it was refused")
				}
				checkAgreement(t, r)
			})
		}
	}
}

func TestTheLiveScreenFindsTheHangThatAnalyzeFinds(t *testing.T) {
	for name, hung := range map[string]bool{
		"deadlocked-from-start.csv.gz":      true,
		"hang-at-init-polling-power.csv.gz": true,
		"hang.log":                          true,
		"warm-up-makes-straggler.csv.gz":    false,
	} {
		m := newMonitor(0)
		logs.Load(logs.Find([]string{"../../../testdata/cases/" + name}, nil), smilog.Options{}, func(r *logs.Reader) bool {
			for range m.Replay(r, everyCard) {
			}
			return true
		})
		if s := m.Statuses(); len(s) < 3 || slices.ContainsFunc(s, func(s Status) bool { return strings.HasSuffix(s.Trouble, "probably hung") != hung }) {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func FuzzBound(f *testing.F) {
	const header = "timestamp, index, memory.used [MiB], utilization.gpu [%], utilization.memory [%], power.draw [W]\n"
	f.Add(dmonHeader + rows(9, "0 99 9 99 95 80 9") + rows(9, "0 0 0 0 0 0 0") + "0 99 9 999 950 800 9\n")
	f.Add("memory.used [MiB], utilization.gpu [%]\n" + rows(4, "0, 0") + rows(40, "9000, 100") + rows(4, "0, 0") + rows(9, "800, 3"))
	f.Add(header + "10:00:00, 0, 900, 100, 0, 80\n10:00:00, 1, 900, 0, 0, 70\n10:00:40, 0, 900, 100, 0, 80\n10:00:40, 1, 900, 0, 0, 70\n" +
		"10:01:20, 0, 900, 100, 0, 80\n10:02:00, 0, 900, 100, 0, 80\n12:02:00, 0, 0, 0, 0, 80\n09:00:00, 1, [N/A], 50, 9, 70\n")
	f.Fuzz(func(t *testing.T, text string) {
		if r := reportOn(logs.FromText("a.log", text)); r != nil {
			checkAgreement(t, r)
		}
	})
}
