package smi_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// pidIn waits for a script to write a PID into the file.
func pidIn(t *testing.T, path string) (pid int) {
	t.Helper()
	rigtest.Eventually(t, func() bool {
		text, _ := os.ReadFile(path)
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		return err == nil
	})
	return pid
}

func TestHungProgramBehindAWrapperIsKilled(t *testing.T) {
	t.Parallel()
	note := filepath.Join(t.TempDir(), "pid")
	program := rigtest.Script(t, "nvidia-smi", "trap '' TERM; sleep 600 & echo $! >"+rigtest.Quote(note)+"; wait")
	_, err := (&smi.Client{Path: program, Timeout: time.Second}).Cards(t.Context())
	wantKind(t, err, smi.NoAnswer)
	pid := pidIn(t, note)
	rigtest.Eventually(t, func() bool { return !rigtest.Alive(pid) })
}

func TestStreamIsStoppedGently(t *testing.T) {
	t.Parallel()
	started, stopped := filepath.Join(t.TempDir(), "started"), filepath.Join(t.TempDir(), "stopped")
	program := rigtest.Script(t, "nvidia-smi", fmt.Sprintf("stop() { echo $$ >%s; exit; }; trap stop TERM; sleep 600 & echo $$ >%s; wait",
		rigtest.Quote(stopped), rigtest.Quote(started)))
	ctx, cancel := context.WithCancel(t.Context())
	(&smi.Client{Path: program}).Watch(ctx, smi.WatchOptions{Cards: []smi.Card{{}}, Interval: time.Second})
	pid := pidIn(t, started)
	cancel()
	if got := pidIn(t, stopped); got != pid {
		t.Errorf("SIGTERM reached %d, want %d", got, pid)
	}
}

func TestStreamsEndEvenWhenNobodyReads(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, rig := onRig(t, version, "gpu\ngpu")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ticks := watchAll(ctx, t, client, smi.WatchOptions{Interval: time.Millisecond, Counters: []smi.Field{smi.DRAM}, Processes: true})
		calls := 4 // the cards, and three streams
		if version == "470" {
			calls++ // dmon again, without the counters that this driver refuses
		}
		rigtest.Eventually(t, func() bool { return len(ticks) == cap(ticks) && len(rig.Calls()) == calls })
		cancel()
		for _, call := range rig.Calls() {
			rigtest.Eventually(t, func() bool { return !rigtest.Alive(call.PID) })
		}
		rigtest.Eventually(t, func() bool { _, open := <-ticks; return !open })
	})
}
