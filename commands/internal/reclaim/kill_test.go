package reclaim

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
)

func (m *machine) wantSignals(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(m.signals, " "); got != want {
		t.Errorf("signals %q, want %q", got, want)
	}
}

func TestSurvivorsAreExplained(t *testing.T) {
	for state, want := range map[procinfo.State]Action{
		procinfo.Blocked: {Outcome: Uninterruptible, Reason: "request_wait_answer"},
		procinfo.Running: {Outcome: Survived, Reason: "still running after SIGKILL"},
		procinfo.Zombie:  {Outcome: Zombie, Reason: "one of its threads"},
	} {
		t.Run(string(state), func(t *testing.T) {
			m := newMachine(10, 20)
			m.onSignal = func(pid int, _ syscall.Signal) error {
				m.processes[pid] = procinfo.Process{PID: pid, Start: 1, State: state, Threads: 2}
				return nil
			}
			plan, shortfall := m.reclaim(t.Context(), t, hasty)
			m.wantSignals(t, "15>10 15>20 9>10 9>20")
			if len(plan) != 2 || plan[0].Outcome != want.Outcome || !strings.Contains(plan[0].Reason, want.Reason) || shortfall == "" {
				t.Errorf("got %+v, shortfall %q", plan, shortfall)
			}
		})
	}
}

func TestWaitsOnlyUntilTheMemoryIsBack(t *testing.T) {
	m := newMachine(10)
	m.lingering = 2
	plan, shortfall := m.reclaim(t.Context(), t, patient)
	m.wantSignals(t, "15>10")
	if plan[0].Outcome != Terminated || shortfall != "" || m.lingering != 0 {
		t.Errorf("got %+v, shortfall %q", plan, shortfall)
	}
}

func TestMemoryThatNeverReturnsIsAFailure(t *testing.T) {
	m := newMachine(10)
	m.lingering = 1 << 30
	if _, shortfall := m.reclaim(t.Context(), t, hasty); !strings.Contains(shortfall, "1000 MiB is held by no listed process") {
		t.Errorf("shortfall %q", shortfall)
	}
}

func TestNewOwnerOfAPIDGetsNoSIGKILL(t *testing.T) {
	m := newMachine(10)
	m.onSignal = func(pid int, _ syscall.Signal) error {
		m.processes[pid] = procinfo.Process{PID: pid, Start: 2, Name: "stranger", Threads: 1}
		return nil
	}
	m.reclaim(t.Context(), t, hasty)
	m.wantSignals(t, "15>10")
}

func TestExitJustBeforeTheSignal(t *testing.T) {
	m := newMachine(10)
	m.onSignal = func(pid int, _ syscall.Signal) error {
		delete(m.processes, pid)
		return procinfo.ErrGone
	}
	if plan, shortfall := m.reclaim(t.Context(), t, patient); plan[0].Outcome != Gone || shortfall != "" {
		t.Errorf("got %+v, shortfall %q", plan, shortfall)
	}
}

func TestInterruptionHoldsBackSIGKILL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMachine(10)
	m.onSignal = func(int, syscall.Signal) error {
		cancel()
		return nil
	}
	plan, _ := m.reclaim(ctx, t, patient)
	if m.wantSignals(t, "15>10"); plan[0].Outcome != Survived || !strings.Contains(plan[0].Reason, "interrupted") {
		t.Errorf("got %+v", plan)
	}
}

func TestInterruptionBeforeTheStartSendsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := newMachine(10)
	m.reclaim(ctx, t, patient)
	m.wantSignals(t, "")
}

func TestCommandLineOnADeadMount(t *testing.T) {
	t.Parallel()
	m := newMachine(10, 20)
	m.stuck = make(chan struct{})
	defer close(m.stuck)
	plan, shortfall := m.reclaim(t.Context(), t, Timing{Settle: time.Hour})
	if m.wantSignals(t, "9>10 9>20"); plan[0].Command != "train" || plan[0].Outcome != Killed || shortfall != "" {
		t.Errorf("got %+v, shortfall %q", plan, shortfall)
	}
}

func TestQuote(t *testing.T) {
	for word, want := range map[string]string{"alice": "alice", "": "''", `LAB\a b`: `'LAB\a b'`, "a;o'b": `'a;o'\''b'`} {
		if got := Quote(word); got != want {
			t.Errorf("Quote(%q) = %s, want %s", word, got, want)
		}
	}
}
