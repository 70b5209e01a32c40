// Package view draws reports: as tables, charts, the live screen, HTML, CSV, JSON and metrics.
// It computes nothing that a report should hold, and treats all text from outside as text.
package view

import (
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/mattn/go-runewidth"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Style is what the output device can show.
type Style struct {
	Color   bool
	Unicode bool
	Width   int
}

// Only the terminal's own colours are used, and never white or black, so any background works.
const (
	plain   = text.Reset
	strong  = text.Bold
	faint   = text.Faint
	good    = text.FgGreen
	caution = text.FgYellow
	bad     = text.FgRed
	accent  = text.FgCyan
	special = text.FgMagenta
)

func (s Style) paint(c text.Color, str string) string {
	if !s.Color || c == plain || str == "" {
		return str
	}
	return c.EscapeSeq() + str + text.EscapeReset
}

func (s Style) glyph(fancy, ascii string) string {
	if s.Unicode {
		return fancy
	}
	return ascii
}

// cells measures as terminals draw. The default condition widens the chart glyphs in CJK locales.
func cells() *runewidth.Condition { return &runewidth.Condition{StrictEmojiNeutral: true} }

// useNarrowGlyphs has go-pretty measure in the same way.
var useNarrowGlyphs = sync.OnceFunc(func() { text.OverrideRuneWidthEastAsianWidth(false) })

func width(str string) int {
	if strings.IndexByte(str, '\x1b') >= 0 {
		str = text.StripEscape(str)
	}
	// Our own lines and bars are one cell each. Asking about them would make runewidth build its
	// table, which takes a millisecond of every run.
	return cells().StringWidth(strings.Map(func(r rune) rune {
		if r >= '─' && r <= '■' || r == '·' || r == '°' {
			return '#'
		}
		return r
	}, str))
}

func pad(str string, to int) string { return str + strings.Repeat(" ", max(0, to-width(str))) }

// fit cleans outside text and shortens it to a width.
func (s Style) fit(str string, to int) string {
	return cells().Truncate(words.Clean(str), max(to, 1), s.glyph("…", "~"))
}

// fitEnd keeps the end, which is where the names of a run's logs differ.
func (s Style) fitEnd(str string, to int) string {
	str = words.Clean(str)
	excess := width(str) - max(to, 1)
	if excess <= 0 {
		return str
	}
	return cells().TruncateLeft(str, excess+1, s.glyph("…", "~"))
}

// model is a card's name in a column.
func (s Style) model(name string, to int) string { return s.fit(card.Model(name, to), to) }

// origin names a card and the log that it came from, either of which may be empty.
func (s Style) origin(card, file string, to int) string {
	if card == "" || file == "" {
		return s.paint(faint, s.fit(card, to)+s.fitEnd(file, to))
	}
	card = s.fit(card, to-min(width(file)+len(gutter), to/2)) + gutter
	return s.paint(faint, card+s.fitEnd(file, to-width(card)))
}

// symbols puts our own signs in characters that the terminal has.
func (s Style) symbols(str string) string {
	if s.Unicode {
		return str
	}
	return strings.NewReplacer("×", "x", " ·", ",", "°", "").Replace(str)
}

// wrap breaks plain text into lines at spaces.
func wrap(str string, to int) []string {
	useNarrowGlyphs()
	str = strings.Join(strings.Fields(words.Clean(str)), " ")
	if str == "" {
		return nil
	}
	lines := strings.Split(text.WrapSoft(str, max(to, 1)), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// paragraph wraps text under a hanging label.
func (s Style) paragraph(label, str string) string {
	indent := width(label)
	lines := wrap(s.symbols(str), min(s.Width, 100)-indent)
	return label + strings.Join(lines, "\n"+strings.Repeat(" ", indent)) + "\n"
}

func (s Style) bar(c text.Color, share float64, to int) string {
	filled := int(math.Round(min(max(share, 0), 1) * float64(to)))
	return s.paint(c, strings.Repeat(s.glyph("█", "#"), filled)) + s.paint(faint, strings.Repeat(s.glyph("░", "."), to-filled))
}

const unknown = "-"

// written writes a value in one of the forms of [words], if it is known.
func written[T any](v smi.Optional[T], form func(T) string) string {
	if !v.Known {
		return unknown
	}
	return form(v.Value)
}

func size(bytes smi.Optional[int64]) string { return written(bytes, words.Size) }

func duration(seconds smi.Optional[float64]) string { return written(seconds, words.Duration) }

func number(v smi.Optional[float64], format string) string {
	if !v.Known {
		return unknown
	}
	return fmt.Sprintf(format, v.Value)
}
