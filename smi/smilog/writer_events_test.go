package smilog

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

func TestEachPartKeepsItsOwnJobEventsAndExit(t *testing.T) {
	first := fixtureRecording()
	first.Exit = smi.Some(124)
	first.Events = []Event{
		{Kind: EventStarted, Time: start()},
		{Kind: EventWarning, Time: start().Add(1500 * time.Millisecond), Text: "GPU is lost, \"used_gpu_memory\" -- 100%\n"},
		{Kind: EventHangTimeout, Time: start().Add(time.Hour), Text: "no work for 10m"},
	}
	second := fixtureRecording()
	second.Job = "81235"
	second.Cards = second.Cards[:1]
	second.Unfinished = true
	second.Events = []Event{{Kind: EventDurationUp, Time: start().Add(2 * time.Hour)}}

	var log strings.Builder
	for _, part := range []Recording{first, second} {
		w := NewWriter(&log, part)
		var err error
		for n, event := range part.Events {
			err = errors.Join(err, w.Note(event), w.Write(fixtureTick(n)[:1]))
		}
		if !part.Unfinished {
			err = errors.Join(err, w.End(part.Exit))
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	reader := NewReader(strings.NewReader(log.String()), Options{})
	var positions []int
	for reader.Next() {
		positions = append(positions, reader.Part())
	}
	if reader.Err() != nil || len(reader.Warnings()) > 0 {
		t.Fatalf("error %v, warnings %q", reader.Err(), reader.Warnings())
	}
	if !reflect.DeepEqual(positions, []int{0, 0, 0, 1}) {
		t.Errorf("the samples are of parts %v", positions)
	}
	if want := []Recording{first, second}; !reflect.DeepEqual(reader.Parts(), want) {
		t.Errorf("read  %+v\nwrote %+v", reader.Parts(), want)
	}
}

func TestHostColumnsFollowThoseOfFields(t *testing.T) {
	recording := fixtureRecording()
	recording.Extra = []string{"fan.speed [%]"}
	tick := fixtureTick(0)[:1]
	tick[0].Extra = []string{"30 %"}
	for i, f := range addedFields() {
		tick[0].Set(f, float64(i)+0.5)
	}
	var log strings.Builder
	w := NewWriter(&log, recording)
	if err := w.Write(tick); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), "gpm.nvltx [MiB/s], fan.speed [%], pcie.rx [MiB/s]") || !strings.Contains(log.String(), "21 MiB/s, 30 %, 0.5 MiB/s") {
		t.Fatalf("a released column has moved:\n%s", &log)
	}

	reader := NewReader(strings.NewReader(log.String()), Options{})
	if !reader.Next() {
		t.Fatal(reader.Err())
	}
	for i, f := range addedFields() {
		if got := reader.Sample().Reading(f); got != smi.Some(float64(i)+0.5) {
			t.Errorf("%v is %v", f, got)
		}
	}
}

func readBack(t *testing.T, events ...Event) []Event {
	t.Helper()
	var log strings.Builder
	w := NewWriter(&log, fixtureRecording())
	for n, event := range events {
		if err := errors.Join(w.Note(event), w.Write(fixtureTick(n)[:1])); err != nil {
			t.Fatal(err)
		}
	}
	reader := NewReader(strings.NewReader(log.String()), Options{})
	rows := 0
	for reader.Next() {
		rows++
	}
	if rows != len(events) || reader.Err() != nil || len(reader.Warnings()) > 0 {
		t.Fatalf("%d rows, error %v, warnings %q", rows, reader.Err(), reader.Warnings())
	}
	return reader.Parts()[0].Events
}

func TestProcessesAndStacksComeBackAsTheyWere(t *testing.T) {
	odd := smi.Frame{File: "/my data/ü, \"line=7\"\n100%.py", Line: 88, Function: "<lambda> file=x"}
	events := []Event{
		{Kind: EventRanks, Time: start(), Processes: []Process{{PID: 7, Rank: smi.Some(0), Program: "a b.py", GPUs: []int{0, 3}}, {PID: 8}}},
		{Kind: EventRestart, Time: start(), Text: "time_limit", Processes: []Process{{PID: 7, Exit: smi.Some(137)}}},
		{Kind: EventStuck, Time: start(), Processes: []Process{
			{PID: 9, Role: "main", Rests: smi.Some(false), Stack: []smi.Frame{odd, {File: "train.py", Line: 1, Function: "<module>"}}},
			{PID: 10, WorldSize: 9, Role: "worker", Rests: smi.Some(true), Stack: []smi.Frame{odd}},
		}},
	}
	if read := readBack(t, events...); !reflect.DeepEqual(read, events) {
		t.Errorf("read  %+v\nwrote %+v", read, events)
	}
}

func TestOnlyTheLatestStandstillIsKeptAndThatWithinBounds(t *testing.T) {
	deep := Process{Stack: make([]smi.Frame, 1000)}
	deep.Stack[0].File = strings.Repeat("folder/", 1000) + "data.py"
	many := make([]Process, 1000)
	many[0] = deep
	read := readBack(t,
		Event{Kind: EventStuck, Time: start(), Processes: []Process{{PID: 1}}},
		Event{Kind: EventMoved, Time: start()},
		Event{Kind: EventStuck, Time: start().Add(time.Hour), Processes: many},
	)
	if len(read) != 1 || len(read[0].Processes) != maxProcesses || len(read[0].Processes[0].Stack) != MaxFrames {
		t.Fatalf("%d events, the first with %d processes", len(read), len(read[0].Processes))
	}
	if file := read[0].Processes[0].Stack[0].File; len(file) > maxName || !strings.HasSuffix(file, "/data.py") {
		t.Errorf("the file is %q", file)
	}
}
