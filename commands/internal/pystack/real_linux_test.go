package pystack

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func open(t testing.TB, r *Reader, pid int) *Process {
	t.Helper()
	found, err := procinfo.System{}.Lookup(pid)
	if err != nil {
		t.Fatal(err)
	}
	p := r.Open(found)
	t.Cleanup(p.Close)
	return p
}

// driven starts a command, and returns a function that sends it a line and waits for its answer.
func driven(t testing.TB, cmd *exec.Cmd) (_ *rigtest.Job, ask func() string) {
	t.Helper()
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = os.Stderr
	job := rigtest.Start(t, cmd)
	return job, func() string {
		_, _ = io.WriteString(input, "\n")
		return job.Line()
	}
}

// traceback is what parked.py prints.
type traceback struct {
	Minor   int
	Threads []Thread
}

func readTraceback(t testing.TB, job *rigtest.Job) (want traceback) {
	t.Helper()
	if err := json.Unmarshal([]byte(job.Line()), &want); err != nil {
		t.Fatal(err)
	}
	return want
}

// parkedThreads waits for the thread that reports to end.
func parkedThreads(t *testing.T, p *Process, want traceback) (got []Thread) {
	t.Helper()
	rigtest.Eventually(t, func() bool {
		var err error
		if got, err = p.Threads(); err != nil && !errors.Is(err, ErrTorn) {
			t.Fatal(err)
		}
		return len(got) == len(want.Threads)
	})
	for i, thread := range got {
		if !slices.Equal(thread.Stack, want.Threads[i].Stack) {
			t.Errorf("thread %d:\n got %+v\nwant %+v", i, thread, want.Threads[i])
		}
	}
	return got
}

func TestStacksEqualPythonsOwn(t *testing.T) {
	var r Reader
	rigtest.EachPython(t, func(t *testing.T, python string) {
		job := rigtest.Start(t, exec.Command(python, "testdata/parked.py"))
		want := readTraceback(t, job)
		p := open(t, &r, job.PID)
		for i, thread := range parkedThreads(t, p, want) {
			id := want.Threads[i].ID
			if want.Minor < 11 && i > 0 {
				id = 0
			}
			if thread.ID != id {
				t.Errorf("thread %d has id %d, want %d", i, thread.ID, id)
			}
		}
		main := want.Threads[0].Stack
		if got, err := sampleOne(p, nil); err != nil || !slices.Equal(got, main) {
			t.Errorf("the main thread is at %v (%v), want %v", got, err, main)
		}
		if got, err := sampleOne(p, func(f Frame) bool { return f == main[1] }); err != nil || !slices.Equal(got, main[:2]) {
			t.Errorf("its inner frames are %v (%v), want %v", got, err, main[:2])
		}
	})
}

func TestThreadsInAContainerHaveOurIDs(t *testing.T) {
	rigtest.EachPython(t, func(t *testing.T, python string) {
		job := rigtest.Start(t, rigtest.Container(t, "exec "+rigtest.Quote(python)+" testdata/parked.py"))
		want := readTraceback(t, job)
		var ids []int
		for i, thread := range parkedThreads(t, open(t, new(Reader), job.PID), want) {
			_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", job.PID, thread.ID))
			if (want.Minor >= 11 || i == 0) && (err != nil || slices.Contains(ids, thread.ID)) {
				t.Errorf("thread %d has id %d, after %v: %v", i, thread.ID, ids, err)
			}
			ids = append(ids, thread.ID)
		}
	})
}

// reaches waits until the main thread's innermost frame is this one.
func reaches(t *testing.T, p *Process, want Frame) {
	t.Helper()
	var (
		got Stack
		err error
	)
	defer func() {
		if t.Failed() {
			t.Logf("it is at %v (%v), want %v", got, err, want)
		}
	}()
	rigtest.Eventually(t, func() bool {
		got, err = sampleOne(p, nil)
		return len(got) > 0 && got[0] == want
	})
}

func TestCodeAtAReusedAddressIsReadAfresh(t *testing.T) {
	const script = `
import sys
sys.stdin.readline()
for i in range(10, 60):
    scope = {"sys": sys, "i": i}
    exec(compile("def f%d():\n%s print(id(sys._getframe().f_code), flush=True); sys.stdin.readline()" % (i, "\n" * (i % 3)), "cell%d.py" % i, "exec"), scope)
    scope["f%d" % i]()
    scope.clear()`
	rigtest.EachPython(t, func(t *testing.T, python string) {
		job, ask := driven(t, exec.Command(python, "-c", script))
		p := open(t, new(Reader), job.PID)
		addresses := map[string]bool{}
		for i := 10; i < 60 && !t.Failed(); i++ {
			addresses[ask()] = true
			reaches(t, p, Frame{File: fmt.Sprintf("cell%d.py", i), Line: 2 + i%3, Function: fmt.Sprint("f", i)})
		}
		t.Logf("50 functions had %d addresses", len(addresses))
	})
}

