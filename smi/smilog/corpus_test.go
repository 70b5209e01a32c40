package smilog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

const shared = "../../../shared"

// corpusTable returns the rows of a table about real logs. Those may not be redistributed, and so
// lie outside the repository.
func corpusTable(t *testing.T, path string) []string {
	t.Helper()
	if _, err := os.Stat(shared); err != nil {
		t.Skip("no shared folder beside the repository")
	}
	table, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")[1:]
	if len(rows) == 0 {
		t.Fatalf("%s lists no log", path)
	}
	return rows
}

func TestCorpus(t *testing.T) {
	checkCorpus(t, shared+"/corpus")
	checkCorpus(t, shared+"/corpus/more")
}

func TestEveryRealJobIsReadWhole(t *testing.T) {
	for _, folder := range []string{shared + "/corpus/jobs/", shared + "/corpus/runs/"} {
		for _, row := range corpusTable(t, folder+"expected.tsv") {
			cells := strings.Split(row, "\t")
			text, err := os.ReadFile(folder + cells[0])
			if err != nil {
				t.Fatal(err)
			}
			got := read(string(text))
			if got.err != nil || strings.Contains(got.warnings, "skipped") {
				t.Errorf("%s: %v, %s", cells[0], got.err, got.warnings)
			}
			isCounted := strings.HasSuffix(folder, "jobs/") && cells[1] != ""
			if isCounted && fmt.Sprint(len(got.samples)) != cells[1] {
				t.Errorf("%s: %d samples, want %s", cells[0], len(got.samples), cells[1])
			}
		}
	}
}

func checkCorpus(t *testing.T, corpus string) {
	// These do not say what their columns are. The refusal must suggest no wrong name.
	headerless := map[string]string{
		"csv-noheader-units.csv":             "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,power.draw",
		"csv-noheader-nounits-na-gb10.csv":   "timestamp,temperature.gpu,power.draw,utilization.gpu,utilization.memory,skip,skip",
		"csv-noheader-nounits-truncated.csv": "timestamp,power.draw,clocks.sm,utilization.gpu,utilization.memory",
	}
	for _, line := range corpusTable(t, corpus+"/expected.tsv") {
		file, want, _ := strings.Cut(line, "\t")
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(corpus, file))
			if err != nil {
				t.Fatal(err)
			}
			got := read(string(text))
			if strings.Contains(file, "pmon") {
				if !strings.Contains(got.message(), "pmon") {
					t.Errorf("got %s, want a refusal that names pmon", got.message())
				}
				return
			}
			if fields, ok := headerless[filepath.Base(file)]; ok {
				checkSuggestion(t, got.message(), fields)
				got = read(string(text), strings.Split(fields, ",")...)
			}
			if got.err != nil {
				t.Fatal(got.message())
			}
			if figures := corpusFigures(got); figures != want {
				t.Errorf("got  %s\nwant %s", figures, want)
			}
			t.Log(got.warnings)
		})
	}
}

func checkSuggestion(t *testing.T, message, right string) {
	t.Helper()
	_, suggested, _ := strings.Cut(message, "--fields ")
	got, want := strings.Split(suggested, ","), strings.Split(right, ",")
	if len(got) != len(want) {
		t.Fatalf("no suggestion of %d columns in: %s", len(want), message)
	}
	for i, name := range got {
		if name != "skip" && name != want[i] {
			t.Errorf("column %d is %s, but %s was suggested", i+1, want[i], name)
		}
	}
}

func corpusFigures(r result) string {
	var memory, busiest, sum, sized, busy float64
	for i := range r.samples {
		if v, known := r.samples[i].Get(smi.MemoryUsed); known {
			memory, sized = max(memory, v), sized+1
		}
		if v, known := r.samples[i].Get(smi.Utilization); known {
			busiest, sum, busy = max(busiest, v), sum+v, busy+1
		}
	}
	figure := func(format string, v float64, known bool) string {
		if !known {
			return "\tNA"
		}
		return fmt.Sprintf("\t"+format, v)
	}
	first, last := r.samples[0].Time, r.samples[len(r.samples)-1].Time
	return fmt.Sprintf("%d\t%d", len(r.cards), len(r.samples)) + figure("%.0f", memory, sized > 0) +
		figure("%.3f", sum/busy, busy > 0) + figure("%.0f", busiest, busy > 0) + figure("%.3f", last.Sub(first).Seconds(), !first.IsZero())
}
