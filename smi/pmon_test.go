package smi_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// activityOf returns the latest row of each PID, once each of these has had one.
func activityOf(t *testing.T, client *smi.Client, pids ...int) map[int]smi.ProcessActivity {
	t.Helper()
	cards, err := client.Cards(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	rows := map[int]smi.ProcessActivity{}
	err = client.WatchProcesses(ctx, cards, func(row smi.ProcessActivity) {
		rows[row.PID] = row
		for _, pid := range pids {
			if _, seen := rows[pid]; !seen {
				return
			}
		}
		stop()
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got only %+v: %v", rows, err)
	}
	return rows
}

func TestPmonRowsCannotBeForged(t *testing.T) {
	t.Parallel()
	rigtest.Each(t, func(t *testing.T, version string) {
		client, _ := onRig(t, version, `gpu
proc ghost=1 pid=7 name=victim
proc ghost=1 pid=8 sm=6 name="\n0 7 C 9 9 - - "
proc ghost=1 pid=9 sm=0 mem_util=3 name="\nUsage: x"
proc ghost=1 pid=10 name="\n# pid command"
proc ghost=1 pid=11 sm=0 name=""`)
		rows := activityOf(t, client, 11)
		for pid, want := range map[int]smi.ProcessActivity{
			7: {PID: 7},
			8: {PID: 8, Utilization: smi.Some(6.0), Worked: true},
		} {
			if rows[pid] != want {
				t.Errorf("got %+v, want %+v", rows[pid], want)
			}
		}
		if len(rows) != 5 || !rows[9].Worked || rows[11].Worked {
			t.Errorf("got %+v", rows)
		}
	})
}

func TestPmonReachesEveryCardThatAllowsIt(t *testing.T) {
	t.Parallel()
	client, _ := onRig(t, rigtest.Latest, "gpu dmon=0\n"+strings.Repeat("gpu\n", 19)+
		"proc ghost=1 pid=7 gpu=1 sm=5 name=a\nproc ghost=1 pid=8 gpu=19 sm=5 name=b")
	if rows := activityOf(t, client, 7, 8); rows[7].GPU != 1 || rows[8].GPU != 19 {
		t.Errorf("got %+v", rows)
	}
}
