package smilog

import (
	"iter"
	"slices"
	"strings"
)

// rowAsHeader lets the forms below look at a row, which is also the first of the lines that follow.
func rowAsHeader(row line, following iter.Seq[line]) header {
	separator := rowSeparator(row.text)
	withRow := func(yield func(line) bool) {
		if yield(row) {
			following(yield)
		}
	}
	return header{cells: filledCells(row.text, separator), separator: separator, following: withRow}
}

// fieldsForm reads a row as the columns that --fields names.
func fieldsForm(fields []string) form {
	return func(row header) (*layout, error) {
		if len(row.cells) != len(fields) || !slices.ContainsFunc(row.cells, looksLikeValue) {
			return nil, nil
		}
		return newLayout(fields, row.separator), nil
	}
}

// bestKnownForm reads timestamp, MiB, MiB, % as used and free memory, unless one of the two stands
// still above the other as that moves, which only a card's total does.
func bestKnownForm(row header) (*layout, error) {
	if !isBestKnown(row.cells) {
		return nil, nil
	}
	rows := row.rows(sampleLines)
	second, third := profileOf(cellsAt(rows, 1)), profileOf(cellsAt(rows, 2))
	names := []string{"timestamp", "memory.used", "memory.free", "utilization.gpu"}
	if isTotalOf(second, third) {
		return nil, refuseUnnamedColumns(rows, "its second column stands still, so it is not used memory")
	}
	if isTotalOf(third, second) {
		names[2] = "memory.total"
	}
	l := newLayout(names, row.separator)
	l.remarks = []string{"no header: read as " + strings.Join(names, ", ") + "; use --fields if the columns are others"}
	return l, nil
}

func isBestKnown(cells []string) bool {
	hasUnit := func(cell, want string) bool {
		_, unit, ok := number(cell)
		return ok && unit == want
	}
	if len(cells) != 4 || !hasUnit(cells[1], "MiB") || !hasUnit(cells[2], "MiB") {
		return false
	}
	return isStamp(cells[0]) && (hasUnit(cells[3], "%") || isBlank(cells[3]))
}

func isTotalOf(total, used profile) bool {
	const enoughRows, enoughMovement = 10, 256 // MiB
	standsStill := total.count >= enoughRows && total.min == total.max
	return standsStill && total.max >= used.max && used.max-used.min >= enoughMovement
}
