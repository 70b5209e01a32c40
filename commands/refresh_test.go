package commands

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

type wordReport string

func (r wordReport) Frame(view.Style, int, view.Watching) []string { return []string{string(r)} }
func (r wordReport) Table(view.Style) string                       { return string(r) }
func (r wordReport) CSV() string                                   { return "word\n" + string(r) + "\n" }

func TestRefreshIntoAPipe(t *testing.T) {
	var stdout, stderr strings.Builder
	app := &App{stdout: &stdout, stderr: &stderr, format: formatCSV}
	broken := errors.New("the feed broke")
	bad := reading{err: errors.New("a bad word")}
	words := func(_ context.Context, send func(reading) bool) error {
		for _, r := range []reading{bad, bad, {report: wordReport("one"), stays: time.Hour}, bad, {report: wordReport("two")}} {
			send(r)
		}
		return broken
	}
	if err := app.refresh(t.Context(), words); !errors.Is(err, broken) {
		t.Errorf("the error is %v", err)
	}
	if stdout.String() != "word\none\ntwo\n" {
		t.Errorf("want one header and a row for each report, got %q", &stdout)
	}
	if count := strings.Count(stderr.String(), "a bad word"); count != 2 {
		t.Errorf("a warning that held twice was given %d times", count)
	}
}

func TestAPauseHoldsTheScreenAndAReplay(t *testing.T) {
	var s reportScreen
	s.Update(reading{report: wordReport("one")})
	s.Frame(80, 24)
	s.Press(screen.Pause)
	s.Update(reading{report: wordReport("two")})
	brief, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer stop()
	if frame := s.Frame(80, 24); frame[0] != "one" || s.hold(brief, 0) {
		t.Errorf("while paused it shows %q, or lets the replay go on", frame)
	}
	s.Press(screen.Pause)
	if frame := s.Frame(80, 24); frame[0] != "two" || !s.hold(t.Context(), 0) {
		t.Errorf("after the pause it shows %q, or holds the replay", frame)
	}
}
