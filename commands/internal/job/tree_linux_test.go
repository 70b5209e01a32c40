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
	root, err := procinfo.System{}.Lookup(running.PID())
	if err != nil {
		t.Fatal(err)
	}
	tree.SetRoot(root)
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

func TestEndReachesTheWholeTree(t *testing.T) {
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
}

func TestTheOrphansOfOlderChildrenAreNotTheJobs(t *testing.T) {
	signals := t.TempDir()
	waitFor := func(name string) string { return "until [ -e " + signals + "/" + name + " ]; do sleep 0.05; done\n" }
	elder := rigtest.StartJob(t, waitFor("started")+"(sleep 600 & echo $!); echo orphaned; exec sleep 600")
	tree, _, pids := startTree(t, "(sleep 600 & echo $! >>$1\n"+waitFor("surveyed")+"); exec sleep 600", 1)
	rigtest.WriteFile(t, signals+"/started", "", 0o644)
	bystander := elder.Child()
	elder.Line()

	member, _ := procinfo.System{}.Lookup(pids[0])
	tree.Newcomers()
	rigtest.WriteFile(t, signals+"/surveyed", "", 0o644)
	rigtest.Eventually(t, func() bool {
		now, _ := procinfo.System{}.Lookup(member.PID)
		return now.Parent != member.Parent
	})

	if err := tree.End(time.Minute); err != nil {
		t.Fatal(err)
	}
	if rigtest.Alive(member.PID) {
		t.Error("the job's own orphan is still there")
	}
	if !rigtest.Alive(elder.PID) || !rigtest.Alive(bystander) {
		t.Error("a process outside the job was ended")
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

func TestARankGetsOneSignalWhetherOrNotItsLauncherPassesItOn(t *testing.T) {
	for name, onSignal := range map[string]string{"passed on": "kill $!; wait", "kept": "wait"} {
		t.Run(name, func(t *testing.T) {
			got := t.TempDir() + "/got"
			rank := `trap "echo TERM >>` + got + `; left=5" TERM; echo $$ >>$0; left=-1; while [ $((left -= 1)) != 0 ]; do sleep 0.05; done`
			tree, _, _ := startTree(t, "trap '"+onSignal+"' TERM; sh -c '"+rank+"' $1 & wait", 1)
			if err := tree.End(2 * time.Second); err != nil {
				t.Fatal(err)
			}
			if text, _ := os.ReadFile(got); string(text) != "TERM\n" {
				t.Errorf("the rank got %q", text)
			}
		})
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
	tree.SetRoot(parent)
	for pid, want := range map[int]bool{parent.PID: true, os.Getpid(): false, child.PID: false} {
		p, err := host.Lookup(pid)
		if err != nil || tree.Has(p) != want {
			t.Errorf("process %d: want %v; %v", pid, want, err)
		}
	}
}
