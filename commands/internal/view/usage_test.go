package view

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/usage"
	"github.com/gpu-toolbox/gpu/smi"
)

// yearOfUsage has the widest figures that a lab is likely to reach.
func yearOfUsage(name string) Usage {
	held := usage.Held{Hours: 70079.9, IdleHours: 14020, Energy: smi.Some(1e11), LongestIdle: 40 * 86400}
	cardTime := usage.CardTime{Held: held, FreeHours: 30000, UnobservedHours: 100}
	idle := usage.IdleHolder{
		User: name, Host: name, GPU: 15, PID: smi.Some(4_194_000), Program: name, Memory: smi.Some[int64](139 << 30), Idle: 40 * 86400,
	}
	return Usage{Zone: time.UTC, Report: usage.Report{
		CardTime: cardTime,
		Users:    []usage.User{{Name: name, Held: held}},
		Hosts:    []usage.Host{{Name: name, CardTime: cardTime}, {Name: "b"}},
		GPUs:     []usage.GPU{{Host: name, CardTime: cardTime}},
		Days:     []usage.Day{{Date: "2026-03-02", CardTime: cardTime}},
		Idle:     []usage.IdleHolder{idle},
	}}
}

func TestUsageFits80ColumnsAndOutsideTextStaysText(t *testing.T) {
	for _, name := range []string{"a", "christopher.alexander@ad.example.edu", "\x1b[2J\n" + strings.Repeat("山田", 90)} {
		for _, by := range []string{"user", "host", "gpu", "day"} {
			r := yearOfUsage(name)
			r.By = by
			for line := range strings.Lines(r.Table(Style{Width: 80, Unicode: true})) {
				if width(line) > 80 || strings.Contains(line, "\x1b") {
					t.Errorf("by %s: %q", by, line)
				}
			}
		}
	}
}

func TestUsageBarsGiveWayToNames(t *testing.T) {
	r := yearOfUsage("christopher.alexander")
	r.By = "user"
	if table := r.Table(Style{Width: 80}); !strings.Contains(table, "\nchristopher.alexander    70079.9  #") {
		t.Error(table)
	}
}

func TestUsageClaimsNoIdleHoursThatItCannotJudge(t *testing.T) {
	r := yearOfUsage("a")
	r.Held = usage.Held{Hours: 5, UnjudgedHours: 5}
	if answer := r.answer(); !strings.HasSuffix(answer, "the logs cannot tell how many were idle.") {
		t.Error(answer)
	}
}
