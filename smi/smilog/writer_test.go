package smilog

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

func fixtureRecording() Recording {
	return Recording{
		Host: "node17", Driver: "550.54.15", Job: "81234", Program: "python", Rank: smi.Some(3),
		Interval: time.Second, UTCOffset: 5*time.Hour + 30*time.Minute, FollowsJob: true,
		Cards: []smi.Identity{
			{Index: smi.Some(0), UUID: "GPU-00000000-0000-0000-0000-00000000000a", BusID: "00000000:10:00.0", Name: "NVIDIA H100 80GB HBM3"},
			{Index: smi.Some(1), UUID: "GPU-00000000-0000-0000-0000-00000000000b", BusID: "00000000:11:00.0", Name: "NVIDIA A100-SXM4-40GB"},
		},
	}
}

// fixtureTick has a busy card with counters and an idle one without.
func fixtureTick(n int) []smi.Sample {
	tick := make([]smi.Sample, 2)
	for i, card := range fixtureRecording().Cards {
		tick[i] = smi.Sample{Time: start().Add(time.Duration(n) * time.Second), Identity: card}
	}
	for i, f := range trailingFields() {
		tick[0].Set(f, float64(i+1))
	}
	for f, v := range map[smi.Field]float64{
		smi.MemoryUsed: 48552, smi.MemoryFree: 32500, smi.MemoryTotal: 81559, smi.Utilization: float64(90 + n%10),
		smi.MemoryUtilization: 61, smi.Power: 512.34, smi.PowerLimit: 700, smi.Temperature: 64, smi.MemoryTemperature: 70,
		smi.SMClock: 1980, smi.ClockReasons: smi.ReasonPowerCap, smi.JobMemory: 48000,
	} {
		tick[0].Set(f, v)
	}
	tick[1].Set(smi.MemoryUsed, 4)
	tick[1].Set(smi.MemoryFree, 40400)
	tick[1].Set(smi.Utilization, 0)
	return tick
}

func record(t *testing.T, r Recording, ticks int, exit smi.Optional[int]) string {
	t.Helper()
	var log strings.Builder
	w := NewWriter(&log, r)
	for n := range ticks {
		tick := fixtureTick(n)
		tick[0].Extra = []string{"30 %"}
		if err := w.Write(tick); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.End(exit); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

// The fixture is frozen: every later version must read it so, and begin each line so while in format 1.
func TestFormat1Fixture(t *testing.T) {
	text, err := os.ReadFile("../../testdata/format1.log")
	if err != nil {
		t.Fatal(err)
	}
	want := fixtureRecording()
	want.Extra, want.Exit = []string{"fan.speed [%]"}, smi.Some(0)
	written := record(t, want, 2, want.Exit)
	beginsWith := func(line, frozen string) bool { return line == frozen || strings.HasPrefix(line, frozen+", ") }
	if !slices.EqualFunc(strings.Split(written, "\n"), strings.Split(string(text), "\n"), beginsWith) {
		t.Errorf("wrote:\n%s", written)
	}
	want.Extra = nil

	got := read(string(text))
	const rest = " memutil=61 power=512.34 limit=700 temp=64 memtemp=70 clock=1980 reasons=4 job=48000" +
		" gract=10 smutil=11 smocc=12 mmaact=13 dram=14 fp64=15 fp32=16 fp16=17 pcitx=18 pcirx=19 nvlrx=20 nvltx=21\n"
	got.expect(t, "#0 +0 used=48552 free=32500 total=81559 util=90"+rest+"#1 +0 used=4 free=40400 util=0\n"+
		"#0 +1 used=48552 free=32500 total=81559 util=91"+rest+"#1 +1 used=4 free=40400 util=0", "")
	if first := got.samples[0]; !first.Time.Equal(start()) {
		t.Errorf("first sample at %v", first.Time)
	}
	if r := got.recording(); !reflect.DeepEqual(r, want) {
		t.Errorf("recording = %+v, want %+v", r, want)
	}
	card := Card{want.Cards[1], smi.Some(3)}
	if card.Host = "node17"; got.cards[1] != card {
		t.Errorf("card = %+v, want %+v", got.cards[1], card)
	}
}

func TestAppendedRecording(t *testing.T) {
	winter := fixtureRecording()
	winter.UTCOffset, winter.Extra = -8*time.Hour, []string{"fan.speed [%]"}
	first := record(t, fixtureRecording(), 2, smi.Some(137))
	second := record(t, winter, 1, smi.Some(0))
	for name, tt := range map[string]struct {
		text    string
		samples int
	}{
		"after the end":    {first + second, 6},
		"after half a row": {first[:strings.LastIndex(first, " MiB")] + second, 5},
	} {
		got := read(tt.text)
		r := got.recording()
		if len(got.samples) != tt.samples || len(got.cards) != 2 || len(r.Cards) != 2 || r.Exit != smi.Some(0) {
			t.Fatalf("%s: %d samples of %d cards, %+v", name, len(got.samples), len(got.cards), r)
		}
		if last := got.samples[tt.samples-1].Time; !last.Equal(start()) {
			t.Errorf("%s: the second part starts at %v", name, last)
		}
	}
}

func TestRecordingCutAnywhereKeepsWholeRows(t *testing.T) {
	text := record(t, fixtureRecording(), 2, smi.Some(137))
	for n := range len(text) {
		whole := text[:strings.LastIndexByte(text[:n], '\n')+1]
		got := read(text[:n])
		if want := strings.Count(whole, "\n2025/"); len(got.samples) != want || (got.err != nil) != (want == 0) {
			t.Fatalf("cut at %d: %d samples, want %d; %v", n, len(got.samples), want, got.err)
		}
		if r := got.recording(); r.Exit.Known {
			t.Fatalf("cut at %d: exit status %d", n, r.Exit.Value)
		}
	}
}

func TestRecordingRefusals(t *testing.T) {
	text := record(t, fixtureRecording(), 1, smi.Some(0))
	for want, log := range map[string]string{
		"the job ended before the first":   record(t, fixtureRecording(), 0, smi.Some(1)),
		`the log is in format "2"`:         strings.Replace(text, "format: 1", "format: 2", 1),
		`"tomorrow" is not a UTC offset`:   strings.Replace(text, "+05:30", "tomorrow", 1),
		"this version of gpu reads format": "quite, other, columns\n# gpu-log-format: 3\n",
	} {
		if got := read(log).message(); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// disk counts writes, and takes only as much as it has room for.
type disk struct {
	bytes.Buffer
	room, writes int
}

func (d *disk) Write(p []byte) (int, error) {
	d.writes++
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func TestWriterGoesOnAfterAFullDisk(t *testing.T) {
	var d disk
	w := NewWriter(&d, fixtureRecording())
	for n, room := range []int{0, 1 << 20, 30, 1 << 20} {
		d.room = room
		if err := w.Write(fixtureTick(n)); (err == nil) != (room == 1<<20) {
			t.Fatalf("tick %d: %v", n, err)
		}
	}
	got := read(d.String())
	if d.writes != 4 || len(got.samples) != 4 || !strings.Contains(got.warnings, "skipped 1 line") {
		t.Errorf("%d writes gave %d samples and %q", d.writes, len(got.samples), got.warnings)
	}
}
