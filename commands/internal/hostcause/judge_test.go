package hostcause

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func sampleWith(busy float64, r readings) smi.Sample {
	var s smi.Sample
	s.Set(smi.Utilization, busy)
	r.setOn(&s)
	return s
}

func twoBusyWorkers() readings {
	return readings{mainCPU: 38, workers: 2, workerCPU: 200, freeCores: smi.Some(14.0)}
}

func at(role smi.Role, line int, function string, times int) smi.Sighting {
	return smi.Sight(smi.Spot{Role: role, Frame: smi.Frame{File: "/home/alice/data.py", Line: line, Function: function}}, times)
}

func TestSentences(t *testing.T) {
	fullMachine := twoBusyWorkers()
	fullMachine.freeCores = smi.Some(0.1)
	cases := []struct {
		readings     readings
		seen         smi.Sightings
		text, advice string
	}{
		{twoBusyWorkers(), nil, "Its 2 workers use 100% of a core each, and 14 cores are free.", "room for 14 more"},
		{
			fullMachine, smi.Sightings{at(smi.RoleAwaiting, 9, "train", 100), at(smi.RoleWorker, 41, "augment", 81), at(smi.RoleWorker, 5, "decode", 19)},
			"Its 2 workers spend 81% of theirs at data.py:41 in augment. They use 100% of a core each, and no core is free.", "ask for more CPUs",
		},
		{
			readings{mainCPU: 99}, smi.Sightings{at(smi.RoleMain, 9, "step", 38), at(smi.RoleMain, 41, "augment", 32), at(smi.RoleMain, 5, "decode", 30)},
			"Its main thread spends 38% of its time at data.py:9 in step, and 32% at data.py:41 in augment. It uses 99% of a core.", "launch overhead",
		},
		{readings{mainCPU: 50, queued: 50}, nil, "Its threads wait for a core 50% of the time.", "bound to too few cores"},
		{readings{mainCPU: 50, queued: 50, throttled: 48}, nil, "Its job has used up its CPU quota, and is stopped 48% of the time.", "CPU limit"},
		{readings{diskWait: 80, readRate: smi.Some(96.0)}, nil, "Its job waits for storage 80% of the time, reading 96 MiB/s.", "local disk"},
		{readings{diskWait: 80, readRate: smi.Some(0.0)}, nil, "Its job waits for storage 80% of the time.", "local disk"},
		{readings{mainCPU: 1}, nil, "Its main thread is asleep meanwhile.", "gpu where"},
		{readings{mainCPU: 50}, nil, "No one cause stands out: its main thread uses 50% of a core.", "profile"},
	}
	for _, c := range cases {
		sample := sampleWith(38, c.readings)
		sample.Sightings = c.seen
		got := judgeSamples(38, sample)
		want := "The card waits 62% of the time. " + c.text + " At most 2.6× faster if it never waited."
		if got.Sentence != want || !strings.Contains(got.Advice, c.advice) {
			t.Errorf("got  %s %s\nwant %s ...%s...", got.Sentence, got.Advice, want, c.advice)
		}
	}
}

func TestNoSpeedUpIsPromisedForACardThatDoesNothing(t *testing.T) {
	if got := judgeSamples(0, sampleWith(0, readings{})); got.Cause != Blocked || strings.Contains(got.Sentence, "faster") {
		t.Errorf("got %q: %s", got.Cause, got.Sentence)
	}
}

func TestTheTimeThatTheCardWaitedDecides(t *testing.T) {
	fed := sampleWith(100, readings{mainCPU: 100, workers: 2, workerCPU: 60})
	stalled := sampleWith(0, readings{workers: 2, diskWait: 100})
	samples := slices.Concat(slices.Repeat([]smi.Sample{fed}, 700), slices.Repeat([]smi.Sample{stalled}, 300))
	if got := judgeTrack(samples...); got.Cause != Storage {
		t.Errorf("got %q: %s", got.Cause, got.Sentence)
	}
}

func TestAGlimpseDoesNotExplainALongWait(t *testing.T) {
	var unseen smi.Sample
	unseen.Set(smi.Utilization, 38)
	samples := append(slices.Repeat([]smi.Sample{unseen}, 9), sampleWith(38, twoBusyWorkers()))
	got := judgeSamples(38, samples...)
	if got.Cause != "" || !strings.Contains(got.Sentence, "could not be seen") {
		t.Errorf("got %q: %s", got.Cause, got.Sentence)
	}
}

func TestJSON(t *testing.T) {
	empty, _ := json.Marshal(Finding{})
	if string(empty) != `{"host_cause":null,"host_evidence":null,"hot_lines":[]}` {
		t.Errorf("no finding is %s", empty)
	}
	found, _ := json.Marshal(judgeSamples(38, sampleWith(38, twoBusyWorkers())))
	for _, want := range []string{`"host_cause":"workers"`, `"workers":2`, `"worker_cpu_pct":100`, `"read_bytes_per_s":null`} {
		if !strings.Contains(string(found), want) {
			t.Errorf("no %s in %s", want, found)
		}
	}
}
