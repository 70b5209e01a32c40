package report

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestWhereWorkBeginsAndEnds(t *testing.T) {
	light := func(seconds float64) stage { return stage{seconds, 40000, 6, 2, 90} }
	burst := stage{8, 20000, 100, 30, 300}
	for name, c := range map[string]struct {
		stages                []stage
		start, duration, mean float64
	}{
		"it simply starts":            {[]stage{resting(30), working(100), resting(10)}, 30, 100, 93},
		"a steady 6% is work":         {[]stage{resting(30), light(300)}, 30, 299, 6},
		"a burst, then compiling":     {[]stage{empty(5), burst, resting(600), working(100)}, 613, 99, 93},
		"light loading leads into it": {[]stage{{40, 40000, 10, 2, 90}, working(200)}, 40, 199, 93},
		"lighter work at first":       {[]stage{resting(20), {400, 40000, 21, 9, 120}, working(800), resting(1)}, 20, 1200, 69},
		"lighter work at the end":     {[]stage{working(100), {100, 40000, 21, 9, 120}, resting(5)}, 0, 200, 57},
		"a long pause is within it":   {[]stage{working(100), resting(300), working(600), resting(1)}, 0, 1000, 65.1},
		"never before the job":        {[]stage{{50, 0, 97, 40, 365}, working(100), resting(1)}, 50, 100, 93},
	} {
		w := ofJobs(t, job{cards: [][]stage{c.stages}}).GPUs[0].Work
		if w == nil || w.Start.Value != c.start || w.Duration.Value != c.duration || !near(w.AvgUtilization, c.mean, 0.01) {
			t.Errorf("%s: %+v", name, w)
		}
	}
}

func TestMeansAreWeightedByTime(t *testing.T) {
	// Ten minutes at 40% in 120 samples, and then two minutes at 100% in as many.
	g := ofText(t, plainLog(240, func(i int) reading {
		if i < 120 {
			return reading{used: 9000, util: 40}
		}
		return reading{used: 9000, util: 100, late: time.Duration(i-120) * -4 * time.Second}
	})).GPUs[0]
	if !near(g.Work.AvgUtilization, 50, 0.3) || g.Overall.AvgUtilization.Value != 70 {
		t.Errorf("work %v, first-sample %v", g.Work.AvgUtilization, g.Overall.AvgUtilization)
	}
}

func TestTimeThatJumps(t *testing.T) {
	const days = 48 * time.Hour
	from := func(first int, by time.Duration) func(int) time.Duration {
		return func(i int) time.Duration { return by * time.Duration(min(i/first, 1)) }
	}
	only := func(row int, by time.Duration) func(int) time.Duration {
		return func(i int) time.Duration { return map[int]time.Duration{row: by}[i] }
	}
	for name, c := range map[string]struct {
		late                 func(int) time.Duration
		duration, unobserved float64
		warning              string
	}{
		"set back":          {from(50, -time.Hour), 600, 0, "steps back"},
		"a gap":             {from(50, time.Hour), 4200, 3600, ""},
		"a gap at first":    {from(1, 10*time.Minute), 1200, 600, ""},
		"stray, ahead":      {only(50, days), 600, 0, "stray"},
		"stray, behind":     {only(50, -days), 600, 0, "stray"},
		"first, ahead":      {only(0, days), 600, 0, "stray"},
		"first, behind":     {only(0, -days), 600, 0, "stray"},
		"second, ahead":     {only(1, days), 600, 0, "stray"},
		"last, ahead":       {only(120, days), 600, 0, "stray"},
		"a longer interval": {func(i int) time.Duration { return time.Duration(max(i-100, 0)) * 55 * time.Second }, 1700, 0, ""},
	} {
		r, warnings := load(t, logs.FromText("x", plainLog(121, func(i int) reading { return reading{used: 9000, util: 90, late: c.late(i)} })))
		run := r.Runs[0]
		warned := strings.Join(warnings, "\n")
		if run.Duration.Value != c.duration || r.GPUs[0].Duration.Value != c.duration || run.Time.Unobserved != c.unobserved ||
			!strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
			t.Errorf("%s: %v s, %+v, warnings %q", name, run.Duration.Value, run.Time, warned)
		}
	}
}

func TestEnergyLeavesOutGaps(t *testing.T) {
	r := ofJobs(t, job{cards: [][]stage{{working(101)}}, edit: func(second int, s *smi.Sample) {
		s.Time = s.Time.Add(time.Duration(second/60) * time.Hour)
	}})
	if energy := r.Runs[0].Energy.Value; energy != 365*99 {
		t.Errorf("%v J", energy)
	}
}

