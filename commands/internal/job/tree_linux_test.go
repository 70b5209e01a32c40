package job

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// These tests are not parallel, since a tree that adopts orphans takes every new child for the job's.

// startTree runs a script as a job. The script writes PIDs to $1, which are returned once there are so many.
func startTree(t *testing.T, script string, count int) (*Tree, *Job, []int) {
	t.Helper()
	file := t.TempDir() + "/pids"
	tree := NewTree(procinfo.System{})
	tree.AdoptOrphans()
	running, startErr := Start([]string{"sh", "-c", script, "sh", file})
	if startErr != nil {
		t.Fatal(startErr)
	}
	t.Cleanup(func() { _ = tree.End(0) })
	var pids []int
	rigtest.Eventually(t, func() bool {
		text, _ := os.ReadFile(file)
		pids = nil
		for word := range strings.FieldsSeq(string(text)) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
		return len(pids) == count
	})
	return tree, running, pids
}

func TestEndReachesTheWholeTreeAndNothingElse(t *testing.T) {
	bystander := rigtest.Start(t, exec.Command("sleep", "600"))
	tree, running, pids := startTree(t, `
		sleep 600 & echo $! >>$1
		(setsid env -i sleep 600 & echo $! >>$1)
		sh -c 'trap "" TERM; echo $$ >>$0; exec sleep 600' $1 &
		sleep 600 & kill -STOP $!; echo $! >>$1
		wait`, 4)
	if err := tree.End(300 * time.Millisecond); err != nil {
		t.Fatal(err)
	}
	for _, pid := range pids {
		if rigtest.Alive(pid) {
			t.Errorf("process %d of %v is still there", pid, pids)
		}
	}
	if status := running.Wait(); status != 143 {
		t.Errorf("the job's status is %d, so SIGTERM did not come first", status)
	}
	if !rigtest.Alive(bystander.PID) {
		t.Error("an older child of ours was ended too")
	}
}

func TestTheJobMayCleanUpDuringTheGrace(t *testing.T) {
	tree, running, _ := startTree(t, `trap 'sleep 0.3; exit $?' TERM; sleep 600 & echo $! >>$1; wait`, 1)
	if err := tree.End(time.Minute); err != nil {
		t.Fatal(err)
	}
	if status := running.Wait(); status != 0 {
		t.Errorf("the clean-up ended with status %d", status)
	}
}

func TestAdoptedOrphansAreCollected(t *testing.T) {
	_, running, pids := startTree(t, `(sleep 0.1 & echo $! >>$1); exec sleep 600`, 1)
	go running.ReapOrphans(t.Context())
	rigtest.Eventually(t, func() bool {
		_, err := procinfo.System{}.Lookup(pids[0])
		return err != nil
	})
}

func TestWeAreNeverPartOfAFollowedJob(t *testing.T) {
	host := procinfo.System{}
	child := rigtest.Start(t, exec.Command("sleep", "600"))
	parent, err := host.Lookup(os.Getppid())
	if err != nil {
		t.Skip("our parent is out of sight:", err)
	}
	tree := NewTree(host)
	tree.Add(parent)
	for pid, want := range map[int]bool{parent.PID: true, os.Getpid(): false, child.PID: false} {
		p, err := host.Lookup(pid)
		if err != nil || tree.Has(p) != want {
			t.Errorf("process %d: want %v; %v", pid, want, err)
		}
	}
}
