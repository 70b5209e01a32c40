package pystack

import (
	"encoding/json"
	"math"
	"math/rand/v2"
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

// BenchmarkShares holds the shares of samples against timers in the job, and reports the largest
// difference. Run it with -benchtime 3000x on a quiet machine.
func BenchmarkShares(b *testing.B) {
	eachPython(b, func(b *testing.B, python string) {
		job, ask := driven(b, exec.Command(python, "testdata/busy.py"))
		p := open(b, new(Reader), job.PID)
		ask()
		counts, whole := map[string]float64{}, 0.0
		for b.Loop() {
			if stack, _ := sampleOne(p, nil); len(stack) > 1 {
				counts[stack[len(stack)-2].Function]++
				whole++
			}
			time.Sleep(rand.N(4 * time.Millisecond))
		}
		var seconds map[string]float64
		if err := json.Unmarshal([]byte(ask()), &seconds); err != nil {
			b.Fatal(err)
		}
		total, worst := 0.0, 0.0
		for _, part := range seconds {
			total += part
		}
		for name, part := range seconds {
			worst = max(worst, math.Abs(part/total-counts[name]/whole))
		}
		b.ReportMetric(100*worst, "points-off")
		b.ReportMetric(100*(1-whole/float64(b.N)), "%dropped")
	})
}
