//go:build linux

package main_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mattn/go-runewidth"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestUsersAccountForEveryMiB(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		trainer := awaitProgram(t, startJob(t).PID, "sleep")
		desktop := startJob(t).PID
		rig := rigtest.New(t, version, "gpu\ngpu used=9000\ngpu used=3"+
			onCard(0, trainer, 1000)+onCard(1, trainer, 2000)+onCard(1, desktop, 24, "type=G"))
		l := runLedger(t, rig, 0, "users")
		if l.Schema != 1 || l.Warnings == nil || len(l.Users) != 1 || len(l.Processes) != 3 {
			t.Fatalf("got %+v", l)
		}
		u := l.Users[0]
		if int(u.UID.Value) != os.Getuid() || u.GPUMemory != held(3024) || u.Count != 2 || !slices.Equal(u.GPUs, []int{0, 1}) {
			t.Errorf("got %+v", u)
		}
		if once := l.Processes[1].HostMemory.Value + l.Processes[2].HostMemory.Value; once == 0 || u.HostMemory.Value != once {
			t.Errorf("host memory is %v, want each process once: %d", u.HostMemory, once)
		}
		if l.GPUs[0].Unattributed != held(0) || l.GPUs[1].Unattributed != held(9000) || l.GPUs[1].Used != held(11024) {
			t.Errorf("got %+v", l.GPUs)
		}
		table, _, _ := runGPU(t, rig, "users")
		wantText(t, table, "(unattributed)", "total")
		table, _, _ = runGPU(t, rig, "users", "-i", "0,2")
		if strings.Contains(table, "unattributed") {
			t.Error("the driver's own few MiB are shown as unattributed")
		}
	})
}

