package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// onCard is a rank's log of two cards, of which its job holds memory on one, or on none.
func onCard(own int, host string, rank int, start time.Duration) job {
	return job{
		host: host, rank: smi.Some(rank), start: start, cards: [][]stage{{working(40)}, {working(40)}},
		edit: func(_ int, s *smi.Sample) {
			if s.Index.Value != own {
				s.Set(smi.JobMemory, 0)
			}
		},
	}
}

func labelsByRun(r Report) string {
	var runs [][]string
	for _, run := range r.Runs {
		var labels []string
		for _, g := range run.Cards {
			labels = append(labels, g.Label.String())
		}
		runs = append(runs, labels)
	}
	return fmt.Sprint(runs)
}

func TestRunsAndTheirCards(t *testing.T) {
	lone := func(id, program string, start time.Duration, seconds float64) job {
		return job{id: id, program: program, start: start, cards: [][]stage{{working(seconds)}}}
	}
	for name, c := range map[string]struct {
		jobs []job
		want string
	}{
		"only the job's own":  {[]job{onCard(1, "a", 0, 0)}, "[[GPU 1 (rank 0)]]"},
		"job never seen":      {[]job{onCard(-1, "a", 0, 0)}, "[[GPU 0 (rank 0) GPU 1 (rank 0)]]"},
		"two ranks, one host": {[]job{onCard(1, "a", 0, 0), onCard(0, "a", 1, time.Second)}, "[[GPU 1 (rank 0) GPU 0 (rank 1)]]"},
		"two hosts":           {[]job{onCard(0, "a", 0, 0), onCard(0, "b", 1, 0)}, "[[GPU 0 on a (rank 0) GPU 0 on b (rank 1)]]"},
		"an hour later":       {[]job{onCard(0, "a", 0, 0), onCard(0, "a", 1, time.Hour)}, "[[GPU 0 (rank 0)] [GPU 0 (rank 1)]]"},
		"two job ids":         {[]job{lone("1", "", 0, 40), lone("2", "", 0, 40)}, "[[GPU 0] [GPU 0]]"},
		"two programs":        {[]job{lone("", "a", 0, 40), lone("", "b", 0, 40)}, "[[GPU 0] [GPU 0]]"},
		"requeued":            {[]job{lone("1", "", 0, 40), lone("1", "", 45*time.Second, 40)}, "[[GPU 0] [GPU 0]]"},
		"overlapping by 2 s":  {[]job{lone("", "", 0, 20), lone("", "", 17*time.Second, 20)}, "[[GPU 0] [GPU 0]]"},
		"begun far apart":     {[]job{lone("", "", 0, 900), lone("", "", 5*time.Minute, 60)}, "[[GPU 0] [GPU 0]]"},
		"recorded twice":      {[]job{lone("", "", 0, 40), lone("", "", time.Second, 40)}, "[[GPU 0]]"},
	} {
		if got := labelsByRun(ofJobs(t, c.jobs...)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestARequeuedJobInOneLogIsTwoRuns(t *testing.T) {
	first := job{id: "7", host: "a", exit: smi.Some(143), cards: [][]stage{{working(60)}}}
	second := job{id: "7", host: "a", exit: smi.Some(0), start: 61 * time.Second, cards: [][]stage{{resting(5), working(60)}}}
	runs := ofText(t, first.log(t)+second.log(t)).Runs
	if len(runs) != 2 || runs[0].Outcome != Failed || runs[1].Outcome != Succeeded || runs[1].StartUp.Value != 5 {
		t.Errorf("%+v", runs)
	}
}

func TestAnAttemptWithoutSamplesIsNotDroppedUnsaid(t *testing.T) {
	first := job{exit: smi.Some(0), cards: [][]stage{{working(60)}}}
	second := job{exit: smi.Some(1), cards: [][]stage{{}}}
	_, warnings := load(t, logs.FromText("x", first.log(t)+second.log(t)))
	if len(warnings) != 1 || !strings.Contains(warnings[0], "leaves out 1 recording") {
		t.Errorf("%q", warnings)
	}
}

func TestChoosingACardDoesNotMakeItTheJobs(t *testing.T) {
	loaded := logs.Load([]logs.Source{logs.FromText("x", onCard(1, "a", 0, 0).log(t))}, smilog.Options{}, phases.Read)
	found := phases.Find(loaded.Results[0], func(card smi.Identity) bool { return card.Index.Value == 0 })
	r, remarks := Build(found, new(verdict.Defaults())), found.Remarks
	if len(r.GPUs) != 1 || r.GPUs[0].Counted || r.GPUs[0].Run.Known || len(remarks) > 0 {
		t.Errorf("%+v, with remarks %q", r.GPUs, remarks)
	}
}

func TestRanksThatLogTheWholeMachine(t *testing.T) {
	var text strings.Builder
	text.WriteString("timestamp, index, memory.used [MiB], utilization.gpu [%]\n")
	for row := range 30 {
		used := []int{9000, 9000, 3}[row%3]
		fmt.Fprintf(&text, "%s, %d, %d MiB, %d %%\n", stamp(time.Duration(row/3)*time.Second), row%3, used, used/100)
	}
	for want, names := range map[int][]string{
		2: {"rank0.log", "rank1.log"},
		4: {"gpu_0_rank_0.log", "gpu_1_rank_1.log", "gpu_0_rank_2.log", "gpu_1_rank_3.log"},
		6: {"node0.log", "node1.log", "node2.log"},
	} {
		var sources []logs.Source
		for _, name := range names {
			sources = append(sources, logs.FromText(name, text.String()))
		}
		if r, _ := load(t, sources...); r.Runs[0].GPUCount != want {
			t.Errorf("%v: %s", names, labelsByRun(r))
		}
	}
}
