package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// layout is the columns of some rows, and how they are written.
type layout struct {
	names     []string // as nvidia-smi has them, in lower case; empty for a column that is not read
	separator byte
	decoder   *smi.Decoder
	fresh     smi.Decoder // the decoder before it has learnt anything from rows
	header    string      // the line that gave the names, if any
	remarks   []string
	extra     []string // gpu record's columns beyond the fixed ones

	own        bool // the header is nvidia-smi's
	dmon       bool
	table      bool
	millis     bool // elapsed time is in milliseconds
	identifies bool

	met   bool      // the reader has seen a sample of it
	split *splitter // for rows that do not name their card
}

func newLayout(names []string, separator byte) *layout {
	l := &layout{separator: separator}
	for _, name := range names {
		l.names = append(l.names, strings.ToLower(strings.TrimSpace(name)))
	}
	l.setDecoder(smi.NewDecoder(l.names))
	return l
}

func (l *layout) setDecoder(d *smi.Decoder) {
	l.decoder, l.fresh, l.identifies = d, *d, d.Identifies()
}

// hasReading reports whether the decoder reads anything that changes while a job runs.
func hasReading(d *smi.Decoder) bool {
	for f := smi.MemoryUsed; f <= smi.JobMemory; f++ {
		if f != smi.MemoryTotal && f != smi.PowerLimit && d.Has(f) {
			return true
		}
	}
	for id := range 128 {
		if f, assigned := smi.Counter(id); assigned && d.Has(f) {
			return true
		}
	}
	return false
}

// plain rewrites a row as nvidia-smi would have written it: with commas, without quotes.
func (l *layout) plain(text string) []byte {
	if l.separator == ',' && !strings.Contains(text, `"`) {
		return []byte(text)
	}
	row := make([]byte, 0, len(text))
	for i, cell := range splitCells(text, l.separator) {
		if i > 0 {
			row = append(row, ',')
		}
		if i < len(l.names) {
			cell = l.plainCell(cell, l.names[i])
		}
		row = append(row, cell...)
	}
	return row
}

// plainCell undoes decimal commas and the grouping of digits.
func (l *layout) plainCell(cell, name string) string {
	unit := strings.TrimLeft(cell, "0123456789.,' ")
	digits := strings.TrimSpace(cell[:len(cell)-len(unit)])
	switch {
	case digits == "" || strings.Contains(name, "name"):
		return strings.ReplaceAll(cell, ",", " ")
	case name == "timestamp" || name == "date" || name == "time":
		return strings.ReplaceAll(strings.ReplaceAll(cell, ", ", " "), ",", ".")
	}
	digits = strings.ReplaceAll(strings.ReplaceAll(digits, " ", ""), "'", "")
	if mark := strings.LastIndexAny(digits, ".,"); mark >= 0 {
		whole := strings.ReplaceAll(strings.ReplaceAll(digits[:mark], ",", ""), ".", "")
		if l.groupsDigits(digits, mark, name, unit) {
			digits = whole + digits[mark+1:]
		} else if strings.IndexByte(digits, digits[mark]) == mark {
			digits = whole + "." + digits[mark+1:]
		}
	}
	return strings.ReplaceAll(digits+unit, ",", " ")
}

// groupsDigits decides whether 25,073 or 25.073 is in thousands. nvidia-smi's MiB and MHz are whole
// numbers; in a script's own columns, the mark that is not the file's decimal one groups.
func (l *layout) groupsDigits(digits string, mark int, name, unit string) bool {
	if len(digits)-mark != len(",000") || leadingDigits(digits) > 3 || digits[0] == '0' {
		return false
	}
	if first := leadingDigits(digits); first < mark {
		return digits[first] == digits[mark]
	}
	whole := strings.HasPrefix(name, "memory.") || strings.HasPrefix(name, "clocks.") || name == "fb" || name == "pclk"
	if !whole || containsAny(strings.ToLower(name+unit), "gib", "gb") {
		return false
	}
	return l.own || (digits[mark] == ',') != (l.separator == ';')
}

// cutShort judges a row that has all its cells but no line end, by the row before it.
func (l *layout) cutShort(text, previous string) bool {
	cells, before := splitCells(text, l.separator), splitCells(previous, l.separator)
	if len(cells) != len(before) || len(cells) < len(l.names) {
		return false
	}
	last, model := cells[len(cells)-1], before[len(before)-1]
	if isUnknown(last) || last == model {
		return false
	}
	if last == "" || last[0] == '[' || strings.HasPrefix(model, last) && !isDigit(last[len(last)-1]) {
		return true
	}
	if name := l.names[len(l.names)-1]; name == "timestamp" || containsAny(name, "uuid", "bus_id") {
		return len(last) < len(model)
	}
	v, unit, isNumber := number(last)
	was, wasUnit, wasNumber := number(model)
	switch {
	case !isNumber || !wasNumber:
		return strings.HasPrefix(model, last)
	case wasUnit != "":
		return len(unit) < len(wasUnit)
	case v == 0 || strings.ContainsAny(last, ".,") || len(last) >= leadingDigits(model):
		return false
	}
	return was > 100 || v <= 10 // 95 after 100 % is not the start of 950
}

// column returns the cells of the rows at position i, without those that say "unknown".
func column(rows [][]string, i int) []string {
	var cells []string
	for _, row := range rows {
		if i < len(row) {
			cells = append(cells, row[i])
		}
	}
	return slices.DeleteFunc(cells, func(cell string) bool { return cell == "" || isUnknown(cell) })
}
