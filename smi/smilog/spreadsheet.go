package smilog

import "strings"

// plainRow joins cells as nvidia-smi does, and undoes what a spreadsheet did to their numbers.
func (l *layout) plainRow(cells []string) []byte {
	var row []byte
	for i, cell := range cells {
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

// plainCell returns the cell without any comma.
func (l *layout) plainCell(cell, name string) string {
	switch {
	case name == "timestamp" || name == "date" || name == "time":
		return plainTime(cell)
	case leadingDigits(cell) > 0 && !containsAny(name, "name", "host"):
		unit := strings.TrimLeft(cell, "0123456789.,' ")
		digits := cell[:len(cell)-len(unit)]
		cell = l.plainNumber(digits, name, unit) + unit
	}
	return strings.ReplaceAll(cell, ",", " ")
}

// plainTime drops the comma after a date, and makes a decimal comma a point.
func plainTime(cell string) string {
	cell = strings.ReplaceAll(cell, ", ", " ")
	return strings.ReplaceAll(cell, ",", ".")
}

// plainNumber undoes decimal commas and the grouping of digits.
func (l *layout) plainNumber(digits, name, unit string) string {
	digits = without(digits, " '")
	mark := strings.LastIndexAny(digits, ".,")
	if mark < 0 {
		return digits
	}
	whole, last := without(digits[:mark], ".,"), digits[mark+1:]
	switch {
	case l.groupsDigits(digits, mark, name, unit):
		return whole + last
	case strings.IndexByte(digits, digits[mark]) == mark:
		return whole + "." + last
	}
	return digits
}

// groupsDigits decides whether 25,073 or 25.073 is in thousands. nvidia-smi's MiB and MHz are whole
// numbers. In a script's own columns, the mark that is not the file's decimal one groups.
func (l *layout) groupsDigits(digits string, mark int, name, unit string) bool {
	first := leadingDigits(digits)
	if len(digits)-mark != len(",000") || first > 3 || digits[0] == '0' {
		return false
	}
	if first < mark {
		return digits[first] == digits[mark]
	}
	isWhole := strings.HasPrefix(name, "memory.") || strings.HasPrefix(name, "clocks.") || name == "fb" || name == "pclk"
	if !isWhole || containsAny(strings.ToLower(name+unit), "gib", "gb") {
		return false
	}
	decimalMark := byte('.')
	if l.separator == ';' {
		decimalMark = ','
	}
	return l.own || digits[mark] != decimalMark
}

func without(text, chars string) string {
	for _, char := range chars {
		text = strings.ReplaceAll(text, string(char), "")
	}
	return text
}
