package main_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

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

func TestKillTakesOnlyDescendantsThatHoldTheCard(t *testing.T) {
	s := newStage(t)
	monitor := rigtest.Script(t, "nvtop", "sleep 600 3<&-")
	job := s.start("sleep 600 & echo $!; exec 3<$other; sleep 600 & echo $!; exec 4<$card\n" +
		"sleep 600 & echo $!; sleep 600 & echo $!\n" +
		asUser(bob) + "sleep 600 & echo $!\n" +
		monitor + " 4<&- 3<$card & echo $!; exec " + sleep())
	daemon, startingElsewhere := job.Child(), job.Child()
	worker, listedElsewhere := job.Child(), job.Child()
	bobs, watcher := awaitProgram(t, job.Child(), "sleep"), awaitProgram(t, job.Child(), "nvtop")
	s.set("", "", onCard(0, job.PID, 9000), onCard(1, listedElsewhere, 100))

	l := s.run(0, "free --kill 0")
	l.wantAction(t, worker, "terminated", "descendant")
	l.wantAction(t, bobs, "skipped", "--all-users")
	l.wantAction(t, watcher, "spared", "monitor")
	wantAlive(t, false, job.PID, worker)
	wantAlive(t, true, daemon, startingElsewhere, listedElsewhere, bobs, watcher)
}

func TestOrphans(t *testing.T) {
	t.Parallel()
	// Some drivers drop a dead parent from the list; 580 on an H200 goes on listing it.
	for name, leftover := range map[string]string{
		"unattributed":    "used=30000",
		"dead but listed": onCard(0, noSuchPID, 30000, "ghost=1"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			orphan, stranger := s.orphan("$card"), s.orphan("$other")
			monitor := s.start("exec 3<$card; exec " + rigtest.Script(t, "nvtop", "sleep 600 3<&-")).PID
			job := s.start("exec 3<$card 4<$other; " + forkedWorker + "; wait")
			worker := job.Child()
			awaitProgram(t, monitor, "nvtop")
			s.set(leftover, "", onCard(1, job.PID, 100))

			l := s.run(0, "free")
			l.wantSuspect(t, orphan, "orphan", "")
			l.wantSuspect(t, monitor, "cleared", "a monitor")
			l.wantSuspect(t, worker, "cleared", fmt.Sprint("belongs to listed process ", job.PID))
			table := s.table("free 0")
			wantText(t, table, fmt.Sprint(orphan), "gpu free --kill --orphans 0")
			table += s.table("free --kill --orphans --dry-run 0")
			if strings.Contains(table, "cleared") || strings.Contains(table, "nvtop") {
				t.Errorf("a cleared suspect is shown:\n%s", table)
			}

			s.run(1, "free --kill 0").wantAction(t, orphan, "skipped", "--orphans")
			wantAlive(t, true, orphan)
			release := s.scenario("", "", onCard(1, job.PID, 100))
			killAndRelease(t, s.rig, orphan, release, "--orphans", "0").wantAction(t, orphan, "terminated", "orphan")
			wantAlive(t, true, stranger, monitor, worker, job.PID)
		})
	}
}

