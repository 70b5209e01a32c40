package procinfo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// noSuchPID is above the kernel's limit.
const noSuchPID = 5_000_000

// await returns the process once it is in the state and, if one is given, has the name.
func await(t *testing.T, pid int, state State, name string) (p Process) {
	t.Helper()
	rigtest.Eventually(t, func() bool {
		p, _ = System{}.Lookup(pid)
		return p.State == state && (name == "" || p.Name == name)
	})
	return p
}

func sleeper(t *testing.T) Process {
	t.Helper()
	return await(t, rigtest.Start(t, exec.Command("sleep", "600")).PID, Sleeping, "sleep")
}

func TestLookupAndDescribe(t *testing.T) {
	t.Setenv("HOST_PROC", t.TempDir()) // gopsutil would obey it
	p := sleeper(t)
	if p.Parent != os.Getpid() || p.UID != uint32(os.Getuid()) || p.Start == 0 || p.Threads != 1 {
		t.Errorf("got %+v", p)
	}
	d := System{}.Describe(p)
	if d.Command != "sleep 600" || d.RSS < 4096 || time.Since(d.Started).Abs() > time.Minute {
		t.Errorf("got %+v", d)
	}
	if pss, ok := (System{}).PSS(p); !ok || pss < 4096 || pss > 2*d.RSS {
		t.Errorf("PSS is %d, %v beside an RSS of %d", pss, ok, d.RSS)
	}
	if pids, err := (System{}).PIDs(); err != nil || !slices.Contains(pids, p.PID) {
		t.Errorf("%d is not among %v, %v", p.PID, pids, err)
	}
}

func TestWhatIsNoProcessIsGone(t *testing.T) {
	pids := []int{0, -1, noSuchPID}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		var id int
		if _, err := fmt.Sscan(thread.Name(), &id); err == nil && id != os.Getpid() {
			pids = append(pids, id) // /proc answers for a thread's id as well
		}
	}
	for _, pid := range pids {
		if _, err := (System{}).Lookup(pid); !errors.Is(err, ErrGone) {
			t.Errorf("Lookup(%d): %v", pid, err)
		}
	}
	gone := Process{PID: noSuchPID}
	if d := (System{}).Describe(gone); d != (Details{}) {
		t.Errorf("Describe: %+v", d)
	}
	if _, err := (System{}).DevicesUntil(gone, nil); !errors.Is(err, ErrGone) {
		t.Errorf("Devices: %v", err)
	}
	if err := (System{}).Signal(gone, 0); !errors.Is(err, ErrGone) {
		t.Errorf("Signal: %v", err)
	}
}

func TestLargeUID(t *testing.T) {
	job := rigtest.Start(t, rigtest.As(t, 3_000_000_000, exec.Command("sleep", "600")))
	p := await(t, job.PID, Sleeping, "sleep")
	if d := (System{}).Describe(p); p.UID != 3_000_000_000 || d.RSS == 0 || d.Started.IsZero() {
		t.Errorf("got %+v, %+v", p, d)
	}
}

