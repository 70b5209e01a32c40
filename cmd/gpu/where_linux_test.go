package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

type whereFrame struct {
	File     string
	Line     int
	Function string
}

type whereGroup struct {
	PIDs, Ranks []int
	At          whereFrame
	Stack       []whereFrame
	OwnCode     bool `json:"own_code"`
	Still       bool
	Processes   []struct{ Role string }
}

type whereReport struct {
	Jobs []struct {
		Program, Summary string
		SuspectRank      *int `json:"suspect_rank"`
		SuspectPID       *int `json:"suspect_pid"`
	}
	Groups []whereGroup
	Unread []struct {
		PIDs   []int
		Reason string
	}
}

func askWhere(t *testing.T, rig *rigtest.Rig, args ...string) whereReport {
	t.Helper()
	rigtest.NeedYamaAtMost(t, 0)
	stdout, _, code := runGPU(t, rig, append([]string{"where", "--json"}, args...)...)
	wantExit(t, code, 0)
	return decodeJSON[whereReport](t, stdout)
}

func (r whereReport) blames(rank int) bool {
	return len(r.Jobs) == 1 && r.Jobs[0].SuspectRank != nil && *r.Jobs[0].SuspectRank == rank
}

func (r whereReport) wantSummary(t *testing.T, want string) {
	t.Helper()
	if len(r.Jobs) != 1 || r.Jobs[0].Summary != want {
		t.Fatalf("got %+v\nwant %s", r.Jobs, want)
	}
}

// parkedScript returns a script that prints its PID and then sleeps, in the function that it is given.
func parkedScript(t *testing.T, name string) string {
	path := filepath.Join(rigtest.Dir(t), name)
	rigtest.WriteFile(t, path, `import os, sys, time
def load(): os.write(1, b"%d\n" % os.getpid()); time.sleep(600)
def sync(): os.write(1, b"%d\n" % os.getpid()); time.sleep(600)
globals()[sys.argv[1]]()
`, 0o644)
	return path
}

// startParked has one shell start a Python for each "SETTING FUNCTION", and returns the lines of a
// scenario that put each on a card of its own.
func startParked(t *testing.T, lines ...string) (shell int, listed []string) {
	t.Helper()
	python, path := rigtest.Quote(rigtest.Pythons(t)[0]), parkedScript(t, "job.py")
	script := ""
	for _, line := range lines {
		setting, function, _ := strings.Cut(line, " ")
		script += fmt.Sprintf("%s %s %s %s & read _\n", setting, python, path, function)
	}
	cmd := exec.Command("sh", "-c", script+"wait")
	next, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	job := rigtest.Start(t, cmd)
	for gpu := range lines {
		listed = append(listed, fmt.Sprintf("proc pid=%d gpu=%d mem=9000\n", job.Child(), gpu))
		fmt.Fprintln(next)
	}
	return job.PID, listed
}

func TestWhereTwoRanksAreToldApartByTheirCards(t *testing.T) {
	t.Parallel()
	_, listed := startParked(t, "PMI_RANK=0 sync", "PMI_RANK=1 load")
	rig := rigtest.New(t, rigtest.Latest, "gpu util=100\ngpu util=0\n"+strings.Join(listed, ""))
	eventually(t, func() bool { return askWhere(t, rig).blames(1) }) // a slow nvidia-smi gives too few readings
	rig.Set("gpu util=100\ngpu util=!unsupported\n" + strings.Join(listed, ""))
	askWhere(t, rig).wantSummary(t, "rank 0 (GPU 0) stands at job.py:3 in sync. Rank 1 (GPU 1) stands at job.py:2 in load.")
}

func TestWhereFindsARankThatIsOnNoCardYet(t *testing.T) {
	t.Parallel()
	_, listed := startParked(t, "RANK=0 sync", "RANK=1 sync", "RANK=2 load")
	rig := rigtest.New(t, rigtest.Latest, "gpu\ngpu\ngpu\n"+listed[0]+listed[1])
	askWhere(t, rig).wantSummary(t, "rank 2 stands apart, at job.py:2 in load. Ranks 0,1 stand at job.py:3 in sync.")
}

func TestWhereDoesNotCompareTheJobsOfASweep(t *testing.T) {
	t.Parallel()
	shell, listed := startParked(t, "SLURM_PROCID=0 sync", "SLURM_PROCID=0 sync", "SLURM_PROCID=0 load")
	rig := rigtest.New(t, rigtest.Latest, "gpu\ngpu\ngpu\n"+strings.Join(listed, ""))
	if report := askWhere(t, rig); len(report.Jobs) != 3 {
		t.Errorf("got %+v", report.Jobs)
	}
	if report := askWhere(t, rig, "--pid", strconv.Itoa(shell)); len(report.Jobs) != 3 {
		t.Errorf("under their shell: %+v", report)
	}
}

func TestWhereUnderMPI(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("mpirun"); err != nil {
		t.Skip("needs mpirun")
	}
	wrapper := rigtest.Script(t, "wrapper", fmt.Sprintf(`%s %s $([ $OMPI_COMM_WORLD_RANK = 2 ] && echo load || echo sync); true`,
		rigtest.Quote(rigtest.Pythons(t)[0]), parkedScript(t, "job.py")))
	cmd := exec.Command("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3", wrapper)
	cmd.Env = append(os.Environ(), "TMPDIR="+rigtest.Dir(t))
	job := rigtest.Start(t, cmd)
	scenario := "gpu\n"
	for range 3 {
		pid := job.Child()
		t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) }) // mpirun gives it a group of its own
		scenario += fmt.Sprintf("proc pid=%d mem=9000\n", pid)
	}
	askWhere(t, rigtest.New(t, rigtest.Latest, scenario)).wantSummary(t,
		"rank 2 (GPU 0) stands apart, at job.py:2 in load. Ranks 0,1 stand at job.py:3 in sync.")
}

