package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// guestJob takes a card, waits until it is being recorded, and then meets its fate.
const guestJob = `import os, sys, time
fate = sys.argv[1]
def eat():
    kept = []
    while True: kept.append(b"x" * (8 << 20)); time.sleep(0.1)
def await_file(name):
    while not os.path.exists(name): time.sleep(0.1)
def rank(number, fate): return os.spawnve(os.P_NOWAIT, sys.executable, ["python3", "/job.py", fate], {"RANK": number})
if fate == "launcher":  # as torchrun does, it ends the others and exits with 1
    healthy = rank("0", "hang")
    os.waitpid(rank("1", "eat"), 0)
    os.kill(healthy, 15)
    sys.exit(1)
with open("/tmp/scenario", "a") as scenario: scenario.write(f"proc pid={os.getpid()} mem=4321\n")
while "0000, 4321 MiB" not in (log := open("/tmp/x.log").read()) and "0000, 8642 MiB" not in log: time.sleep(0.2)
if fate == "eat": eat()
if fate == "worker":
    if not os.fork(): eat()
    os.wait()
    sys.exit(1)
if fate == "neighbour":
    open("/tmp/ready", "w").close()
    await_file("/tmp/killed")
    time.sleep(3)
    os.kill(os.getpid(), 9)
time.sleep(600)
`

// guestRecord records job.py as an ordinary user, in a cgroup whose parent has the limit, as under Slurm.
const guestRecord = `
record() {
	name=$1 card=$2 fate=$3; shift 3
	rm -f /tmp/x.log /tmp/ready /tmp/killed; echo "$card" >/tmp/scenario; chmod 666 /tmp/scenario
	sh -c 'echo $$ >$0/cgroup.procs; exec su user -c "$1"' $group "gpu record -q --interval 500ms -o /tmp/x.log $* -- python3 /job.py $fate"
	echo "<$name>"; gpu analyze --json /tmp/x.log 2>/dev/null; echo "</$name>"
}
export SMI_RIG_SCENARIO=/tmp/scenario
`

func recordingGuest(t *testing.T) *rigtest.Guest {
	guest := rigtest.NewGuest(t)
	rigtest.New(t, rigtest.Latest, "gpu") // which skips without one
	rig := filepath.Join(os.Getenv("GPU_RIG"), rigtest.Latest)
	job := filepath.Join(rigtest.Dir(t), "job.py")
	rigtest.WriteFile(t, job, guestJob, 0o644)
	guest.Add(job, "/job.py")
	guest.Add(binary, "/bin/gpu")
	guest.AddPython()
	guest.Add(rig+"/bin/nvidia-smi", "/bin/nvidia-smi")
	guest.Add(rig+"/libexec/nvidia-smi", rig+"/libexec/nvidia-smi")
	guest.Add(rig+"/lib/libnvidia-ml.so.1", rig+"/lib/libnvidia-ml.so.1")
	return guest
}

func runInConsole(t *testing.T, console, name string) recordedRun {
	t.Helper()
	_, rest, _ := strings.Cut(console, "<"+name+">")
	document, _, _ := strings.Cut(rest, "</"+name+">")
	return decodeRun(t, document)
}

func TestKernelTellsAnOOMKillFromKill9(t *testing.T) {
	for version, setUp := range map[string]string{
		"cgroup v2": `top=/sys/fs/cgroup; mount -t cgroup2 none $top; mkdir $top/job
			echo +memory >$top/cgroup.subtree_control; echo +memory >$top/job/cgroup.subtree_control; echo 200M >$top/job/memory.max`,
		"cgroup v1": `top=/sys/fs/cgroup/memory; mount -t tmpfs none /sys/fs/cgroup; mkdir $top; mount -t cgroup -o memory none $top
			mkdir $top/job; echo 200M >$top/job/memory.limit_in_bytes`,
	} {
		t.Run(version, func(t *testing.T) {
			console := recordingGuest(t).Run(setUp + guestRecord + `
group=$top/job/step; mkdir $group
card='` + workingCard + `'
record alone "$card" eat
record rank "$card" launcher
record worker "$card" worker
(until [ -e /tmp/ready ]; do sleep 0.2; done
sh -c 'echo $$ >$0/cgroup.procs; exec python3 -c "b\"x\" * (300 << 20)"' $group; echo "the neighbour exits $?"; touch /tmp/killed) &
record neighbour "$card" neighbour`)
			for name, suspect := range map[string]int{"alone": -1, "rank": 1, "worker": -1} {
				run := runInConsole(t, console, name)
				if run.Death != "host_out_of_memory" || run.suspect() != suspect || run.findings != "failed" || run.HostPeak < 100<<20 {
					t.Errorf("%s: got %+v", name, run)
				}
				wantText(t, run.messages, "The kernel killed", "of 0.20 GiB")
			}
			wantText(t, console, "the neighbour exits 137")
			if run := runInConsole(t, console, "neighbour"); run.Death != "" || !strings.Contains(run.messages, "OOM killer did not") {
				t.Errorf("beside a neighbour: got %+v", run)
			}
		})
	}
}

func TestKernelLetsRecordReadItsJobUnderYama(t *testing.T) {
	console := recordingGuest(t).Run(`mount -t cgroup2 none /sys/fs/cgroup; group=/sys/fs/cgroup` + guestRecord + `
for scope in 1 2; do
	echo $scope >/proc/sys/kernel/yama/ptrace_scope
	record $scope '` + spinningCard + `' hang --hang-timeout 5s
done
sleep 1
echo "refusals logged: $(dmesg | grep -c 'ptrace attach of')."`)
	if run := runInConsole(t, console, "1"); !strings.Contains(run.Headline, ": hung") || run.Ranks[0].At == nil || run.Ranks[0].At.File != "/job.py" {
		t.Errorf("scope 1: got %+v", run)
	}
	if run := runInConsole(t, console, "2"); !strings.Contains(run.Headline, ": probably hung") || run.Ranks[0].At != nil {
		t.Errorf("scope 2: got %+v", run)
	}
	wantText(t, console, "refusals logged: 1.")
}
