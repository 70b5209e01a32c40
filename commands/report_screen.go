package commands

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/screen"
	"github.com/gpu-toolbox/gpu/commands/internal/view"
)

// framedReport is a report that can also fill a screen.
type framedReport interface {
	printable
	Frame(s view.Style, height int, w view.Watching) []string
}

// reading is a report with its warnings, or the reason that there is no current one.
type reading struct {
	report   framedReport
	warnings []string
	err      error
}

// reportScreen is the live view of `gpu status` and `gpu users`. It keeps the last good report,
// and says so when that is stale.
type reportScreen struct {
	style  view.Style
	latest reading
	shown  framedReport
	paused bool
	scroll int
}

func (s *reportScreen) Update(r reading) {
	s.latest = r
	if r.err == nil && !s.paused {
		s.shown = r.report
	}
}

func (s *reportScreen) Report() (printable, []string) {
	if s.latest.err != nil {
		return nil, append(slices.Clip(s.latest.warnings), s.latest.err.Error())
	}
	return s.latest.report, s.latest.warnings
}

func (s *reportScreen) Press(key screen.Key) {
	switch key {
	case screen.Previous:
		s.scroll--
	case screen.Next:
		s.scroll++
	case screen.Pause:
		s.paused = !s.paused
	default:
	}
}

func (s *reportScreen) Frame(width, height int) []string {
	if s.shown == nil {
		return nil
	}
	s.style.Width = width
	return s.shown.Frame(s.style, height, view.Watching{Stale: s.latest.err, Paused: s.paused, Scroll: &s.scroll})
}
