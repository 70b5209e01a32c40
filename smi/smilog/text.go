package smilog

import (
	"slices"
	"strconv"
	"strings"
)

const escape = 0x1b

// clean takes from a line what terminals, editors and spreadsheets add to it.
func clean(line []byte) string {
	text := string(line)
	if strings.ContainsFunc(text, func(r rune) bool { return r == escape || r > '~' }) {
		text = stripEscapes(text)
		for _, mark := range [...]string{"\ufeff", "\xff\xfe", "\xfe\xff"} {
			text = strings.TrimPrefix(text, mark)
		}
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\u00a0", " "), "\u202f", " ")
	}
	if strings.Trim(text, " \t,;\"") == "" {
		return ""
	}
	text = strings.Trim(text, " ")
	// A spreadsheet that took the whole row for one cell.
	if text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2 && strings.Contains(text, ", ") {
		return text[1 : len(text)-1]
	}
	return text
}

// stripEscapes removes a terminal's colour and cursor codes.
func stripEscapes(text string) string {
	var kept strings.Builder
	for {
		before, code, found := strings.Cut(text, "\x1b[")
		kept.WriteString(before)
		end := strings.IndexFunc(code, func(r rune) bool { return r >= '@' && r <= '~' })
		if !found || end < 0 {
			return kept.String()
		}
		text = code[end+1:]
	}
}

// separatorOf returns what parts the cells of a line. Semicolons and tabs go before commas, which
// beside them are decimal.
func separatorOf(text string) byte {
	inner := strings.TrimRight(text, "; \t")
	commas := strings.Count(inner, ",")
	for _, separator := range [...]byte{';', '\t'} {
		n := strings.Count(inner, string(separator)) - strings.Count(inner, ","+string(separator))
		if n > 0 && n+1 >= commas {
			return separator
		}
	}
	if bars := strings.Count(inner, "|"); bars > commas {
		return '|'
	}
	return ','
}

// splitCells cuts a line at the separator outside double quotes. A space stands for any white space.
func splitCells(text string, separator byte) []string {
	if separator == ' ' {
		return strings.Fields(text)
	}
	cells := make([]string, 0, strings.Count(text, string(separator))+1)
	start, quoted := 0, false
	for at := 0; at <= len(text); at++ {
		if at < len(text) && text[at] == '"' {
			quoted = !quoted
		} else if at == len(text) || text[at] == separator && !quoted {
			cells = append(cells, strings.Trim(text[start:at], " \t\""))
			start = at + 1
		}
	}
	return cells
}

// filledCells is splitCells without the empty cells at the end.
func filledCells(text string, separator byte) []string {
	cells := splitCells(text, separator)
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// rowSeparator is separatorOf for a row, whose cells may be parted by spaces alone.
func rowSeparator(text string) byte {
	if strings.ContainsAny(text, ",;\t|") || len(strings.Fields(text)) < 3 {
		return separatorOf(text)
	}
	return ' '
}

// looksLikeData tells a row that could not be read from a job's own output.
func looksLikeData(text string) bool {
	separator := rowSeparator(text)
	cells := filledCells(text, separator)
	values := 0
	for _, cell := range cells {
		if looksLikeValue(cell) {
			values++
		}
	}
	switch {
	case separator == ' ':
		return values == len(cells)
	case len(cells) == 1:
		return strings.HasSuffix(text, " MiB") && values == 1
	case values > 0 && hasTimestamp(cells[0]) && looksLikeValue(cells[0]):
		return true
	}
	return values*2 > len(cells) || values > 0 && containsAny(text+",", " MiB,", " %,") && !strings.ContainsAny(text, "=:")
}

// looksLikeValue accepts a number or a time with at most a short unit, and the driver's "unknown".
func looksLikeValue(cell string) bool {
	if cell == "" || !isDigit(cell[0]) {
		return isUnknown(cell)
	}
	letters := 0
	for _, b := range []byte(cell) {
		if isLetter(b) {
			letters++
		}
	}
	return letters <= len("MiB") && len(cell) <= len("2006-01-02T15:04:05.000000000+00:00")
}

func isUnknown(cell string) bool {
	return cell == "-" || cell == "N/A" || len(cell) > 2 && cell[0] == '[' && cell[1] >= 'A' && cell[1] <= 'Z' && cell[len(cell)-1] == ']'
}

// number reads a cell such as "12.5 W" or "12,5".
func number(cell string) (v float64, unit string, ok bool) {
	unit = strings.TrimLeft(cell, "0123456789.,")
	v, err := strconv.ParseFloat(strings.Replace(cell[:len(cell)-len(unit)], ",", ".", 1), 64)
	return v, strings.TrimSpace(unit), err == nil
}

// hasTimestamp reports whether text starts as nvidia-smi's timestamps do.
func hasTimestamp(text string) bool { return hasShape(text, "0000/00/00 00:") }

// lastTimestamp returns where the last of nvidia-smi's timestamps starts, or -1.
func lastTimestamp(text string) int {
	at := len(text) - 1
	for at >= 0 && !hasTimestamp(text[at:]) {
		at--
	}
	return at
}

// hasShape reports whether text starts with the shape, in which 0 stands for any digit.
func hasShape(text, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if text[i] != shape[i] && (shape[i] != '0' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

func leadingDigits[T string | []byte](text T) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }
