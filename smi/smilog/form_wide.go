package smilog

import (
	"slices"
	"strconv"
	"strings"
)

// wideForm reads a script's file that has columns for each card: gpu0_util, gpu1_util.
func wideForm(h header) (*layout, error) {
	h = h.withUnits()
	columns := numberedColumns(h.cells)
	cards := cardNumbers(columns)
	if len(cards) == 0 || !h.hasRows() {
		return nil, nil
	}
	// Any other reading is the host's, or a sum over the cards.
	var unread []string
	for i, cell := range h.cells {
		words := wordsOf(cell)
		isShared := slices.Contains([]string{"timestamp", "date", "host"}, words.label())
		switch {
		case columns[i].card != nil:
		case isShared || len(cards) == 1 && words.isGPUReading():
			columns[i].name = cell
		case words.isGPUReading() && !words.has(saysTotal):
			unread = append(unread, notRead(cell, "it does not say which card it is of"))
		}
	}
	l, err := scriptForm(narrow(h, columns))
	if l != nil {
		l.remarks = append(l.remarks, unread...)
	}
	return l, err
}

// numberedColumns finds the columns whose number is a card's, or returns none.
//
// A number may also be a percentile, a window or a sensor. Numbers that start at 0 are cards. Others
// need two of three signs: they follow the word for the card, they come in order, and no column has
// the same reading without a number.
func numberedColumns(cells []string) []wideColumn {
	columns := make([]wideColumn, len(cells))
	needsGPU := !isAllAboutCards(cells)
	var followGPU, hasPlainTwin bool
	for i, cell := range cells {
		name, index, followsGPU := cutCardNumber(cell)
		words := wordsOf(name)
		isOfCard := words.reading() != "" || words.has(saysName|saysUUID)
		if !isOfCard || needsGPU && !words.has(saysGPU) || !followsGPU && index >= manyCards {
			continue
		}
		columns[i] = wideColumn{name: name, card: &wideCard{index: index}}
		followGPU = followGPU || followsGPU
		hasPlainTwin = hasPlainTwin || slices.ContainsFunc(cells, func(other string) bool {
			return wordsOf(other).isGPUReading() && wordsOf(other).reading() == words.reading()
		})
	}
	cards := cardNumbers(columns)
	areInOrder := len(cards) > 1 && cards[len(cards)-1]-cards[0] == len(cards)-1
	signs := count([]bool{followGPU, areInOrder, !hasPlainTwin}, func(holds bool) bool { return holds })
	if slices.Contains(cards, 0) || signs >= 2 {
		return columns
	}
	return nil
}

// isAllAboutCards reports a header such as time,util0,mem0,util1,mem1, which does without the word GPU.
func isAllAboutCards(cells []string) bool {
	hasUtilization := false
	for _, cell := range cells {
		name, _, _ := cutCardNumber(cell)
		words := wordsOf(name)
		if words.has(saysGPU) || words.reading() == "" && wordsOf(cell).label() == "" {
			return false
		}
		hasUtilization = hasUtilization || words.reading() == "utilization.gpu"
	}
	return hasUtilization
}

// cardNumbers returns each number once, in order.
func cardNumbers(columns []wideColumn) []int {
	var numbers []int
	for _, c := range columns {
		if c.card != nil {
			numbers = append(numbers, c.card.index)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// cutCardNumber turns gpu1_util into gpu#_util and 1. The name is "" if there is no such number. One
// that stands apart must follow the word for the card: "GPU 1 memory", but not "GPU memory 12 GB".
func cutCardNumber(cell string) (name string, index int, followsGPU bool) {
	start := strings.IndexAny(cell, "0123456789")
	if start <= 0 {
		return "", 0, false
	}
	before, digits := cell[:start], cell[start:start+leadingDigits(cell[start:])]
	words := splitWords(before)
	if len(words) == 0 || len(digits) > 2 {
		return "", 0, false
	}
	last := words[len(words)-1]
	followsGPU = wordsOf(last) == saysGPU || strings.HasSuffix(last, "gpu")
	if wordsOf(last) == 0 || strings.HasSuffix(before, " ") && !followsGPU { // core0 is no card
		return "", 0, false
	}
	index, _ = strconv.Atoi(digits)
	return before + "#" + cell[start+len(digits):], index, followsGPU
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
	if slices.ContainsFunc(table.cards, func(card wideCard) bool { return card.host != "" }) {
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
