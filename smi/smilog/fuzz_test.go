package smilog

import (
	"math"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/gpu-toolbox/gpu/smi"
)

func formNames(tb testing.TB) []string {
	tb.Helper()
	entries, err := os.ReadDir("../../testdata/forms")
	if err != nil {
		tb.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// checkPromises checks what callers rely on, whatever the input.
func checkPromises(t *testing.T, got result) {
	t.Helper()
	if got.err == nil && len(got.samples) == 0 {
		t.Error("neither samples nor an error")
	}
	if strings.ContainsFunc(got.warnings+got.message(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("control character in %q or %q", got.warnings, got.message())
	}
	met := 0
	for i := range got.samples {
		if got.of[i] > met {
			t.Fatalf("card %d comes before card %d", got.of[i], met)
		}
		met = max(met, got.of[i]+1)
		for f := range smi.Field(128) {
			if v, _ := got.samples[i].Get(f); v < 0 || math.IsNaN(v) || math.IsInf(v, 0) || v > 100 && f.Unit() == "%" && f < smi.HostMainCPU {
				t.Fatalf("%s is %g", f, v)
			}
		}
	}
	if met != len(got.cards) {
		t.Errorf("%d cards, %d with samples", len(got.cards), met)
	}
}

func FuzzReader(f *testing.F) {
	for _, name := range formNames(f) {
		f.Add(formFile(f, name))
	}
	f.Add(formFile(f, "../format1.log"))
	f.Add(gzipped(f, formFile(f, "query.csv")))
	f.Add(utf16Of("\ufeff"+formFile(f, "query.csv"), false))
	f.Fuzz(func(t *testing.T, text string) { checkPromises(t, read(text)) })
}

func FuzzHeader(f *testing.F) {
	f.Add("Time (s);GPU;gpu0MemUsedMB;load", "0,5;0;1.024;7")
	f.Add("# gpu pwr sm gi_id id=8", "0 70 98 - 5")
	f.Add("timestamp, pid, used_gpu_memory", "09:00:00, 1, 5 MiB")
	f.Fuzz(func(t *testing.T, header, row string) { checkPromises(t, read(header+"\n"+row+"\n"+row)) })
}

func FuzzFields(f *testing.F) {
	f.Add("date,timestamp,name,memory.used[GiB]", "01/02/2025, 09:00:00, T4, 1.5\n")
	f.Fuzz(func(t *testing.T, fields, text string) { checkPromises(t, read(text, strings.Split(fields, ",")...)) })
}

func FuzzTable(f *testing.F) {
	f.Add(" 0  Tesla T4  On | 00000000:10:00.0 Off | 0 ", " N/A 64C P0 70W / 70W | 5MiB / 100MiB | 98% Default ")
	f.Fuzz(func(t *testing.T, card, readings string) {
		checkPromises(t, read("| NVIDIA-SMI 550 |\n|"+card+"|\n|"+readings+"|\n"))
	})
}

func FuzzClock(f *testing.F) {
	f.Add("20250314", "09:00:01")
	f.Add("", "Fri 14 Mar 2025 12:00:01.5 AM +01:00")
	f.Add("01/02/25", "9:00")
	f.Add("", "45730.375011574")
	f.Fuzz(func(t *testing.T, date, text string) {
		parser := timeParser{unit: time.Second}
		if at, ok := parser.parseCells([]byte(date), []byte(text)); ok && (at.Year() < 1968 || at.Year() > 2201) {
			t.Errorf("read as %v", at)
		}
	})
}