func TestAProcessIsFollowedThroughExecToItsEnd(t *testing.T) {
	python := rigtest.Pythons(t)[0]
	const (
		first  = "import os, sys; print(flush=True); input(); os.execv(sys.executable, [sys.executable, '-c', sys.argv[1]])"
		second = "\nprint(flush=True); input()"
	)
	job, ask := driven(t, exec.Command("sh", "-c", `read _; exec "$@"`, "sh", python, "-c", first, second))
	p := open(t, new(Reader), job.PID)
	if _, err := sampleOne(p, nil); !errors.Is(err, ErrNotPython) {
		t.Errorf("a shell gave %v", err)
	}
	ask()
	reaches(t, p, Frame{File: "<string>", Line: 1, Function: "<module>"})
	ask()
	reaches(t, p, Frame{File: "<string>", Line: 2, Function: "<module>"})

	_ = syscall.Kill(job.PID, syscall.SIGKILL)
	rigtest.Eventually(t, func() bool { return !rigtest.Alive(job.PID) })
	if _, err := sampleOne(p, nil); !errors.Is(err, procinfo.ErrGone) {
		t.Errorf("a dead process gave %v", err)
	}
}

func TestAStrangerWithThePIDIsNotRead(t *testing.T) {
	job := rigtest.Start(t, exec.Command(rigtest.Pythons(t)[0], "testdata/parked.py"))
	job.Line()
	earlier, _ := procinfo.System{}.Lookup(job.PID)
	earlier.Start--
	if _, err := new(Reader).Open(earlier).Threads(); !errors.Is(err, procinfo.ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestTheThreadThatForkedIsTheChildsMain(t *testing.T) {
	const script = `
import os, threading, time
def child():
    if os.fork() == 0:
        print(os.getpid(), flush=True); time.sleep(600)
threading.Thread(target=child).start()
time.sleep(600)`
	rigtest.EachPython(t, func(t *testing.T, python string) {
		job := rigtest.Start(t, exec.Command(python, "-c", script))
		reaches(t, open(t, new(Reader), job.Child()), Frame{File: "<string>", Line: 5, Function: "child"})
	})
}

func TestABinaryThatWasRenamedAndDeletedIsRead(t *testing.T) {
	rigtest.EachPython(t, func(t *testing.T, python string) {
		binary, err := os.ReadFile(python)
		if err != nil {
			t.Fatal(err)
		}
		// As in a venv made with --copies, whose name tells no version.
		copied := filepath.Join(rigtest.Dir(t), "python")
		rigtest.WriteFile(t, copied, string(binary), 0o755)
		prefix, err := exec.Command(python, "-c", "import sys; print(sys.base_prefix, end='')").Output()
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(copied, "-c", "print(flush=True); input()")
		cmd.Env = append(os.Environ(), "PYTHONHOME="+string(prefix), "LD_LIBRARY_PATH="+string(prefix)+"/lib")
		job, _ := driven(t, cmd)
		job.Line()
		if err := os.Remove(copied); err != nil {
			t.Fatal(err)
		}
		reaches(t, open(t, new(Reader), job.PID), Frame{File: "<string>", Line: 1, Function: "<module>"})
	})
}

func functions(stack Stack) string {
	var names []string
	for _, frame := range stack {
		names = append(names, frame.Function)
	}
	return strings.Join(names, " ")
}

// Calls here last a tenth of a microsecond, so many a read meets a frame that has just ended.
func TestARunningJobShowsOnlyItsOwnFrames(t *testing.T) {
	lines := map[string][2]int{
		"tiny": {5, 6}, "squares": {9, 11}, "short_calls": {14, 16}, "arithmetic": {19, 22}, "sleep": {25, 26}, "<module>": {29, 31},
	}
	rigtest.EachPython(t, func(t *testing.T, python string) {
		job := rigtest.Start(t, exec.Command(python, "testdata/busy.py"))
		p := open(t, new(Reader), job.PID)
		reaches(t, p, Frame{File: absolute(t, "testdata/busy.py"), Line: 26, Function: "sleep"})
		for whole := 0; whole < 3000; {
			stack, err := sampleOne(p, nil)
			if errors.Is(err, ErrTorn) {
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			whole++
			for _, frame := range stack {
				if span := lines[frame.Function]; frame.Line < span[0] || frame.Line > span[1] {
					t.Fatalf("no such place: %v in %v", frame, stack)
				}
			}
			if !strings.HasSuffix(functions(stack), "<module>") {
				t.Fatalf("cut short: %v", stack)
			}
		}
	})
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}
