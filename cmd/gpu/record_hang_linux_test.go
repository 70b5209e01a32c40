package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

const (
	workingCard  = "gpu util=95 mem_util=50 power=600 gpm=0"
	spinningCard = "gpu util=100 mem_util=0 power=125 gpm=0"
)

// startRecording runs gpu record, whose stderr goes to the log's name plus .err.
func startRecording(t *testing.T, rig *rigtest.Rig, log string, args ...string) (*exec.Cmd, *rigtest.Job) {
	t.Helper()
	cmd := gpuCommand(t, rig, append([]string{"record", "-o", log, "--interval", "100ms"}, args...)...)
	stderr, err := os.Create(log + ".err")
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	cmd.Stderr = stderr
	return cmd, rigtest.Start(t, cmd)
}

func waitForRows(t *testing.T, log, text string, rows int) {
	t.Helper()
	eventually(t, func() bool { return strings.Count(contents(log), text) >= rows })
}

func exitOf(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func TestHangTimeoutEndsTheWholeJob(t *testing.T) {
	t.Parallel()
	rig, log := rigtest.New(t, "550", "gpu\ngpu"), t.TempDir()+"/x.log"
	neighbour := startJob(t)
	// The process on the card has left the job's session, and its parent has gone.
	cmd, job := startRecording(t, rig, log, "--hang-timeout", "2s", "--",
		"sh", "-c", "(setsid sleep 60 & echo $!); sleep 60 & echo $!; wait")
	daemon, child := job.Child(), job.Child()
	processes := onCard(0, daemon, 4321) + onCard(1, neighbour.PID, 500)
	rig.Set(workingCard + "\n" + workingCard + processes)
	waitForRows(t, log, "0000, 4321 MiB", 15)
	rig.Set(spinningCard + "\n" + workingCard + processes)

	wantExit(t, exitOf(cmd), 124)
	wantAlive(t, false, daemon, child)
	wantAlive(t, true, neighbour.PID)
	wantText(t, contents(log), "# hang-timeout: ", "# exit: 124\n")
	wantText(t, contents(log+".err"), "--hang-timeout ends the job", "Log: "+log)
	wantChildrenGone(t, rig)
}

func TestHangTimeoutEndsAFollowedJobAfterTheDuration(t *testing.T) {
	t.Parallel()
	target, log := startJob(t), t.TempDir()+"/x.log"
	rig := rigtest.New(t, "550", workingCard+onCard(0, target.PID, 4321))
	cmd, _ := startRecording(t, rig, log, "--hang-timeout", "1s", "--duration", "4s", "--pid", fmt.Sprint(target.PID))
	waitForRows(t, log, "# duration-up", 1)
	rig.Set(spinningCard + onCard(0, target.PID, 4321))
	wantExit(t, exitOf(cmd), 124)
	wantAlive(t, false, target.PID)
}

func TestANeighboursHangLeavesTheJobAlone(t *testing.T) {
	t.Parallel()
	neighbour, log := startJob(t), t.TempDir()+"/x.log"
	rig := rigtest.New(t, "550", workingCard+onCard(0, neighbour.PID, 4321))
	cmd, job := startRecording(t, rig, log, "--hang-timeout", "500ms", "--", "sleep", "60")
	waitForRows(t, log, " 95 %", 15)
	rig.Set(spinningCard + onCard(0, neighbour.PID, 4321))
	waitForRows(t, log, " 100 %, 0, ", 20)
	_ = syscall.Kill(job.PID, syscall.SIGUSR1)
	wantExit(t, exitOf(cmd), 128+int(syscall.SIGUSR1))
}

func TestAStoppedJobIsNotEnded(t *testing.T) {
	t.Parallel()
	target, log := startJob(t), t.TempDir()+"/x.log"
	rig := rigtest.New(t, "550", workingCard+onCard(0, target.PID, 4321))
	cmd, _ := startRecording(t, rig, log, "--hang-timeout", "1s", "--pid", fmt.Sprint(target.PID))
	waitForRows(t, log, "0000, 4321 MiB", 15)
	_ = syscall.Kill(target.PID, syscall.SIGSTOP)
	rig.Set(spinningCard + onCard(0, target.PID, 4321))
	waitForRows(t, log, " 100 %, 0, ", 25)
	wantAlive(t, true, target.PID)
	_ = syscall.Kill(target.PID, syscall.SIGCONT)
	wantExit(t, exitOf(cmd), 124)
}

func TestAnUnlistedJobIsEndedOnlyIfItHasOpenedTheDriver(t *testing.T) {
	t.Parallel()
	for opening, status := range map[string]int{"exec 3</dev/nvidia0": 124, "true": 7} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			// This driver gives a container the PIDs of the host.
			rig := rigtest.New(t, "470", workingCard+onCard(0, noSuchPID, 30000, "ghost=1"))
			// The real nvidia-smi has the driver's files open, and the rig's has not.
			smi := rigtest.Script(t, "nvidia-smi", "exec 3</dev/nvidiactl; exec "+rigtest.Quote(rig.Path)+` "$@"`)
			// The job is silent, so the script around it plays the cards, and tells it when to end.
			dir := t.TempDir()
			job := rigtest.Script(t, "job", opening+"; read line <"+dir+"/end; exit 7")
			script := fmt.Sprintf(`cd %s; mkfifo end
				rows() { until [ "$(grep -sc "$1" x.log)" -ge $2 ] 2>/dev/null; do sleep 0.1; done; }
				(rows " 95 %%" 20; sed -i 's/%s/%s/' "$SCENARIO"; rows " 100 %%, 0, " 100; echo >end) &
				"$GPU" record --nvidia-smi %s -o x.log --interval 100ms --hang-timeout 1s -- %s || exit`, dir, workingCard, spinningCard, smi, job)
			cmd := withGPU(t, rig, rigtest.Container(t, rigtest.Devices(0)+script))
			_ = cmd.Run()
			wantExit(t, cmd.ProcessState.ExitCode(), status)
		})
	}
}

