package smilog

import (
	"slices"
	"strconv"
	"strings"
)

// wideForm reads a script's file that has columns for each card: gpu0_util, gpu1_util.
func wideForm(h header) (*layout, error) {
	h = h.withUnits()
	columns := make([]wideColumn, len(h.cells))
	var cards []int
	for i, cell := range h.cells {
		name, index := cutCardNumber(cell)
		words := wordsOf(name)
		if words.has(saysGPU) && (words.reading() != "" || words.has(saysName|saysUUID)) {
			columns[i] = wideColumn{name: name, card: &wideCard{index: index}}
			cards = append(cards, index)
		}
	}
	if len(cards) == 0 || !h.hasRows() {
		return nil, nil
	}
	// Any other reading is the host's, or a sum over the cards.
	oneCard := slices.Min(cards) == slices.Max(cards)
	for i, cell := range h.cells {
		words := wordsOf(cell)
		isShared := slices.Contains([]string{"timestamp", "date", "host"}, words.label())
		if columns[i].card == nil && (isShared || oneCard && words.has(saysGPU) && words.reading() != "") {
			columns[i].name = cell
		}
	}
	return scriptForm(narrow(h, columns))
}

// cutCardNumber turns gpu1_util into gpu#_util and 1. The name is "" if there is no such number. One
// that stands apart must follow the word for the card: "GPU 1 memory", but not "GPU memory 12 GB".
func cutCardNumber(cell string) (name string, index int) {
	start := strings.IndexAny(cell, "0123456789")
	if start <= 0 {
		return "", 0
	}
	before, digits := cell[:start], cell[start:start+leadingDigits(cell[start:])]
	words := strings.Fields(before)
	if len(digits) > 2 || strings.HasSuffix(before, " ") && wordsOf(words[len(words)-1]) != saysGPU {
		return "", 0
	}
	index, _ = strconv.Atoi(digits)
	return before + "#" + cell[start+len(digits):], index
}

// wideCard is a card that has columns of its own.
type wideCard struct {
	host  string
	index int
}

// wideColumn says what a column of a wide file is called in the narrow one. One without a name is
// left out, and one without a card goes into the row of every card.
type wideColumn struct {
	name string
	card *wideCard
}

// narrow returns the header of a file that has a row for each card, and the means to reshape lines.
func narrow(h header, columns []wideColumn) header {
	table := wideTable{columns: columns, separator: h.separator, names: []string{"index"}}
	for _, c := range columns {
		if c.card != nil && !slices.Contains(table.cards, *c.card) {
			table.cards = append(table.cards, *c.card)
		}
		if c.name != "" && !slices.Contains(table.names, c.name) {
			table.names = append(table.names, c.name)
		}
	}
	if table.cards[0].host != "" {
		table.names = append(table.names, "host")
	}
	h.cells = table.names
	h.reshape = table.reshape
	return h
}

type wideTable struct {
	columns   []wideColumn
	separator byte
	cards     []wideCard
	names     []string // of the narrow columns
}

// reshape gives no row to a card whose cells are all empty or unknown.
func (t wideTable) reshape(text string) [][]string {
	cells := splitCells(text, t.separator)
	if !isRow(cells, len(t.columns)) {
		return nil
	}
	rows := [][]string{}
	for _, card := range t.cards {
		if row := t.rowOf(card, cells); row != nil {
			rows = append(rows, row)
		}
	}
	return rows
}

func (t wideTable) rowOf(card wideCard, cells []string) []string {
	row := make([]string, len(t.names))
	row[0] = strconv.Itoa(card.index)
	if card.host != "" {
		row[len(row)-1] = card.host
	}
	hasCell := false
	for i, c := range t.columns {
		if c.name == "" || isBlank(cells[i]) || c.card != nil && *c.card != card {
			continue
		}
		if at := slices.Index(t.names, c.name); row[at] == "" {
			row[at] = cells[i]
		}
		hasCell = hasCell || c.card != nil
	}
	if !hasCell {
		return nil
	}
	return row
}
