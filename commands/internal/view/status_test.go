package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/smi"
)

// crowdedStatus has eight cards, each with one more holder than the last.
func crowdedStatus(name string) Status {
	var r Status
	r.Host = name
	r.Driver = "550.163.01"
	for index := range 8 {
		card := occupancy.Card{
			GPU:   ledger.GPU{Index: index, Name: name, Used: smi.Some[int64](139 << 30), Total: smi.Some[int64](140 << 30)},
			State: occupancy.InUse, Verdict: "communication", History: []smi.Optional[float64]{smi.Some(100.0), {}},
			Utilization: smi.Some(100.0), Temperature: smi.Some(101.0), Power: smi.Some(1200.0), PowerLimit: smi.Some(1400.0),
		}
		for n := range index + 1 {
			user := fmt.Sprint(n, name)
			memory := smi.Some[int64](17 << 30)
			card.Users = append(card.Users, user)
			card.Holders = append(card.Holders, occupancy.Holder{Name: user, Memory: memory, Command: name, IdleFor: float64(n * 4000)})
			owner := ledger.Owner{PID: 4_000_000 + n, User: smi.Some(user), Command: name}
			r.Processes = append(r.Processes, activity.Process{Entry: ledger.Entry{Owner: owner, GPU: index, Memory: memory}})
		}
		r.GPUs = append(r.GPUs, card)
	}
	r.GPUs[1].Faults = []smi.Fault{smi.FaultHardwareSlowdown}
	r.GPUs[2].Faults = []smi.Fault{smi.FaultNeedsReset, smi.FaultRemapFailed, smi.FaultECC}
	return r
}

func TestStatusFitsAndOutsideTextStaysText(t *testing.T) {
	for _, name := range []string{"a", strings.Repeat("山田 ", 30), "\x1b[2J\nx\u202e" + strings.Repeat("y", 200)} {
		r := crowdedStatus(name)
		for columns := 60; columns <= 200; columns += 5 {
			s := Style{Width: columns, Unicode: columns%2 == 0, Color: columns%3 == 0}
			table := strings.Split(strings.TrimSuffix(r.Table(s), "\n"), "\n")
			frame := r.Frame(s, 5+columns/4, Watching{Scroll: new(int)})
			if len(table) > 12 || len(frame) > 5+columns/4 {
				t.Errorf("%d columns: %d lines, and %d on the screen", columns, len(table), len(frame))
			}
			for _, line := range append(table, frame...) {
				if width(line) > columns || strings.Contains(line, "\x1b[2J") || strings.ContainsAny(line, "\n\u202e") {
					t.Errorf("%d columns: %q", columns, line)
				}
			}
		}
	}
}

func TestFaultsAreWholeAt80Columns(t *testing.T) {
	lines := strings.Split(crowdedStatus("NVIDIA RTX PRO 6000 Blackwell Server Edition").Table(Style{Width: 80}), "\n")
	for line, want := range map[int]string{3: "hardware slowdown", 4: "needs reset, row remap failed, ECC errors"} {
		if !strings.Contains(lines[line], want) || !strings.Contains(lines[line], "RTX PRO 6") {
			t.Errorf("no %q in %q", want, lines[line])
		}
	}
}

func TestScrollingStopsAtTheLastLine(t *testing.T) {
	scroll := 1000
	frame := crowdedStatus("a").Frame(Style{Width: 80}, 10, Watching{Scroll: &scroll})
	if len(frame) != 10 || !strings.Contains(frame[9], "No GPU is free") || scroll != 1 {
		t.Errorf("scrolled to %d:\n%s", scroll, strings.Join(frame, "\n"))
	}
}

func TestUsersLabelledAlikeAreOneSeries(t *testing.T) {
	var r Users
	for _, name := range []string{"a?", "a?", "a\x01", "b"} {
		r.Users.Users = append(r.Users.Users, occupancy.User{
			User:  ledger.User{Name: name, HostMemory: smi.Some[int64](1)},
			ByGPU: []occupancy.Holding{{Count: 1, Memory: smi.Some[int64](10)}},
		})
	}
	text := r.Prometheus()
	for _, want := range []string{
		`gpu_user_memory_bytes{user="a?",gpu="0"} 30`, `gpu_user_processes{user="a?",gpu="0"} 3`, `gpu_user_host_memory_bytes{user="a?"} 3`,
	} {
		if !strings.Contains(text, want+"\n") || strings.Count(text, `"a?"`) != 3 {
			t.Errorf("no single %s in:\n%s", want, text)
		}
	}
}

func TestBarsShrinkForASecondHolder(t *testing.T) {
	r := crowdedStatus("NVIDIA H100 80GB HBM3")
	r.GPUs = r.GPUs[:1]
	r.GPUs[0].Holders = []occupancy.Holder{
		{Name: "margaret", Memory: smi.Some[int64](38 << 30)},
		{Name: "alexander", Memory: smi.Some[int64](12 << 30)},
	}
	if table := r.Table(Style{Width: 80}); !strings.Contains(table, "margaret 38G  alexander 12G") {
		t.Error(table)
	}
}

func TestRanksThatAreIdleOnOneCardGetOneNote(t *testing.T) {
	var r Users
	r.Watched = 5
	for rank := 1; rank < 8; rank++ {
		r.Processes = append(r.Processes, activity.Process{Idle: smi.Some(true), WorksOn: []int{rank}})
	}
	r.Users.Users = []occupancy.User{{Processes: r.Processes}}
	r.Total.IdleCount = smi.Some(7)
	table := r.Table(Style{Width: 80})
	if strings.Count(table, "idle*") != 7 || strings.Count(table, "working on another") != 1 || !strings.Contains(table, "no work with it") {
		t.Error(table)
	}
}

func TestAFaultLeavesTheVerdictInItsColumn(t *testing.T) {
	for _, columns := range []int{120, 160, 240} {
		frame := crowdedStatus("a").Frame(Style{Width: columns}, 100, Watching{Scroll: new(int)})
		starts := map[int]int{}
		for _, line := range frame {
			if at := strings.Index(line, "communication"); at >= 0 {
				starts[at]++
			}
		}
		if len(starts) != 1 {
			t.Errorf("%d columns: verdicts start at %v:\n%s", columns, starts, strings.Join(frame, "\n"))
		}
	}
}
