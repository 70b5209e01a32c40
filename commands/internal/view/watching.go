package view

import (
	"fmt"
	"time"
)

// Watching is the state of a screen that shows one report, which may be taller than it is.
type Watching struct {
	Stale        error // why the report is not current
	Paused, Help bool
	// Scroll is the first line on view, or the selected card. Drawing a frame brings it back into range.
	Scroll *int
}

func (d Document) title(s Style, command, source string, at time.Time) string {
	if d.Demo {
		source = "DEMO (simulated)"
	}
	title := s.paint(strong, command) + gutter + s.fit(source, hostWidth)
	if at.IsZero() {
		return title
	}
	return title + gutter + at.Format(time.TimeOnly)
}

// header is the title with the first list of keys that fits, and under it what is wrong.
func (w Watching) header(s Style, title string, warnings []string, keys ...string) []string {
	const mostWarnings = 2 // or eight cards' worth of the same one would fill the screen
	if w.Paused {
		title += gutter + s.paint(caution, "PAUSED")
	}
	lines := []string{spread(s, title, keys...)}
	if w.Stale != nil {
		lines = append(lines, s.paint(bad, s.fit("STALE: "+w.Stale.Error(), s.Width)))
	}
	shown, more := FirstFew(warnings, mostWarnings)
	for i, warning := range shown {
		if i == len(shown)-1 && more > 0 {
			warning = fmt.Sprintf("(and %d more) %s", more, warning)
		}
		lines = append(lines, s.paint(caution, s.fit("warning: "+warning, s.Width)))
	}
	return lines
}

// room is the number of lines that are left for the report.
func (w Watching) room(height int, warnings []string) int {
	return max(height-len(w.header(Style{}, "", warnings)), 1)
}

// frame has the part of a report that is on view.
func (w Watching) frame(s Style, height int, title string, warnings, body []string) []string {
	room := w.room(height, warnings)
	keys := "space pause  q quit"
	if len(body) > room {
		keys = s.glyph("↑↓", "j/k") + " scroll  " + keys
	}
	*w.Scroll = max(0, min(*w.Scroll, len(body)-room))
	shown, _ := FirstFew(body[*w.Scroll:], room)
	return append(w.header(s, title, warnings, keys, "q quit"), shown...)
}
