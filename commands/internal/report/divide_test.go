package report

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// machineLog is nvidia-smi's own log of a machine, with a row a second for each card.
func machineLog(cards ...[]stage) string {
	var text strings.Builder
	text.WriteString("timestamp, index, memory.used [MiB], utilization.gpu [%], utilization.memory [%], power.draw [W]\n")
	for second, goesOn := 0, true; goesOn; second++ {
		goesOn = false
		for index, stages := range cards {
			if s, ok := stageAt(stages, second); ok {
				fmt.Fprintf(&text, "%s, %d, %v MiB, %v %%, %v %%, %v W\n", stamp(time.Duration(second)*time.Second), index, s.used, s.util, s.memory, s.power)
				goesOn = true
			}
		}
	}
	return text.String()
}

// outline has each run's cards, start in the log, duration, start-up and utilisation.
func outline(r Report) string {
	var runs []string
	for _, run := range r.Runs {
		runs = append(runs, fmt.Sprintf("%s at %v for %v: %v s, %.0f%%",
			NameCards(run.Cards...), run.LogOffset.Value, run.Duration.Value, run.StartUp.Value, run.AvgUtilization.Value))
	}
	return strings.Join(runs, "; ")
}

func TestJobsInALogOfTheMachine(t *testing.T) {
	light := func(seconds float64) stage { return stage{seconds, 9000, 20, 9, 120} }
	two := []stage{empty(10), light(600), empty(300), resting(30), working(600)}
	for name, c := range map[string]struct {
		cards          [][]stage
		want, findings string
	}{
		"one after another": {
			[][]stage{two, two, {empty(1540)}},
			"GPUs 0,1 at 10 for 600: 0 s, 20%; GPUs 0,1 at 910 for 629: 30 s, 93%", "low_utilization",
		},
		"on other cards": {
			[][]stage{{working(600), empty(900)}, {empty(900), resting(30), working(570)}},
			"GPU 0 at 0 for 600: 0 s, 93%; GPU 1 at 900 for 599: 30 s, 93%", "",
		},
		"a hang, and then the next job": {
			[][]stage{{working(600), spinning(900), empty(20), working(600)}, {working(600), resting(900), empty(620)}},
			"GPUs 0,1 at 0 for 1500: 0 s, 93%; GPU 0 at 1520 for 599: 0 s, 93%", "hang",
		},
		"a last checkpoint, and then the next job": {
			[][]stage{{working(2000), spinning(150), empty(20), working(600)}},
			"GPU 0 at 0 for 2150: 0 s, 93%; GPU 0 at 2170 for 599: 0 s, 93%", "",
		},
		"beside one long job": {
			[][]stage{{empty(90), working(510), empty(10), working(600)}, {working(1210)}},
			"GPU 1 at 0 for 1209: 0 s, 93%; GPU 0 at 90 for 510: 0 s, 93%; GPU 0 at 610 for 599: 0 s, 93%", "",
		},
		"a process looks in afterwards": {
			[][]stage{{empty(10), working(600), empty(20), resting(5), empty(20)}},
			"GPU 0 at 0 for 654: 10 s, 93%", "",
		},
		"a probe before it is start-up": {
			[][]stage{{loading(5), empty(20), working(600)}},
			"GPU 0 at 0 for 624: 25 s, 93%", "",
		},
		"one bad reading": {
			[][]stage{{working(600), empty(1), working(600)}},
			"GPU 0 at 0 for 1200: 0 s, 93%", "",
		},
		"side by side": {
			[][]stage{{working(1200)}, {empty(600), working(600)}},
			"GPU 0 at 0 for 1199: 0 s, 93%; GPU 1 at 600 for 599: 0 s, 93%", "",
		},
	} {
		r := ofText(t, machineLog(c.cards...))
		if outline(r) != c.want || ids(r, Note) != c.findings || len(r.GPUs) != len(c.cards) {
			t.Errorf("%s: %s\n%s", name, outline(r), prose(r))
		}
	}
}

func TestACardKeepsTheFiguresOfItsWholeLog(t *testing.T) {
	r := ofText(t, machineLog([]stage{{100, 50000, 20, 9, 120}, empty(300), resting(30), working(600)}))
	g := r.GPUs[0]
	if g.Samples != 1030 || g.Overall.MaxUsed.Value != 50000*mebibyte || g.Production.Samples != 1030 {
		t.Errorf("%d samples, %+v", g.Samples, g.Overall)
	}
	if len(g.Jobs) != 2 || g.Run.Value != 1 || g.Work.Start.Value != 30 || g.Jobs[1].Work.Start.Value != 30 {
		t.Errorf("run %v, work %+v, jobs %+v", g.Run, g.Work, g.Jobs)
	}
	if first, second := r.Runs[0], r.Runs[1]; !near(first.Energy.Value, 100*120, 60) || second.Peak.Value != 40000*mebibyte {
		t.Errorf("%v J, then %v bytes", first.Energy, second.Peak)
	}
}

func TestALoggerThatIsStartedAgainWithTheNextJob(t *testing.T) {
	r := ofText(t, plainLog(400, func(i int) reading {
		row := reading{used: 40000, util: 90, late: time.Duration(i/200) * time.Hour}
		if i%200 < 4 {
			row.used = 528
			row.util = 0
		}
		return row
	}))
	if got := outline(r); got != "the GPU at 0 for 1000: 20 s, 90%; the GPU at 4600 for 995: 20 s, 90%" || len(r.Findings) > 0 {
		t.Errorf("%s\n%s", got, prose(r))
	}
}

func TestARecordedJobMayLeaveItsCardForAWhile(t *testing.T) {
	r := ofJobs(t, job{cards: [][]stage{{working(600), empty(30), working(600)}}})
	if len(r.Runs) != 1 {
		t.Error(prose(r))
	}
}
