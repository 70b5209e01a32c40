package smilog

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func logOfSightings(t *testing.T, all []smi.Sightings) string {
	t.Helper()
	var log strings.Builder
	w := NewWriter(&log, fixtureRecording())
	for i, sightings := range all {
		tick := fixtureTick(i)[:1]
		tick[0].Sightings = sightings
		if err := w.Write(tick); err != nil {
			t.Fatal(err)
		}
	}
	return log.String()
}

func wantSightings(t *testing.T, name, log string, want []smi.Sightings) {
	t.Helper()
	reader := NewReader(strings.NewReader(log), Options{})
	for i := range want {
		if !reader.Next() {
			t.Fatalf("%s: no row %d: %v", name, i, reader.Err())
		}
		if got := reader.Sample().Sightings; !slices.Equal(got, want[i]) {
			t.Fatalf("%s: row %d has %v, want %v", name, i, got, want[i])
		}
	}
}

func TestSightingsSurviveTheLog(t *testing.T) {
	hot := smi.Spot{Role: smi.RoleWorker, Frame: smi.Frame{File: "/home/zoë/my data, v2/a=b.py", Line: 41, Function: "aug\nment"}, Call: "PIL.Image.resize"}
	all := []smi.Sightings{nil, {smi.Sight(smi.Spot{Role: smi.RoleRestart}, 1)}, nil}
	for line := range 2 * mostSpots { // so that the numbers start again
		all = append(all, smi.Sightings{smi.Sight(hot, 40), smi.Sight(smi.Spot{Role: smi.RoleMain, Frame: smi.Frame{File: "t.py", Line: line, Function: "f"}}, 2)})
	}
	log := logOfSightings(t, all)
	wantSightings(t, "as written", log, all)
	wantSightings(t, "padded, with CRLF", strings.ReplaceAll(log, "\n", ",,\r\n"), all)
	wantSightings(t, "with semicolons", strings.ReplaceAll(log, ", ", ";"), all)

	var later strings.Builder
	for line := range strings.Lines(log) {
		switch {
		case strings.HasPrefix(line, "timestamp"):
			line = strings.TrimSpace(line) + ", later\n"
		case line[0] != '#':
			line = strings.TrimSpace(line) + ", 1=7\n"
		}
		later.WriteString(line)
	}
	wantSightings(t, "with a later version's column", later.String(), all)
}

func TestARowWithASpotThatWasLostHasNoSightings(t *testing.T) {
	first, second := smi.Sight(smi.Spot{Role: smi.RoleMain}, 9), smi.Sight(smi.Spot{Role: smi.RoleWorker}, 1)
	log := logOfSightings(t, []smi.Sightings{{first, second}, {second}})
	wantSightings(t, "truncated", strings.Replace(log, "# spot: id=1 role=main\n", "", 1), []smi.Sightings{nil, {second}})
}