// The timeline is bounded, so here each of its spans holds hundreds of samples.
func TestLongLogsStayExactToTheSample(t *testing.T) {
	t.Parallel()
	const rows, start, stop = 60_000, 19, 41_234
	log := func(stopsAt, after int) string {
		random := rand.New(rand.NewPCG(uint64(after), 0))
		return plainLog(rows, func(i int) reading {
			switch {
			case i < start:
				return reading{used: 2000 * i, util: 60 * min(1, max(0, 3-i%6)) * min(1, i/6) * (1 - i/12)}
			case i >= stopsAt:
				return reading{used: 37000, util: after}
			case i%97 == 0:
				return reading{used: 37000}
			}
			return reading{used: 37000, util: 40 + random.IntN(50)}
		})
	}
	r := ofRanks(t, log(stop, 100), log(stop, 0))
	run := r.Runs[0]
	if run.StartUp.Value != 5*start || r.Findings[0].At.Value != 5*stop || r.Findings[0].GPU != smi.Some(1) ||
		run.Time.Hung != 5*(rows-1-stop) || !near(run.AvgUtilization.Value, 64.5*96/97, 0.3) {
		t.Errorf("%s\nstart-up %v, utilisation %v, %+v", prose(r), run.StartUp, run.AvgUtilization, run.Time)
	}
}

func TestBurstsAreWorkInALongLogToo(t *testing.T) {
	t.Parallel()
	for _, period := range []int{10, 1000} {
		w := ofText(t, plainLog(30_000, func(i int) reading {
			if i >= period && i%period < 3 {
				return reading{used: 9000, util: 90}
			}
			return reading{used: 9000}
		})).GPUs[0].Work
		if w == nil || !near(w.Start.Value, float64(5*period), 10) || !near(w.AvgUtilization*float64(period), 270, 15) {
			t.Errorf("every %d samples: %+v", period, w)
		}
	}
}

func TestLimitsCoverTheWork(t *testing.T) {
	t.Parallel()
	for _, seconds := range []float64{200, 50_000} {
		counters := func(second int, s *smi.Sample) {
			busy := s.Reading(smi.Utilization).Value
			late := float64(second-50) >= 0.75*seconds
			s.Set(smi.SMActive, busy)
			s.Set(smi.Tensor, busy)
			if late {
				s.Set(smi.Tensor, 0)
				s.Set(smi.DRAM, busy)
			}
		}
		shares := ofJobs(t, job{cards: [][]stage{{resting(50), working(seconds), resting(50)}}, edit: counters}).GPUs[0].Verdicts
		if len(shares) != 2 || shares[0].Verdict != verdict.Tensor || !near(shares[0].Percent, 75, 2) || shares[1].Verdict != verdict.Memory {
			t.Errorf("%v s: %v", seconds, shares)
		}
	}
}

func TestTheTimeBetweenTwoJobsIsNotWaiting(t *testing.T) {
	r := ofText(t, plainLog(600, func(i int) reading {
		if i/200 == 1 {
			return reading{used: 900} // a desktop's, so the card is never empty
		}
		return reading{used: 40000, util: 90}
	}))
	if got := fmt.Sprint(ids(r, Note), r.Runs[0].AvgUtilization.Value, r.Runs[0].Time.Tail); got != "90 0" || len(r.Runs) != 2 {
		t.Errorf("%s\n%s", got, prose(r))
	}
}

func TestTimesThatLackAYearOrADate(t *testing.T) {
	for name, c := range map[string]struct{ before, after, warning string }{
		"into March":            {"Feb 28 23:59:%02d", "Mar 01 00:00:%02d", ""},
		"into a leap day":       {"Feb 28 23:59:%02d", "Feb 29 00:00:%02d", ""},
		"from a time to a date": {"23:59:%02d", "2026-03-01 00:00:%02d", "leap on by years"},
	} {
		var text strings.Builder
		for _, format := range []string{c.before, c.after} {
			text.WriteString("timestamp, utilization.gpu [%]\n")
			for second := range 60 {
				fmt.Fprintf(&text, format+", 90 %%\n", second)
			}
		}
		r, warnings := load(t, logs.FromText("run.log", text.String()))
		if run := r.Runs[0]; run.Duration.Value != 119 || run.Started != "" || !strings.Contains(fmt.Sprint(warnings), c.warning) {
			t.Errorf("%s: %v s from %q, %q", name, run.Duration.Value, run.Started, warnings)
		}
	}
}

// The first counters are dropped, which must not look like cards that began together.
func TestCardsThatWereNeverSeenAtRestAreNoPeers(t *testing.T) {
	text := "#Entity   GRACT\nID\n" + strings.Repeat("GPU 0     0.950\nGPU 1     0.800\n", 300)
	if r, _ := load(t, logs.FromText("dcgm.txt", text)); strings.Contains(ids(r, Note), "straggler") {
		t.Error(prose(r))
	}
}
