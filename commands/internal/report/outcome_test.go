package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func TestOutcomes(t *testing.T) {
	one := func(stages ...stage) [][]stage { return [][]stage{stages} }
	exit := smi.Some[int]
	timeout := []smilog.Event{event(smilog.EventHangTimeout, 0)}
	for name, c := range map[string]struct {
		job            job
		outcome        Outcome
		findings, says string
	}{
		"success":   {job{exit: exit(0), program: "train.py", cards: one(working(99))}, Succeeded, "", "train.py on 1 GPU, 1m38s: succeeded"},
		"scancel":   {job{exit: exit(143), cards: one(working(99))}, Failed, "failed", "ended by SIGTERM, exit 143"},
		"killed":    {job{exit: exit(137), cards: one(working(99))}, Failed, "failed", "ended by SIGKILL, exit 137"},
		"cut off":   {job{cutOff: true, cards: one(working(99))}, Unknown, "cut_off", "cut off, with no exit status"},
		"--pid":     {job{cards: one(working(99))}, Unknown, "", "93% utilised"},
		"all spin":  {job{exit: exit(143), cards: one(working(300), spinning(900))}, Hung, "hang", "probably hung after 5m00s, exit 143"},
		"still on":  {job{cutOff: true, cards: one(working(300), spinning(900))}, Hung, "hang cut_off", "probably hung after 5m00s"},
		"torn down": {job{exit: exit(1), cards: one(working(300), spinning(600), empty(3))}, Hung, "hang", "probably hung after 5m00s"},
		"a dip, and a blip as it is torn down": {
			job{exit: exit(143), cards: one(working(300), spinning(400), stage{1, 40000, 71, 3, 88}, spinning(200), stage{1, 9, 14, 12, 90}, empty(2))},
			Hung, "hang", "probably hung after 5m00s",
		},
		"one rests": {
			job{exit: exit(1), cards: [][]stage{{working(300), spinning(900)}, {working(299), resting(901)}}},
			Hung, "hang", "after 5m00s (GPU 1 stopped first)",
		},
		"--hang-timeout on rest": {
			job{exit: exit(124), events: timeout, cards: one(working(20), resting(10))},
			Hung, "hang", "after 20s, ended by --hang-timeout",
		},
		"all rest":               {job{exit: exit(143), cards: one(working(300), resting(900))}, Failed, "failed idle_tail", "The job ran on"},
		"two hours of preparing": {job{exit: exit(0), cards: one(loading(7200), working(600))}, Succeeded, "slow_startup", "2h00m, from the start"},
		"a large model loads":    {job{exit: exit(0), cards: one(loading(1200), working(600))}, Succeeded, "", ""},
		"a last checkpoint":      {job{exit: exit(0), cards: [][]stage{{working(900), spinning(200)}, {working(900), resting(200)}}}, Succeeded, "idle_tail", ""},
		"from its first minute":  {job{exit: exit(143), cards: one(empty(2), stage{5, 20000, 30, 20, 200}, spinning(900))}, Hung, "hang", "after 8s"},
		"low-power compute":      {job{exit: exit(143), cards: one(working(300), stage{900, 40000, 100, 15, 110})}, Failed, "failed", ""},
		"killed in a checkpoint": {
			job{exit: exit(143), cards: one(working(600), spinning(150), working(600), spinning(140))}, Failed, "failed", "",
		},
		"a long spin that ended": {
			job{exit: exit(0), cards: one(working(600), spinning(900), working(600))}, Succeeded, "spinning", "for 15m00s from 10m00s on",
		},
		"out of memory": {
			job{exit: exit(1), cards: one(working(300), stage{2, 79500, 93, 40, 365})}, Failed, "failed near_oom", "may have run out of memory",
		},
		"full from the start": {
			job{exit: exit(1), cards: one(stage{300, 79500, 93, 40, 365})}, Failed, "failed near_oom", "after 4m59s. The job's own output",
		},
		"nvidia-smi fell silent": {
			job{exit: exit(0), events: []smilog.Event{event(smilog.EventEnded, time.Hour)}, cards: one(working(300))},
			Succeeded, "readings_lost", "finished with exit 0, but GPU 0 became unreadable",
		},
		"--duration was up": {
			job{exit: exit(0), events: []smilog.Event{event(smilog.EventDurationUp, 0), event(smilog.EventEnded, time.Hour)}, cards: one(working(300))},
			Succeeded, "", "1h04m: succeeded",
		},
	} {
		r := ofJobs(t, c.job)
		if run := r.Runs[0]; run.Outcome != c.outcome || run.ExitStatus != c.job.exit || ids(r, Note) != c.findings || !strings.Contains(prose(r), c.says) {
			t.Errorf("%s: %s, exit %v, findings %q:\n%s", name, run.Outcome, run.ExitStatus, ids(r, Note), prose(r))
		}
	}
}

