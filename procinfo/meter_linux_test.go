package procinfo

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// fakeKernel is a /proc and a /sys of plain files, and the meter that reads them.
type fakeKernel struct {
	t     *testing.T
	now   time.Duration
	meter *Meter
}

func newFakeKernel(t *testing.T) *fakeKernel {
	k := &fakeKernel{t: t, now: 1000 * time.Second, meter: NewMeter()}
	k.meter.files.root = t.TempDir()
	k.meter.sinceBoot = func() time.Duration { return k.now }
	k.meter.glance = func([]*meteredThread, int) {}
	return k
}

func (k *fakeKernel) write(path, format string, args ...any) {
	k.t.Helper()
	path = k.meter.files.root + path
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		k.t.Fatal(err)
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644); err != nil {
		k.t.Fatal(err)
	}
}

func (k *fakeKernel) remove(path string) {
	k.t.Helper()
	if err := os.RemoveAll(k.meter.files.root + path); err != nil {
		k.t.Fatal(err)
	}
}

// fakeTask has running totals in clock ticks, so that over a second they are percentages.
type fakeTask struct {
	id, parent          int
	state               string
	cpu, queued, reaped int
	started             int
}

func (k *fakeKernel) writeStat(dir string, task fakeTask) {
	if task.state == "" {
		task.state = "S"
	}
	k.write(dir+"/stat", "%d (a) R (b) %s %d 7 7 0 -1 4194304 90 0 0 0 %d 0 %d 0 20 0 1 0 %d 8527872 448 0\n",
		task.id, task.state, task.parent, task.cpu, task.reaped, task.started)
}

// process writes a process whose first thread is the first task.
func (k *fakeKernel) process(threads ...fakeTask) {
	whole := threads[0]
	for i, thread := range threads {
		dir := threadDir(whole.id, thread.id)
		k.writeStat(dir, thread)
		k.write(dir+"/schedstat", "%d %d 12\n", thread.cpu*1e7, thread.queued*1e7)
		if i > 0 {
			whole.cpu += thread.cpu
		}
	}
	k.writeStat(processDir(whole.id), whole)
}

