package watchdog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

type allLocal struct{}

func (allLocal) Resolve(_, id int) (procinfo.Process, ledger.Standing) {
	p, _ := procinfo.System{}.Lookup(id)
	return p, ledger.Local
}

// scene is real processes on made-up cards.
type scene struct {
	t      *testing.T
	patrol *Patrol
	loads  []string
	listed map[int][]smi.Process
	second int
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, patrol: NewPatrol(procinfo.System{}), listed: map[int][]smi.Process{}}
	s.patrol.patience = 2 * time.Second
	t.Cleanup(s.patrol.Close)
	return s
}

// python starts a script whose own lines begin at the second.
func (s *scene) python(script string, env ...string) int {
	path := filepath.Join(s.t.TempDir(), "job.py")
	if err := os.WriteFile(path, []byte("import time; print(flush=True)\n"+script), 0o600); err != nil {
		s.t.Fatal(err)
	}
	cmd := exec.Command(rigtest.Pythons(s.t)[0], path)
	cmd.Env = env
	job := rigtest.Start(s.t, cmd)
	job.Line()
	return job.PID
}

func (s *scene) card(load string, pids ...int) (gpu int) {
	gpu = len(s.loads)
	s.loads = append(s.loads, load)
	for _, pid := range pids {
		s.listed[gpu] = append(s.listed[gpu], smi.Process{GPU: gpu, PID: pid, Memory: smi.Some[int64](30 << 30)})
	}
	return gpu
}

// until gives the patrol ticks, far faster than a feed would.
func (s *scene) until(holds func(Sight) bool) (sight Sight) {
	s.t.Helper()
	rigtest.Eventually(s.t, func() bool {
		time.Sleep(100 * time.Millisecond)
		tick := smi.Tick{Processes: s.listed}
		for gpu, load := range s.loads {
			tick.Samples = append(tick.Samples, cardAt{load: load}.sample(gpu, s.second))
		}
		s.second++
		s.patrol.censusDue = time.Time{}
		sight = s.patrol.Take(tick, allLocal{})
		return holds(sight)
	})
	return sight
}

const sleeper = "time.sleep(999)"

func TestOnlyAJobThatWaitsWithoutProgressHasHung(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	moving := strings.Repeat("time.sleep(0.02)\n", 5000)
	stuck := s.python(sleeper)
	hung := s.card("spin", stuck)
	healthy := map[string]int{
		"a job whose stack moves":             s.card("spin", s.python(moving)),
		"a job that writes from one line":     s.card("spin", s.python("while True: print(flush=True); time.sleep(0.1)")),
		"a notebook":                          s.card("rest", s.python(sleeper)),
		"a notebook beside very light work":   s.card("spin", s.python(sleeper), s.python(moving)),
		"a job whose card works for it alone": s.card("work", s.python(sleeper)),
	}
	sight := s.until(func(sight Sight) bool {
		for name, gpu := range healthy {
			if standstill, isRead := sight.Standstills[gpu]; standstill != nil || !isRead {
				t.Fatalf("%s: %+v, and read: %v", name, standstill, isRead)
			}
		}
		return sight.Standstills[hung] != nil && sight.Standstills[hung].Seconds >= 5
	})
	want := fmt.Sprintf("PID %d (GPU 0) stands at job.py:2 in <module>.", stuck)
	if got := sight.Standstills[hung]; !got.Hung || !strings.HasSuffix(got.Text, want) {
		t.Errorf("got %+v", got)
	}

	s.loads[hung] = "work"
	s.until(func(sight Sight) bool { return sight.Standstills[hung] == nil })
}

func TestAJobWhoseNextBatchNeverComesStandsStill(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const loader = `exec(compile("def __next__(): ` + sleeper + `", "/lib/site-packages/torch/utils/data/dataloader.py", "exec")); __next__()`
	gpu := s.card("rest", s.python(loader))
	sight := s.until(func(sight Sight) bool { return sight.Standstills[gpu] != nil })
	if got := sight.Standstills[gpu].Text; !strings.Contains(got, "job.py:2 in <module>, in DataLoader") {
		t.Error(got)
	}
}

func TestAHangNamesItsRankAndOutlastsANewNeighbour(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	first, second := s.python(sleeper, "RANK=0"), s.python("\n"+sleeper, "RANK=1")
	s.card("spin", first)
	s.card("rest", second)
	sight := s.until(func(sight Sight) bool { return sight.Standstills[0] != nil })
	if got := sight.Standstills[0]; got != sight.Standstills[1] || !strings.Contains(got.Text, "rank 1 (GPU 1) stands apart, at job.py:3") {
		t.Errorf("got %+v", got)
	}
	if sight.Ranks[first] != smi.Some(0) || sight.Ranks[second] != smi.Some(1) {
		t.Errorf("the ranks are %v", sight.Ranks)
	}

	newcomer := s.card("work", s.python(sleeper))
	s.until(func(sight Sight) bool {
		if sight.Standstills[0] == nil {
			t.Fatal("the hang is forgotten")
		}
		_, isRead := sight.Standstills[newcomer]
		return isRead
	})
}
