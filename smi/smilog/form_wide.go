package smilog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// wideForm reads a script's file that has columns for each card: gpu0_util, gpu1_util.
func wideForm(h header) (*layout, error) {
	h = h.withDate().withUnits()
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
			columns[i].title = cell
		default:
			unread = append(unread, cell)
		}
	}
	w := narrow(columns)
	t := newTranslation(w.titles, func() [][]string { return w.rows(h.rows(sampleLines)) })
	t.wide = true
	t.unread = unread
	l, err := t.layout(h.separator)
	if l != nil {
		w.widen(l)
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
		title, index, followsGPU := cutCardNumber(cell)
		words := wordsOf(title)
		isOfCard := words.reading() != "" || words.has(saysName|saysUUID)
		if !isOfCard || needsGPU && !words.has(saysGPU) || !followsGPU && index >= manyCards {
			continue
		}
		columns[i] = wideColumn{title: title, card: &smi.Identity{Index: smi.Some(index)}}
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
		title, _, _ := cutCardNumber(cell)
		words := wordsOf(title)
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
			numbers = append(numbers, c.card.Index.Value)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// cutCardNumber turns gpu1_util into gpu#_util and 1. The title is "" if there is no such number. One
// that stands apart must follow the word for the card: "GPU 1 memory", but not "GPU memory 12 GB".
func cutCardNumber(cell string) (title string, index int, followsGPU bool) {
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
