package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi/internal/spelling"
)

// isCutOff judges a row that has no line end by the row before it.
func (l *layout) isCutOff(text, previous string) bool {
	cells, before := splitCells(text, l.separator), splitCells(cutPrefix(previous).text, l.separator)
	if previous == "" || len(cells) != len(before) {
		return l.cut != nil && len(cells) < len(before) // otherwise the decoder counts the cells
	}
	last, model := cells[len(cells)-1], before[len(before)-1]
	switch {
	case spelling.IsUnknown(last) || last == model:
		return false
	case last == "":
		return l.cards == nil // a wide row may have no value for its last card
	case last[0] == '[' || strings.HasPrefix(model, last) && !isDigit(last[len(last)-1]):
		return true
	case l.cards == nil && containsAny(l.names[len(l.names)-1], "timestamp", "uuid", "bus_id"):
		return len(last) < len(model)
	}
	return isCutNumber(last, model)
}

// isCutNumber reports whether a cell lacks the unit or the digits that the model has.
func isCutNumber(cell, model string) bool {
	value, unit, isNumber := number(cell)
	was, wasUnit, wasNumber := number(model)
	switch {
	case !isNumber || !wasNumber:
		return strings.HasPrefix(model, cell)
	case wasUnit != "":
		return len(unit) < len(wasUnit)
	case value == 0 || strings.ContainsAny(cell, ".,") || len(cell) >= leadingDigits(model):
		return false
	}
	return was > 100 || value <= 10 // 95 after 100 % is not the start of 950
}

// readGluedRow reads a row from behind text that had no line end: a progress bar, or half a row.
func (p *parser) readGluedRow(s *stream, whole string) bool {
	if s.layout == nil {
		s = &p.main // "epoch1: 40%" only looked like a label
	}
	if s.layout == nil || s.layout.isTable {
		return false
	}
	start := 0
	for _, barEnd := range [...]string{"/s]", "/it]"} {
		if at := strings.LastIndex(whole, barEnd); at >= 0 {
			start = max(start, at+len(barEnd))
		}
	}
	if slices.Index(s.layout.names, "timestamp") == 0 {
		start = max(start, lastTimestamp(whole))
	}
	if start == 0 || !p.takeRow(s, line{text: whole[start:]}) {
		return false
	}
	p.note(&p.notes.glued)
	return true
}

// lastTimestamp returns where the last of nvidia-smi's timestamps starts, or -1.
func lastTimestamp(text string) int {
	at := len(text) - 1
	for at >= 0 && !hasTimestamp(text[at:]) {
		at--
	}
	return at
}

// gluedHeader cuts what stands before a header on its line. A run that was killed in mid-row
// leaves no line end before the header of the next.
func gluedHeader(text string) (before, header string) {
	at := strings.LastIndex(text, "timestamp, ")
	if at <= 0 || text[0] == '"' || !isDigit(text[0]) && strings.Contains(text[:at], ",") {
		return "", text
	}
	return text[:at], text[at:]
}
