package report

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// told is an event so many seconds before the log's last sample.
func told(kind smilog.EventKind, before int, text string, processes ...smilog.Process) smilog.Event {
	e := event(kind, -time.Duration(before)*time.Second)
	e.Text = text
	e.Processes = processes
	return e
}

func rankAt(rank int, stack ...smi.Frame) smilog.Process {
	return smilog.Process{PID: 100 + rank, Rank: smi.Some(rank), Role: "main", Program: "train.py", GPUs: []int{rank}, Stack: stack}
}

func inFetch() []smi.Frame { return []smi.Frame{{File: "data.py", Line: 88, Function: "fetch"}} }

func inAllReduce() []smi.Frame {
	return []smi.Frame{
		{File: "/venv/site-packages/torch/distributed/distributed_c10d.py", Line: 9, Function: "all_reduce"},
		{File: "train.py", Line: 142, Function: "step"},
	}
}

func TestWhatRecordReadDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	const nobody = -1
	ranks := told(smilog.EventRanks, 500, "", rankAt(0), rankAt(1))
	stuck := told(smilog.EventStuck, 299, "", rankAt(0, inAllReduce()...), rankAt(1, inFetch()...))
	alone := told(smilog.EventStuck, 299, "", rankAt(0, inFetch()...), rankAt(1, inFetch()...))
	killed := rankAt(0)
	killed.Exit = smi.Some(137)
	left := rankAt(1)
	left.Exit = smi.Some(0)
	rests := []stage{working(300), resting(300)}
	spins := []stage{working(300), spinning(300)}
	resumes := []stage{working(300), resting(200), working(100)}
	for name, c := range map[string]struct {
		cards          [][]stage
		exit, suspect  int
		events         []smilog.Event
		findings, says string
	}{
		"every card rests": {[][]stage{rests, rests}, 143, 1, []smilog.Event{stuck}, "hang", ": hung after 5m00s, exit 143\nRank 1 (GPU 1) stands apart"},
		"the stacks win over the cards": {
			[][]stage{rests, spins}, 143, 1, []smilog.Event{stuck}, "hang", ": hung after 5m00s, exit 143",
		},
		"a rank is killed because of the hang": {
			[][]stage{spins, rests}, 1, 1, []smilog.Event{stuck, told(smilog.EventDeath, 0, "killed", killed)}, "hang", "stands apart",
		},
		"the others hang on a rank that died": {
			[][]stage{rests, spins}, 143, 0,
			[]smilog.Event{told(smilog.EventStuck, 299, "", rankAt(1, inAllReduce()...)), told(smilog.EventDeath, 300, "", killed)},
			"hang", "Rank 0 (GPU 0) went first, by SIGKILL",
		},
		"one has run out of data": {
			[][]stage{spins, rests}, 143, nobody,
			[]smilog.Event{told(smilog.EventRanks, 299, "", rankAt(0), left), told(smilog.EventStuck, 299, "", rankAt(0, inAllReduce()...))},
			"hang", "Rank 1 (GPU 1) had already left",
		},
		"one retries for ever": {
			[][]stage{spins, rests}, 143, nobody, []smilog.Event{told(smilog.EventSpin, 270, "", stuck.Processes...)}, "hang", "rank 1 (GPU 1) at data.py:88",
		},
		"a server may only be idle": {[][]stage{rests, rests}, 143, nobody, []smilog.Event{alone}, "hang", "probably hung"},
		"it fails after a long sleep": {
			[][]stage{rests, rests}, 1, nobody, []smilog.Event{alone, told(smilog.EventMoved, 0, "")}, "failed idle_tail", "failed, exit 1",
		},
		"it succeeds after all": {[][]stage{rests, rests}, 0, nobody, []smilog.Event{stuck}, "idle_tail", "succeeded"},
		"it goes on, and fails later": {
			[][]stage{resumes, resumes}, 1, nobody, []smilog.Event{stuck, told(smilog.EventMoved, 100, "")}, "failed stalls", "failed, exit 1",
		},
		"it hangs, and the restart succeeds": {
			[][]stage{resumes, resumes}, 0, 1,
			[]smilog.Event{stuck, told(smilog.EventMoved, 120, ""), told(smilog.EventRestart, 119, "collective_timeout")},
			"restarted", "rank 1 (GPU 1) stands apart",
		},
	} {
		r := ofJobs(t, job{program: "torchrun", exit: smi.Some(c.exit), cards: c.cards, events: append([]smilog.Event{ranks}, c.events...)})
		suspect := r.Runs[0].SuspectRank
		if !suspect.Known {
			suspect.Value = nobody
		}
		if ids(r, Warning) != c.findings || suspect.Value != c.suspect || !strings.Contains(prose(r), c.says) || !strings.HasPrefix(prose(r), "train.py") {
			t.Errorf("%s: findings %q, suspect %d:\n%s", name, ids(r, Warning), suspect.Value, prose(r))
		}
	}
}

