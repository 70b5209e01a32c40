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
		{EventStarted, start(), ""},
		{EventWarning, start().Add(1500 * time.Millisecond), "GPU is lost, \"used_gpu_memory\" -- 100%\n"},
		{EventHangTimeout, start().Add(time.Hour), "no work for 10m"},
	}
	second := fixtureRecording()
	second.Job = "81235"
	second.Cards = second.Cards[:1]
	second.Unfinished = true
	second.Events = []Event{{EventDurationUp, start().Add(2 * time.Hour), ""}}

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
	w.AddLaterColumns()
	if err := w.Write(tick); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), "gpm.nvltx [MiB/s], fan.speed [%], pcie.rx [MiB/s]") {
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
	read, _ := reader.Recording()
	if !reflect.DeepEqual(reader.Sample().Extra, tick[0].Extra) || !reflect.DeepEqual(read.Extra, recording.Extra) {
		t.Errorf("the extra cells are %q under %q", reader.Sample().Extra, read.Extra)
	}
}