func TestSignalSparesALaterOwnerOfThePID(t *testing.T) {
	p := sleeper(t)
	earlier := p
	earlier.Start--
	if err := (System{}).Signal(earlier, syscall.SIGKILL); !errors.Is(err, ErrGone) {
		t.Errorf("got %v, want ErrGone", err)
	}
	// A process that SIGKILL had reached could not be stopped.
	if err := (System{}).Signal(p, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	await(t, p.PID, Stopped, "")
}

func TestStoppedProcessGetsToCleanUp(t *testing.T) {
	job := rigtest.StartJob(t, "trap 'echo cleaned; exit' TERM; kill -STOP $$; sleep 600 & wait")
	if err := (System{}).Signal(await(t, job.PID, Stopped, ""), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if line := job.Line(); line != "cleaned" || !await(t, job.PID, Zombie, "").Exited() {
		t.Errorf("the job said %q, or has not exited", line)
	}
}

func TestNoSignalUnderAnotherProc(t *testing.T) {
	t.Setenv("HOST_PROC", "/host/proc")
	if err := (System{}).Signal(sleeper(t), syscall.SIGKILL); err == nil || !strings.Contains(err.Error(), "HOST_PROC") {
		t.Errorf("got %v", err)
	}
}

func TestDevices(t *testing.T) {
	if held, err := (System{}).DevicesUntil(sleeper(t), nil); held.Any || err != nil {
		t.Errorf("a plain process holds %+v, %v", held, err)
	}
	minor := rigtest.Minor()
	card := fmt.Sprint("/dev/nvidia", minor)
	for name, c := range map[string]struct {
		script string
		state  State
		minors []int
	}{
		"control file":        {"exec 3</dev/nvidiactl; echo; exec sleep 600", Sleeping, nil},
		"card twice":          {"exec 3<" + card + " 4<" + card + "; echo; exec sleep 600", Sleeping, []int{minor}},
		"deleted file":        {"exec 3<" + card + "; rm " + card + "; echo; exec sleep 600", Sleeping, []int{minor}},
		"zombie with threads": {"exec 3<" + card + "; echo; " + rigtest.Headless(t), Zombie, []int{minor}},
	} {
		t.Run(name, func(t *testing.T) {
			job := rigtest.Start(t, rigtest.Private(t, rigtest.Devices(minor)+c.script))
			job.Line()
			p := await(t, job.PID, c.state, "")
			if held, err := (System{}).DevicesUntil(p, nil); err != nil || !held.Any || !slices.Equal(held.Minors, c.minors) || p.Exited() {
				t.Errorf("%+v holds %+v, %v", p, held, err)
			}
		})
	}
}

func TestTheLookStopsAtTheCard(t *testing.T) {
	first := rigtest.Minor()
	last := first + 1
	// There are more descriptors between the cards than one listing of the folder returns.
	script := fmt.Sprintf(`exec bash -c 'exec 3</dev/nvidia%d 900</dev/nvidia%d
		for fd in {10..800}; do eval "exec $fd</dev/null"; done; echo; exec sleep 600'`, first, last)
	job := rigtest.Start(t, rigtest.Private(t, rigtest.Devices(first, last)+script))
	job.Line()
	p := await(t, job.PID, Sleeping, "sleep")
	for wanted, seen := range map[int][]int{first: {first}, last: {first, last}} {
		held, err := System{}.DevicesUntil(p, func(held Devices) bool { return slices.Contains(held.Minors, wanted) })
		if err != nil || !slices.Equal(held.Minors, seen) {
			t.Errorf("looking for %d: saw %v, %v; want %v", wanted, held.Minors, err, seen)
		}
	}
}

func TestControlFileInAChroot(t *testing.T) {
	if _, isCard, ok := parseDevice("/srv/bookworm/dev/nvidiactl"); !ok || isCard {
		t.Errorf("device %v, card %v", ok, isCard)
	}
}

func TestProcessWithoutFilesIsExiting(t *testing.T) {
	job := rigtest.Start(t, exec.Command("bash", "-c", `for fd in /proc/$$/fd/*; do eval "exec ${fd##*/}>&-"; done; exec sleep 600`))
	p := await(t, job.PID, Sleeping, "sleep")
	rigtest.Eventually(t, func() bool { // the loader has files open at first
		_, err := System{}.DevicesUntil(p, nil)
		return errors.Is(err, ErrGone)
	})
}

func TestOtherFilesAreNoDevices(t *testing.T) {
	for _, path := range []string{"", "/home/a/dev/nvidia0", "/home/a/dev/nvidia-docker", "/dev/nvidia", "/dev/nvidia0.log", "/dev/null", "socket:[7]"} {
		if _, _, ok := parseDevice(path); ok {
			t.Errorf("%q is taken for a device", path)
		}
	}
}

// A process's name, whatever it is, changes nothing else that is read about it.
func FuzzProcessName(f *testing.F) {
	f.Add("python")
	f.Add("a) Z 1 (b")
	f.Add(")\nUid:\t0\t0")
	f.Fuzz(func(t *testing.T, name string) {
		stat := "42 (" + name + ") D 7 42 42 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 3 0 123456 1000 10\n"
		// The kernel escapes newlines in this file, and not in stat.
		status := "Name:\t" + strings.ReplaceAll(name, "\n", `\n`) + "\nTgid:\t42\nUid:\t3000000000\t0\t0\t0\n"
		want := Process{PID: 42, Start: 123456, Parent: 7, UID: 3000000000, Name: name, State: Blocked, Threads: 3}
		if got, ok := parseProcess(42, stat, status); !ok || got != want {
			t.Errorf("got %+v, %v", got, ok)
		}
		if _, ok := parseProcess(42, "42 ("+name+")", status); ok {
			t.Error("a cut file was accepted")
		}
	})
}
