package logs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const oneRow = "timestamp, utilization.gpu [%]\n2026/01/05 10:00:00.000, 90 %\n"

func countRows(r *Reader) (rows int) {
	for r.Next() {
		rows++
	}
	return rows
}

// inFolder makes the files, and moves the test to their folder.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func namesOf(sources []Source) (names []string) {
	for _, source := range sources {
		names = append(names, filepath.ToSlash(source.Name))
	}
	return names
}

func TestAFileCountsOnceHoweverItIsReached(t *testing.T) {
	inFolder(t, map[string]string{"job/a.log": oneRow, "job/.hidden": oneRow, "job/page.html": "", "other/b.log": oneRow})
	for link, target := range map[string]string{"latest": "job", "job/again.log": "a.log", "job/loop": ".", "job/more": "../other"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	if err := os.Link("job/a.log", "hard.log"); err != nil {
		t.Skip(err)
	}
	got := namesOf(Find([]string{"job", "latest", "latest/a.log", "*/*.log", "hard.log"}, nil))
	if want := []string{"job/a.log", "job/more/b.log"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestArgumentsThatLeadNowhereAreErrors(t *testing.T) {
	inFolder(t, map[string]string{"a.log": oneRow, "empty/.keep": ""})
	loaded := Load(Find([]string{"absent", "no*.log", "empty", "a.log"}, nil), smilog.Options{}, countRows)
	if len(loaded.Errors) != 3 || !slices.Equal(loaded.Results, []int{1}) {
		t.Fatalf("%+v", loaded)
	}
	for i, want := range []string{"absent: ", "no*.log: no file matches", "empty: the folder has no files"} {
		if got := loaded.Errors[i].Error(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIndexAndRankFromTheName(t *testing.T) {
	none := smi.Optional[int]{}
	for name, want := range map[string][2]smi.Optional[int]{
		"gpu_0_rank_3.log":     {smi.Some(0), smi.Some(3)},
		"GPU1.csv":             {smi.Some(1), none},
		"gpu_memory_rank0.log": {none, smi.Some(0)},
		"gpu7/rank2/run.log":   {none, none},
		"gpu_20260101.log":     {none, none},
	} {
		card := Load([]Source{FromText(name, oneRow)}, smilog.Options{}, countRows).Cards[0]
		if card.Index != want[0] || card.Rank() != want[1] {
			t.Errorf("%s: index %v, rank %v", name, card.Index, card.Rank())
		}
	}
}

func TestAFileThatIsNoLogIsPassedOverOnlyInAFolder(t *testing.T) {
	inFolder(t, map[string]string{"job/a.log": oneRow, "job/notes.txt": "Step Temp\n0 300.2\n", "other/notes.txt": "hello\n"})
	for args, want := range map[string]struct{ warnings, errors int }{
		"job":               {1, 0},
		"job job/notes.txt": {0, 1},
		"other":             {0, 1},
	} {
		loaded := Load(Find(strings.Fields(args), nil), smilog.Options{}, countRows)
		if len(loaded.Warnings) != want.warnings || len(loaded.Errors) != want.errors {
			t.Errorf("%s: %+v", args, loaded.Notes)
		}
	}
}

func TestWhatRecordWarnedOfIsRepeated(t *testing.T) {
	var text strings.Builder
	w := smilog.NewWriter(&text, smilog.Recording{Demo: true, UTCOffset: time.Hour})
	sample := smi.Sample{Time: time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)}
	sample.Set(smi.Utilization, 90)
	warning := smilog.Event{Kind: smilog.EventWarning, Time: sample.Time, Text: "GPU 1 is lost"}
	if err := errors.Join(w.Write([]smi.Sample{sample}), w.Note(warning)); err != nil {
		t.Fatal(err)
	}
	loaded := Load([]Source{FromText("x.log", text.String())}, smilog.Options{}, countRows)
	if want := []string{"x.log: gpu record warned at 2026-01-05 11:00:00: GPU 1 is lost"}; !slices.Equal(loaded.Warnings, want) || !loaded.Demo {
		t.Errorf("%+v", loaded.Notes)
	}
}

func TestAnInstanceTakesNoNumberThatIsNotItsCards(t *testing.T) {
	log := FromText("dcgm.txt", "#Entity  FBUSD\nGPU 0    30\nGPU-I 0  20\nGPU-I 1  10\nGPU 1    5\n")
	got := card.Labels(Load([]Source{log}, smilog.Options{}, countRows).Cards)
	if want := "[GPU 0 GPU instance 0 GPU instance 1 GPU 1]"; fmt.Sprint(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
