package view

import (
	"cmp"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// notes has the lines under each card that waits or stands still, by position. A full one is what gpu
// bound says, and a brief one the cause and the line. A standstill, or a brief note that several
// cards share, stands under the first of them.
func (r Status) notes(s Style, full bool) [][]string {
	texts := make([]string, len(r.GPUs))
	sharing := map[string][]int{}
	for i, card := range r.GPUs {
		texts[i] = noteText(card, full)
		sharing[texts[i]] = append(sharing[texts[i]], card.Index)
	}
	notes := make([][]string, len(r.GPUs))
	for i, note := range texts {
		cards, standstill := sharing[note], r.GPUs[i].Standstill
		switch {
		case note == "", len(cards) == 1, full && standstill == nil:
		case cards[0] != r.GPUs[i].Index:
			continue
		case standstill == nil: // whose note names its ranks or cards
			note = words.Numbered("GPU", cards) + ": each " + note
		}
		mark := holderIndent + s.glyph("└ ", "- ")
		for _, line := range wrap(s.symbols(note), s.Width-width(mark)) {
			notes[i] = append(notes[i], mark+s.paint(standstillColor(standstill), line))
			mark = pad("", width(mark))
		}
	}
	return notes
}

func noteText(card occupancy.Card, full bool) string {
	switch {
	case card.Standstill != nil:
		return card.Standstill.Text
	case card.Finding == nil:
		return ""
	case card.Verdict == verdict.Idle && (len(card.HotLines) == 0 || !where.IsOwn(card.HotLines.Hottest().Frame)):
		return "" // a notebook or a server that has nothing to do
	case full:
		return words.Sentences(card.Sentence, card.Advice)
	case card.Evidence == nil:
		return ""
	}
	note := "waits " + cmp.Or(map[hostcause.Cause]string{
		hostcause.Workers:       "for its workers",
		hostcause.MainThread:    "for its main thread",
		hostcause.CPUContention: "for a CPU core",
		hostcause.Storage:       "for storage",
		hostcause.Blocked:       "while its job sleeps",
	}[card.Cause], "for its host")
	if card.Evidence.Restarts {
		note += " (started again each epoch)"
	}
	joint := ", at "
	for _, line := range card.HotLines.Named(100 - card.Evidence.Waiting) {
		note += joint + line.String()
		joint = " and "
	}
	return note
}

// standstill takes the place of a verdict on both live screens.
func (s Style) standstill(still *watchdog.Standstill) string {
	word := "standstill"
	switch {
	case still.Hung && len(still.Groups) > 0:
		word = "hung"
	case still.Hung:
		word = "probably hung"
	}
	return s.paint(standstillColor(still), word)
}

func standstillColor(still *watchdog.Standstill) text.Color {
	if still != nil && still.Hung {
		return bad
	}
	return caution
}
