package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// cardTable has a line for each card: its readings, and then an ending that takes the rest of the width.
type cardTable struct {
	*grid
	cards      []occupancy.Card
	readings   []string // the grid's lines
	endingRoom int
	fitCommand func(command string, to int) string
}

// cardLayout is how much of each card is shown.
type cardLayout struct {
	nameWidth, barWidth int
	power, powerLimit   bool
}

// newCardTable uses the fullest layout that leaves the ending the room that it asks for.
func newCardTable(s Style, cards []occupancy.Card, wanted int) cardTable {
	var commands []string
	for _, card := range cards {
		for _, holder := range card.Holders {
			commands = append(commands, words.Command(holder.Command))
		}
	}
	t := cardTable{cards: cards, fitCommand: s.fitAmong(commands)}
	for _, layout := range []cardLayout{
		{nameWidth: 40, barWidth: 24, power: true, powerLimit: true},
		{nameWidth: 24, barWidth: 16, power: true, powerLimit: true},
		{nameWidth: 18, barWidth: 12, power: true},
		{nameWidth: 14, barWidth: 10, power: true},
		{nameWidth: 14, barWidth: 8, power: true},
		{nameWidth: 14, barWidth: 6, power: true},
		{nameWidth: 14, barWidth: 4, power: true},
		{nameWidth: 10, barWidth: 4, power: true},
		{nameWidth: 8, barWidth: 4, power: true},
		{nameWidth: 8, barWidth: 4},
	} {
		t.grid = readingsGrid(s, cards, layout)
		t.endingRoom = t.room()
		if t.endingRoom >= wanted {
			break
		}
	}
	t.readings = t.lines()
	return t
}

func readingsGrid(s Style, cards []occupancy.Card, layout cardLayout) *grid {
	indexWidth, memoryWidth := 0, 0
	for _, card := range cards {
		indexWidth = max(indexWidth, len(strconv.Itoa(card.Index)))
		memoryWidth = max(memoryWidth, len(memoryText(card)))
	}
	g := s.grid("GPU", "MEMORY GiB", ">UTIL", ">TEMP", ">POWER")
	for _, card := range cards {
		index := s.paint(cmp.Or(stateColor(card.State), strong), fmt.Sprintf("%*d", indexWidth, card.Index))
		g.add(
			index+gutter+s.model(cmp.Or(card.Name, unknown), layout.nameWidth),
			fmt.Sprintf("%s %*s", memoryBar(s, card, layout.barWidth), memoryWidth, memoryText(card)),
			utilizationText(s, card), temperatureText(s, card), powerText(card, layout.powerLimit),
		)
	}
	if !layout.power {
		return g.without(len(g.headings) - 1)
	}
	return g
}

func (t cardTable) heading(ending string) string {
	return pad(t.readings[0], t.style.Width-t.endingRoom) + t.style.paint(strong, t.style.fit(ending, t.endingRoom))
}

// line draws the card at a position. Its faults come before the ending, and are never cut short
// for the sake of a reading.
func (t cardTable) line(position int, ending func(card occupancy.Card, room int) string) string {
	s := t.style
	card := t.cards[position]
	line, room := t.readings[1+position], t.endingRoom
	if len(card.Faults) > 0 {
		for g := t.grid; len(g.headings) > 1 && room < faultsRoom(card); {
			g = g.without(len(g.headings) - 1)
			line, room = g.lines()[1+position], g.room()
		}
		line = pad(line, s.Width-room) + s.paint(bad, s.fit(faultsText(card.Faults), room))
		room = s.Width - width(line+gutter)
	}
	if room >= leastEnding {
		line = pad(line, s.Width-room) + ending(card, room)
	}
	return strings.TrimRight(line, " ")
}

// leastEnding is enough for "alice 65G".
const leastEnding = 9

// faultsRoom is the width of a card's faults and, after them, of its first holder.
func faultsRoom(card occupancy.Card) int {
	if len(card.Holders) == 0 {
		return len(faultsText(card.Faults))
	}
	return len(faultsText(card.Faults)+gutter) + leastEnding
}

func faultsText(faults []smi.Fault) string { return strings.Join(each(faults, faultName), ", ") }

func faultName(fault smi.Fault) string {
	if fault == smi.FaultECC {
		return "ECC errors"
	}
	return strings.ReplaceAll(string(fault), "_", " ")
}

func stateColor(state occupancy.State) text.Color {
	switch state {
	case occupancy.Free:
		return good
	case occupancy.Faulty:
		return bad
	case occupancy.Unknown:
		return caution
	default:
		return plain
	}
}

func memoryText(card occupancy.Card) string {
	if !card.Used.Known {
		return unknown
	}
	return words.BriefGibibytes(card.Used.Value) + "/" + written(card.Total, words.BriefGibibytes)
}

// memoryBar has a part for each holder, in the colour of the holder's name.
func memoryBar(s Style, card occupancy.Card, length int) string {
	if !card.Used.Known || card.Total.Value == 0 {
		return strings.Repeat(" ", length)
	}
	var (
		bar   string
		drawn int
		held  int64
	)
	extend := func(color text.Color, to int64) {
		end := int(math.Round(float64(length) * float64(min(to, card.Total.Value)) / float64(card.Total.Value)))
		if to > card.Allowance {
			end = max(end, 1) // a card that is held never looks empty
		}
		if end > drawn {
			bar += s.paint(color, strings.Repeat(s.glyph("■", "#"), end-drawn))
			drawn = end
		}
	}
	for i, holder := range card.Holders {
		held += holder.Memory.Value
		extend(holderColor(holder, i), held)
	}
	if card.Unexplained() {
		extend(caution, card.Used.Value)
	} else {
		extend(accent, card.Used.Value)
	}
	return bar + s.paint(faint, strings.Repeat(s.glyph("·", "."), length-drawn))
}

func utilizationText(s Style, card occupancy.Card) string {
	percent := number(card.Utilization, "%.0f%%")
	switch {
	case card.MIG && !card.Utilization.Known:
		return s.paint(faint, "MIG")
	case card.Utilization.Value > 0:
		return percent
	case card.Utilization.Known && len(card.Holders) > 0:
		return s.paint(caution, percent)
	}
	return s.paint(faint, percent)
}

func temperatureText(s Style, card occupancy.Card) string {
	degrees := number(card.Temperature, "%.0f"+s.glyph("°C", "C"))
	if slices.Contains(card.Faults, smi.FaultOverheating) {
		return s.paint(bad, degrees)
	}
	return degrees
}

func powerText(card occupancy.Card, withLimit bool) string {
	if withLimit && card.Power.Known && card.PowerLimit.Known {
		return fmt.Sprintf("%.0f/%.0f W", card.Power.Value, card.PowerLimit.Value)
	}
	return number(card.Power, "%.0f W")
}