// Each script prints the PID of a healthy process that has the first card open and is not listed.
// A listed script is a job on the second card.
func TestHealthyHoldersAreOnlyDoubtful(t *testing.T) {
	t.Parallel()
	const doubleFork = `perl -MPOSIX -e '$|=1; if (!fork) { setsid; exit if fork; print "$$\n"; sleep 60 } else { sleep 600 }'`
	const execAndDoubleFork = `perl -MPOSIX -e '$|=1; exit if fork; setsid; exit if fork; print "$$\n"; sleep 60'`
	for name, c := range map[string]struct {
		script, secondCard, reason string
		listed                     bool
	}{
		"a job that is starting":      {script: "exec 3<$card; echo $$; exec sleep 600", reason: "still starting"},
		"one whose script has ended":  {script: "exec 3<$card; exec nohup sh -c 'sleep 600 & until grep -q sleep /proc/$!/comm; do :; done; echo $!'", reason: "still starting"},
		"a launcher's forked rank":    {script: "(exec 3<$card; echo ready >/dev/ready; read _ </dev/never) & read _ </dev/ready; echo $!; wait", reason: "is alive"},
		"a helper in the job's group": {script: "exec 3<$card 4<$other; sh -c '" + forkedWorker + "'; wait; exec sleep 600", listed: true, reason: "nothing ties it"},
		"a helper with a new session": {script: "exec 3<$card 4<$other; exec " + doubleFork, listed: true, reason: "still runs"},
		"one that execs before that":  {script: "exec 3<$card 4<$other; " + execAndDoubleFork + "; exec sleep 600", listed: true, reason: "nothing ties it"},
		"a daemon":                    {script: "exec 3<$card; exec " + execAndDoubleFork, reason: "nothing ties it"},
		"one without a session":       {script: "exec 3<$card; (" + forkedWorker + ")", reason: "nothing ties it"},
		"a job on a lost card":        {script: "exec 3<$card 4<$other; " + forkedWorker, secondCard: "handle=!lost", reason: "cannot read"},
		"on an unreadable card":       {script: "exec 3<$card 4<$other; " + forkedWorker, secondCard: "procs=!timeout", reason: "cannot be read"},
		"on a card that is not shown": {script: "touch /dev/nvidia999; exec 3<$card 4</dev/nvidia999; " + forkedWorker, reason: "/dev/nvidia999"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			if _, err := exec.LookPath("perl"); err != nil && strings.Contains(c.script, "perl") {
				t.Skip("needs perl")
			}
			job := s.start(c.script)
			healthy := job.Child()
			endWithTest(t, healthy)
			listing := ""
			if c.listed {
				listing = onCard(1, job.PID, 100)
			}
			s.set("used=30000", c.secondCard, listing)
			eventually(t, func() bool { // the helper's first parent may have yet to exit
				suspects := s.run(0, "free 0").Suspects
				return len(suspects) == 1 && suspects[0].Status == "doubtful"
			})
			table := s.table("free 0")
			if strings.Contains(table, "orphan") || strings.Contains(table, "gpu free --kill") {
				t.Errorf("it is offered:\n%s", table)
			}
			l := s.run(1, "free --kill --orphans --all-users 0")
			l.wantSuspect(t, healthy, "doubtful", c.reason)
			l.wantAction(t, healthy, "skipped", "doubtful")
			wantAlive(t, true, healthy)

			named := killAndRelease(t, s.rig, healthy, s.scenario("", c.secondCard, listing), "0", fmt.Sprint("--pid=", healthy))
			named.wantAction(t, healthy, "terminated", "you named it")
		})
	}
}

// Each script forks twice and exits, and the driver lists no dead process.
func TestForksThatOutliveTheirParent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, fork, status string }{
		"workers of a crashed job":   {"exec 3<$card", "read _ </dev/never", "orphan"},
		"ranks that wait for a peer": {"true", "exec 3<$card; read _ </dev/never", "doubtful"},
		"ranks at work":              {"exec 3<$card", "while :; do :; done", "doubtful"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			parent := s.start(c.before + "; for _ in 1 2; do (" + c.fork + ") & echo $!; done")
			first, second := parent.Child(), parent.Child()
			eventually(t, func() bool { return !rigtest.Alive(parent.PID) })
			s.set("used=30000", "")
			var l ledgerJSON
			eventually(t, func() bool { // until both have the card open, and have come to rest
				l = s.run(0, "free 0")
				return len(l.Suspects) == 2 && (c.status != "orphan" || l.Suspects[0].Status == c.status)
			})
			l.wantSuspect(t, first, c.status, "")
			l.wantSuspect(t, second, c.status, "")
		})
	}
}

func TestDaemonBesideACrash(t *testing.T) {
	s := newStage(t)
	daemon := s.start("exec 3<$card; (" + forkedWorker + ")").Child()
	crashed := s.start("exec 3<$card; " + forkedWorker)
	worker := crashed.Child()
	eventually(t, func() bool { return !rigtest.Alive(crashed.PID) })
	s.set("", "", onCard(0, crashed.PID, 30000, "ghost=1"))
	killAndRelease(t, s.rig, worker, s.scenario("", ""), "--orphans", "0").wantAction(t, daemon, "skipped", "doubtful")
	wantAlive(t, true, daemon)
}

