package commands

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

// wordView reports the latest word, and has a warning in place of a report for the word "bad".
type wordView struct{ word string }

func (v *wordView) Update(word string)      { v.word = word }
func (v *wordView) Press(screen.Key)        {}
func (v *wordView) Frame(int, int) []string { return nil }
func (v *wordView) Table(view.Style) string { return v.word }
func (v *wordView) CSV() string             { return "word\n" + v.word + "\n" }

func (v *wordView) Report() (printable, []string) {
	if v.word == "bad" {
		return nil, []string{"a bad word"}
	}
	return v, nil
}

func TestRefreshIntoAPipe(t *testing.T) {
	var stdout, stderr strings.Builder
	app := &App{stdout: &stdout, stderr: &stderr, format: formatCSV}
	broken := errors.New("the feed broke")
	words := func(_ context.Context, send func(string) bool) error {
		for word := range strings.FieldsSeq("bad bad one bad two") {
			send(word)
		}
		return broken
	}
	if err := refresh(t.Context(), app, words, &wordView{}); !errors.Is(err, broken) {
		t.Errorf("the error is %v", err)
	}
	if stdout.String() != "word\none\ntwo\n" {
		t.Errorf("want one header and a row for each report, got %q", &stdout)
	}
	if count := strings.Count(stderr.String(), "a bad word"); count != 2 {
		t.Errorf("a warning that held twice was given %d times", count)
	}
}
