package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

// busyMachine has a sweep that starves on cards 0 to 2, a job that hangs on 3 to 5, and a claim on 6.
// Both jobs are at a function of this name.
func busyMachine(function string) Status {
	at := func(file string, line int) pystack.Frame {
		return pystack.Frame{File: file, Line: line, Function: function}
	}
	rank := func(n int) where.Member { return where.Member{Role: where.Main, Rank: smi.Some(n), GPUs: []int{3 + n}} }
	hang := &watchdog.Standstill{Hung: true, Groups: []where.Group{
		{Members: []where.Member{rank(1)}, Place: where.Place{At: at("io.py", 88)}, Still: true, Apart: true},
		{Members: []where.Member{rank(0), rank(2)}, Place: where.Place{At: at("fit.py", 142), Call: "all_reduce", Collective: true}, Still: true},
	}}
	hang.Text = "No progress in 3m00s: " + where.Sentence(hang.Groups)
	lines := hotlines.Lines{{Frame: at("data.py", 41), Percent: 81, Thread: smi.RoleWorker}}
	starved := func(waiting float64) *hostcause.Finding {
		return &hostcause.Finding{
			Cause: hostcause.Workers, Evidence: &hostcause.Evidence{Waiting: waiting}, HotLines: lines,
			Sentence: hostcause.Waits(waiting) + " " + lines.Sentence(2, 100-waiting), Advice: "Use more workers.",
		}
	}

	var r Status
	r.Origin = occupancy.Origin{Host: "node1", Time: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)}
	for index := range 8 {
		card := occupancy.Card{
			GPU:   ledger.GPU{Index: index, Name: "NVIDIA H100 80GB HBM3", Used: smi.Some[int64](0), Total: smi.Some[int64](80 << 30)},
			State: occupancy.InUse, Verdict: "idle", Utilization: smi.Some(0.0), Temperature: smi.Some(50.0), Power: smi.Some(120.0),
		}
		p := activity.Process{CPU: smi.Some(238.0)}
		p.Entry = ledger.Entry{GPU: index, Memory: smi.Some[int64](40 << 30)}
		p.Owner = ledger.Owner{PID: 48100 + index, User: smi.Some("alice"), HostMemory: smi.Some[int64](14 << 30), Command: "python fit.py"}
		switch index {
		case 0, 1, 2:
			card.Verdict, card.Finding, card.Utilization = "starved", starved(float64(61+index)), smi.Some(38.0)
			p.Command = fmt.Sprintf("python train.py --config configs/experiments/resnet/imagenet.yaml --lr 1e-%d", 2+index)
		case 3, 5:
			card.Standstill, card.Utilization, p.Rank = hang, smi.Some(100.0), smi.Some(index-3)
		case 4:
			card.Standstill, p.Rank, p.IdleFor = hang, smi.Some(1), 180
		case 6:
			card.Claim = &ledger.Claim{Party: ledger.Party{User: smi.Some("bob")}}
		case 7:
			card.State = occupancy.Free
		}
		card.History = []smi.Optional[float64]{smi.Some(100.0), {}, card.Utilization}
		if p.Utilization = card.Utilization; index < 6 {
			card.Used, card.Users = p.Memory, []string{"alice"}
			card.Holders = []occupancy.Holder{{Name: "alice", Memory: p.Memory, Command: p.Command, IdleFor: p.IdleFor}}
			r.Processes = append(r.Processes, p)
		}
		r.GPUs = append(r.GPUs, card)
	}
	return r
}

func TestGoldenStatusFrames(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {60, 18}, {132, 40}} {
		wantGolden(t, fmt.Sprintf("status-%dx%d", size[0], size[1]), Style{Width: size[0], Unicode: true}, func(s Style) []string {
			return busyMachine("load").Frame(s, size[1], Watching{Scroll: new(int)})
		})
	}
}

func TestNotesFitAndStayText(t *testing.T) {
	r := busyMachine(hostile)
	for columns := 60; columns <= 200; columns += 7 {
		for _, line := range r.Frame(Style{Width: columns, Unicode: true}, columns/2, Watching{Scroll: new(int)}) {
			if width(line) > columns || strings.ContainsAny(line, "\x1b\n\u202e") {
				t.Errorf("%d columns: %q", columns, line)
			}
		}
	}
}

func TestTrialsDifferInEveryList(t *testing.T) {
	r := busyMachine("load")
	r.Processes[0].Job, r.Processes[1].Job = "88213", "88214"
	for name, text := range map[string]string{
		"the glance":    r.Table(Style{Width: 110}),
		"the processes": strings.Join(processTable(Style{Width: 80}, r.placed("")), "\n"),
	} {
		if !strings.Contains(text, "--lr 1e-2") || !strings.Contains(text, "--lr 1e-3") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}
