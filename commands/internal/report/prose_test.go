package report

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

func wantProse(t *testing.T, r Report, wantIDs string, says ...string) {
	t.Helper()
	if got := ids(r, Note); got != wantIDs {
		t.Errorf("findings %q, want %q:\n%s", got, wantIDs, prose(r))
	}
	for _, text := range says {
		if !strings.Contains(prose(r), text) {
			t.Errorf("no %q in:\n%s", text, prose(r))
		}
	}
}

func TestWhyTheFirstCardStopped(t *testing.T) {
	waits := []stage{loading(20), working(300), spinning(600)}
	died := job{exit: smi.Some(1), cards: [][]stage{waits, {loading(20), working(300), empty(600)}}}
	wantProse(t, ofJobs(t, died), "hang", "at 5m20s (2023-11-14 22:18:40)", "that process has probably died")

	lost := job{exit: smi.Some(143), cards: [][]stage{waits, {loading(20), working(300)}}}
	wantProse(t, ofJobs(t, lost), "hang readings_lost", "(GPU 1 became unreadable first)", "a driver error")

	running := job{cutOff: true, cards: [][]stage{waits}}
	wantProse(t, ofJobs(t, running), "hang cut_off", "still running")
}

func TestALogThatBeginsInAHang(t *testing.T) {
	r := ofJobs(t, job{cards: [][]stage{{spinning(60)}, {resting(60)}}})
	wantProse(t, r, "hang", "(GPU 1 at rest)", "before the log began")
}

func TestSpinningNeverCountsTowardsMinUtil(t *testing.T) {
	for name, cards := range map[string][][]stage{
		"beside a card that works": {{working(600)}, {working(300), spinning(300)}},
		"in the middle":            {{working(200), spinning(200), working(200)}},
		"at the end":               {{working(300), spinning(300)}},
		"from the start":           {{spinning(600)}},
	} {
		r := ofJobs(t, job{exit: smi.Some(0), cards: cards})
		if failures := (Gates{MinUtilization: smi.Some(80.0)}).Check(&r, nil); len(failures) != 1 || !strings.Contains(failures[0], "spun") {
			t.Errorf("%s: %q", name, failures)
		}
	}
}

func TestAFlatHundredWithUtilisationAloneIsWork(t *testing.T) {
	wantProse(t, ofText(t, healthy(1, between(300, 720, func(_ int, r *reading) { r.util = 100 }))), "")
}

func TestLowUtilisationSaysThatItFell(t *testing.T) {
	r := ofText(t, healthy(1, between(260, 720, func(_ int, r *reading) { r.util = 40 })))
	wantProse(t, r, "low_utilization", "fell from 93% in its first third to 40%")
}

func TestANeighboursWorkIsNotTheJobs(t *testing.T) {
	beside := func(neighbour float64) Report {
		edit := func(second int, s *smi.Sample) {
			s.Set(smi.MemoryUsed, s.Reading(smi.MemoryUsed).Value+30000)
			if second < 5 {
				s.Set(smi.Utilization, neighbour)
			}
		}
		return ofJobs(t, job{exit: smi.Some(0), cards: [][]stage{{empty(5), working(100)}}, edit: edit})
	}
	gates := Gates{MinUtilization: smi.Some(90.0)}
	busy, asleep := beside(95), beside(0)
	wantProse(t, busy, "shared_card", "with 29.3 GiB beside the job's 39.1 GiB", "may be theirs")
	wantProse(t, asleep, "shared_card", "the whole card's")
	if len(gates.Check(&busy, nil)) != 1 || len(gates.Check(&asleep, nil)) != 0 || asleep.Findings[0].Severity != Note {
		t.Errorf("the gate gives %q and %q", gates.Check(&busy, nil), gates.Check(&asleep, nil))
	}
}

func TestACardNamesEveryRankOnIt(t *testing.T) {
	rank := func(n int) job { return job{rank: smi.Some(n), exit: smi.Some(0), cards: [][]stage{{working(60)}}} }
	r := ofJobs(t, rank(0), rank(1))
	if len(r.GPUs) != 1 || r.GPUs[0].Card.Label.String() != "GPU 0 (ranks 0,1)" {
		t.Errorf("%d cards, the first %q", len(r.GPUs), r.GPUs[0].Card.Label.String())
	}
}

func TestEnergyOfUnevenLogs(t *testing.T) {
	for name, row := range map[string]func(i int) (time.Duration, string){
		"power on every other row": func(i int) (time.Duration, string) {
			return time.Duration(i) * 5 * time.Second, []string{"300 W", "[N/A]"}[i%2]
		},
		"stamps to the minute": func(i int) (time.Duration, string) { return time.Duration(i/12) * time.Minute, "300 W" },
	} {
		text := "timestamp, index, utilization.gpu [%], power.draw [W]\n"
		for i := range 121 {
			at, power := row(i)
			text += stamp(at) + ", 0, 90 %, " + power + "\n"
		}
		if got := ofText(t, text).GPUs[0].Energy; got != smi.Some(300.0*600) {
			t.Errorf("%s: %v J", name, got)
		}
	}
}