func TestWhereNeedsNoDriverForAPIDAndKeepsNamesText(t *testing.T) {
	t.Parallel()
	job := rigtest.Start(t, exec.Command(rigtest.Pythons(t)[0], parkedScript(t, "a\x1b[2J\nb.py"), "load"))
	pid := job.Line()
	rigtest.NeedYamaAtMost(t, 0)
	for _, format := range []string{"table", "csv", "json"} {
		stdout, stderr, code := runGPU(t, nil, "where", "--pid", pid, "--format", format)
		wantExit(t, code, 0)
		wantText(t, stdout, "b.py", "load")
		wantText(t, stderr, "the cards are not known")
		if strings.Contains(stdout, "\x1b") || strings.Contains(stdout, "\nb.py") {
			t.Errorf("the %s has control characters", format)
		}
	}
}

func TestWhereSaysWhyItCannotRead(t *testing.T) {
	t.Parallel()
	const stranger = 54321
	python := rigtest.Start(t, exec.Command(rigtest.Pythons(t)[0], parkedScript(t, "job.py"), "load")).Child()
	sleep := rigtest.StartJob(t, "echo $$; exec sleep 600").Child()
	ask := func(t *testing.T, pid int, wrap func(line string) *exec.Cmd, reason, advice string) {
		t.Helper()
		// This driver gives a container the PIDs of its host.
		rig := rigtest.New(t, "470", fmt.Sprintf("gpu\nproc ghost=1 pid=%d mem=9000", pid))
		line := rigtest.Quote(binary) + " where --nvidia-smi " + rigtest.Quote(rig.Path)
		stdout, _, code := runCommand(t, wrap(line+" --json"))
		wantExit(t, code, 1)
		if unread := decodeJSON[whereReport](t, stdout).Unread; len(unread) != 1 || unread[0].Reason != reason || unread[0].PIDs[0] != pid {
			t.Errorf("got %+v, want %s", unread, reason)
		}
		stdout, _, _ = runCommand(t, wrap(line))
		wantText(t, strings.Join(strings.Fields(stdout), " "), advice)
	}
	shell := func(line string) *exec.Cmd { return exec.Command("sh", "-c", line) }
	t.Run("not Python", func(t *testing.T) { ask(t, sleep, shell, "not_python", "gdb") })
	t.Run("another user", func(t *testing.T) {
		ask(t, python, func(line string) *exec.Cmd { return rigtest.As(t, stranger, shell(line)) }, "other_user", "sudo")
	})
	t.Run("hidepid", func(t *testing.T) {
		script := fmt.Sprintf("mount -t proc -o hidepid=2 proc /proc; setpriv --reuid %d --regid %[1]d --clear-groups ", stranger)
		ask(t, python, func(line string) *exec.Cmd { return rigtest.Private(t, script+line) }, "hidden", "sudo")
	})
	t.Run("a container", func(t *testing.T) {
		ask(t, python, func(line string) *exec.Cmd { return rigtest.Container(t, line) }, "other_namespace", "on the host")
	})
	t.Run("root without the right", func(t *testing.T) {
		rigtest.NeedRoot(t)
		ask(t, python, func(line string) *exec.Cmd { return shell("setpriv --bounding-set -sys_ptrace " + line) }, "refused", "SYS_PTRACE")
	})
}

// Under Yama only a job's ancestors may read it, which is what gpu record is.
func TestWhereUnderYama(t *testing.T) {
	t.Parallel()
	guest := rigtest.NewGuest(t)
	guest.Add(binary, "/bin/gpu")
	guest.AddPython()
	guest.Add(parkedScript(t, "job.py"), "/job.py")
	console := guest.Run(`
start='rm -f /tmp/pid; python3 /job.py load >/tmp/pid & until [ -s /tmp/pid ]; do sleep 0.1; done'
ask='gpu where --format csv --pid $(cat /tmp/pid) 2>/tmp/remarks'
for scope in 0 1 2; do
	echo $scope >/proc/sys/kernel/yama/ptrace_scope
	echo "scope $scope, beside: $(su user -c "$start; $ask; true" | sed -n '2{p;q}')"
	echo "scope $scope, above: $(su user -c "$start; exec $ask" | sed -n '2{p;q}')"
	echo "scope $scope, root: $(sh -c "$ask" | sed 1d)"
done
sleep 1
echo "refusals logged: $(dmesg | grep -c 'ptrace attach of')."`)
	const read, refused = "/job.py,2,load,,true,false,", ",yama"
	for who, want := range map[string]string{
		"0, beside": read, "0, above": read, "0, root": read,
		"1, beside": refused, "1, above": read, "1, root": read,
		"2, beside": refused, "2, above": refused, "2, root": read,
	} {
		_, rest, _ := strings.Cut(console, "scope "+who+": ")
		if row, _, _ := strings.Cut(rest, "\n"); !strings.HasSuffix(row, want) {
			t.Errorf("scope %s: got %q, want %s", who, row, want)
		}
	}
	wantText(t, console, "refusals logged: 3.")
}
