package main_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// listLast lists the job that a script has just started, on card 0.
const listLast = ` & echo "proc pid=$! mem=1000" >>"$SCENARIO"` + "\n"

func TestHostPIDIsNotItsLocalNamesake(t *testing.T) {
	rig := parallelRig(t)
	inContainer := func(command string, exit int) ledgerJSON {
		rig.Set("gpu")
		return ledgerOf(t, withGPU(t, rig, rigtest.Container(t, rigtest.Devices(0)+
			"sleep 601"+listLast+"namesake=$!\n"+
			"exec 3</dev/nvidia0; sleep 602"+listLast+"exec 3<&-\n"+
			`"$GPU" --json `+command+` || status=$?; grep -q 'State:.[RSD]' /proc/$namesake/status || exit 99; exit $status`)), exit)
	}
	l := inContainer("users", 0)
	if p := l.Processes[0]; p.Standing != "other_namespace" || p.Command != "" || l.Processes[1].Command != "sleep 602" {
		t.Errorf("got %+v", l.Processes)
	}
	if u := l.Users[0]; u.User != "(other namespace)" || u.UID.Known || u.GPUMemory != held(1000) {
		t.Errorf("got %+v", l.Users)
	}
	l = inContainer("free --kill --all-users", 1)
	l.wantAction(t, l.Processes[0].PID, "other_namespace", "from the host")
	if len(l.Actions) != 2 || l.Actions[1].Outcome != "terminated" {
		t.Errorf("got %+v", l.Actions)
	}
}

func TestHealthyJobWhereTheDriverListsHostPIDs(t *testing.T) {
	t.Parallel()
	rig := rigtest.New(t, "470", "gpu"+onCard(0, noSuchPID, 30000, "ghost=1"))
	// This job has even made itself a daemon, which anywhere else would look like an orphan.
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, stageDevices(0)+
		"job=$(setsid sh -c 'exec 3</dev/nvidia0; "+forkedWorker+"')\n"+
		`"$GPU" free --kill --orphans --json || status=$?; grep -q 'State:.[RSD]' /proc/$job/status || exit 99; exit $status`)), 1)
	l.wantAction(t, noSuchPID, "other_namespace", "")
	if len(l.Suspects) != 1 {
		t.Fatalf("got %+v", l.Suspects)
	}
	l.wantSuspect(t, l.Suspects[0].PID, "doubtful", "PID of the host")
}

func TestDeadParentInAContainerWhoseDriverTranslatesPIDs(t *testing.T) {
	rig := parallelRig(t)
	for name, listed := range map[string]string{"gone": fmt.Sprint(noSuchPID), "reused": "$!"} {
		rig.Set("gpu")
		l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, stageDevices(0)+
			"orphan=$(sh -c 'exec 3</dev/nvidia0; "+forkedLoader+"')\nuntil grep -q pt_data /proc/$orphan/comm; do :; done\n"+
			`sleep 600 & echo "proc pid=`+listed+` mem=9000 ghost=1" >>"$SCENARIO"`+"\n"+
			`"$GPU" free --kill --orphans --settle=100ms --json`)), 1) // the rig never gives the memory back
		if l.Actions[0].Outcome != "gone" || len(l.Actions) != 2 || l.Actions[1].Outcome != "terminated" {
			t.Errorf("%s: got %+v", name, l.Actions)
		}
	}
}

func TestRootInAContainerIsNotToldToAskRoot(t *testing.T) {
	rig := parallelRig(t)
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, stageDevices(0)+
		"exec 3</dev/nvidia0; "+asUser(alice)+"sleep 600"+listLast+"exec 3<&-\n"+
		"until grep -q sleep /proc/$!/comm; do :; done\n"+
		`setpriv --bounding-set=-sys_ptrace "$GPU" free --kill --all-users --json`)), 1)
	l.wantAction(t, l.Processes[0].PID, "not_permitted", "on the host")
	if reason := l.Actions[0].Reason; strings.Contains(reason, "root") {
		t.Errorf("root is told: %s", reason)
	}
}

func TestWithoutDeviceNodesTheDriversWordStands(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu" + onCard(0, 1, 100))
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, "mount -t tmpfs tmpfs /dev; touch /dev/null\nsleep 600"+listLast+`"$GPU" free --kill --json; exit`)), 0)
	l.wantAction(t, 1, "spared", "PID 1")
	if len(l.Actions) != 2 || l.Actions[1].Outcome != "terminated" {
		t.Errorf("got %+v", l.Actions)
	}
}

func TestHidepid(t *testing.T) {
	rig := parallelRig(t)
	underHidepid := func(command string, exit int) ledgerJSON {
		rig.Set("gpu")
		// The mock library cannot see the process either, hence ghost.
		return ledgerOf(t, withGPU(t, rig, rigtest.Container(t, "mount -o remount,hidepid=2 /proc\nsleep 600"+
			strings.Replace(listLast, "mem=", "ghost=1 mem=", 1)+asUser(alice)+`"$GPU" --json `+command+"; exit")), exit)
	}
	if l := underHidepid("users", 0); len(l.Users) != 1 || l.Users[0].User != "(hidden)" || l.Users[0].UID.Known || l.Users[0].GPUMemory != held(1000) {
		t.Errorf("got %+v", l.Users)
	}
	l := underHidepid("free --kill --all-users", 1)
	l.wantAction(t, l.Processes[0].PID, "not_permitted", "hidden")
	underHidepid("free --kill --job 42", 1)
}

func TestNoSignalWhenProcIsAnotherNamespaces(t *testing.T) {
	rig := parallelRig(t)
	pid := startJob(t).PID
	rig.Set("gpu" + onCard(0, pid, 100))
	l := ledgerOf(t, withGPU(t, rig, rigtest.Container(t, fmt.Sprintf(`umount /proc; test -d /proc/%d; "$GPU" free --kill --json`, pid))), 1)
	l.wantAction(t, pid, "not_permitted", "another PID namespace")
	wantAlive(t, true, pid)
}

func TestAPodAndItsContainerAreNamed(t *testing.T) {
	const pod, id = "0f1e2d3c-aaaa-bbbb-cccc-0123456789ab", "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	rig := parallelRig(t)
	rig.Set("gpu")
	cgroup := rigtest.Dir(t) + "/cgroup"
	rigtest.WriteFile(t, cgroup, "0::/kubepods/burstable/pod"+pod+"/"+id+"\n", 0o644)
	script := "mount -t tmpfs tmpfs /dev; touch /dev/null\nsleep 600" + listLast + "mount --bind " + cgroup + " /proc/$!/cgroup\n" + `"$GPU" users --json; exit`
	stdout, _, _ := runCommand(t, withGPU(t, rig, rigtest.Container(t, script)))
	wantText(t, stdout, `"pod": "`+pod+`"`, `"container": "`+id[:12]+`"`)
}