func TestUsersOrderAndFilter(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu" + onCard(0, startJobAs(t, alice).PID, 100) + onCard(0, startJobAs(t, alice).PID, 100) + onCard(0, startJobAs(t, bob).PID, 900))
	for flags, want := range map[string][]uint32{
		"":                         {bob, alice},
		"--sort user":              {alice, bob},
		"--sort processes":         {alice, bob},
		"--sort host":              {alice, bob},
		fmt.Sprint("--user ", bob): {bob},
		"--user root":              nil,
	} {
		var got []uint32
		for _, u := range runLedger(t, rig, 0, strings.Fields("users "+flags)...).Users {
			got = append(got, u.UID.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", flags, got, want)
		}
	}
}

func TestUsersFromASecondNameService(t *testing.T) {
	rig := parallelRig(t)
	if _, err := os.Stat("/var/lib/extrausers"); err != nil {
		t.Skip("needs Debian's libnss-extrausers")
	}
	const large, unknown = 3_000_000_000, 4_000_000_000
	rig.Set("gpu" + onCard(0, startJobAs(t, large).PID, 3000) + onCard(0, startJobAs(t, alice).PID, 2000) + onCard(0, startJobAs(t, unknown).PID, 1000))
	dir := rigtest.Dir(t)
	long := strings.Repeat("very.long.", 9)
	rigtest.WriteFile(t, dir+"/nsswitch.conf", "passwd: files extrausers\n", 0o644)
	rigtest.WriteFile(t, dir+"/passwd", fmt.Sprintf("山田太郎:x:%d:1000::/:/bin/sh\n%s:x:%d:1000::/:/bin/sh\n", large, long, alice), 0o644)
	gpu := fmt.Sprintf(`mount --bind %s /var/lib/extrausers; mount --bind %[1]s/nsswitch.conf /etc/nsswitch.conf; "$GPU" `, rigtest.Quote(dir))

	var names []string
	for _, u := range ledgerOf(t, withGPU(t, rig, rigtest.Private(t, gpu+"users --json")), 0).Users {
		names = append(names, u.User)
	}
	if want := []string{"山田太郎", long, "4000000000"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	if l := ledgerOf(t, withGPU(t, rig, rigtest.Private(t, gpu+"users --json --user 山田太郎")), 0); len(l.Users) != 1 || l.Users[0].UID.Value != large {
		t.Errorf("got %+v", l.Users)
	}

	table, _, _ := runCommand(t, withGPU(t, rig, rigtest.Private(t, "export LC_ALL=ja_JP.UTF-8; "+gpu+"users --processes")))
	cells := runewidth.Condition{}
	var shareEnds []int
	for line := range strings.Lines(table) {
		if start, _, isUser := strings.Cut(line, "%"); isUser {
			shareEnds = append(shareEnds, cells.StringWidth(start))
		}
		if cells.StringWidth(line) > 80 {
			t.Errorf("wider than 80 columns: %s", line)
		}
	}
	if len(shareEnds) != 3 || slices.Min(shareEnds) != slices.Max(shareEnds) {
		t.Errorf("the shares end at columns %v", shareEnds)
	}
}

func TestUsersWithChildren(t *testing.T) {
	rig := parallelRig(t)
	job := startReadyJob(t, "sleep 600 & sleep 600 & echo; wait")
	rig.Set("gpu" + onCard(0, job.PID, 100))
	if u := runLedger(t, rig, 0, "users").Users[0]; u.Children != 0 || u.HostBasis != "rss" {
		t.Errorf("without --children: %+v", u)
	}
	if u := runLedger(t, rig, 0, "users", "--children").Users[0]; u.Children != 2 || u.HostBasis != "pss" || u.Count != 1 {
		t.Errorf("with --children: %+v", u)
	}
	t.Run("another user's PSS is unreadable", func(t *testing.T) {
		l := ledgerOf(t, rigtest.As(t, alice, gpuCommand(t, rig, "users", "--children", "--json")), 0)
		if u := l.Users[0]; u.Children != 2 || u.HostBasis != "rss" {
			t.Errorf("got %+v", u)
		}
	})
}

func TestUsersLabelJobsAndContainers(t *testing.T) {
	rig := parallelRig(t)
	batch := startJob(t).PID
	boxed := startJob(t).PID
	rig.Set("gpu\ngpu mig=1\nmig gpu=1 gi=5 ci=0 mem=9000" + onCard(0, batch, 100) + onCard(1, boxed, 100, "gi=5 ci=0"))
	table, _, _ := runCommand(t, withGPU(t, rig, rigtest.Private(t,
		inCgroup(t, batch, slurmCgroup("4242"))+inCgroup(t, boxed, "/docker/"+strings.Repeat("ab", 32))+`"$GPU" users --processes`)))
	wantText(t, table, "[job 4242]", "[container abababababab, MIG 5/0]")
}

func TestUsersInventNoMemory(t *testing.T) {
	rig := parallelRig(t)
	pid := startJob(t).PID
	for name, c := range map[string]struct {
		scenario, warning string
		user, card        maybeBytes
	}{
		"WSL":  {"gpu used=5000" + onCard(0, pid, 0, "mem=N/A"), "no memory for each process", maybeBytes{}, held(5000)},
		"GB10": {"gpu mem=!unsupported" + onCard(0, pid, 700), "no memory total", held(700), maybeBytes{}},
		"MIG":  {"gpu mig=1 mem=!permission" + onCard(0, pid, 700), "Insufficient Permissions", held(700), maybeBytes{}},
	} {
		rig.Set(c.scenario)
		l := runLedger(t, rig, 0, "users")
		if l.Users[0].GPUMemory != c.user || l.GPUs[0].Used != c.card || l.GPUs[0].Unattributed.Known {
			t.Errorf("%s: got %+v", name, l)
		}
		wantText(t, strings.Join(l.Warnings, "\n"), c.warning)
	}
}

func TestUsersKeepTheMemoryOfAVanishedProcess(t *testing.T) {
	rig := parallelRig(t)
	rig.Set("gpu" + onCard(0, noSuchPID, 32000, "ghost=1"))
	if l := runLedger(t, rig, 0, "users"); len(l.Users) != 1 || l.Users[0].UID.Known || l.Users[0].GPUMemory != held(32000) || l.Users[0].HostMemory.Known {
		t.Errorf("got %+v", l.Users)
	}
}

func TestProcessNamesStayText(t *testing.T) {
	rig := parallelRig(t)
	job := rigtest.StartJob(t, `exec bash -c 'exec -a "$0" sleep 600' `+rigtest.Quote("=cmd(),\x1b[2J\n\"x\""))
	rig.Set("gpu" + onCard(0, awaitProgram(t, job.PID, "sleep"), 100))
	for _, args := range []string{"users --processes", "free", "free --kill --dry-run", "free --debug"} {
		stdout, stderr, _ := runGPU(t, rig, strings.Fields(args)...)
		wantText(t, stdout, "=cmd()")
		if strings.Contains(stdout+stderr, "\x1b") {
			t.Errorf("%s lets an escape code through", args)
		}
	}
	stdout, _, _ := runGPU(t, rig, "users", "--processes", "--format", "csv")
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %q, %v", rows, err)
	}
	if command := rows[1][slices.Index(rows[0], "command")]; command[0] == '=' || !strings.Contains(command, "cmd()") {
		t.Errorf("a spreadsheet would run %q", command)
	}
}

func TestUsersWatch(t *testing.T) {
	rig := parallelRig(t)
	watch := rigtest.Start(t, gpuCommand(t, rig, "users", "--watch", "--json", "--interval", "100ms"))
	if l := decodeJSON[ledgerJSON](t, watch.Line()); l.Users == nil || len(l.Users) != 0 {
		t.Errorf("want an empty list, got %+v", l.Users)
	}
	rig.Set("system init=!nodriver")
	calls := len(rig.Calls())
	eventually(t, func() bool { return len(rig.Calls()) > calls+6 })
	rig.Set("gpu" + onCard(0, startJob(t).PID, 100))
	eventually(t, func() bool { return len(decodeJSON[ledgerJSON](t, watch.Line()).Users) == 1 })
	if err := syscall.Kill(watch.PID, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !rigtest.Alive(watch.PID) })
}
