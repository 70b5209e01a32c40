package hostcause

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// The ids that everyIDLocal treats otherwise.
const (
	hiddenID = -1
	exitedID = -2
	threadID = -3 // a thread of PID 1
)

type everyIDLocal struct{}

func (everyIDLocal) Resolve(_, id int) (procinfo.Process, ledger.Standing) {
	switch id {
	case hiddenID:
		return procinfo.Process{}, ledger.Hidden
	case exitedID:
		return procinfo.Process{}, ledger.Exited
	case threadID:
		id = 1
	}
	return procinfo.Process{PID: id}, ledger.Local
}

type fixedLoads map[int]procinfo.Load

func (f fixedLoads) Measure([]int) map[int]procinfo.Load { return f }

// fixedStacks shows the same at every tick, and notes what it is asked to follow.
type fixedStacks struct {
	seen     map[int]hotlines.Seen
	followed map[int]hotlines.Job
}

func (f *fixedStacks) Follow(jobs map[int]hotlines.Job) { f.followed = jobs }
func (f *fixedStacks) Take() map[int]hotlines.Seen      { return f.seen }

// tickOf has a sample for each card, which must be numbered from 0.
func tickOf(at time.Time, processes map[int][]smi.Process) smi.Tick {
	tick := smi.Tick{Processes: processes, Samples: make([]smi.Sample, len(processes))}
	for gpu := range tick.Samples {
		tick.Samples[gpu].Time = at
		tick.Samples[gpu].Index = smi.Some(gpu)
	}
	return tick
}

func judgeSamples(busy float64, samples ...smi.Sample) Finding {
	for i := range samples {
		samples[i].Set(smi.Utilization, busy)
	}
	return judgeTrack(samples...)
}

func judgeTrack(samples ...smi.Sample) Finding {
	t := track.New(track.Options{Bytes: 1 << 20})
	for _, s := range samples {
		s.Time = time.Time{}
		t.Add(&s)
	}
	return Judge(t, t.Last(math.Inf(1)), "Its processes could not be seen.")
}

type usages = []procinfo.Usage

func times(n int, u procinfo.Usage) usages { return slices.Repeat(usages{u}, n) }

func using(cpu float64) procinfo.Usage { return procinfo.Usage{CPU: cpu} }

func loader(cpu float64) procinfo.Usage { return procinfo.Usage{Name: "pt_data_worker", CPU: cpu} }

// loadOf gives each thread and child an id of its own.
func loadOf(threads, children usages) procinfo.Load {
	for i := range threads {
		threads[i].ID = 100 + i
	}
	for i := range children {
		children[i].ID = 1000 + i
	}
	return procinfo.Load{Threads: threads, Children: children, FreeCores: 14}
}

func sampleOf(loads fixedLoads, seen hotlines.Seen, processes map[int][]smi.Process) smi.Sample {
	tick := tickOf(time.Now(), processes)
	sampler := Sampler{resolver: everyIDLocal{}, meter: loads, stacks: &fixedStacks{seen: map[int]hotlines.Seen{1: seen}}}
	sampler.Note(tick)
	return tick.Samples[0]
}

func TestProcessesOnOneCard(t *testing.T) {
	const starved, pegged, notebook = 1, 2, 3
	loads := fixedLoads{
		starved:  loadOf(usages{using(4)}, times(2, using(100))),
		pegged:   loadOf(usages{using(100)}, nil),
		notebook: loadOf(usages{using(0)}, nil),
	}
	holding := func(gpu, pid int, mebibytes int64) smi.Process {
		return smi.Process{GPU: gpu, PID: pid, Memory: smi.Some(mebibytes << 20)}
	}
	cards := []struct {
		name      string
		processes map[int][]smi.Process
		want      Cause
		seen      bool
	}{
		{"a notebook beside the job", map[int][]smi.Process{0: {holding(0, notebook, 30000), holding(0, starved, 9000)}}, Workers, true},
		{"two jobs", map[int][]smi.Process{0: {holding(0, pegged, 4000), holding(0, starved, 9000)}}, Workers, true},
		{"one process on two cards", map[int][]smi.Process{0: {holding(0, pegged, 9000)}, 1: {holding(1, pegged, 9500)}}, MainThread, true},
		{"another rank's stray context",
			map[int][]smi.Process{0: {holding(0, starved, 400), holding(0, pegged, 500)}, 1: {holding(1, pegged, 9000)}}, Workers, true},
		{"listed by a thread too", map[int][]smi.Process{0: {{PID: threadID}, {PID: starved}}}, Workers, true},
		{"a dead holder beside a sleeper", map[int][]smi.Process{0: {{PID: exitedID}, {PID: notebook}}}, Blocked, true},
		{"a hidden process beside a sleeper", map[int][]smi.Process{0: {{PID: hiddenID}, {PID: notebook}}}, "", false},
		{"no process", map[int][]smi.Process{0: nil}, "", false},
	}
	for _, card := range cards {
		got := judgeSamples(38, sampleOf(loads, hotlines.Seen{}, card.processes))
		if got.Cause != card.want || (got.Evidence != nil) != card.seen {
			t.Errorf("%s: got %q, want %q: %s", card.name, got.Cause, card.want, got.Sentence)
		}
		if got.Cause == Workers && got.Evidence.Workers != 2 {
			t.Errorf("%s: %d workers, want 2", card.name, got.Evidence.Workers)
		}
	}
}

func TestWorkersThatStartAgain(t *testing.T) {
	for _, epoch := range []int{2, 60} { // seconds
		loads := fixedLoads{}
		sampler := Sampler{resolver: everyIDLocal{}, meter: loads, stacks: &fixedStacks{}}
		var samples []smi.Sample
		for second := range 200 {
			loads[1] = loadOf(usages{using(5)}, times(1, loader(95)))
			loads[1].Children[0].ID += second / epoch
			tick := tickOf(time.Unix(int64(second), 0), map[int][]smi.Process{0: {{PID: 1}}})
			sampler.Note(tick)
			samples = append(samples, tick.Samples[0])
		}
		got := judgeSamples(30, samples...)
		if got.Cause != Workers || strings.Contains(got.Advice, "persistent_workers") != (epoch == 2) {
			t.Errorf("with epochs of %d s, got %q: %s", epoch, got.Cause, got.Advice)
		}
	}
}

func TestStacksAreReadOnlyAroundAWait(t *testing.T) {
	stacks := &fixedStacks{}
	loads := fixedLoads{1: loadOf(usages{using(5)}, usages{loader(100), loader(0)})}
	sampler := Sampler{resolver: everyIDLocal{}, meter: loads, stacks: stacks}
	for second := range 60 {
		tick := tickOf(time.Unix(int64(second), 0), map[int][]smi.Process{0: {{PID: threadID}, {PID: hiddenID}}})
		tick.Samples[0].Set(smi.Utilization, 95)
		if second == 10 {
			tick.Samples[0].Set(smi.Utilization, 40)
		}
		sampler.Note(tick)
		job, followed := stacks.followed[1]
		if followed != (second >= 10 && second < 40) || followed && !slices.Equal(job.Workers, []int{1000}) {
			t.Fatalf("in second %d it follows %v", second, stacks.followed)
		}
		if !slices.Equal(tick.Samples[0].PIDs, []int{1}) {
			t.Fatalf("the PIDs are %v", tick.Samples[0].PIDs)
		}
	}
}
