package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/smi"
)

// Each of these logs stands for a kind of fault that real ones showed.
func TestKindsOfLog(t *testing.T) {
	for name, want := range map[string]struct {
		runs, findings, says string
	}{
		"deadlocked-from-start.csv":       {"4", "hang", "from the start (GPU 2 at rest)"},
		"hang-at-init-polling-power.csv":  {"4", "hang", "after 1m32s (GPU 0 stopped first)"},
		"hang-then-killed.csv":            {"4", "hang", "for the next 1m44s, GPUs 0,1 stayed"},
		"spins-from-start.csv":            {"2", "spinning", "no sign of real work"},
		"warm-up-makes-straggler.csv":     {"4", "", "100% utilised"},
		"resident-process-splits-job.csv": {"4+4", "", ""},
		"display-card.csv":                {"1", "", "98% utilised"},
		"brief-peak-called-held.csv":      {"1", "never_worked", "23.4 GiB for 30s"},
		"appended-false-starts.csv":       {"1+1", "too_short", "59m00s: 91% utilised"},
		"zero-times-faster.csv":           {"1", "never_worked", "no sustained work"},
		"light-job-called-start-up.csv":   {"1", "low_utilization", "from 10s on"},
		"memory-only-unobserved.csv":      {"1", "", "memory was held for 29m00s"},
		"encoder-at-work.log":             {"1", "", "96% utilised"},
		"clock-held-low.csv":              {"1", "throttling", "345 of 1980 MHz"},
	} {
		r := ofFiles(t, cases+name+".gz")
		if cardsByRun(r) != want.runs || ids(r, Note) != want.findings || !strings.Contains(prose(r), want.says) {
			t.Errorf("%s: runs of %s cards, findings %q:\n%s", name, cardsByRun(r), ids(r, Note), prose(r))
		}
	}
}

func cardsByRun(r Report) string {
	var counts []string
	for _, run := range r.Runs {
		counts = append(counts, strconv.Itoa(run.GPUCount))
	}
	return strings.Join(counts, "+")
}

func TestOnlyLikeIsComparedWithLike(t *testing.T) {
	for _, c := range []struct {
		run, baseline string
		effect        Effect
		fails         string
	}{
		{"whole-run-crashes.csv", "whole-run.csv", Unproven, "may have ended early"},
		{"rec-never-works.log", "rec-ok.log", Unproven, "did no work"},
		{"rec-spins.log", "rec-ok.log", Unproven, "no sign of real work"},
		{"rec-5x-slower.log", "rec-failed.log", Unproven, "nothing to compare with"},
		{"job-logger-early.csv", "job.csv", Same, ""},
		{"job.csv", "job-logger-55s-late.csv", Same, ""},
	} {
		r, baseline := ofFiles(t, cases+c.run+".gz"), ofFiles(t, cases+c.baseline+".gz")
		comparison, _ := Compare(&r, &baseline)
		failures := strings.Join(Gates{MaxRegression: smi.Some(5.0)}.Check(&r, comparison), "; ")
		if comparison.Effect != c.effect || !strings.Contains(failures, c.fails) || c.fails == "" && failures != "" {
			t.Errorf("%s against %s: %s, failing %q", c.run, c.baseline, comparison.Sentence, failures)
		}
	}
}

func TestWhatIsNoHang(t *testing.T) {
	pinned := func(seconds float64) stage { return stage{seconds, 40000, 100, 45, 380} }
	filling := func(used float64) stage { return stage{20, used, 0, 0, 70} }
	for name, cards := range map[string][][]stage{
		"a server between requests":    {{working(60), resting(900)}, {working(60), resting(900)}},
		"a server that has loaded":     {{spinning(60), resting(900)}, {resting(960)}},
		"one rank loads for the other": {{spinning(80)}, {filling(10000), filling(20000), filling(30000), filling(40000)}},
		"a checkpoint at the end":      {{working(3000), spinning(200), empty(30)}, {working(3000), resting(200), empty(30)}},
		"one of two cards is used":     {{pinned(900)}, {resting(900)}},
		"the last trial of a sweep":    {{pinned(900)}, {pinned(300), empty(600)}},
	} {
		if r := ofText(t, machineLog(cards...)); slices.ContainsFunc(r.Runs, (*Run).endedBadly) {
			t.Errorf("%s: %s", name, prose(r))
		}
	}
}

