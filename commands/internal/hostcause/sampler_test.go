package hostcause

import (
	"math"
	"slices"
	"testing"
	"time"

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
	return Judge(t, t.Last(math.Inf(1)))
}

type usages = []procinfo.Usage

func times(n int, u procinfo.Usage) usages { return slices.Repeat(usages{u}, n) }

func using(cpu float64) procinfo.Usage { return procinfo.Usage{CPU: cpu} }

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

func sampleOf(loads fixedLoads, processes map[int][]smi.Process) smi.Sample {
	tick := tickOf(time.Now(), processes)
	sampler := Sampler{resolver: everyIDLocal{}, meter: loads}
	sampler.Note(tick)
	return tick.Samples[0]
}

func TestKindsOfJob(t *testing.T) {
	const mixed = ""
	shortLived := loadOf(usages{using(5)}, nil)
	shortLived.Departed = 385
	overQuota := loadOf(usages{using(3)}, times(4, procinfo.Usage{CPU: 25, Queued: 75}))
	overQuota.Throttled = 74
	neighbourOverQuota := loadOf(usages{using(12)}, nil)
	neighbourOverQuota.Throttled = 74
	asynchronous := loadOf(usages{using(4)}, nil)
	asynchronous.ReadRate = 500 << 20

	jobs := []struct {
		name    string
		busy    float64
		load    procinfo.Load
		want    Cause
		workers int
	}{
		{"loader processes", 38, loadOf(usages{using(4)}, times(2, using(100))), Workers, 2},
		{"main spins in CUDA between batches", 70, loadOf(usages{using(73)}, times(4, using(98))), Workers, 4},
		{"a logger and idle compilers are no workers", 38,
			loadOf(usages{using(40), using(15)}, slices.Concat(times(2, using(100)), times(32, using(0)), usages{using(12)})), Workers, 2},
		{"tf.data threads", 30, loadOf(slices.Concat(usages{using(6)}, times(8, using(95))), nil), Workers, 8},
		{"workers that live for milliseconds", 30, shortLived, Workers, 4},
		{"a little queueing on a busy machine", 38, loadOf(usages{using(4)}, times(2, procinfo.Usage{CPU: 85, Queued: 15})), Workers, 2},

		{"no workers", 40, loadOf(usages{using(100)}, nil), MainThread, 0},
		{"workers that keep up", 40, loadOf(usages{using(99)}, times(8, using(35))), MainThread, 8},
		{"forward and backward take turns", 40, loadOf(usages{using(55), using(45)}, times(4, using(20))), MainThread, 4},
		{"the loop runs in a second thread", 40, loadOf(usages{using(0), using(100)}, nil), MainThread, 0},
		{"named autograd and NCCL threads", 40,
			loadOf(usages{using(55), {Name: "pt_autograd_0", CPU: 45}, {Name: "NCCL Progress 0", CPU: 100}}, nil), MainThread, 0},
		{"unnamed NCCL threads", 40, loadOf(slices.Concat(usages{using(100)}, times(2, procinfo.Usage{CPU: 100, Kernel: 75})), nil), MainThread, 0},
		{"OpenMP beside loaders", 40, loadOf(times(16, using(100)), times(4, using(20))), MainThread, 4},

		{"eight workers on two cores", 20, loadOf(usages{using(2)}, times(8, procinfo.Usage{CPU: 25, Queued: 75})), CPUContention, 8},
		{"main shares its core", 15, loadOf(usages{{CPU: 50, Queued: 50}}, nil), CPUContention, 0},
		{"a quota", 20, overQuota, CPUContention, 4},

		{"workers read", 30, loadOf(usages{using(30)}, times(4, procinfo.Usage{CPU: 20, Disk: 80})), Storage, 4},
		{"main reads", 30, loadOf(usages{{CPU: 45, Disk: 55}}, nil), Storage, 0},
		{"a stalled file server", 0, loadOf(usages{using(0)}, times(4, procinfo.Usage{Disk: 100})), Storage, 4},

		{"a server without requests", 0, loadOf(usages{using(1), using(1)}, usages{using(0)}), Blocked, 0},
		{"main only spins while the card works", 50, loadOf(usages{using(53)}, nil), Blocked, 0},
		{"others use up the quota", 0, neighbourOverQuota, Blocked, 0},

		{"everything is pegged", 40, loadOf(usages{using(100)}, times(4, using(100))), mixed, 4},
		{"everything is half busy", 20, loadOf(usages{using(55)}, times(4, using(50))), mixed, 4},
		{"main is pegged and the workers read", 30, loadOf(usages{using(100)}, times(4, procinfo.Usage{CPU: 20, Disk: 80})), mixed, 4},
		{"as much queueing as reading", 30, loadOf(usages{using(5)}, times(4, procinfo.Usage{CPU: 20, Queued: 40, Disk: 40})), mixed, 4},
		{"a large pool passes work around", 30, loadOf(slices.Concat(usages{using(2)}, times(64, using(4))), nil), mixed, 64},
		{"asleep on asynchronous reads", 30, asynchronous, mixed, 0},
	}
	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			sample := sampleOf(fixedLoads{1: job.load}, map[int][]smi.Process{0: {{PID: 1}}})
			got := judgeSamples(job.busy, sample)
			if got.Cause != job.want || got.Evidence.Workers != job.workers {
				t.Errorf("want %q with %d workers, got %q: %+v", job.want, job.workers, got.Cause, *got.Evidence)
			}
			if kept := judgeSamples(85, sample); kept != (Finding{}) {
				t.Errorf("a card that is kept busy got %+v", kept)
			}
		})
	}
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
		{"a notebook beside the job", map[int][]smi.Process{0: {{PID: notebook}, {PID: starved}}}, Workers, true},
		{"jobs that disagree", map[int][]smi.Process{0: {{PID: pegged}, {PID: starved}}}, "", true},
		{"one process on two cards", map[int][]smi.Process{0: {holding(0, pegged, 9000)}, 1: {holding(1, pegged, 9500)}}, MainThread, true},
		{"another rank's stray context",
			map[int][]smi.Process{0: {holding(0, starved, 9000), holding(0, pegged, 500)}, 1: {holding(1, pegged, 9000)}}, Workers, true},
		{"listed by a thread too", map[int][]smi.Process{0: {{PID: threadID}, {PID: starved}}}, Workers, true},
		{"a dead holder beside a sleeper", map[int][]smi.Process{0: {{PID: exitedID}, {PID: notebook}}}, Blocked, true},
		{"a hidden process beside a sleeper", map[int][]smi.Process{0: {{PID: hiddenID}, {PID: notebook}}}, "", false},
		{"no process", map[int][]smi.Process{0: nil}, "", false},
	}
	for _, card := range cards {
		got := judgeSamples(38, sampleOf(loads, card.processes))
		if got.Cause != card.want || (got.Evidence != nil) != card.seen {
			t.Errorf("%s: got %q, want %q: %s", card.name, got.Cause, card.want, got.Sentence)
		}
		if got.Cause == Workers && got.Evidence.Workers != 2 {
			t.Errorf("%s: %d workers, want 2", card.name, got.Evidence.Workers)
		}
	}
}

func TestWorkersThatTakeTurnsAreNotAllBusy(t *testing.T) {
	loads := fixedLoads{}
	sampler := Sampler{resolver: everyIDLocal{}, meter: loads}
	var samples []smi.Sample
	for second := range 20 {
		workers := times(4, using(0))
		workers[second%4].CPU = 100
		loads[1] = loadOf(usages{using(100)}, workers)
		tick := tickOf(time.Unix(int64(second), 0), map[int][]smi.Process{0: {{PID: 1}}})
		sampler.Note(tick)
		samples = append(samples, tick.Samples[0])
	}
	if got := judgeSamples(40, samples...); got.Cause != MainThread || got.Evidence.Workers != 4 {
		t.Errorf("got %q: %s", got.Cause, got.Sentence)
	}
}