func TestAJobListedUnderAThreadIsSeen(t *testing.T) {
	t.Parallel()
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		t.Fatal(err)
	}
	var thread string
	for _, entry := range threads {
		if entry.Name() != fmt.Sprint(os.Getpid()) {
			thread = entry.Name()
			break
		}
	}
	log := t.TempDir() + "/x.log"
	startRecording(t, rigtest.New(t, "550", "gpu\nproc mem=1000 pid="+thread), log, "--pid", thread)
	waitForRows(t, log, "0000, 1000 MiB", 1)
}

func TestADeletedLogIsNotAnnounced(t *testing.T) {
	t.Parallel()
	log := t.TempDir() + "/x.log"
	cmd, recording := startRecording(t, rigtest.New(t, "550", workingCard), log)
	waitForRows(t, log, " 95 %", 3)
	if err := os.Remove(log); err != nil {
		t.Fatal(err)
	}
	waitForRows(t, log+".err", "was deleted", 1)
	_ = syscall.Kill(recording.PID, syscall.SIGTERM)
	wantExit(t, exitOf(cmd), 0)
	if said := contents(log + ".err"); strings.Contains(said, "Log:") || !strings.Contains(said, "95") {
		t.Errorf("want a report and no log:\n%s", said)
	}
}

func TestASignalEndsAReportThatIsBlocked(t *testing.T) {
	t.Parallel()
	log, page := t.TempDir()+"/x.log", t.TempDir()+"/pipe.html"
	if err := syscall.Mkfifo(page, 0o600); err != nil {
		t.Fatal(err)
	}
	_, recording := startRecording(t, rigtest.New(t, "550", workingCard), log, "--html", page, "--", "sleep", "60")
	waitForRows(t, log, " 95 %", 3)
	eventually(t, func() bool {
		_ = syscall.Kill(recording.PID, syscall.SIGTERM)
		return !rigtest.Alive(recording.PID)
	})
	wantText(t, contents(log), "# exit: 143\n")
}
