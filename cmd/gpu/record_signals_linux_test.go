package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// childrenOf lists the children of all of a process's threads.
func childrenOf(t *testing.T, parent int) (pids []int) {
	t.Helper()
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range statuses {
		if strings.Contains(contents(path), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestEachSignalReachesTheJobOnce(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{
		syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1, syscall.SIGXCPU, syscall.SIGALRM, syscall.SIGURG, 34, 37,
	}
	// A second copy would come before this one, which goes to gpu alone afterwards.
	const marker = 64
	script := fmt.Sprintf(`ulimit -c 0; for n in %s %d; do trap "echo $n" $n; done; echo $$; while :; do sleep 0.05; done`,
		strings.Trim(fmt.Sprintf("%d", signals), "[]"), marker)

	for name, receivers := range map[string]func(gpu int) []int{
		"gpu":           func(gpu int) []int { return []int{gpu} },
		"group":         func(gpu int) []int { return []int{-gpu} },
		"every process": func(gpu int) []int { return append(childrenOf(t, gpu), gpu) },
	} {
		for _, wrapper := range []string{"env", "setsid"} {
			t.Run(name+" "+wrapper, func(t *testing.T) {
				t.Parallel()
				gpu := rigtest.Start(t, gpuCommand(t, nil, "--demo", "record", "-o", t.TempDir()+"/x.log", "--", wrapper, "sh", "-c", script))
				job := gpu.Child()
				t.Cleanup(func() { _ = syscall.Kill(job, syscall.SIGKILL) })
				pids := receivers(gpu.PID)
				for _, sig := range signals {
					for _, pid := range pids {
						_ = syscall.Kill(pid, sig)
					}
					first := gpu.Line()
					_ = syscall.Kill(gpu.PID, marker)
					if second := gpu.Line(); first != fmt.Sprint(int(sig)) || second != fmt.Sprint(marker) {
						t.Fatalf("sent %d and %d, and the job got %s and %s", sig, marker, first, second)
					}
				}
			})
		}
	}
}

// The test plays `pkill -f`, among the processes that it has started.
func TestASignalByPatternReachesTheJobOnce(t *testing.T) {
	t.Parallel()
	const traps = `trap "echo 15" 15; trap "echo 64" 64; echo $$; while :; do sleep 0.05; done`
	for name, script := range map[string]string{
		"that finds the job":     traps,
		"that no longer does so": "exec sh -c '" + traps + "'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gpu := rigtest.Start(t, gpuCommand(t, nil, "--demo", "record", "-o", t.TempDir()+"/x.log", "--", rigtest.Script(t, "train.sh", script)))
			gpu.Child()
			for _, pid := range append(childrenOf(t, gpu.PID), gpu.PID) {
				if strings.Contains(contents(fmt.Sprintf("/proc/%d/cmdline", pid)), "train.sh") {
					_ = syscall.Kill(pid, syscall.SIGTERM)
				}
			}
			first := gpu.Line()
			_ = syscall.Kill(gpu.PID, 64) // a second copy would come before this
			if second := gpu.Line(); first != "15" || second != "64" {
				t.Errorf("the job got %s and %s", first, second)
			}
		})
	}
}

func TestKillingARecorderSignalsItsJobOnce(t *testing.T) {
	s := newStage(t)
	signals := t.TempDir() + "/signals"
	// After a SIGTERM it saves for a while, in which a second one would be noted.
	job := rigtest.Script(t, "train", `exec 3<$1; trap "echo TERM >>$2; told=1" TERM; echo $$
		until [ "$told" ]; do sleep 0.05 3<&-; done; sleep 1 3<&-`)
	recorder := s.start(fmt.Sprintf(`exec "$GPU" --demo record -q -o %s.log -- %s $card %[1]s`, signals, job))
	pid := recorder.Child()
	s.set("", "", onCard(0, pid, 9000))
	s.run(0, "free --kill --grace 1m --pid", recorder.PID).wantAction(t, pid, "terminated", "")
	if got := contents(signals); got != "TERM\n" {
		t.Errorf("the job got %q", got)
	}
}

func TestGPUDiesOfSIGINTOnlyIfTheJobDid(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{"kill -INT $$": "signal: interrupt", "exit 130": "exit status 130"} {
		log := t.TempDir() + "/x.log"
		if err := gpuCommand(t, nil, "--demo", "record", "-o", log, "--", "sh", "-c", script).Run(); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
		wantText(t, contents(log), "130")
	}
}

func TestNoWitnessOutlivesGPU(t *testing.T) {
	t.Parallel()
	gpu := rigtest.Start(t, gpuCommand(t, nil, "--demo", "record", "-o", t.TempDir()+"/x.log", "--", "sh", "-c", "echo $$; exec sleep 60"))
	job := gpu.Child()
	children := childrenOf(t, gpu.PID)
	if len(children) < 2 {
		t.Fatalf("gpu has only the children %v", children)
	}
	_ = syscall.Kill(gpu.PID, syscall.SIGKILL)
	for _, pid := range children {
		eventually(t, func() bool { return rigtest.Alive(pid) == (pid == job) })
	}
}

func TestAJobThatLeavesNoReportLeavesNoOldPage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	page, link := dir+"/page.html", dir+"/latest.html"
	if err := os.Symlink(page, link); err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{{"false"}, {"no-such-program"}, {"sh", "-c", "kill -9 $PPID"}, {"--baseline", dir + "/none.log", "true"}} {
		rigtest.WriteFile(t, page, "<html>succeeded</html>", 0o600)
		runGPU(t, nil, append([]string{"--demo", "record", "-o", dir + "/x.log", "--html", link}, command...)...)
		info, err := os.Stat(page)
		if err != nil || info.Mode() != 0o600 || strings.Contains(contents(page), "succeeded") {
			t.Errorf("%q: %v, and the page is %v: %.100s", command, err, info, contents(page))
		}
	}
}

func TestAPageIsReplacedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rigtest.WriteFile(t, dir+"/page.html", "<html>old</html>", 0o644)
	// A limit on the size of files stops the write in the middle, as a full disk does.
	limited := gpuCommand(t, nil, "analyze", "../../testdata/format1.log", "--html", dir+"/page.html")
	limited.Path = "/bin/sh"
	limited.Args = append([]string{"sh", "-c", `ulimit -f 1; exec "$@"`, "sh"}, limited.Args...)
	_, stderr, code := runCommand(t, limited)
	wantExit(t, code, 1)
	wantText(t, stderr, "page.html: file too large")
	if left, _ := os.ReadDir(dir); len(left) != 1 || contents(dir+"/page.html") != "<html>old</html>" {
		t.Errorf("the folder has %v, and the page %.100s", left, contents(dir+"/page.html"))
	}
}

func TestElementsOfAnLSFArrayAreSeparateJobs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for index, name := range []string{"700", "700[1]", "700[2]"} {
		cmd := gpuCommand(t, nil, "--demo", "record", "-q", "--duration", "500ms", "-i", fmt.Sprint(index+2), "-o", dir+"/{job}.log")
		cmd.Env = append(cmd.Env, "PBS_JOBID=", "LSB_JOBID=700", fmt.Sprint("LSB_JOBINDEX=", index))
		runCommand(t, cmd)
		wantText(t, contents(dir+"/"+name+".log"), "# job: "+name+"\n")
	}
	if a := analyze(t, dir); len(a.Runs) != 3 {
		t.Errorf("%+v", a.Runs)
	}
}
