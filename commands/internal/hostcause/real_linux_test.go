package hostcause

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// realJob is a command line of hostload, and what should be said of it.
type realJob struct {
	name    string
	command string
	want    Cause
	workers int
}

func TestRealProcesses(t *testing.T) {
	program := rigtest.HostLoad(t)
	onOneCore := fmt.Sprintf("taskset -c %d %s", firstAllowedCore(t), program)
	jobs := []realJob{
		{"worker process", program + " -processes 1 -work spin -sleepers 20", Workers, 1},
		{"worker threads", program + " -threads 2 -work spin", Workers, 2},
		{"short epochs", program + " -processes 1 -work spin -epoch 300ms", Workers, 1},
		{"main thread", program + " -main spin -processes 2 -work doze", MainThread, 0},
		{"one core", onOneCore + " -processes 3 -work spin", CPUContention, 3},
		{"asleep", program + " -main doze -processes 2 -sleepers 20", Blocked, 0},
	}
	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			if job.want == Workers && job.workers > runtime.NumCPU() {
				t.Skip("needs a core for each worker")
			}
			checkLaunched(t, program, job)
		})
	}
	t.Run("storage", func(t *testing.T) {
		job := realJob{command: program + " -processes 2 -work read -file " + fileOnDisk(t), want: Storage, workers: 2}
		checkLaunched(t, program, job)
	})
}

// checkLaunched runs the job as the second rank of a launcher. The first rank sleeps on another card,
// and must not take its busy sibling for a worker.
func checkLaunched(t *testing.T, program string, job realJob) {
	ready := filepath.Join(t.TempDir(), "ready")
	script := fmt.Sprintf("%s & until [ -e %s ]; do sleep 0.01; done; %s & wait", program, ready, rigtest.Favoured+job.command)
	launcher := rigtest.StartJob(t, script)
	sibling := launcher.Child()
	rigtest.Eventually(t, func() bool { return rigtest.State(sibling) == 'S' })
	rigtest.WriteFile(t, ready, "", 0o644)
	findings := job.check(t, launcher.Child(), sibling)
	if findings[1].Cause != Blocked {
		t.Errorf("the sleeping rank is %q: %s", findings[1].Cause, findings[1].Sentence)
	}
}

// check puts each PID on a card of its own, and measures until the first has the job's cause. One
// look is too short to be right every time, as gpu bound takes five.
func (job realJob) check(t *testing.T, pids ...int) (findings []Finding) {
	t.Helper()
	const attempts = 4
	sampler := NewSampler(t.Context(), procinfo.System{}, everyIDLocal{}, hotlines.Brief)
	for range attempts {
		crowding := rigtest.WatchCrowding(pids[0])
		findings = measure(t, sampler, pids)
		got, crowded := findings[0], crowding.Stop()
		t.Log(got.Sentence)
		isRight := got.Cause == job.want || crowded && job.want != Blocked && got.Cause == CPUContention
		if isRight && got.Evidence.Workers == job.workers {
			return findings
		}
	}
	t.Fatalf("want %s with %d workers, got %q from %+v", job.want, job.workers, findings[0].Cause, *findings[0].Evidence)
	return nil
}

// measure judges the next look of the meter, as if each card were busy 30% of the time.
func measure(t *testing.T, sampler *Sampler, pids []int) []Finding {
	t.Helper()
	processes := map[int][]smi.Process{}
	for gpu, pid := range pids {
		processes[gpu] = []smi.Process{{GPU: gpu, PID: pid}}
	}
	note := func() smi.Tick {
		tick := tickOf(time.Now(), processes)
		for gpu := range tick.Samples {
			tick.Samples[gpu].Set(smi.Utilization, 30)
		}
		sampler.Note(tick)
		return tick
	}
	note()

	findings := make([]Finding, len(pids))
	rigtest.Eventually(t, func() bool {
		time.Sleep(900 * time.Millisecond) // the time that is measured
		tick := note()
		for gpu := range pids {
			findings[gpu] = judgeTrack(tick.Samples[gpu])
		}
		return !slices.ContainsFunc(findings, func(f Finding) bool { return f.Evidence == nil })
	})
	return findings
}

func firstAllowedCore(t *testing.T) int {
	t.Helper()
	if _, err := exec.LookPath("taskset"); err != nil {
		t.Skip("needs taskset")
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	return core
}

// fileOnDisk skips the test where reading a temporary file cannot be made to wait for a disk.
func fileOnDisk(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	data := make([]byte, 32<<20)
	_, _ = rand.Read(data) // it never fails
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil || disk.Type == unix.TMPFS_MAGIC {
		t.Skip("the temporary directory is in memory")
	}
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECT, 0)
	if err != nil {
		t.Skipf("the temporary directory does not allow O_DIRECT: %v", err)
	}
	defer syscall.Close(fd)
	if err := syscall.Fsync(fd); err != nil {
		t.Fatal(err)
	}
	return path
}