// The columns are the file, its samples, the cards of each run, the seconds by the job's own timer, and
// the findings that the report must and must not have.
func TestRealJobs(t *testing.T) {
	var timed, right int
	for _, row := range readTable(t, corpus+"jobs/expected.tsv") {
		r := ofFiles(t, corpus+"jobs/"+row[0])
		has := func(least Severity) func(string) bool {
			return func(id string) bool { return slices.Contains(strings.Fields(ids(r, least)), id) }
		}
		missed := row[4] != "" && !slices.ContainsFunc(strings.Split(row[4], "|"), has(Note))
		if missed || slices.ContainsFunc(strings.Split(row[5], ","), has(Warning)) || row[2] != "" && row[2] != cardsByRun(r) {
			t.Errorf("%s: %s", row[0], prose(r))
		}
		if seconds, err := strconv.ParseFloat(row[3], 64); err == nil {
			timed++
			if !slices.ContainsFunc(r.GPUs, func(g *GPU) bool { return g.Work == nil || !nearly(g.Work.Duration.Value, seconds) }) {
				right++
			}
		}
	}
	if right < timed-1 { // one begins with a burst of two seconds and a long stall, which looks like a warm-up
		t.Errorf("the work of %d of %d runs is within 10 s of their timers", right, timed)
	}
}

func nearly(seconds, timer float64) bool { return near(seconds, timer, 10) }

func TestALogThatIsCutIsNoImprovement(t *testing.T) {
	whole := ofText(t, machineLog([]stage{empty(10), working(900), empty(10)}))
	for name, stages := range map[string][]stage{"late": {working(600), empty(10)}, "short": {empty(10), working(600)}} {
		cut := ofText(t, machineLog(stages))
		if c, _ := Compare(&cut, &whole); c.Effect != Unproven {
			t.Errorf("%s: %s", name, c.Sentence)
		}
		if c, _ := Compare(&whole, &cut); c.Effect != Unproven {
			t.Errorf("%s, as the baseline: %s", name, c.Sentence)
		}
	}
}

func TestAHangIsFoundWhenTheLogsBeginApartInIt(t *testing.T) {
	node := func(late time.Duration, utilization ...int) string {
		text := "timestamp, index, memory.used [MiB], utilization.gpu [%], power.draw [W]\n"
		for second := range 200 {
			for index, busy := range utilization {
				text += fmt.Sprintf("%s, %d, 70000, %d, %d\n", stamp(time.Duration(second)*time.Second+late), index, busy, 120+2*busy)
			}
		}
		return text
	}
	if r, _ := load(t, logs.FromText("a", node(0, 0, 100)), logs.FromText("b", node(time.Second, 100, 100))); ids(r, Warning) != "hang" {
		t.Error(prose(r))
	}
}

func TestANeighbourThatIsAtWorkAlreadyIsAnotherJob(t *testing.T) {
	r := ofText(t, machineLog([]stage{working(600)}, []stage{empty(40), working(100), spinning(460)}))
	if cardsByRun(r) != "1+1" || ids(r, Note) != "hang" {
		t.Error(prose(r))
	}
}

func TestCardsThatWaitForABusyPeerNameIt(t *testing.T) {
	half := []stage{{300, 40000, 47, 20, 200}}
	for busyCards, cards := range [][][]stage{{half, half, half}, {half, {working(300)}, half}} {
		text := prose(ofJobs(t, job{exit: smi.Some(0), cards: cards}))
		if strings.Count(text, "they wait for GPU 1, which is 93% utilised") != busyCards {
			t.Errorf("with %d busy:\n%s", busyCards, text)
		}
	}
}

func TestWhereRealWorkBeginsAndEnds(t *testing.T) {
	for name, c := range map[string]struct {
		stages         []stage
		startUp, until float64
		bursts         bool
	}{
		"a small model, then a larger":  {[]stage{empty(5), {22, 3600, 75, 30, 300}, {45, 7500, 87, 40, 365}, empty(5)}, 5, 72, false},
		"a brief profile before a load": {[]stage{empty(5), {5, 47000, 100, 25, 365}, {20, 47000, 0, 0, 90}, {45, 80000, 87, 40, 365}}, 30, 74, false},
		"light work that takes memory":  {[]stage{empty(5), {3, 400, 9, 1, 90}, {77, 1100, 6, 1, 90}, empty(5)}, 5, 85, false},
		"a request after the warm-up":   {[]stage{empty(5), working(20), resting(20), working(3), resting(10)}, 5, 25, true},
	} {
		r := ofJobs(t, job{exit: smi.Some(0), cards: [][]stage{c.stages}})
		work := r.Runs[0].Model.Phase(phases.Work)
		if work.From != c.startUp || work.To != c.until || r.Runs[0].Time.TailHasBursts != c.bursts {
			t.Errorf("%s: work %v\n%s", name, work, prose(r))
		}
	}
}

func TestPowerAloneSaysNothingOfAJob(t *testing.T) {
	r := ofText(t, "gpu0_power_w,gpu1_power_w\n"+strings.Repeat("200,265\n", 30))
	if !strings.Contains(prose(r), "no utilisation to judge by") {
		t.Error(prose(r))
	}
}
