package smilog

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/lines"
)

func utf16Of(text string, bigEndian bool) string {
	var order binary.AppendByteOrder = binary.LittleEndian
	if bigEndian {
		order = binary.BigEndian
	}
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

// trickle gives its text in pieces of random size, as a pipe does.
type trickle struct {
	io.Reader
	rng *rand.Rand
}

func (t trickle) Read(p []byte) (int, error) {
	return t.Reader.Read(p[:min(len(p), 1+t.rng.IntN(300))])
}

func randomRecording(rng *rand.Rand) (Recording, []smi.Sample) {
	text := func() string {
		pieces := []string{"a", " ", ",", "%41", "\n", "\"", "é", "\x1b[0m", " name=", ";", ": "}
		return pieces[rng.IntN(len(pieces))] + pieces[rng.IntN(len(pieces))] + pieces[rng.IntN(len(pieces))]
	}
	r := Recording{
		Host: text(), Driver: text(), Job: text(), Program: text(), Rank: smi.Some(rng.IntN(9)), Exit: smi.Some(rng.IntN(256)),
		Interval: time.Duration(1+rng.IntN(5000)) * time.Millisecond, UTCOffset: time.Duration(rng.IntN(105)-48) * 15 * time.Minute,
		FollowsJob: rng.IntN(2) == 0, Demo: rng.IntN(2) == 0,
	}
	for i := range 1 + rng.IntN(4) {
		r.Cards = append(r.Cards, smi.Identity{Index: smi.Some(i * 2), UUID: fmt.Sprint("GPU-", i), BusID: text(), Name: text()})
	}
	samples := make([]smi.Sample, len(r.Cards)*(1+rng.IntN(20)))
	for i := range samples {
		s, card := &samples[i], r.Cards[i%len(r.Cards)]
		s.Time, s.Index, s.UUID = start().Add(time.Duration(rng.Int64N(1e11))*time.Millisecond), card.Index, card.UUID
		for _, f := range append(trailingFields(), smi.MemoryUsed, smi.MemoryFree, smi.Utilization) {
			switch {
			case rng.IntN(4) == 0:
			case f == smi.PowerLimit:
				s.Set(f, 700)
			case f >= smi.Engine && f.Unit() == "%":
				s.Set(f, float64(rng.IntN(10_001))/100)
			case f == smi.Power || f >= smi.Engine:
				s.Set(f, float64(rng.IntN(100_000))/100)
			default:
				s.Set(f, float64(rng.IntN(101)))
			}
		}
	}
	return r, samples
}

func TestWriteThenRead(t *testing.T) {
	for seed := range uint64(100) {
		want, samples := randomRecording(rand.New(rand.NewPCG(seed, 0)))
		var log strings.Builder
		w := NewWriter(&log, want)
		if err := w.Write(samples); err != nil {
			t.Fatal(err)
		}
		if err := w.End(want.Exit); err != nil {
			t.Fatal(err)
		}
		got := read(log.String())
		got.expect(t, result{samples: samples, of: got.of}.String(), "")
		if r := got.recording(); !reflect.DeepEqual(r, want) || !got.samples[0].Time.Equal(samples[0].Time) {
			t.Fatalf("seed %d: read %+v from %v, wrote %+v from %v", seed, r, got.samples[0].Time, want, samples[0].Time)
		}
	}
}

func TestEncodingChangesNothing(t *testing.T) {
	logs := map[string]string{
		"several blocks": bestKnownHeader + bestKnownRows(6000) + "1, 2, 3\n",
		"recorded":       record(t, fixtureRecording(), 3, smi.Some(0)),
	}
	for _, name := range formNames(t) {
		logs[name] = formFile(t, name)
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for name, text := range logs {
		want := read(text)
		for encoding, encoded := range map[string]string{
			"as it is":          text,
			"CRLF":              strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":                strings.ReplaceAll(text, "\n", "\r"),
			"BOM":               "\ufeff" + text,
			"UTF-16LE":          utf16Of("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), false),
			"UTF-16BE":          utf16Of("\ufeff"+text, true),
			"gzip":              gzipped(t, text),
			"gzip in two parts": gzipped(t, text[:len(text)/2]) + gzipped(t, text[len(text)/2:]),
		} {
			got := readAll(trickle{strings.NewReader(encoded), rng})
			if got.err != nil || !reflect.DeepEqual(got.samples, want.samples) || !reflect.DeepEqual(got.of, want.of) || got.warnings != want.warnings {
				t.Errorf("%s, %s: %d samples of %d, %v, %q", name, encoding, len(got.samples), len(want.samples), got.err, got.warnings)
			}
		}
	}
}

func TestBlockBoundaryChangesNothing(t *testing.T) {
	text := strings.ReplaceAll(formFile(t, "query.csv"), "\n", "\r\n")
	for before := len(bestKnownHeader) - 5; before < len(text); before++ {
		read(strings.Repeat("x", lines.BlockSize-before-1)+"\n"+text).expect(t, formSamples, "")
	}
}

func TestSplitLogGivesTheSameSamples(t *testing.T) {
	rows := strings.SplitAfter(bestKnownRows(30), "\n")
	want := read(bestKnownHeader + strings.Join(rows, "")).samples
	for at := 1; at < 30; at++ {
		head, tail := read(bestKnownHeader+strings.Join(rows[:at], "")), read(strings.Join(rows[at:], ""))
		if got := append(head.samples, tail.samples...); !reflect.DeepEqual(got, want) {
			t.Errorf("split at row %d: %d samples, %v, %v", at, len(got), head.err, tail.err)
		}
	}
}
