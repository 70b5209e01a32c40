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
	"github.com/gpu-toolbox/gpu/smi"
)

// cardTable lays out a line for each card: its readings in columns, and then an ending that takes
// the rest of the width. A grid cannot do this, since a card's faults may run over its readings.
type cardTable struct {
	style   Style
	cards   []occupancy.Card
	columns []cardColumn
}

type cardColumn struct {
	heading    string
	cells      []string
	width      int
	alignRight bool
}

// cardLayout is how much of each card is shown.
type cardLayout struct {
	nameWidth, barWidth int
	power, powerLimit   bool
}

// newCardTable uses the fullest layout that leaves the ending the room that it asks for.
func newCardTable(s Style, cards []occupancy.Card, wanted int) cardTable {
	t := cardTable{style: s, cards: cards}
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
		t.columns = t.makeColumns(layout)
		if t.room() >= wanted {
			break
		}
	}
	return t
}

func (t cardTable) makeColumns(layout cardLayout) []cardColumn {
	s := t.style
	column := func(heading string, alignRight bool, cell func(occupancy.Card) string) cardColumn {
		c := cardColumn{heading: heading, width: len(heading), alignRight: alignRight}
		for _, card := range t.cards {
			content := cell(card)
			c.cells = append(c.cells, content)
			c.width = max(c.width, width(content))
		}
		return c
	}
	indexWidth, memoryWidth := 0, 0
	for _, card := range t.cards {
		indexWidth = max(indexWidth, len(strconv.Itoa(card.Index)))
		memoryWidth = max(memoryWidth, len(memoryText(card)))
	}
	columns := []cardColumn{
		column("GPU", false, func(card occupancy.Card) string {
			index := s.paint(cmp.Or(stateColor(card.State), strong), fmt.Sprintf("%*d", indexWidth, card.Index))
			return index + gutter + s.fit(cardName(card, layout.nameWidth), layout.nameWidth)
		}),
		column("MEMORY GiB", false, func(card occupancy.Card) string {
			return fmt.Sprintf("%s %*s", memoryBar(s, card, layout.barWidth), memoryWidth, memoryText(card))
		}),
		column("UTIL", true, func(card occupancy.Card) string { return utilizationText(s, card) }),
		column("TEMP", true, func(card occupancy.Card) string { return temperatureText(s, card) }),
	}
	if layout.power {
		columns = append(columns, column("POWER", true, func(card occupancy.Card) string { return powerText(card, layout.powerLimit) }))
	}
	return columns
}

func (c cardColumn) align(cell string) string {
	if c.alignRight {
		return strings.Repeat(" ", c.width-width(cell)) + cell + gutter
	}
	return pad(cell, c.width) + gutter
}

// room is the width that is left for the ending.
func (t cardTable) room() int {
	left := t.style.Width
	for _, c := range t.columns {
		left -= c.width + len(gutter)
	}
	return left
}

func (t cardTable) heading(ending string) string {
	var line string
	for _, c := range t.columns {
		line += c.align(c.heading)
	}
	return t.style.paint(faint, line+t.style.fit(ending, t.room()))
}

// line draws the card at a position. Its faults come before the ending, and are never cut short
// for the sake of a reading.
func (t cardTable) line(position int, ending func(room int) string) string {
	s := t.style
	card := t.cards[position]
	var cells []string
	for _, c := range t.columns {
		cells = append(cells, c.align(c.cells[position]))
	}
	if len(card.Faults) > 0 {
		faults := faultsText(card.Faults)
		for len(cells) > 1 && width(strings.Join(cells, ""))+faultsRoom(card) > s.Width {
			cells = cells[:len(cells)-1]
		}
		room := s.Width - width(strings.Join(cells, ""))
		cells = append(cells, s.paint(bad, s.fit(faults, room))+gutter)
	}
	line := strings.Join(cells, "")
	if room := s.Width - width(line); room >= leastEnding {
		line += ending(room)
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

func faultsText(faults []smi.Fault) string {
	var names []string
	for _, fault := range faults {
		names = append(names, faultName(fault))
	}
	return strings.Join(names, ", ")
}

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

// cardName drops the maker, and then whole words from the end, before a word has to be cut.
func cardName(card occupancy.Card, room int) string {
	parts := slices.DeleteFunc(strings.Fields(card.Name), func(word string) bool {
		return word == "NVIDIA" || word == "GeForce" || word == "Tesla"
	})
	// The model's number must stay: "RTX PRO 6000" is no "RTX PRO".
	model := slices.IndexFunc(parts, func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	for model >= 0 && len(parts) > model+2 && width(strings.Join(parts, " ")) > room {
		parts = parts[:len(parts)-1]
	}
	return cmp.Or(strings.Join(parts, " "), unknown)
}

func memoryText(card occupancy.Card) string {
	if !card.Used.Known {
		return unknown
	}
	return gibibytes(card.Used) + "/" + gibibytes(card.Total)
}

// gibibytes has a decimal only where a whole number would say too little.
func gibibytes(bytes smi.Optional[int64]) string {
	if !bytes.Known {
		return unknown
	}
	value := float64(bytes.Value) / (1 << 30)
	if value >= 9.95 {
		return fmt.Sprintf("%.0f", value)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0")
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
