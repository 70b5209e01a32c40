package main_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

type labDocument struct {
	Warnings []string
	Hosts    []struct {
		Host   string
		Error  *string
		SameAs string `json:"same_as"`
		Report *struct{ GPUs []struct{ UUID string } }
	}
	Users []struct {
		User      string
		Processes int   `json:"process_count"`
		Memory    int64 `json:"gpu_memory_bytes"`
	}
}

// outcomes has each host's error, or else the UUID of its first card.
func (d labDocument) outcomes(t *testing.T) map[string]string {
	t.Helper()
	outcomes := map[string]string{}
	for _, host := range d.Hosts {
		switch {
		case (host.Error == nil) == (host.Report == nil):
			t.Fatalf("%s must have either an error or a report", host.Host)
		case host.Error != nil:
			outcomes[host.Host] = *host.Error
		default:
			outcomes[host.Host] = host.Report.GPUs[0].UUID
		}
	}
	return outcomes
}

func TestHostsInOneTable(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	for i, uid := range []uint32{54321, 54322} {
		job := rigtest.Start(t, rigtest.As(t, uid, exec.Command("sleep", "600")))
		lab.add(&sshHost{
			name:     fmt.Sprint("box", i+1),
			scenario: fmt.Sprintf("gpu util=0\nproc pid=%d mem=10240", job.PID),
			accounts: fmt.Sprintf("alice:*:%d:1::/:/bin/sh", uid),
		})
	}
	lab.add(&sshHost{name: "box3", config: "RemoteCommand tmux attach\nRequestTTY force"})
	lab.add(&sshHost{name: "box4", scenario: "gpu util=90"})
	list := filepath.Join(lab.dir, "lab.txt")
	rigtest.WriteFile(t, list, "# the lab\nbox1\n\nroot@box2 # new\nbox3\nbox4\nbox1\nbox1.lab\n", 0o644)

	stdout, _, code := lab.run("--hosts", "@"+list, "-p")
	wantExit(t, code, 0)
	wantText(t, stdout, "4 hosts  4 GPUs: 2 free, 2 in use", "the same machine as box1")
	if n := len(regexp.MustCompile(`(?m)^ *(box1|root@box2):0 +\d+ +alice +10.0 GiB .* sleep 600$`).FindAllString(stdout, -1)); n != 2 {
		t.Errorf("%d processes are listed with their hosts, want 2", n)
	}
	if !strings.HasSuffix(stdout, "\nFree: box3:0 box4:0 (but GPU 0 is busy with no listed process)\n") {
		t.Error("the free cards are not last")
	}

	stdout, _, code = lab.run("users", "--hosts", "@"+list, "--json", "-u", "alice")
	wantExit(t, code, 0)
	if got, want := fmt.Sprint(decodeJSON[labDocument](t, stdout).Users), fmt.Sprint("[{alice 2 ", 20<<30, "}]"); got != want {
		t.Errorf("the users are %s, want %s", got, want)
	}
	stdout, _, code = lab.run("users", "--idle", "--duration=2s", "--hosts", "box1,box2,box1.lab")
	wantExit(t, code, 0)
	wantText(t, stdout, "2 processes held 20.0 GiB", "alice  20.0 GiB", "box1:0", "box2:0")
}

func TestHostsWithAnyLoginShell(t *testing.T) {
	t.Parallel()
	for shell, startUp := range map[string]string{"bash": ".bashrc", "tcsh": ".cshrc", "fish": ".config/fish/config.fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			path, err := exec.LookPath(shell)
			if err != nil {
				t.Skip("needs " + shell)
			}
			lab := newSSHLab(t)
			host := lab.add(&sshHost{name: "box1", shell: path, bare: true})
			file := filepath.Join(host.home, startUp)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				t.Fatal(err)
			}
			rigtest.WriteFile(t, file, "echo >~/greeted\necho '{\"quota\": 3}'\necho '{'\necho -n 'Welcome'\n", 0o644)
			stdout, _, code := lab.run("--hosts", "box1", "--copy")
			wantExit(t, code, 0)
			wantText(t, stdout, "Free: box1:0")
			if _, err := os.Stat(host.home + "/greeted"); err != nil {
				t.Errorf("the start-up file was not run: %v", err)
			}
		})
	}
}

func TestEachHostFailsAlone(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	want := map[string]string{}
	var names []string
	for host, outcome := range map[*sshHost]string{
		{name: "box-well"}:                     "GPU-box-well",
		{name: "box-new", stranger: true}:      "check it with `ssh box-new`",
		{name: "box-shut", config: "User bob"}: "Permission denied",
		{name: "box-bare", bare: true}:         "--copy",
		{name: "box-sick", gpu: "exec " + binary + ` --nvidia-smi /nowhere "$@"`}: "/nowhere",
		{name: "box-flood", gpu: "exec yes"}:                                      "4 MiB and no report",
		{name: "box-mute", gpu: "exit 0"}:                                         "no report",
		{name: "box-later", gpu: `echo '{"schema":2}'`}:                           "schema 2",
		{name: "box-rude", gpu: `printf 'gpu: \033]0;x\007\n' >&2; exit 1`}:       "?]0;x?",
	} {
		names = append(names, lab.add(host).name)
		want[host.name] = outcome
	}
	lab.add(&sshHost{name: "box-jump", hangUps: 2})
	lab.add(&sshHost{name: "box-behind", config: "ProxyJump box-jump"})
	want["box-behind"] = "GPU-box-behind"

	stdout, _, code := lab.run("--json", "--hosts", strings.Join(names, ","), "--hosts", "box-behind")
	wantExit(t, code, 1)
	outcomes := decodeJSON[labDocument](t, stdout).outcomes(t)
	for host, outcome := range want {
		wantText(t, outcomes[host], outcome)
	}
	if pids := lab.living(); len(pids) > 0 {
		t.Errorf("ssh is still running: %v", pids)
	}
}

