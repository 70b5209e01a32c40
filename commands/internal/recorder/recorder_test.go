package recorder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// trial is a recording of the simulated machine.
type trial struct {
	Options
	mu       sync.Mutex
	warnings []string
}

func newTrial(name string) *trial {
	machine := demo.New()
	client := &smi.Client{Simulate: machine.NvidiaSMI}
	tr := &trial{Options: Options{Client: client, Host: machine, Name: name}}
	tr.Recording.Interval = 100 * time.Millisecond
	tr.Discover = func(ctx context.Context) (Discovery, error) {
		cards, err := client.Cards(ctx)
		return Discovery{Cards: cards}, err
	}
	tr.Warn = func(warning string) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		tr.warnings = append(tr.warnings, warning)
	}
	return tr
}

func (tr *trial) warned(text string) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.ContainsFunc(tr.warnings, func(warning string) bool { return strings.Contains(warning, text) })
}

// start records alone. The function that it returns ends the recording.
func (tr *trial) start(t *testing.T) func() Result {
	t.Helper()
	found, err := tr.Discover(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := New(tr.Options)
	if err := r.Open(found); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan Result)
	go func() {
		result, err := r.RunAlone(ctx, nil)
		if err != nil {
			t.Error(err)
		}
		ended <- result
	}()
	return func() Result {
		cancel()
		return <-ended
	}
}

func waitForRows(t *testing.T, path string) {
	t.Helper()
	rigtest.Eventually(t, func() bool {
		text, _ := os.ReadFile(path)
		return strings.Count(string(text), " MiB, ") > 50
	})
}

// readLog returns the parts of a log and how many samples it has.
func readLog(t *testing.T, path string) (parts []smilog.Recording, samples int) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader := smilog.NewReader(strings.NewReader(string(text)), smilog.Options{})
	for reader.Next() {
		samples++
	}
	if reader.Err() != nil {
		t.Fatal(reader.Err())
	}
	return reader.Parts(), samples
}

func wantWholeReport(t *testing.T, result Result) {
	t.Helper()
	if len(result.Loaded.Cards) != 8 || len(result.Loaded.Errors) > 0 {
		t.Errorf("the report has %d cards and the errors %v", len(result.Loaded.Cards), result.Loaded.Errors)
	}
}

func TestADeletedLogCostsOnlyTheFile(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	tr := newTrial(t.TempDir() + "/card{gpu}.log")
	third := strings.ReplaceAll(tr.Name, "{gpu}", "3")
	end := tr.start(t)
	if err := os.Remove(third); err != nil {
		t.Fatal(err)
	}
	rigtest.Eventually(t, func() bool { return tr.warned("card3.log was deleted") })
	result := end()
	wantWholeReport(t, result)
	if len(result.Files) != 7 || slices.Contains(result.Files, third) || len(result.Warnings) != 1 {
		t.Errorf("files %v, warnings %q", result.Files, result.Warnings)
	}
}

func TestATruncatedLogStaysReadable(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{0, 10} {
		tr := newTrial(t.TempDir() + "/x.log")
		end := tr.start(t)
		waitForRows(t, tr.Name)
		if err := os.Truncate(tr.Name, size); err != nil {
			t.Fatal(err)
		}
		rigtest.Eventually(t, func() bool { return tr.warned("truncated") })
		wantWholeReport(t, end())
		parts, samples := readLog(t, tr.Name)
		warning, _ := parts[0].Event(smilog.EventWarning)
		if samples < 8 || len(parts[0].Cards) != 8 || !strings.Contains(warning.Text, "truncated") {
			t.Errorf("cut to %d bytes: %d samples, %+v", size, samples, parts)
		}
	}
}

func TestWhatWasWarnedOfBeforeTheFirstSampleIsLogged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rigtest.WriteFile(t, dir+"/x.log", "taken", 0o644)
	tr := newTrial(dir + "/x.log")
	tr.IfTaken = AddSuffix
	end := tr.start(t)
	waitForRows(t, dir+"/x.1.log")
	end()
	parts, _ := readLog(t, dir+"/x.1.log")
	var kinds []smilog.EventKind
	for _, event := range parts[0].Events {
		kinds = append(kinds, event.Kind)
	}
	if want := []smilog.EventKind{smilog.EventWarning, smilog.EventStarted, smilog.EventEnded}; !slices.Equal(kinds, want) {
		t.Errorf("events %v, want %v", kinds, want)
	}
}

func TestATakenNameIsRefusedWithAHint(t *testing.T) {
	t.Parallel()
	tr := newTrial(t.TempDir() + "/x.log")
	rigtest.WriteFile(t, tr.Name, "taken", 0o644)
	err := New(tr.Options).Open(Discovery{})
	refusal, ok := errors.AsType[logError](err)
	if !ok || !errors.Is(err, fs.ErrExist) || !strings.Contains(refusal.Hint(), "--append") {
		t.Errorf("got %v", err)
	}
}