// look measures a second later than the last time.
func (k *fakeKernel) look(pids ...int) map[int]Load {
	k.now += time.Second
	return k.meter.Measure(pids)
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.01 {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestMeterFollowsDescendantsButNotOtherRanks(t *testing.T) {
	k := newFakeKernel(t)
	family := func(cpu int) {
		k.process(fakeTask{id: 9, parent: 1, cpu: cpu})                              // the launcher
		k.process(fakeTask{id: 10, parent: 9, cpu: cpu / 10})                        // rank 0
		k.process(fakeTask{id: 11, parent: 10})                                      // its fork server
		k.process(fakeTask{id: 12, parent: 11, state: "R", cpu: cpu, queued: cpu})   // its worker
		k.process(fakeTask{id: 20, parent: 10, cpu: cpu})                            // rank 1, started by rank 0
		k.process(fakeTask{id: 21, parent: 20, state: "D", cpu: cpu / 2, queued: 0}) // its worker
	}
	family(1000)
	if loads := k.look(10, 20); len(loads) != 0 {
		t.Errorf("the first look measured %v", loads)
	}
	family(1040)
	loads := k.look(10, 20)
	if len(loads[10].Children) != 2 || len(loads[20].Children) != 1 {
		t.Fatalf("the families are %+v", loads)
	}
	wantNear(t, "rank 0's CPU", loads[10].Threads[0].CPU, 4)
	wantNear(t, "its worker's CPU", loads[10].Children[1].CPU, 40)
	wantNear(t, "its worker's queueing", loads[10].Children[1].Queued, 40)
	wantNear(t, "the other worker's disk wait", loads[20].Children[0].Disk, 80)
	wantNear(t, "a read rate that is closed to us", loads[10].ReadRate, -1)
	wantNear(t, "free cores without /proc/stat", loads[10].FreeCores, -1)
}

func TestMeterReadsSleepingThreadsOnlyWhenOneWakes(t *testing.T) {
	k := newFakeKernel(t)
	threads := make([]fakeTask, 50)
	for i := range threads {
		threads[i] = fakeTask{id: 10 + i, cpu: 500}
	}
	k.process(threads...)
	k.look(10)
	threads[0].cpu += 100
	k.process(threads...)
	k.look(10)
	if k.meter.files.opened > 30 {
		t.Errorf("a look at 49 sleeping threads opened %d files", k.meter.files.opened)
	}

	threads[30].cpu += 90
	k.process(threads...)
	load := k.look(10)[10]
	if len(load.Threads) != 2 || load.Threads[1].ID != 40 {
		t.Fatalf("the awake threads are %+v", load.Threads)
	}
	wantNear(t, "the woken thread's CPU", load.Threads[1].CPU, 90)
	wantNear(t, "departed CPU", load.Departed, 0)
}

func TestMeterCountsWorkersThatComeAndGo(t *testing.T) {
	k := newFakeKernel(t)
	k.process(fakeTask{id: 10})
	k.process(fakeTask{id: 11, parent: 10, cpu: 6000})
	k.write("/proc/10/io", "rchar: 5\nread_bytes: 0\n")
	k.write("/proc/11/io", "rchar: 5\nread_bytes: 9000\n")
	k.look(10)

	// The worker runs for half a second more, and another takes over.
	k.remove("/proc/11")
	k.process(fakeTask{id: 10, reaped: 6050})
	k.process(fakeTask{id: 12, parent: 10, cpu: 50, started: int(k.now/clockTick) + 50})
	k.write("/proc/10/io", "rchar: 5\nread_bytes: 9300\n")
	k.write("/proc/12/io", "rchar: 5\nread_bytes: 200\n")
	load := k.look(10)[10]
	wantNear(t, "the new worker's CPU over its life", load.Children[0].CPU, 100)
	wantNear(t, "the old worker's last CPU", load.Departed, 50)
	wantNear(t, "the read rate", load.ReadRate, 500)
}

func TestMeterStartsAgainWhenAPIDIsReused(t *testing.T) {
	k := newFakeKernel(t)
	k.process(fakeTask{id: 10, cpu: 5})
	k.look(10)
	k.process(fakeTask{id: 10, cpu: 90, started: int(k.now/clockTick) + 1})
	if loads := k.look(10); len(loads) != 0 {
		t.Errorf("a stranger was measured against the old process: %+v", loads)
	}
}

func TestMeterTellsQueueingWithoutSchedstats(t *testing.T) {
	k := newFakeKernel(t)
	var load Load
	for cpu := 0; cpu <= 30; cpu += 30 {
		k.process(fakeTask{id: 10, state: "R", cpu: cpu})
		k.write("/proc/10/task/10/schedstat", "0 0 0\n")
		load = k.look(10)[10]
	}
	wantNear(t, "queueing", load.Threads[0].Queued, 70)
}

func TestMeterSeesAThreadThatNeverGetsACore(t *testing.T) {
	k := newFakeKernel(t)
	k.process(fakeTask{id: 10, state: "R", cpu: 7, queued: 7})
	k.look(10)
	wantNear(t, "queueing", k.look(10)[10].Threads[0].Queued, 100)
}

func TestMeterTellsShortReadsThatItNeverCatches(t *testing.T) {
	k := newFakeKernel(t)
	var load Load
	for second := range 2 {
		k.process(fakeTask{id: 10, state: "R", cpu: 45 * second})
		k.write("/proc/10/io", "read_bytes: %d\n", second<<20)
		load = k.look(10)[10]
	}
	wantNear(t, "the disk wait", load.Threads[0].Disk, 55)
}

func TestMeterKeepsAStalledThreadInViewAtLongIntervals(t *testing.T) {
	k := newFakeKernel(t)
	k.process(fakeTask{id: 10}, fakeTask{id: 11, state: "D"})
	k.look(10)
	k.now += 2 * awakeFor
	threads := k.look(10)[10].Threads
	wantNear(t, "the disk wait", threads[len(threads)-1].Disk, 100)
}

func TestMeterFindsFreeCoresAndQuotas(t *testing.T) {
	v1 := func(k *fakeKernel, used, throttled, periods int) {
		k.write("/proc/10/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/\n")
		k.write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n") // a container sees its own group as the root
		k.write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
		k.write("/sys/fs/cgroup/cpu/cpu.stat", "nr_periods 90\nnr_throttled %d\nthrottled_time %d\n", periods, throttled*1e7)
		k.write("/sys/fs/cgroup/cpuacct/cpuacct.usage", "%d\n", used*1e7)
	}
	v2 := func(k *fakeKernel, used, throttled, periods int) {
		k.write("/proc/10/cgroup", "0::/pod/job\n")
		k.write("/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n")
		k.write("/sys/fs/cgroup/pod/cpu.max", "200000 100000\n")
		k.write("/sys/fs/cgroup/pod/cpu.stat", "usage_usec %d\nnr_periods 90\nnr_throttled %d\nthrottled_usec %d\n", used*1e4, periods, throttled*1e4)
	}
	none := func(*fakeKernel, int, int, int) {}
	cases := []struct {
		name                     string
		cgroup                   func(k *fakeKernel, used, throttled, periods int)
		used, throttled, periods int
		wantThrottled, wantFree  float64
	}{
		{"no quota", none, 0, 0, 0, 0, 2.5},
		{"v1 within its quota", v1, 150, 0, 0, 0, 0.5},
		{"v2 within its quota", v2, 150, 0, 0, 0, 0.5},
		{"v1 throttled on many cores", v1, 200, 480, 8, 80, 0},
		{"v2 throttled briefly in every period", v2, 200, 6, 10, 6, 0},
	}
	for _, c := range cases {
		k := newFakeKernel(t)
		k.process(fakeTask{id: 10})
		k.write("/proc/10/status", "Cpus_allowed:\tb\nCpus_allowed_list:\t0-1,3\n")
		const cores = "cpu  9 0 9 9 9\ncpu0 1 0 1 %d 0 0\ncpu1 1 0 1 %[1]d 0 0\ncpu2 1 0 1 %[1]d 0 0\ncpu3 1 0 1 0 %d 0\nintr 5\n"
		k.write("/proc/stat", cores, 0, 0)
		c.cgroup(k, 0, 0, 0)
		k.look(10)
		k.write("/proc/stat", cores, 100, 50)
		c.cgroup(k, c.used, c.throttled, c.periods)
		load := k.look(10)[10]
		wantNear(t, c.name+": throttling", load.Throttled, c.wantThrottled)
		wantNear(t, c.name+": free cores", load.FreeCores, c.wantFree)
	}
}

func TestMeterCountsAWaitForAFUSEServerAsOneForStorage(t *testing.T) {
	for waitsIn, want := range map[string]float64{"request_wait_answer": 100, "do_sys_poll": 0, "0": 0} {
		k := newFakeKernel(t)
		k.process(fakeTask{id: 10})
		k.write("/proc/10/task/10/wchan", "%s", waitsIn)
		k.look(10)
		wantNear(t, "the disk wait in "+waitsIn, k.look(10)[10].Threads[0].Disk, want)
	}
}

func TestMeterMatchesRenumberedCoresOrSaysNothing(t *testing.T) {
	for affinity, want := range map[string]float64{"0-3": 3, "32-35": 3, "2-5": 3, "8,10,12,14": 3, "32-33": -1, "0-127": 3, "0-1": 1} {
		k := newFakeKernel(t)
		k.process(fakeTask{id: 10})
		k.write("/proc/10/status", "Cpus_allowed_list:\t%s\n", affinity)
		const cores = "cpu  0 0 0 0 0\ncpu0 0 0 0 0 0\ncpu1 0 0 0 %d 0\ncpu2 0 0 0 %[1]d 0\ncpu3 0 0 0 %[1]d 0\n"
		k.write("/proc/stat", cores, 0)
		k.look(10)
		k.write("/proc/stat", cores, 100)
		wantNear(t, "the free cores of "+affinity, k.look(10)[10].FreeCores, want)
	}
}

func TestMeterLooksLessOftenWhenLooksCostMore(t *testing.T) {
	k := newFakeKernel(t)
	threads := make([]fakeTask, 60)
	for i := range threads {
		threads[i] = fakeTask{id: 10 + i, state: "R"}
	}
	k.process(threads...)
	for second := range promptLooks {
		k.look(10)
		if k.meter.last.at != k.now {
			t.Fatalf("there was no look in second %d", second)
		}
	}

	const seconds = 60
	opened := 0
	for range seconds {
		if _, measured := k.look(10)[10]; !measured {
			t.Fatal("there is no load between looks")
		}
		if k.meter.last.at == k.now {
			opened += k.meter.files.opened
		}
	}
	if opened == 0 || opened > seconds*(baseFiles+filesPerProcess) {
		t.Errorf("it opened %d files in %d seconds", opened, seconds)
	}
}
