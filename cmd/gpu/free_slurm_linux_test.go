package main_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestKillOneSlurmJob(t *testing.T) {
	rig := parallelRig(t)
	ending, neighbour, outsider := startJobAs(t, alice).PID, startJobAs(t, alice).PID, startJob(t).PID
	rig.Set("gpu" + onCard(0, ending, 100) + onCard(0, neighbour, 100) + onCard(0, outsider, 100))
	epilog := inCgroup(t, ending, slurmCgroup("42")) + inCgroup(t, neighbour, slurmCgroup("421")) + `exec "$GPU" free --kill --restart-watch=0 --job 42 --json`
	l := ledgerOf(t, withGPU(t, rig, rigtest.Private(t, epilog)), 0)
	l.wantAction(t, ending, "terminated", "")
	l.wantAction(t, neighbour, "skipped", "not in job 42")
	wantAlive(t, true, neighbour, outsider)

	// A cgroup named by SLUID does not say whether it is job 42's.
	bySLUID := inCgroup(t, neighbour, "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0") + `exec "$GPU" free --kill --restart-watch=0 --json --job `
	ledgerOf(t, withGPU(t, rig, rigtest.Private(t, bySLUID+"42")), 1)
	ledgerOf(t, withGPU(t, rig, rigtest.Private(t, bySLUID+"sEKNKTV3WPV500")), 0).wantAction(t, neighbour, "terminated", "")

	rig.Set("gpu procs=!permission")
	runLedger(t, rig, 1, "free", "--kill", "--job", "42")
}

func TestJobIsGoneOnlyOnEvidence(t *testing.T) {
	s := newStage(t)
	neighbour := s.jobOf(alice, "$card")
	labelled := inCgroup(t, neighbour, slurmCgroup("43"))
	slowReport := rigtest.Script(t, "nvidia-smi", `[ "$2" != -x ] || exec sleep 600; exec `+s.rig.Path+` "$@"`)
	for name, c := range map[string]struct {
		card, before, flags, complaint string
	}{
		"another job holds the card": {before: labelled},
		"with its managed memory":    {card: "used=9000", before: labelled},
		"nothing has a Slurm cgroup": {complaint: "no holder in sight has a Slurm cgroup"},
		"the memory query timed out": {card: "mem=!timeout", before: labelled, complaint: "Timeout"},
		"the search timed out":       {card: "used=9000", before: labelled, flags: "--timeout=2s --nvidia-smi=" + slowReport, complaint: "did not answer"},
		"the caller may not look":    {card: "used=9000", before: labelled + asUser(alice), complaint: "closed to you"},
	} {
		s.set(c.card, "", onCard(0, neighbour, 100))
		_, stderr, code := runCommand(t, s.script(c.before+`"$GPU" free --kill --job 42 `+c.flags))
		if (code == 0) != (c.complaint == "") || !strings.Contains(stderr, c.complaint) {
			t.Errorf("%s: exit %d: %s", name, code, stderr)
		}
	}
	wantAlive(t, true, neighbour)
}

func TestArrayTask(t *testing.T) {
	s := newStage(t)
	array := fmt.Sprint(s.card)
	first, neighbour := s.job("$card"), s.job("$card")
	s.set("", "", onCard(0, first, 100), onCard(0, neighbour, 100))
	kill := func(squeue string) (stderr string, code int) {
		folder := filepath.Dir(rigtest.Script(t, "squeue", squeue))
		labels := inCgroup(t, first, slurmCgroup("25")) + inCgroup(t, neighbour, slurmCgroup("90"))
		_, stderr, code = runCommand(t, s.script(labels+"PATH="+folder+`:$PATH exec "$GPU" free --kill --restart-watch=0 --job `+array+"_1"))
		return stderr, code
	}

	stderr, code := kill("exit 1")
	wantExit(t, code, 2)
	wantText(t, stderr, "$SLURM_JOB_ID")
	stderr, code = kill(`[ "$*" = "-h -o %A -j ` + array + `_1" ] && echo 25`)
	wantExit(t, code, 0)
	wantText(t, stderr, "is job 25")
	wantAlive(t, false, first)
	wantAlive(t, true, neighbour)
}

// epilog runs as Slurm would run it after alice's job 42 on the first card: as root, and with no PATH.
func (s *stage) epilog(before string, exit int) ledgerJSON {
	s.t.Helper()
	smi := rigtest.Script(s.t, "nvidia-smi", "PATH=/usr/bin:/bin exec "+s.rig.Path+` "$@"`)
	command := fmt.Sprintf(`exec env -i "$GPU" --nvidia-smi %s free --json --kill --restart-watch=0 --settle=1s --user %d --after-job 42 $card`, smi, alice)
	return ledgerOf(s.t, s.script(before+command), exit)
}

