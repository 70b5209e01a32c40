package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// noteForm is how much is said under a card that waits or stands still.
type noteForm int

const (
	fullNotes   noteForm = iota // as gpu bound says it
	briefNotes                  // the cause and the line
	foldedNotes                 // and those only under the first of the cards that have them
)

// notes has the lines for each card, by position.
func (r Status) notes(s Style, form noteForm) [][]string {
	texts := make([]string, len(r.GPUs))
	sharing := map[string][]int{}
	for i, card := range r.GPUs {
		texts[i] = noteText(card, form == fullNotes)
		sharing[texts[i]] = append(sharing[texts[i]], card.Index)
	}
	notes := make([][]string, len(r.GPUs))
	for i, card := range r.GPUs {
		note := strings.ReplaceAll(texts[i], "×", s.glyph("×", "x"))
		switch cards := sharing[texts[i]]; {
		case form != foldedNotes || len(cards) == 1:
		case note == "" || cards[0] != card.Index:
			continue
		case card.Standstill == nil: // whose note names its ranks or cards
			note = words.Numbered("GPU", cards) + ": each " + note
		}
		mark := holderIndent + s.glyph("└ ", "- ")
		for _, line := range wrap(note, s.Width-width(mark)) {
			notes[i] = append(notes[i], mark+s.paint(standstillColor(card.Standstill), line))
			mark = pad("", width(mark))
		}
	}
	return notes
}

func noteText(card occupancy.Card, full bool) string {
	switch {
	case card.Standstill != nil:
		return standstillText(card.Standstill, card.Index, full)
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

// standstillText says where the processes of one card are. Those on no card go with the first group,
// which is the suspect if there is one.
func standstillText(s *watchdog.Standstill, gpu int, full bool) string {
	if len(s.Groups) == 0 {
		return s.Text
	}
	isHere := func(g where.Group) bool {
		return slices.ContainsFunc(g.Members, func(m where.Member) bool { return slices.Contains(m.GPUs, gpu) })
	}
	isNowhere := func(g where.Group) bool {
		return !slices.ContainsFunc(g.Members, func(m where.Member) bool { return len(m.GPUs) > 0 })
	}
	isFirst := isHere(s.Groups[0]) || isNowhere(s.Groups[0])
	if full && isFirst {
		return s.Text
	}
	isElsewhere := func(g where.Group) bool { return !isHere(g) && (!isFirst || !isNowhere(g)) }
	return where.Sentence(slices.DeleteFunc(slices.Clone(s.Groups), isElsewhere))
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
