package main_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// startHolder runs a script in which $card and $other are two cards' device files.
func startHolder(t *testing.T, card, other int, script string) *rigtest.Job {
	t.Helper()
	return rigtest.Start(t, rigtest.Private(t, rigtest.Devices(card, other)+fmt.Sprintf("card=/dev/nvidia%d other=/dev/nvidia%d\n", card, other)+script))
}

// orphanOf leaves a command behind with the file open, and prints its PID.
func orphanOf(file, command string) string {
	return fmt.Sprintf("(exec 3<%s; %s & echo $!)\n", file, command)
}

// killAndRelease plays the driver, which gives memory back once its last holder has gone.
func killAndRelease(t *testing.T, rig *rigtest.Rig, holder int, then string, args ...string) ledgerJSON {
	t.Helper()
	var stdout strings.Builder
	cmd := gpuCommand(t, rig, append([]string{"free", "--kill", "--json", "--settle=30s"}, args...)...)
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !rigtest.Alive(holder) })
	rig.Set(then)
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v:\n%s", err, &stdout)
	}
	return decodeJSON[ledgerJSON](t, stdout.String())
}

func TestKillTakesOnlyDescendantsThatHoldADevice(t *testing.T) {
	rig := parallelRig(t)
	card, other := rigtest.Minor(), rigtest.Minor()
	monitor := rigtest.Script(t, "nvtop", "sleep 600 3<&-")
	job := startHolder(t, card, other, "sleep 600 & echo $!; exec 3<$card\n"+
		"sleep 600 & echo $!; sleep 600 & echo $!\n"+
		asUser(bob)+"sleep 600 & echo $!\n"+
		monitor+" & echo $!; exec "+sleep())
	daemon, worker, elsewhere := job.Child(), job.Child(), job.Child()
	bobs, watcher := awaitProgram(t, job.Child(), "sleep"), awaitProgram(t, job.Child(), "nvtop")
	rig.Set(fmt.Sprintf("gpu minor=%d\ngpu minor=%d", card, other) + onCard(0, job.PID, 9000) + onCard(1, elsewhere, 100))

	l := runLedger(t, rig, 0, "free", "--kill", "0")
	l.wantAction(t, worker, "terminated", "descendant")
	l.wantAction(t, bobs, "skipped", "--all-users")
	l.wantAction(t, watcher, "spared", "monitor")
	wantAlive(t, false, job.PID, worker)
	wantAlive(t, true, daemon, elsewhere, bobs, watcher)
}

func TestOrphans(t *testing.T) {
	t.Parallel()
	// Some drivers drop a dead parent from the list; 580 on an H100 goes on listing it.
	for name, leftover := range map[string]string{
		"unattributed":    " used=30000",
		"dead but listed": onCard(0, noSuchPID, 30000, "ghost=1"),
	} {
		t.Run(name, func(t *testing.T) {
			rig := parallelRig(t)
			card, other := rigtest.Minor(), rigtest.Minor()
			job := startHolder(t, card, other, orphanOf("$card", sleep())+orphanOf("$other", sleep())+
				orphanOf("$card", rigtest.Script(t, "nvtop", "sleep 600 3<&-"))+
				"exec 3<$card; sleep 600 & echo $!; wait")
			orphan, stranger, monitor, worker := job.Child(), job.Child(), awaitProgram(t, job.Child(), "nvtop"), job.Child()
			scenario := func(leftover string) string {
				return fmt.Sprintf("gpu minor=%d%s\ngpu minor=%d", card, leftover, other) + onCard(1, job.PID, 100)
			}
			rig.Set(scenario(leftover))

			got := map[int]string{}
			for _, s := range runLedger(t, rig, 0, "free").Suspects {
				got[s.PID] = s.Cleared
			}
			if want := map[int]string{orphan: "", monitor: "a monitor", worker: fmt.Sprint("belongs to listed process ", job.PID)}; !maps.Equal(got, want) {
				t.Errorf("suspects: %v, want %v", got, want)
			}
			table, _, _ := runGPU(t, rig, "free", "0")
			wantText(t, table, fmt.Sprint(orphan), "gpu free --kill --orphans 0")

			runLedger(t, rig, 1, "free", "--kill", "0").wantAction(t, orphan, "skipped", "--orphans")
			wantAlive(t, true, orphan)
			killAndRelease(t, rig, orphan, scenario(""), "--orphans", "0").wantAction(t, orphan, "terminated", "orphan")
			wantAlive(t, true, stranger, monitor, worker, job.PID)
		})
	}
}

func TestAnOpenDeviceAloneMakesNoOrphan(t *testing.T) {
	rig := parallelRig(t)
	card := rigtest.Minor()
	holder := startHolder(t, card, card, orphanOf("$card", sleep())).Child()
	rig.Set(fmt.Sprint("gpu used=4 minor=", card))
	runLedger(t, rig, 0, "free", "--kill", "--orphans")
	wantAlive(t, true, holder)
}

func TestZombieWhoseThreadsHoldTheCard(t *testing.T) {
	rig := parallelRig(t)
	card := rigtest.Minor()
	zombie := startHolder(t, card, card, "exec 3<$card; "+rigtest.Headless(t)).PID
	eventually(t, func() bool { return rigtest.State(zombie) == 'Z' })
	rig.Set(fmt.Sprint("gpu used=9000 minor=", card))
	if l := runLedger(t, rig, 0, "free"); len(l.Suspects) != 1 || l.Suspects[0].PID != zombie || !slices.Equal(l.Suspects[0].GPUs, []int{0}) {
		t.Errorf("got %+v", l.Suspects)
	}
	runLedger(t, rig, 1, "free", "--kill", "--orphans", "--settle=100ms").wantAction(t, zombie, "terminated", "orphan")
	if l := runLedger(t, rig, 0, "free"); len(l.Suspects) != 0 {
		t.Errorf("still there: %+v", l.Suspects)
	}
}

func TestHolderOutOfSight(t *testing.T) {
	rig := parallelRig(t)
	card := rigtest.Minor()
	startHolder(t, card, card, orphanOf("$card", sleep())).Child()
	rig.Set(fmt.Sprint("gpu used=9000 minor=", card))
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, `"$GPU" free --json`)), 0)
	wantText(t, l.GPUs[0].HolderHint, "outside this container")

	needHostPIDs(t)
	l = ledgerOf(t, rigtest.As(t, alice, gpuCommand(t, rig, "free", "--json")), 0)
	wantText(t, l.GPUs[0].HolderHint, "sudo gpu free")
}
