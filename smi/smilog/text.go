package smilog

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"

	"github.com/gpu-toolbox/gpu/smi/internal/spelling"
)

const escape = 0x1b

// clean takes from a line what terminals, editors and spreadsheets add to it.
func clean(line []byte) string {
	text := string(line)
	if strings.IndexByte(text, escape) >= 0 {
		text = pretty.StripEscape(text)
	}
	text = strings.TrimPrefix(text, "\ufeff") // where files were joined
	text = strings.ReplaceAll(text, "\u00a0", " ")
	text = strings.ReplaceAll(text, "\u202f", " ")
	if strings.Trim(text, " \t,;\"") == "" {
		return ""
	}
	text = strings.Trim(text, " ")
	// A spreadsheet may have taken the whole row for one cell.
	isOneCell := text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2
	if isOneCell && strings.Contains(text, ", ") {
		return text[1 : len(text)-1]
	}
	return text
}

// separatorOf returns what parts the cells of a line. Semicolons and tabs go before commas, which
// beside them are decimal.
func separatorOf(text string) byte {
	inner := strings.TrimRight(text, "; \t")
	commas := strings.Count(inner, ",")
	for _, separator := range [...]string{";", "\t"} {
		n := strings.Count(inner, separator) - strings.Count(inner, ","+separator)
		if n > 0 && n+1 >= commas {
			return separator[0]
		}
	}
	if strings.Count(inner, "|") > commas {
		return '|'
	}
	return ','
}

// rowSeparator is separatorOf for a row, whose cells may be parted by spaces alone.
func rowSeparator(text string) byte {
	if strings.ContainsAny(text, ",;\t|") || len(strings.Fields(text)) < 3 {
		return separatorOf(text)
	}
	return ' '
}

// splitCells cuts a line into trimmed cells. A space as the separator stands for any white space.
func splitCells(text string, separator byte) []string {
	if separator == ' ' {
		return strings.Fields(text)
	}
	cells := strings.Split(text, string(separator))
	if strings.Contains(text, `"`) {
		quoted := csv.NewReader(strings.NewReader(text))
		quoted.Comma = rune(separator)
		quoted.LazyQuotes = true
		quoted.TrimLeadingSpace = separator != '\t'
		if record, err := quoted.Read(); err == nil {
			cells = record
		}
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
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

// isComment is also true of dmon's two header lines.
func isComment(text string) bool { return text[0] == '#' && !strings.HasPrefix(text, "#N/A") }

// looksLikeData tells a row that could not be read from a job's own output.
func looksLikeData(text string) bool {
	if isComment(text) {
		return false
	}
	separator := rowSeparator(text)
	cells := filledCells(text, separator)
	values := count(cells, looksLikeValue)
	switch {
	case values == 0:
		return false
	case separator == ' ':
		return values == len(cells)
	case len(cells) == 1:
		return strings.HasSuffix(text, " MiB")
	case hasTimestamp(cells[0]) && looksLikeValue(cells[0]):
		return true
	}
	hasUnits := containsAny(text+",", " MiB,", " %,") && !strings.ContainsAny(text, "=:")
	return 2*values > len(cells) || hasUnits
}

// looksLikeValue accepts a number or a time with at most a short unit, and a word for "unknown".
func looksLikeValue(cell string) bool {
	if leadingDigits(strings.TrimPrefix(cell, "-")) == 0 {
		return spelling.IsUnknown(cell)
	}
	return count([]byte(cell), isLetter) <= len("MiB") && len(cell) <= len("2006-01-02T15:04:05.000000000+00:00")
}

// number reads a cell such as "12.5 W" or "12,5".
func number(cell string) (value float64, unit string, ok bool) {
	unit = strings.TrimLeft(cell, "0123456789.,")
	digits := strings.Replace(cell[:len(cell)-len(unit)], ",", ".", 1)
	value, err := strconv.ParseFloat(digits, 64)
	return value, strings.TrimSpace(unit), err == nil
}

// hasTimestamp reports whether text starts as nvidia-smi's timestamps do.
func hasTimestamp(text string) bool { return hasShape(text, "0000/00/00 00:") }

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

// quote makes text from a log safe and short enough for a message.
func quote(text string) string {
	const most = 100
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return fmt.Sprintf("%q", text)
}

func leadingDigits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }
