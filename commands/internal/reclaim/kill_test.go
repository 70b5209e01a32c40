package reclaim

import (
	"context"
	"errors"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

func TestSurvivorsAreExplained(t *testing.T) {
	for state, want := range map[procinfo.State]Action{
		procinfo.Blocked: {Outcome: Uninterruptible, Reason: "request_wait_answer"},
		procinfo.Running: {Outcome: Survived, Reason: "still running after SIGKILL"},
		procinfo.Zombie:  {Outcome: Zombie, Reason: "one of its threads"},
	} {
		t.Run(string(state), func(t *testing.T) {
			m := newMachine(10, 20)
			m.onSignal = func(pid int, _ syscall.Signal) error {
				m.processes[pid].State = state
				m.processes[pid].Threads = 2
				return nil
			}
			result := m.kill(t, Scope{}, hasty)
			m.wantSignals(t, "15>10 15>20 9>10 9>20")
			result.want(t, 10, want.Outcome, want.Reason)
			result.wantShortfall(t, "not free")
		})
	}
}

// lingerAfterExit keeps the memory of an ended process on the card for some readings.
func (m *machine) lingerAfterExit(readings int) {
	m.onQuery = func() {
		m.cards[0].leftover = 0
		if len(m.signals) > 0 && readings > 0 {
			m.cards[0].leftover = 1000
			readings--
		}
	}
}

func TestWaitsOnlyUntilTheMemoryIsBack(t *testing.T) {
	t.Parallel()
	m := newMachine(10)
	m.lingerAfterExit(2)
	result := m.kill(t, Scope{}, patient)
	m.wantSignals(t, "15>10")
	result.want(t, 10, Terminated, "")
	result.wantShortfall(t, "")
}

func TestMemoryThatNeverReturnsIsAFailure(t *testing.T) {
	for want, scope := range map[string]Scope{
		"1000 MiB is held by no listed process": {},
		"GPU 0: the memory of the ended":        {PIDs: []int{10}},
		"has not come back":                     {Job: "42"},
	} {
		m := newMachine(10)
		m.self.UID = 0
		m.processes[10].job = "42"
		m.lingerAfterExit(1 << 30)
		m.kill(t, scope, hasty).wantShortfall(t, want)
	}
}

func TestNewOwnerOfAPIDGetsNoSIGKILL(t *testing.T) {
	m := newMachine(10)
	m.onSignal = func(pid int, _ syscall.Signal) error {
		m.start(pid, 1, "stranger")
		return nil
	}
	m.kill(t, Scope{}, hasty)
	m.wantSignals(t, "15>10")
}

func TestExitJustBeforeTheSignal(t *testing.T) {
	m := newMachine(10)
	m.onSignal = func(pid int, _ syscall.Signal) error {
		m.remove(pid)
		return procinfo.ErrGone
	}
	result := m.kill(t, Scope{}, patient)
	result.want(t, 10, Gone, "")
	result.wantShortfall(t, "")
}

func TestInterruptionHoldsBackSIGKILL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMachine(10)
	m.onSignal = func(int, syscall.Signal) error {
		cancel()
		return nil
	}
	result, err := m.killUntil(ctx, t, Scope{}, patient)
	m.wantSignals(t, "15>10")
	result.want(t, 10, Survived, "interrupted")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInterruptionBeforeTheStartSendsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := newMachine(10)
	if _, err := m.killUntil(ctx, t, Scope{}, patient); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	m.wantSignals(t, "")
}

func TestCommandLineOnADeadMount(t *testing.T) {
	t.Parallel()
	m := newMachine(10, 20)
	m.stuck = make(chan struct{})
	defer close(m.stuck)
	result := m.kill(t, Scope{}, Timing{Settle: time.Hour})
	m.wantSignals(t, "9>10 9>20")
	result.want(t, 10, Killed, "")
	result.wantShortfall(t, "")
	if command := result.Actions[0].Command; command != "train" {
		t.Errorf("the command is %q, not the kernel's name", command)
	}
}

func TestOwnProcessThatCannotBeCheckedNeedsNaming(t *testing.T) {
	m := newMachine(10)
	m.processes[10].closed = true
	m.kill(t, Scope{}, hasty).want(t, 10, NotPermitted, "--pid")
	m.wantSignals(t, "")
	m.kill(t, Scope{PIDs: []int{10}}, hasty).want(t, 10, Terminated, "")
}

func TestUnlistedHolderInTheNamedJob(t *testing.T) {
	m := newMachine()
	m.self.UID = 0
	m.cards[0].leftover = 9000
	for pid, job := range map[int]string{10: "42", 20: "43"} {
		holder := m.start(pid, 1, "train")
		holder.job = job
		m.open(holder, 0)
	}
	m.kill(t, Scope{Job: "42"}, hasty).wantShortfall(t, "process 10 of job 42 still holds a GPU")
	m.kill(t, Scope{Job: "42", Orphans: true}, hasty).wantShortfall(t, "")
	m.wantSignals(t, "15>10")
}

func TestEpilogTellsItsJobFromOthers(t *testing.T) {
	const sluid, otherSLUID = "sEKNKTV3WPV500", "s5K1ZQ8M3T7A00"
	for name, c := range map[string]struct {
		cgroup, given, variable string
		hasDaemon, notRoot      bool
		want                    Outcome
	}{
		"its number":                        {cgroup: "42", given: sluid, want: Terminated},
		"no job":                            {want: Terminated},
		"another number":                    {cgroup: "421", want: Skipped},
		"its SLUID":                         {cgroup: sluid, given: sluid, hasDaemon: true, want: Terminated},
		"another SLUID":                     {cgroup: otherSLUID, given: sluid, want: Skipped},
		"its next run, after a requeue":     {cgroup: otherSLUID, given: sluid, variable: "42", want: Skipped},
		"a SLUID and its number":            {cgroup: sluid, variable: "42", hasDaemon: true, want: Terminated},
		"a SLUID and another number":        {cgroup: sluid, variable: "43", want: Skipped},
		"a SLUID with a slurmstepd":         {cgroup: sluid, hasDaemon: true, want: Skipped},
		"a SLUID without one":               {cgroup: sluid, want: Terminated},
		"whose slurmstepd may be in hiding": {cgroup: sluid, notRoot: true, want: Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(10)
			m.processes[10].job = c.cgroup
			m.processes[10].env = []string{"SLURM_JOB_ID=" + c.variable}
			if !c.notRoot {
				m.self.UID = 0
			}
			if c.hasDaemon {
				m.start(20, 1, "slurmstepd").job = c.cgroup
			}
			result := m.kill(t, Scope{AfterJob: "42", SLUID: c.given}, hasty)
			result.want(t, 10, c.want, "")
			result.wantShortfall(t, "")
		})
	}
}

func TestEpilogDoesNotChooseBetweenSLUIDs(t *testing.T) {
	for number, signals := range map[string]string{"": "", "42": "15>10"} {
		m := newMachine(10, 20)
		m.self.UID = 0
		m.processes[10].job, m.processes[10].env = "sEKNKTV3WPV500", []string{"SLURM_JOB_ID=" + number}
		m.processes[20].job = "s5K1ZQ8M3T7A00"
		result := m.kill(t, Scope{AfterJob: "42"}, hasty)
		result.want(t, 20, Skipped, "cannot tell")
		result.wantShortfall(t, "holds it")
		m.wantSignals(t, signals)
	}
}

func TestJobNumberUnderSLUIDs(t *testing.T) {
	m := newMachine(10, 20)
	m.processes[10].job, m.processes[10].env = "sEKNKTV3WPV500", []string{"SLURM_JOB_ID=42"}
	m.processes[20].job, m.processes[20].env = "s5K1ZQ8M3T7A00", []string{"SLURM_JOB_ID=43"}
	m.kill(t, Scope{Job: "42"}, hasty).wantShortfall(t, "")
	m.wantSignals(t, "15>10")
}

// crashedJob leaves a job's forked workers behind.
func (m *machine) crashedJob(pid, gpu, workers int) {
	job := m.start(pid, 1, "train")
	m.allocate(job, gpu)
	for i := range workers {
		m.fork(pid+1+i, job)
	}
	m.remove(pid)
}

// The time for each orphan should not grow with their number.
func BenchmarkOrphans(b *testing.B) {
	for _, workers := range []int{200, 2000, 20000} {
		b.Run(strconv.Itoa(workers), func(b *testing.B) {
			for b.Loop() {
				m := newMachine()
				m.crashedJob(1000, 0, workers)
				m.kill(b, Scope{Orphans: true}, patient).wantShortfall(b, "")
			}
		})
	}
}

func TestQuote(t *testing.T) {
	for word, want := range map[string]string{"alice": "alice", "": "''", `LAB\a b`: `'LAB\a b'`, "a;o'b": `'a;o'\''b'`} {
		if got := Quote(word); got != want {
			t.Errorf("Quote(%q) = %s, want %s", word, got, want)
		}
	}
}
