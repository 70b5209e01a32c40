package pystack

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func eachPython(b *testing.B, bench func(b *testing.B, python string)) {
	for _, python := range rigtest.Pythons(b) {
		b.Run(filepath.Base(filepath.Dir(filepath.Dir(python))), func(b *testing.B) { bench(b, python) })
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSampling samples 8 ranks and 32 workers ten times a second. Each waits for a queue as an
// idle loader does, six frames beneath its own code. Run it with -benchtime 50x.
func BenchmarkSampling(b *testing.B) {
	const script = `
import multiprocessing, os
def work():
    queue = multiprocessing.Queue()
    os.write(1, b"%d\n" % os.getpid())
    queue.get(timeout=600)
for _ in range(39):
    if os.fork() == 0:
        break
work()`
	eachPython(b, func(b *testing.B, python string) {
		job := rigtest.Start(b, exec.Command(python, "-c", script))
		var (
			r         Reader
			processes []*Process
		)
		for range 40 {
			processes = append(processes, open(b, &r, job.Child()))
		}
		isOwn := func(f Frame) bool { return !strings.Contains(f.File, "/lib/python3") }
		SampleMain(processes, isOwn)
		started, spent := time.Now(), cpuTime()
		for b.Loop() {
			for _, sample := range SampleMain(processes, isOwn) {
				if sample.Err != nil {
					b.Error(sample.Err)
				}
			}
			time.Sleep(100 * time.Millisecond)
		}
		b.ReportMetric(100*(cpuTime()-spent).Seconds()/time.Since(started).Seconds(), "%core")
		var heap runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&heap)
		b.ReportMetric(float64(heap.HeapAlloc)/(1<<20), "MiB-heap")
	})
}
