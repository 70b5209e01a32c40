package usage

import (
	"encoding/csv"
	"slices"
	"strings"
)

// layout is how one header arranges the columns. A spreadsheet may have changed their order, their
// letter case or the separator.
type layout struct {
	separator string
	positions [columnCount]int // -1 for a column that is not there
	width     int              // the number of cells up to the last column that is there
}

func columnNames() []string {
	return strings.Split(strings.TrimSpace(Header), ",")
}

// detectLayout returns false for a line that is not a usage log's header.
func detectLayout(line string) (layout, bool) {
	for _, separator := range []string{",", ";", "\t", "|"} {
		l := layout{separator: separator}
		names := l.split(strings.ToLower(line), nil)
		for c, name := range columnNames() {
			l.positions[c] = slices.Index(names, name)
			l.width = max(l.width, l.positions[c]+1)
		}
		// Either half of the header is enough, so that the error can name the columns that are missing.
		hasCardColumns := l.has(timeColumn) && l.has(cardUtilizationColumn)
		hasHolderColumns := l.has(gpuColumn) && l.has(userColumn) && l.has(memoryColumn)
		if hasCardColumns || hasHolderColumns {
			return l, true
		}
	}
	return layout{}, false
}

func (l *layout) has(c column) bool { return l.positions[c] >= 0 }

// missing names the columns without which the hours would be wrong.
func (l *layout) missing() (names []string) {
	for c, name := range columnNames() {
		optional := slices.Contains([]column{uuidColumn, uidColumn, programColumn}, column(c))
		if !optional && !l.has(column(c)) {
			names = append(names, name)
		}
	}
	return names
}

// split appends a line's cells to an empty list. Each line is read by itself, so that a row that
// was cut off inside quotes cannot swallow the rows after it.
func (l *layout) split(line string, cells []string) []string {
	if strings.Contains(line, `"`) {
		quoted := csv.NewReader(strings.NewReader(line))
		quoted.Comma = rune(l.separator[0])
		quoted.TrimLeadingSpace = l.separator != "\t"
		cells, _ = quoted.Read() // with an error there are too few cells, which the caller reports
	} else {
		cells = slices.AppendSeq(cells, strings.SplitSeq(line, l.separator))
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}
