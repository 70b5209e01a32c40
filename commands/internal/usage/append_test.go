package usage

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-toolbox/gpu/smi"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWriterGivesFormat1(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "usage.csv")
	var reader fileReader
	err := reader.read(strings.NewReader(fixture(t)), func(row Row) {
		if err := Append(path, []Row{row}); err != nil {
			t.Error(err)
		}
	})
	if got := readFile(t, path); err != nil || got != fixture(t) {
		t.Errorf("%v; wrote:\n%s", err, got)
	}
}

func TestOutsideTextAndLittleWork(t *testing.T) {
	row := Row{Time: minute(0), Host: "@a", User: "x\ny\x1b", Program: " -1+2", Utilization: smi.Some(0.01)}
	if got, want := string(Format([]Row{row})), "2026-03-02T10:00:00Z,'@a,0,,,,,x y?,,' -1+2,,0.1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAppendAfterAKilledWriter(t *testing.T) {
	rows := []Row{{Time: minute(0), Host: "a"}}
	for left, opening := range map[string]string{
		Header[:20]:          Header,
		Header + "2026-03-0": Header + "2026-03-0\n",
	} {
		path := filepath.Join(t.TempDir(), "usage.csv")
		if err := os.WriteFile(path, []byte(left), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := Append(path, rows); err != nil {
			t.Fatal(err)
		}
		if got, want := readFile(t, path), opening+string(Format(rows)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAppendLeavesOtherFilesAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(path, []byte("my notes\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := Append(path, []Row{{}}); err == nil || readFile(t, path) != "my notes\n" {
		t.Errorf("error %v, and the file holds %q", err, readFile(t, path))
	}
}

func TestWritersDoNotInterleave(t *testing.T) {
	const writers, cards = 16, 200
	path := filepath.Join(t.TempDir(), "usage.csv")
	var wait sync.WaitGroup
	for writer := range writers {
		wait.Go(func() {
			rows := make([]Row, cards)
			for gpu := range rows {
				rows[gpu] = Row{Time: minute(writer), Host: "a", GPU: gpu}
			}
			if err := Append(path, rows); err != nil {
				t.Error(err)
			}
		})
	}
	wait.Wait()
	var reader fileReader
	text := readFile(t, path)
	err := reader.read(strings.NewReader(text), func(row Row) {
		if row.GPU != (reader.rows-1)%cards {
			t.Fatalf("row %d is of GPU %d", reader.rows, row.GPU)
		}
	})
	if err != nil || reader.rows != writers*cards || strings.Count(text, Header) != 1 {
		t.Errorf("%v; read %d rows in whole samples, under %d headers", err, reader.rows, strings.Count(text, Header))
	}
}