func TestSilentHostsRunOutOfTime(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	lab.add(&sshHost{name: "box1", silent: true})
	lab.add(&sshHost{name: "box2", gpu: "exec cat"})
	lab.add(&sshHost{name: "box3", config: "ProxyCommand sh -c 'echo $$ >>" + lab.dir + "/pids; trap \"\" HUP; exec sleep 600'"})
	stdout, _, code := lab.run("--hosts", "box1,box2,box3", "--timeout=2s")
	wantExit(t, code, 1)
	wantText(t, stdout, "0 of 3 hosts", "No GPU is known to be free.")
	if n := len(regexp.MustCompile(`(?m)^box\d .*(timed out|no answer in)`).FindAllString(stdout, -1)); n != 3 {
		t.Errorf("%d hosts ran out of time, want 3", n)
	}
	eventually(t, func() bool { return len(lab.living()) == 0 })
}

func TestCopyToHosts(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	home := lab.add(&sshHost{name: "box1", bare: true}).home
	lab.add(&sshHost{name: "box2", bare: true, home: home})
	other := lab.add(&sshHost{name: "box3", bare: true})
	rigtest.WriteFile(t, other.bin+"/uname", "#!/bin/sh\necho Linux sparc64\n", 0o755)
	hasAnother := lab.add(&sshHost{name: "box4", gpu: "echo another program"})
	installed := lab.add(&sshHost{name: "box5"})
	rigtest.WriteFile(t, installed.bin+"/uname", "#!/bin/sh\necho Linux sparc64\n", 0o755)
	wantFiles := func(home string, want int) {
		t.Helper()
		if files, _ := filepath.Glob(home + "/.cache/gpu/*"); len(files) != want {
			t.Errorf("the cache has %q, want %d files", files, want)
		}
	}

	_, _, code := lab.run("--hosts", "box1")
	wantExit(t, code, 1)
	wantFiles(home, 0)
	stdout, _, code := lab.run("--hosts", "box1,box2,box3,box4,box5", "--copy")
	wantExit(t, code, 1)
	wantText(t, stdout, "Free: box1:0 box2:0 box4:0 box5:0", "sparc64")
	wantFiles(home, 1)
	wantFiles(other.home, 0)
	wantFiles(hasAnother.home, 1)
	wantFiles(installed.home, 0)
	_, _, code = lab.run("--hosts", "box1,box2,box4")
	wantExit(t, code, 0)
}

func TestAnotherUsersFileAtOurPathIsNotRun(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	lab.add(&sshHost{name: "box1"})
	cmd := lab.command("--hosts", "box1")
	cmd.Path = filepath.Join(rigtest.Dir(t), "gpu")
	rigtest.WriteFile(t, cmd.Path, readText(t, binary), 0o755)
	if err := os.Chown(cmd.Path, 54321, 54321); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(filepath.Dir(cmd.Path), os.ModeSticky|0o777); err != nil {
		t.Fatal(err)
	}
	stdout, _, code := runCommand(t, cmd)
	wantExit(t, code, 1)
	wantText(t, stdout, "not installed")
}

func TestWatchFollowsHostsThatComeAndGo(t *testing.T) {
	t.Parallel()
	lab := newSSHLab(t)
	steady := lab.add(&sshHost{name: "box1"})
	flaky := lab.add(&sshHost{name: "box2", silent: true})
	cmd := lab.command("--hosts", "box1,box2", "-w", "--json", "--interval=200ms")
	output, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start gpu")
	}
	lines := bufio.NewReader(output)
	await := func(isUp bool) {
		t.Helper()
		eventually(t, func() bool {
			line, _ := lines.ReadString('\n')
			outcomes := decodeJSON[labDocument](t, line).outcomes(t)
			return outcomes["box1"] == "GPU-box1" && (outcomes["box2"] == "GPU-box2") == isUp
		})
	}
	for _, isUp := range []bool{false, true, false, true} {
		flaky.goSilent(!isUp)
		await(isUp)
	}
	if n := steady.connectionCount(); n != 1 {
		t.Errorf("the steady host had %d connections, want 1", n)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_, _ = io.Copy(io.Discard, lines)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}

// The interval is so long that the host's gpu would not learn from a write that we have gone.
func TestNothingOutlivesAWatchOfHosts(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*console){
		"quit":    func(c *console) { c.press("q", leaveScreen) },
		"hang up": func(c *console) { _ = c.cmd.Process.Signal(syscall.SIGHUP) },
		"kill":    func(c *console) { _ = c.cmd.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := newSSHLab(t)
			host := lab.add(&sshHost{name: "box1", gpu: "echo $$ >>" + lab.dir + "/pids; exec " + binary + ` "$@"`})
			lab.add(&sshHost{name: "box2", silent: true})
			c := openConsole(t, lab.command("--hosts", "box1,box2", "-w", "--interval=1h", "--timeout=1h"))
			c.press("", "Free: "+host.name+":0")
			eventually(t, func() bool { return len(lab.living()) == 3 })
			end(c)
			_ = c.cmd.Wait()
			eventually(t, func() bool { return len(lab.living()) == 0 })
		})
	}
}