func (s *stage) jobOf(uid int, file string) int {
	return awaitProgram(s.t, s.start("exec 3<"+file+"; exec "+asUser(uid)+sleep()).PID, "sleep")
}

func TestEpilogEndsOnlyWhatTheOwnerLeft(t *testing.T) {
	s := newStage(t)
	overSSH, onOtherCard := s.jobOf(alice, "$card"), s.jobOf(alice, "$other")
	inCgroupOf43 := s.jobOf(alice, "$card")
	step := "exec 3<$card; " + asUser(alice) + "sleep 600 & exec 3<&-; echo $!; wait"
	stepd := s.start("export card; exec bash -c 'exec -a \"slurmstepd: [44.batch]\" sh -c \"$0\"' " + rigtest.Quote(step))
	underStepOf44 := awaitProgram(t, stepd.Child(), "sleep")
	otherJobs := onCard(0, inCgroupOf43, 100) + onCard(0, underStepOf44, 100) + onCard(1, onOtherCard, 100)
	labels := inCgroup(t, inCgroupOf43, slurmCgroup("43"))

	s.set("", "", otherJobs, onCard(0, overSSH, 100), "\ngpu handle=!lost")
	l := s.epilog(labels, 0)
	l.wantAction(t, overSSH, "terminated", "")
	l.wantAction(t, inCgroupOf43, "skipped", "job 43")
	l.wantAction(t, underStepOf44, "skipped", "job 44")

	bobs := s.jobOf(bob, "$card")
	s.set("", "", otherJobs, onCard(0, bobs, 100))
	s.epilog(labels, 1).wantAction(t, bobs, "skipped", "belongs to")
	wantAlive(t, true, bobs, onOtherCard, inCgroupOf43, underStepOf44)
}

func TestEpilogEndsAHelperOnceItsJobHasGone(t *testing.T) {
	s := newStage(t)
	job := s.start("exec 3<$card; exec " + asUser(alice) + "sh -c " + rigtest.Quote("sh -c '"+forkedWorker+"'; exec "+sleep()))
	helper := job.Child()
	awaitProgram(t, job.PID, "sleep")
	// The card keeps some memory for as long as the helper lives.
	smi := fmt.Sprintf(`if grep -qs 'State:.[RSD]' /proc/%d/status; then used=9000; else used=0; fi
		printf 'gpu minor=%d used=%%s\nproc pid=%d mem=100\n' $used >%s.$$; mv %[4]s.$$ %[4]s; exec %s "$@"`,
		helper, s.card, job.PID, s.rig.Scenario, s.rig.Path)
	s.rig.Path = rigtest.Script(t, "nvidia-smi", smi)
	s.epilog("", 0).wantAction(t, helper, "terminated", "serves no job")
}

func TestEpilogKnowsItsJobBySLUID(t *testing.T) {
	s := newStage(t)
	const scope = "/system.slice/slurmstepd.scope/"
	left, running := s.jobOf(alice, "$card"), s.jobOf(alice, "$card")
	s.set("", "", onCard(0, left, 20000), onCard(0, running, 100))
	labels := inCgroup(t, left, scope+"s5K1ZQ8M3T7A00/step_0/user/task_0") + inCgroup(t, running, scope+"sEKNKTV3WPV500/step_0/user/task_0")
	command := fmt.Sprintf(`SLURM_JOB_ID=42 SLURM_JOB_SLUID=s5K1ZQ8M3T7A00 exec "$GPU" free --json --kill %s --user %d --after-job 42 0`, noWatch, alice)
	l := ledgerOf(t, s.script(labels+command), 0)
	l.wantAction(t, left, "terminated", "")
	l.wantAction(t, running, "skipped", "still running")
}

func TestEpilogFailsOnItsOwnBadCard(t *testing.T) {
	s := newStage(t)
	desktop := s.job("$card")
	for _, sickness := range []string{"handle=!lost", "temp=!16", "used=9000", "procs=!timeout", "temp=!unknown"} {
		s.set(sickness, "", onCard(0, desktop, 4, "type=G"))
		cmd := s.script(fmt.Sprintf(`"$GPU" free --kill --user %d --after-job 42 $card`, alice))
		if _, stderr, code := runCommand(t, cmd); code != 1 || !strings.Contains(stderr, "GPU 0") {
			t.Errorf("%s: exit %d: %s", sickness, code, stderr)
		}
	}
}
