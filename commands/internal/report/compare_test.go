package report

import (
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func finished(exit int, stages ...stage) job {
	return job{exit: smi.Some(exit), cards: [][]stage{stages}}
}

func TestComparing(t *testing.T) {
	larger := func(seconds float64) stage { return stage{seconds, 60000, 93, 40, 365} }
	baseline := ofJobs(t, finished(0, working(201)))
	for name, c := range map[string]struct {
		job         job
		effect      Effect
		says, fails string
	}{
		"faster":            {finished(0, working(101)), Better, "duration fell by 50% and energy fell by 50%", ""},
		"the same":          {finished(0, working(203)), Same, "no real difference", ""},
		"just 5% slower":    {finished(0, working(211)), Worse, "duration rose by 5%", ""},
		"slower":            {finished(0, working(241)), Worse, "duration rose by 20%", "duration is 20.0% worse"},
		"faster but larger": {finished(0, larger(101)), Mixed, "but peak memory rose by 50%", "peak memory is 50.0% worse"},
		"crashed early":     {finished(1, working(20)), Worse, "failed with exit status 1", "failed"},
		"hung":              {finished(143, working(50), spinning(140)), Worse, "probably hung", "hung"},
		"cut off":           {job{cutOff: true, cards: [][]stage{{working(50)}}}, Unproven, "cut off", "cut off"},
	} {
		r := ofJobs(t, c.job)
		comparison, _ := Compare(&r, &baseline)
		failures := strings.Join(Gates{MaxRegression: smi.Some(5.0)}.Check(&r, comparison), "; ")
		if comparison.Effect != c.effect || !strings.Contains(comparison.Sentence, c.says) ||
			!strings.Contains(failures, c.fails) || c.fails == "" && failures != "" {
			t.Errorf("%s: %s, %q, failing %q", name, comparison.Effect, comparison.Sentence, failures)
		}
	}
}

func TestRecordingsOfAFixedLengthAreComparedByUtilisation(t *testing.T) {
	before := ofJobs(t, job{cards: [][]stage{{{60, 40000, 40, 15, 170}}}})
	after := ofJobs(t, job{cards: [][]stage{{working(60)}}})
	if c, _ := Compare(&after, &before); c.Sentence != "The change helped: utilisation went from 40% to 93%." {
		t.Error(c.Sentence)
	}
}

func TestAShorterStartUpIsNotFasterWork(t *testing.T) {
	const gain = "(all in start-up)"
	cold := ofJobs(t, finished(0, loading(100), working(100)))
	for seconds, c := range map[float64]struct {
		effect Effect
		says   string
	}{
		50:  {Better, "duration fell by 70% and"},
		100: {Better, gain},
		130: {Mixed, "the rest took 30% longer"},
	} {
		warm := ofJobs(t, finished(0, loading(10), working(seconds)))
		if got, _ := Compare(&warm, &cold); got.Effect != c.effect || !strings.Contains(got.Sentence, c.says) {
			t.Errorf("%g s of work: %s, %q", seconds, got.Effect, got.Sentence)
		}
	}
}

func TestAGainThatIsPartlyInTheWorkIsNotAllStartUp(t *testing.T) {
	before := ofJobs(t, finished(0, loading(100), working(1000)))
	after := ofJobs(t, finished(0, loading(40), working(950)))
	if c, _ := Compare(&after, &before); c.Effect != Better || strings.Contains(c.Sentence, "start-up") {
		t.Errorf("%s, %q", c.Effect, c.Sentence)
	}
}

func TestGatesJudgeEachRunWithAllItsCards(t *testing.T) {
	twoJobs := ofFiles(t, cases+"two-jobs")
	sevenIdle := ofFiles(t, cases+"seven-cards-held-and-idle.csv")
	failed := ofFiles(t, cases+"job-failed.log")
	for _, c := range []struct {
		report *Report
		gates  Gates
		want   string
	}{
		{&twoJobs, Gates{MinUtilization: smi.Some(50.0)}, "run 1: average utilisation 20.0% is below --min-util 50"},
		{&twoJobs, Gates{MinUtilization: smi.Some(20.0), MaxImbalance: smi.Some(0.0), FailOn: Error}, ""},
		{&twoJobs, Gates{FailOn: Warning}, "run 1: GPU 0 waited during the work (--fail-on warning)"},
		{&sevenIdle, Gates{MaxImbalance: smi.Some(50.0)}, "imbalance of 93.0 points is above --max-imbalance 50"},
		{&failed, Gates{FailOn: Warning}, "the job failed (--fail-on warning)"},
		{&failed, Gates{}, ""},
	} {
		if got := strings.Join(c.gates.Check(c.report, nil), "; "); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.gates, got, c.want)
		}
	}
}