// The job was process 1630, which a script had started, and it had forked once.
func TestTheOrphanOfARealCard(t *testing.T) {
	t.Parallel()
	folder := repositoryPath(t, "testdata/hardware/h200-580.178.04") + "/"
	replay := &rigtest.Rig{Path: rigtest.Script(t, "nvidia-smi", `case "$*" in
		--query-gpu*) sed '1s/^/pci.bus_id, driver_version, /; 2s/^/00000000:00:06.0, 580.178.04, /' `+folder+`orphan.gpu.txt ;;
		--query-compute-apps*) cat `+folder+`orphan.apps.txt ;;
		"-q -d PIDS") cat `+folder+`orphan.pids.txt ;;
		"-q -x"*) echo '<nvidia_smi_log><gpu id="00000000:00:06.0"><minor_number>0</minor_number></gpu></nvidia_smi_log>' ;;
		esac`)}
	l := ledgerOf(t, withGPU(t, replay, rigtest.Container(t, stageDevices(0)+
		"echo 1629 >/proc/sys/kernel/ns_last_pid\n"+
		"sh -c 'exec 3</dev/nvidia0; "+forkedWorker+"' >/dev/null\n"+
		`"$GPU" free --json; exit`)), 0)
	l.wantSuspect(t, 1631, "orphan", "")
}

func TestTargetsChildWithALostCardOpen(t *testing.T) {
	s := newStage(t)
	job := s.start("exec 3<$card; sleep 600 4<$other & echo $!; exec " + sleep())
	child := awaitProgram(t, job.Child(), "sleep")
	s.set("", "handle=!lost", onCard(0, job.PID, 1000))
	s.run(0, "free --kill 0").wantAction(t, child, "skipped", "doubtful")
	wantAlive(t, false, job.PID)
	wantAlive(t, true, child)
}

func TestAnOpenDeviceAloneMakesNoOrphan(t *testing.T) {
	s := newStage(t)
	holder := s.orphan("$card")
	s.set("used=4", "")
	s.run(0, "free --kill --orphans")
	wantAlive(t, true, holder)
}

func TestZombieWhoseThreadsHoldTheCard(t *testing.T) {
	s := newStage(t)
	zombie := s.start("exec 3<$card; " + rigtest.Headless(t)).PID
	eventually(t, func() bool { return rigtest.State(zombie) == 'Z' })
	s.set("used=9000", "")
	s.run(0, "free").wantSuspect(t, zombie, "orphan", "")
	s.run(1, "free --kill --orphans --settle=100ms").wantAction(t, zombie, "terminated", "orphan")
	if l := s.run(0, "free"); len(l.Suspects) != 0 {
		t.Errorf("still there: %+v", l.Suspects)
	}
}

func TestHolderOutOfSight(t *testing.T) {
	s := newStage(t)
	s.orphan("$card")
	s.set("used=9000", "")
	l := ledgerOf(t, withGPU(t, s.rig, rigtest.Container(t, `"$GPU" free --json`)), 0)
	wantText(t, l.GPUs[0].HolderHint, "outside this container")

	l = ledgerOf(t, rigtest.As(t, alice, gpuCommand(t, s.rig, "free", "--json")), 0)
	wantText(t, l.GPUs[0].HolderHint, "sudo gpu free")
}

func TestLeftoversThatNobodyHolds(t *testing.T) {
	s := newStage(t)
	job := s.job("$card")
	s.set("used=50000", `used=9000 name="NVIDIA GH200 480GB"`, onCard(0, job, 5000))
	l := s.run(0, "free")
	wantText(t, l.GPUs[0].HolderHint, fmt.Sprint("managed memory of listed process ", job))
	wantText(t, l.GPUs[1].HolderHint, "pages that outlive their process")
}
