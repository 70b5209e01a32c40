package hotlines

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// threadsJob prints the ids of a thread that runs Python and of one that does not, and whether Python keeps such ids.
const threadsJob = `import ctypes, os, queue, sys, threading, time
def load():
    time.sleep(600)
def loop():
    time.sleep(600)
libc = ctypes.CDLL(None)
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
native = next(id for id in os.listdir("/proc/self/task") if int(id) != os.getpid())
thread = threading.Thread(target=globals()[sys.argv[1]])
thread.start()
print(thread.native_id, native, sys.version_info >= (3, 11), flush=True)
thread.join() if sys.argv[1] == "loop" else queue.Queue().get()
`

func TestThreadsAreToldApartAndSighted(t *testing.T) {
	script := filepath.Join(t.TempDir(), "job.py")
	rigtest.WriteFile(t, script, threadsJob, 0o644)
	rigtest.EachPython(t, func(t *testing.T, python string) {
		if strings.Contains(python, "3.13t") {
			t.Skip("on a busy machine this Python can take half a minute to start the job's threads")
		}
		for _, c := range []struct {
			function string
			kind     Kind
			role     smi.Role
		}{{"load", Python, smi.RoleWorker}, {"loop", Driver, smi.RoleMain}} {
			var thread, native int
			var hasIDs bool
			job := rigtest.Start(t, exec.Command(python, script, c.function))
			if _, err := fmt.Sscan(job.Line(), &thread, &native, &hasIDs); err != nil {
				t.Fatal(err)
			}
			var seen Seen
			rigtest.Eventually(t, func() bool { // until the threads have settled
				one := newTarget(new(pystack.Reader), job.PID)
				defer one.release()
				one.follow(Job{PID: job.PID, Threads: []int{thread, native}, Workers: []int{thread}})
				round([]*target{one})
				seen = Seen{one.sighted, one.kinds}
				if !hasIDs {
					return len(seen.Threads) == 2 && seen.Threads[thread] == Unknown
				}
				isThere := func(s smi.Sighting) bool {
					return s.Spot.Value().Role == c.role && s.Spot.Value().Function == c.function
				}
				return slices.ContainsFunc(seen.Sightings, isThere)
			})
			if hasIDs && (seen.Threads[thread] != c.kind || seen.Threads[native] != Helper) {
				t.Errorf("with %s, threads %d and %d are %v", c.function, thread, native, seen.Threads)
			}
		}
	})
}

func TestThreadsOfAnotherProgramAreNative(t *testing.T) {
	pid := rigtest.StartJob(t, "echo $$; exec sleep 600").Child()
	sampler := NewSampler(t.Context(), Brief)
	rigtest.Eventually(t, func() bool {
		sampler.Follow(map[int]Job{pid: {PID: pid, Threads: []int{pid + 1}}})
		seen := sampler.Take()[pid]
		return seen.Threads[pid+1] == Native && len(seen.Sightings) == 0
	})
}
