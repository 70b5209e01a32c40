package main_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// wantCause takes cpu_contention too where the test has seen for itself that the job was kept from its cores.
func wantCause(t *testing.T, got hostFinding, want string, crowded bool) {
	t.Helper()
	if got.Cause != want && (!crowded || got.Cause != "cpu_contention") {
		t.Errorf("the cause is %q, want %q: %s", got.Cause, want, got.Summary)
	}
}

// runBesideTorch runs gpu with what the rig's jobs need, and says whether the job was crowded.
func runBesideTorch(t *testing.T, m *rigtest.Torch, dir string, args ...string) (output string, crowded bool) {
	t.Helper()
	cmd := gpuCommand(t, m.Rig, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.Concat(cmd.Env, m.Env), "PATH="+filepath.Dir(m.Python("")[0])+":"+os.Getenv("PATH"))
	var text strings.Builder
	cmd.Stdout, cmd.Stderr = &text, &text
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	crowding := rigtest.WatchCrowding(cmd.Process.Pid)
	err := cmd.Wait()
	crowded = crowding.Stop()
	t.Logf("%q, crowded %v:\n%s", args, crowded, &text)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " "), crowded
}

// TestTorchWalkThroughOfSlowTraining runs the page's commands, and holds the shares against the job's own timers.
func TestTorchWalkThroughOfSlowTraining(t *testing.T) {
	rigtest.NeedYamaAtMost(t, 1)
	m := rigtest.NewTorch(t, 1)
	dir := t.TempDir()
	if err := os.Symlink(rigtest.TorchScript("walk/train.py"), filepath.Join(dir, "train.py")); err != nil {
		t.Fatal(err)
	}
	commands := commandsOfPage(t, "../../docs/slow-training.md")
	output, crowded := runBesideTorch(t, m, dir, commands[0]...)
	log := filepath.Join(dir, "before.log")
	run := readHostFindings(t, nil, "analyze", log).Runs[0]
	wantCause(t, run, "workers", crowded)
	if len(run.HotLines) < 2 {
		t.Fatalf("the hot lines are %+v", run.HotLines)
	}
	hot := fmt.Sprintf("Its 1 worker spends %.0f%% of its time at data.py:41 in augment.", run.HotLines[0].Share)
	wantText(t, output, hot)
	wantText(t, run.Summary, hot)

	timers, _ := filepath.Glob(m.File("timers.*"))
	text, err := os.ReadFile(timers[0])
	if err != nil {
		t.Fatal(err)
	}
	timed := decodeJSON[map[string]float64](t, string(text))
	for i, function := range []string{"augment", "decode"} {
		got := run.HotLines[i]
		t.Logf("%s has %.1f%%, and %.1f%% by the job's timers", got.Function, got.Share, timed[function])
		if got.Function != function || math.Abs(got.Share-timed[function]) > 5 {
			t.Errorf("want %s within 5 points", function)
		}
	}
	if logged := readHostFindings(t, nil, "bound", log).GPUs[0]; !slices.Equal(logged.HotLines, run.HotLines) || len(logged.PIDs) != 1 {
		t.Errorf("bound says %+v of the log, and analyze %+v", logged, run)
	}
	runGPU(t, nil, "analyze", "--html", log+".html", log)
	page, _ := os.ReadFile(log + ".html")
	wantText(t, string(page), "Hot lines", "walk/data.py:41")

	for _, command := range commands[1:] {
		output, _ = runBesideTorch(t, m, dir, command...)
	}
	wantText(t, output, "Its 2 workers spend", "at data.py:41 in augment.")
}

func TestTorchCausesOfALiveJob(t *testing.T) {
	rigtest.NeedYamaAtMost(t, 0)
	for _, c := range []struct{ options, cause, function, advice string }{
		{"--workers 0 --net 100", "blocked", "fetch_from_s3", "the network"},
		{"--workers 1 --cpu 2 --main 150 --spin", "main_thread", "burn", ""},
		{"--workers 1 --cpu 200 --epoch 4", "workers", "", "persistent_workers"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			m := rigtest.NewTorch(t, 1)
			job := m.Start(m.Python("train.py", strings.Fields(c.options)...)...)
			m.Await("ready", 1)
			m.AwaitListed(1)
			crowding := rigtest.WatchCrowding(job.PID)
			got := readHostFindings(t, m.Rig, "bound").GPUs[0]
			wantCause(t, got, c.cause, crowding.Stop() && c.cause != "blocked")
			wantText(t, got.Advice, c.advice)
			if !slices.Equal(got.PIDs, []int{job.PID}) || c.function != "" && !strings.Contains(got.Summary, " in "+c.function) {
				t.Errorf("got %+v, want PID %d in %s", got, job.PID, c.function)
			}
		})
	}
}

// TestTorchJobThatKeepsItsCardBusy has steps so long that no load on the machine makes the card wait.
func TestTorchJobThatKeepsItsCardBusy(t *testing.T) {
	m := rigtest.NewTorch(t, 1)
	log := filepath.Join(t.TempDir(), "run.log")
	job := m.Python("train.py", "--workers", "1", "--cpu", "5", "--images", "--spin", "--step", "2000", "--steps", "5")
	output, _ := runBesideTorch(t, m, "", append([]string{"record", "-o", log, "--"}, job...)...)
	wantText(t, output, "succeeded", "No findings")
	if run := readHostFindings(t, nil, "analyze", log).Runs[0]; run.Cause != "" || run.Summary != "" || len(run.HotLines) > 0 {
		t.Errorf("a healthy job got %+v", run)
	}
}

// commandsOfPage returns the arguments of the gpu commands that a page of the manual shows after a prompt.
func commandsOfPage(t *testing.T, path string) (commands [][]string) {
	t.Helper()
	page, err := os.ReadFile(path)
	for line := range strings.Lines(string(page)) {
		if args, isCommand := strings.CutPrefix(line, "$ gpu "); isCommand {
			commands = append(commands, strings.Fields(args))
		}
	}
	if len(commands) == 0 {
		t.Fatalf("%s shows no command: %v", path, err)
	}
	return commands
}
