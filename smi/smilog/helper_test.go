package smilog

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// result is all that a reader gave.
type result struct {
	samples  []smi.Sample
	of       []int // the card of each sample
	cards    []Card
	warnings string
	err      error
	reader   *Reader
}

func readAll(src io.Reader, fields ...string) result {
	r := NewReader(src, Options{Fields: fields})
	got := result{reader: r}
	for r.Next() {
		got.samples, got.of = append(got.samples, *r.Sample()), append(got.of, r.Card())
	}
	got.cards, got.warnings, got.err = r.Cards(), strings.Join(r.Warnings(), "\n"), r.Err()
	return got
}

func read(text string, fields ...string) result { return readAll(strings.NewReader(text), fields...) }

// String gives a line for each sample: card, seconds since the first, and the known readings.
func (r result) String() string {
	var lines []string
	for i := range r.samples {
		s := &r.samples[i]
		line := fmt.Sprint("#", r.of[i])
		if !s.Time.IsZero() {
			line += fmt.Sprintf(" +%g", float64(s.Time.Sub(r.samples[0].Time).Milliseconds())/1000)
		}
		lines = append(lines, line+readings(s))
	}
	return strings.Join(lines, "\n")
}

func readings(s *smi.Sample) string {
	names := []string{"used", "free", "total", "util", "memutil", "power", "limit", "temp", "memtemp", "clock", "reasons", "job"}
	var text strings.Builder
	for f := range smi.Field(128) {
		if v, known := s.Get(f); known {
			name := f.String()
			if int(f) < len(names) {
				name = names[f]
			}
			fmt.Fprintf(&text, " %s=%.10g", name, v)
		}
	}
	return text.String()
}

// recording returns the last part, or none.
func (r result) recording() (last Recording) {
	for _, part := range r.reader.Parts() {
		last = part
	}
	return last
}

// message returns the error with its hint.
func (r result) message() string {
	var hinted interface{ Hint() string }
	if errors.As(r.err, &hinted) {
		return r.err.Error() + "\n" + hinted.Hint()
	}
	return fmt.Sprint(r.err)
}

// expect checks the samples, and that the warnings hold the given text, or are empty without one.
func (r result) expect(t *testing.T, samples, warning string) {
	t.Helper()
	if r.err != nil {
		t.Fatalf("refused: %s", r.message())
	}
	if got := r.String(); got != samples {
		t.Errorf("samples:\n%s\nwant:\n%s", got, samples)
	}
	if !strings.Contains(r.warnings, warning) || warning == "" && r.warnings != "" {
		t.Errorf("warnings: %q, want %q", r.warnings, warning)
	}
}

func start() time.Time { return time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC) }

func stamp(millis int) string {
	return start().Add(time.Duration(millis) * time.Millisecond).Format("2006/01/02 15:04:05.000")
}

const bestKnownHeader = "timestamp, memory.used [MiB], memory.free [MiB], utilization.gpu [%]\n"

func bestKnownRows(n int) string {
	var text strings.Builder
	for i := range n {
		used := 30000 + i*7919%20000
		fmt.Fprintf(&text, "%s, %d MiB, %d MiB, %d %%\n", stamp(i*5001), used, 81000-used, i*31%101)
	}
	return text.String()
}