func TestAHangWithLittleFallInPower(t *testing.T) {
	for name, c := range map[string]struct {
		limit, rest, work, spin, noise float64
		want                           Outcome
	}{
		"a T4":                       {70, 27, 66, 38, 0, Hung},
		"noise around the limit":     {400, 70, 150, 96, 7, Hung},
		"polling at half the power":  {700, 120, 650, 335, 7, Hung},
		"compute that moves no data": {400, 70, 365, 300, 7, Failed},
	} {
		stages := []stage{{30, 9000, 0, 0, c.rest}, {600, 9000, 90, 40, c.work}, {600, 9000, 100, 0, c.spin}}
		r := ofJobs(t, job{exit: smi.Some(143), cards: [][]stage{stages}, edit: func(second int, s *smi.Sample) {
			s.Set(smi.PowerLimit, c.limit)
			s.Set(smi.Power, s.Reading(smi.Power).Value+c.noise*float64(second%3-1))
		}})
		if r.Runs[0].Outcome != c.want || c.want == Hung && r.Findings[0].At.Value != 630 {
			t.Errorf("%s: %s", name, prose(r))
		}
	}
}

func TestRanksThatDidNotStopEarly(t *testing.T) {
	log := func(host string, rank smi.Optional[int], start time.Duration, stages ...stage) job {
		return job{host: host, rank: rank, start: start, exit: smi.Some(0), cards: [][]stage{stages}}
	}
	var unranked smi.Optional[int]
	for name, jobs := range map[string][]job{
		"one host's clock is ahead": {log("a", smi.Some(0), 0, working(1800)), log("b", smi.Some(1), 170*time.Second, working(1800))},
		"the trials of a sweep":     {log("a", unranked, 0, stage{600, 20000, 80, 40, 365}), log("b", unranked, 2*time.Second, working(1800))},
	} {
		r := ofJobs(t, jobs...)
		failures := Gates{MinUtilization: smi.Some(75.0)}.Check(&r, nil)
		if len(r.Runs) != 1 || ids(r, Note) != "" || len(failures) > 0 {
			t.Errorf("%s: %q\n%s", name, failures, prose(r))
		}
	}
}

func TestARankThatDiesBeforeItHoldsMemoryIsOneOfTheRun(t *testing.T) {
	rank := func(rank, exit int, stages ...stage) string {
		log := job{id: "7", host: "a", rank: smi.Some(rank), exit: smi.Some(exit), cards: [][]stage{stages}}.log(t)
		return strings.ReplaceAll(log, "GPU-0", fmt.Sprint("GPU-", rank))
	}
	r := ofRanks(t, rank(0, 143, loading(30), spinning(600)), rank(1, 1, empty(15)))
	if r.Runs[0].GPUCount != 2 || ids(r, Note) != "hang stopped_early" {
		t.Errorf("%s\n%s", ids(r, Note), prose(r))
	}
}

func TestAHangWithUtilisationAlone(t *testing.T) {
	card := func(before, after reading) string {
		return plainLog(400, func(i int) reading { return []reading{before, after}[min(i/100, 1)] })
	}
	busy, pinned := reading{used: 9000, util: 91}, reading{used: 9000, util: 100}
	stopped, gone := reading{used: 9000}, reading{}
	for name, c := range map[string]struct {
		first, second string
		want          string
	}{
		"one stops and one is pinned":  {card(busy, pinned), card(busy, stopped), "hang"},
		"it was pinned before as well": {card(pinned, pinned), card(pinned, stopped), "hang"},
		"one leaves and one is pinned": {card(busy, pinned), card(busy, gone), "hang"},
		"one leaves and one works on":  {card(pinned, pinned), card(pinned, gone), "stopped_early"},
		"one stops and one works on":   {card(busy, busy), card(busy, stopped), "stopped_early"},
		"both are pinned":              {card(busy, pinned), card(busy, pinned), ""},
	} {
		r := ofRanks(t, c.first, c.second)
		if ids(r, Warning) != c.want || c.want != "" && (r.Findings[0].At.Value != 500 || r.Findings[0].GPU != smi.Some(1)) {
			t.Errorf("%s: %s", name, prose(r))
		}
		if run := r.Runs[0]; c.want == "hang" && run.Time.Hung != 1495 {
			t.Errorf("%s: %+v", name, run.Time)
		}
	}
}

func TestAHangTakesInCardsThatHoldLess(t *testing.T) {
	card := func(used, after int) string {
		return plainLog(400, func(i int) reading {
			if i >= 398 { // the logger outlives the job
				return reading{}
			}
			return reading{used: used, util: []int{91, after}[min(i/100, 1)]}
		})
	}
	r, _ := load(t, logs.FromText("a", card(9000, 100)), logs.FromText("b", card(9000, 0)), logs.FromText("c", card(5000, 100)))
	if ids(r, Warning) != "hang" {
		t.Error(prose(r))
	}
}

func TestTheRankThatFailedFirstIsNamed(t *testing.T) {
	rank := func(rank, exit int, stages ...stage) job {
		return job{id: "7", host: string(rune('a' + rank)), rank: smi.Some(rank), exit: smi.Some(exit), cards: [][]stage{stages}}
	}
	r := ofJobs(t, rank(0, 143, working(300)), rank(1, 1, working(301)))
	if r.Runs[0].ExitStatus.Value != 1 || !strings.Contains(prose(r), "Rank 1 failed with exit status 1") {
		t.Error(prose(r))
	}
	if r = ofJobs(t, rank(0, 1, working(301)), rank(1, 0, working(300))); r.Runs[0].SuspectRank.Known {
		t.Errorf("with uneven inputs:\n%s", prose(r))
	}
	r = ofJobs(t, rank(0, 143, working(300), spinning(600)), rank(1, 1, working(300)))
	if ids(r, Note) != "hang stopped_early" || !strings.Contains(prose(r), "(GPU 0 on b (rank 1) stopped first), exit 1") {
		t.Error(prose(r))
	}
}
