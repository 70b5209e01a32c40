package view

import (
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

const (
	holderNameWidth = 17 // "(other namespace)"
	// leastCommand is the shortest piece of a command that still names its script.
	leastCommand = 16
)

// holdersRoom is the width that the holders ask for: two of them at 80 columns, and most of what
// a wider terminal adds. The bars shrink a little further for a crowded or a faulty card.
func (r Status) holdersRoom(s Style) int {
	const (
		narrowest = 14
		usualAt80 = 22
		stretch   = 6 // enough for "hardware slowdown  alice 65G"
	)
	usual := max(narrowest, usualAt80+(s.Width-80)*2/3)
	if s.Width < 80 {
		return usual
	}
	wanted := usual
	for _, card := range r.GPUs {
		wanted = max(wanted, width(strings.Join(holderParts(s, card, holderNameWidth), gutter)))
		if len(card.Faults) > 0 {
			wanted = max(wanted, faultsRoom(card))
		}
	}
	return min(wanted, usual+stretch)
}

// holderColor sets your own memory apart, and neighbours from each other.
func holderColor(holder occupancy.Holder, position int) text.Color {
	switch {
	case holder.IsSelf:
		return special
	case position%2 == 1:
		return text.FgBlue
	}
	return accent
}

// holders says who is on a card with how much, or else why nobody is named.
func (t cardTable) holders(card occupancy.Card, room int) string {
	s := t.style
	switch {
	case card.State == occupancy.Free:
		return s.paint(good, "free")
	case card.State == occupancy.Faulty && !isHeld(card):
		return ""
	case len(card.Holders) == 0 && card.Unreadable:
		return s.paint(caution, "cannot be read")
	case !isHeld(card) && card.Claim != nil:
		return s.paint(caution, s.fit("claimed by "+card.Claim.Name(), room))
	case !isHeld(card):
		return s.paint(caution, "in use")
	}
	parts := holderParts(s, card, holderNameWidth)
	if spare := room - width(strings.Join(parts, gutter)); spare > leastCommand*len(card.Holders) {
		t.addCommands(card.Holders, parts, spare)
		return strings.Join(parts, gutter)
	}
	return fitHolders(s, card, room)
}

// holderParts has a part for each holder, and one for memory that has none.
func holderParts(s Style, card occupancy.Card, nameWidth int) (parts []string) {
	for i, holder := range card.Holders {
		part := s.paint(holderColor(holder, i), s.fit(holder.Name, nameWidth))
		if holder.Memory.Known {
			part += " " + words.BriefSize(holder.Memory.Value)
		}
		if holder.IdleFor > 0 {
			part += " " + idleFor(s, holder.IdleFor)
		}
		parts = append(parts, part)
	}
	if card.Unexplained() {
		parts = append(parts, s.paint(caution, s.fit(unattributedLabel, nameWidth))+" "+words.BriefSize(card.Unattributed.Value))
	}
	return parts
}

// addCommands shares the spare width among the holders' commands.
func (t cardTable) addCommands(holders []occupancy.Holder, parts []string, spare int) {
	for i, holder := range holders {
		command := t.fitCommand(words.Command(holder.Command), spare/(len(holders)-i)-1)
		if command != "" {
			parts[i] += " " + t.style.paint(faint, command)
			spare -= 1 + width(command)
		}
	}
}

// fitHolders names the largest holders that fit, and counts the rest.
func fitHolders(s Style, card occupancy.Card, room int) string {
	const leastName = 3
	for nameWidth := holderNameWidth; nameWidth >= leastName; nameWidth-- {
		if line := fitParts(holderParts(s, card, nameWidth), gutter, room); width(line) <= room {
			return line
		}
	}
	parts := holderParts(s, card, holderNameWidth)
	if len(card.Holders) > 0 { // whose idle time leaves no room
		parts[0] = s.paint(holderColor(card.Holders[0], 0), s.fit(card.Holders[0].Name, room-len(" +99")))
	}
	return fitParts(parts, gutter, 0)
}