func TestTheTimeBetweenAttemptsIsStartUp(t *testing.T) {
	t.Parallel()
	// Each attempt takes more memory than the last, and the second card comes later to each.
	var first, second []stage
	var events []smilog.Event
	for attempt := range 9 {
		work := working(60)
		work.used += 1000 * float64(attempt)
		first = append(first, empty(10), loading(30), work)
		second = append(second, empty(30), loading(10), work)
		events = append(events, told(smilog.EventRestart, 100*(9-attempt)-1, ""))
	}
	r := ofJobs(t, job{exit: smi.Some(0), cards: [][]stage{first, second}, events: events[1:]})
	run := r.Runs[0]
	if ids(r, Note) != "restarted" || run.Restarts != smi.Some(8) || run.AvgUtilization.Value != 93 || !near(run.Time.StartUp, 9*40, 1) {
		t.Errorf("%+v, %v%% utilised:\n%s", run.Time, run.AvgUtilization.Value, prose(r))
	}
}

func TestTheStacksOfEachRanksOwnLogAreComparedTogether(t *testing.T) {
	t.Parallel()
	var jobs []job
	for rank, stack := range [][]smi.Frame{inAllReduce(), inAllReduce(), inFetch()} {
		p := rankAt(rank, stack...)
		p.PID = 7 // each in its container
		p.GPUs = []int{0}
		jobs = append(jobs, job{
			id: "9", host: string(rune('a' + rank)), rank: p.Rank, exit: smi.Some(143), cards: [][]stage{{working(300), resting(300)}},
			events: []smilog.Event{told(smilog.EventRanks, 500, "", p), told(smilog.EventStuck, 299, "", p)},
		})
	}
	r := ofJobs(t, jobs...)
	if run := r.Runs[0]; run.SuspectRank != smi.Some(2) || len(run.Ranks) != 3 || run.Ranks[2].At.Line != 88 || run.Ranks[2].PID != 7 {
		t.Errorf("got %+v:\n%s", run.Fate, prose(r))
	}
}

func TestALeakOfHostMemoryGetsOneFinding(t *testing.T) {
	t.Parallel()
	leaking := func(perSecond float64, exit int, events ...smilog.Event) Report {
		return ofJobs(t, job{exit: smi.Some(exit), cards: [][]stage{{working(600)}, {working(600)}}, events: events, edit: func(second int, s *smi.Sample) {
			s.Set(smi.JobHostMemory, 1000+perSecond*float64(second))
			s.Set(smi.HostMemoryLimit, 64<<10)
		}})
	}
	if r := leaking(100, 0); len(r.Findings) != 1 || ids(r, Warning) != "host_memory_growth" || r.Runs[0].HostPeak.Value != 60900<<20 {
		t.Errorf("a peak of %v:\n%s", r.Runs[0].HostPeak, prose(r))
	}
	if r := leaking(1, 0); ids(r, Warning) != "" || ids(r, Note) != "host_memory_growth" {
		t.Errorf("a harmless one:\n%s", prose(r))
	}
	r := leaking(100, 137, told(smilog.EventDeath, 0, "host_out_of_memory"))
	if ids(r, Note) != "failed" || !strings.Contains(prose(r), "ran out of host memory") || !strings.Contains(prose(r), "had grown steadily") {
		t.Errorf("a fatal one:\n%s", prose(r))
	}
}

func TestABurstBeforeAHangIsAWarmUpOnlyAfterALongerLoad(t *testing.T) {
	t.Parallel()
	stuck := told(smilog.EventStuck, 299, "", rankAt(0, inAllReduce()...))
	for load, wantsWork := range map[float64]bool{3: true, 80: false} {
		stages := []stage{loading(load), working(12), resting(300)}
		r := ofJobs(t, job{exit: smi.Some(143), cards: [][]stage{stages}, events: []smilog.Event{stuck}})
		if ids(r, Warning) != "hang" || (r.GPUs[0].Work != nil) != wantsWork {
			t.Errorf("after a load of %g s:\n%s", load, prose(r))
		}
	}
}
