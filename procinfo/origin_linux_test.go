package procinfo

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestAThreadBelongsToItsProcess(t *testing.T) {
	threads, _ := os.ReadDir("/proc/self/task")
	if len(threads) < 2 {
		t.Fatalf("a Go program has several threads, not %d", len(threads))
	}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if p, err := (System{}).ProcessOf(id); err != nil || p.PID != os.Getpid() {
			t.Errorf("thread %d belongs to %+v, %v", id, p, err)
		}
	}
}

func TestOriginTellsForkFromExec(t *testing.T) {
	job := rigtest.StartJob(t, "(sleep 600; exit) & echo $!; setsid sleep 600 & echo $!; wait")
	var system System
	forked := system.Origin(await(t, job.Child(), Sleeping, "sh"))
	daemon := await(t, job.Child(), Sleeping, "sleep")
	t.Cleanup(func() { _ = system.Signal(daemon, syscall.SIGKILL) })
	parent := system.Origin(await(t, job.PID, Sleeping, "sh"))

	if parent.Forked || parent.Group != job.PID || parent.Image == 0 {
		t.Errorf("the parent: %+v", parent)
	}
	if !forked.Forked || forked.Group != job.PID || forked.Image != parent.Image {
		t.Errorf("the forked child: %+v, of %+v", forked, parent)
	}
	if got := system.Origin(daemon); got.Forked || got.Session != daemon.PID || got.Terminal {
		t.Errorf("the daemon: %+v", got)
	}
}

func TestEnvironment(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	cmd.Env = []string{"A=1", "B=two words"}
	p := await(t, rigtest.Start(t, cmd).PID, Sleeping, "sleep")
	if got := (System{}).Environment(p); !slices.Equal(got, cmd.Env) {
		t.Errorf("got %q", got)
	}
}
