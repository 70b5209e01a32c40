package view

import (
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
)

// Watching is the state of a screen that shows one report, which may be taller than it is.
type Watching struct {
	Stale  error // why the report is not current
	Paused bool
	// Scroll is the first line of the report on view. Drawing a frame brings it back into range.
	Scroll *int
}

func titleLine(s Style, command string, origin occupancy.Origin, demo bool) string {
	const hostWidth = 24
	source := s.fit(origin.Host, hostWidth)
	if demo {
		source = "DEMO (simulated)"
	}
	return s.paint(strong, command) + gutter + source + gutter + origin.Time.Format(time.TimeOnly)
}

// mostWarnings keeps eight cards' worth of the same warning from filling the screen.
const mostWarnings = 2

// room is the number of lines that are left for the report.
func (w Watching) room(height int, warnings []string) int {
	left := height - 1 - min(len(warnings), mostWarnings)
	if w.Stale != nil {
		left--
	}
	return max(left, 1)
}

func (w Watching) frame(s Style, height int, title string, warnings, body []string) []string {
	room := w.room(height, warnings)
	keys := "space pause  q quit"
	if len(body) > room {
		keys = s.glyph("↑↓", "j/k") + " scroll  " + keys
	}
	if w.Paused {
		title += gutter + s.paint(caution, "PAUSED")
	}
	lines := []string{spread(s, title, keys, "q quit")}
	if w.Stale != nil {
		lines = append(lines, s.paint(bad, s.fit("STALE: "+w.Stale.Error(), s.Width)))
	}
	for i, warning := range warnings[:min(len(warnings), mostWarnings)] {
		if i == mostWarnings-1 && len(warnings) > mostWarnings {
			warning = fmt.Sprintf("(and %d more) %s", len(warnings)-mostWarnings, warning)
		}
		lines = append(lines, s.paint(caution, s.fit("warning: "+warning, s.Width)))
	}
	*w.Scroll = max(0, min(*w.Scroll, len(body)-room))
	body = body[*w.Scroll:]
	return append(lines, body[:min(len(body), room)]...)
}
