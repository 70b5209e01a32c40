package hostcause

import (
	"slices"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

const mixed = ""

type kindOfJob struct {
	name    string
	busy    float64
	load    procinfo.Load
	want    Cause
	workers int
}

func (job kindOfJob) check(t *testing.T, seen hotlines.Seen) Finding {
	t.Helper()
	sample := sampleOf(fixedLoads{1: job.load}, seen, map[int][]smi.Process{0: {{PID: 1}}})
	got := judgeSamples(job.busy, sample)
	if got.Cause != job.want || got.Evidence.Workers != job.workers {
		t.Errorf("%s: want %q with %d workers, got %q: %+v", job.name, job.want, job.workers, got.Cause, *got.Evidence)
	}
	if kept := judgeSamples(85, sample); kept.Sentence != "" || kept.Cause != "" || len(kept.HotLines) > 0 {
		t.Errorf("%s: a card that is kept busy got %+v", job.name, kept)
	}
	return got
}

// allThreads gives a kind to each thread that [loadOf] numbers.
func allThreads(kind hotlines.Kind) map[int]hotlines.Kind {
	kinds := map[int]hotlines.Kind{}
	for id := 101; id < 200; id++ {
		kinds[id] = kind
	}
	return kinds
}

func TestJobsThatAreNotPython(t *testing.T) {
	shortLived := loadOf(usages{using(5)}, nil)
	shortLived.Departed = 385
	overQuota := loadOf(usages{using(3)}, times(4, procinfo.Usage{CPU: 62, Queued: 38}))
	overQuota.Throttled = 37
	neighbourOverQuota := loadOf(usages{using(12)}, nil)
	neighbourOverQuota.Throttled = 74

	for _, job := range []kindOfJob{
		{"loader processes", 38, loadOf(usages{using(4)}, times(2, using(100))), Workers, 2},
		{"main spins in CUDA between batches", 70, loadOf(usages{using(73)}, times(4, using(98))), Workers, 4},
		{"a logger and idle compilers are no workers", 38,
			loadOf(usages{using(40), using(15)}, slices.Concat(times(2, using(100)), times(32, using(0)), usages{using(12)})), Workers, 2},
		{"loader threads", 30, loadOf(slices.Concat(usages{using(6)}, times(8, using(95))), nil), Workers, 8},
		{"workers that live for milliseconds", 30, shortLived, Workers, 4},
		{"a little queueing on a busy machine", 38, loadOf(usages{using(4)}, times(2, procinfo.Usage{CPU: 85, Queued: 15})), Workers, 2},

		{"no workers", 40, loadOf(usages{using(100)}, nil), MainThread, 0},
		{"workers that keep up", 40, loadOf(usages{using(99)}, times(8, using(35))), MainThread, 8},
		{"a thread that never sleeps waits for nobody", 40, loadOf(usages{using(100)}, times(4, using(100))), MainThread, 4},
		{"nor for its workers' reads", 30, loadOf(usages{using(100)}, times(4, procinfo.Usage{CPU: 20, Disk: 80})), MainThread, 4},
		{"forward and backward take turns", 40, loadOf(usages{using(55), using(45)}, times(4, using(20))), MainThread, 4},
		{"the loop runs in a second thread", 40, loadOf(usages{using(0), using(100)}, nil), MainThread, 0},
		{"named autograd and NCCL threads", 40,
			loadOf(usages{using(55), {Name: "pt_autograd_0", CPU: 45}, {Name: "NCCL Progress 0", CPU: 100}}, nil), MainThread, 0},

		{"eight workers on two cores", 20, loadOf(usages{using(2)}, times(8, procinfo.Usage{CPU: 25, Queued: 75})), CPUContention, 8},
		{"main shares its core", 15, loadOf(usages{{CPU: 50, Queued: 50}}, nil), CPUContention, 0},
		{"a quota", 20, overQuota, CPUContention, 4},

		{"workers read", 30, loadOf(usages{using(30)}, times(4, procinfo.Usage{CPU: 20, Disk: 80})), Storage, 4},
		{"main reads", 30, loadOf(usages{{CPU: 45, Disk: 55}}, nil), Storage, 0},
		{"main reads, and sleeps while the card works", 50, loadOf(usages{{CPU: 10, Disk: 40}}, nil), Storage, 0},
		{"a stalled file server", 0, loadOf(usages{using(0)}, times(4, procinfo.Usage{Disk: 100})), Storage, 4},

		{"a server without requests", 0, loadOf(usages{using(1), using(1)}, usages{using(0)}), Blocked, 0},
		{"main only spins while the card works", 30, loadOf(usages{using(33)}, nil), Blocked, 0},
		{"others use up the quota", 0, neighbourOverQuota, Blocked, 0},

		{"main either spins or works for half the time", 50, loadOf(usages{using(51)}, nil), mixed, 0},
		{"everything is half busy", 20, loadOf(usages{using(50)}, times(4, using(50))), mixed, 4},
		{"a large pool passes work around", 30, loadOf(slices.Concat(usages{using(2)}, times(64, using(4))), nil), mixed, 64},
	} {
		job.check(t, hotlines.Seen{Threads: allThreads(hotlines.Native)})
	}
}

// TestPyTorchJobs has the readings of testdata/torch-rig/causes.sh, where an idle OpenMP thread spins.
func TestPyTorchJobs(t *testing.T) {
	beside := func(main float64, workers ...procinfo.Usage) procinfo.Load {
		return loadOf(usages{using(main), using(95)}, workers)
	}
	crowdedLoader := procinfo.Usage{Name: "pt_data_worker", CPU: 64, Queued: 35}
	for _, c := range []struct {
		kindOfJob
		awaiting, idle int
		hot            smi.Role
		unread         Cause // without its stacks
	}{
		{kindOfJob{"w0", 33, beside(67), MainThread, 0}, 0, 0, smi.RoleMain, MainThread},
		{kindOfJob{"w1spin", 40, beside(42, loader(98)), Workers, 1}, 58, 0, smi.RoleWorker, Workers},
		{kindOfJob{"w2", 26, beside(3, crowdedLoader, crowdedLoader), Workers, 2}, 72, 0, smi.RoleWorker, Workers},
		{kindOfJob{"w1val", 40, beside(3, loader(98), loader(0), loader(0)), Workers, 1}, 58, 0, smi.RoleWorker, Workers},
		{kindOfJob{"mainloop", 39, beside(61, loader(3)), MainThread, 1}, 1, 97, smi.RoleMain, MainThread},
		{kindOfJob{"s3w0", 28, beside(2), Blocked, 0}, 0, 0, smi.RoleMain, mixed},
		{kindOfJob{"img2s3", 31, beside(33, loader(4), loader(5)), Blocked, 2}, 67, 0, smi.RoleWorker, Blocked},
		{kindOfJob{"s3mix", 33, beside(2, loader(47)), Workers, 1}, 65, 0, smi.RoleWorker, mixed},
		{kindOfJob{"a pause in the loop", 30, beside(2, loader(40), loader(40)), Blocked, 2}, 1, 60, smi.RoleMain, mixed},
		{kindOfJob{"batches are slow to arrive from idle workers", 30, beside(2, loader(9)), mixed, 1}, 70, 90, smi.RoleMain, Blocked},
	} {
		seen := hotlines.Seen{Threads: allThreads(hotlines.Helper)}
		seen.Sightings = smi.Sightings{at(smi.RoleAwaiting, 1, "train", c.awaiting), at(smi.RoleMain, 2, "step", 100-c.awaiting)}
		if c.workers > 0 {
			seen.Sightings = seen.Sightings.Add(smi.Sight(smi.Spot{Role: smi.RoleIdle}, c.idle), at(smi.RoleWorker, 3, "augment", 100-c.idle))
		}
		if got := c.check(t, seen); got.HotLines[0].Thread != c.hot {
			t.Errorf("%s: the lines are %+v, want those of the %s", c.name, got.HotLines, c.hot)
		}
		c.name, c.want = c.name+", unread", c.unread
		c.check(t, hotlines.Seen{})
	}
}

func TestPythonThreads(t *testing.T) {
	load := loadOf(usages{using(2), using(97)}, nil)
	kindOfJob{"a thread that loads data", 30, load, Workers, 1}.check(t, hotlines.Seen{Threads: allThreads(hotlines.Python)})
	kindOfJob{"a thread that runs the loop", 30, load, MainThread, 0}.check(t, hotlines.Seen{Threads: allThreads(hotlines.Driver)})
}

func TestWorkersWithoutTheNameRestartOnlyUnderADataLoader(t *testing.T) {
	for call, want := range map[string]int{where.DataLoader: 2, "subprocess.run": 1} {
		var j job
		for epoch := range 2 {
			load := procinfo.Load{Threads: usages{using(2)}, Children: usages{{ID: 5}, {ID: 10 + epoch, CPU: 90}}}
			j.update(load, hotlines.Seen{Sightings: smi.Sightings{smi.Sight(smi.Spot{Role: smi.RoleAwaiting, Call: call}, 1)}})
		}
		if len(j.seen) != want {
			t.Errorf("in %s, %d spots were sighted, want %d", call, len(j.seen), want)
		}
	}
}
