package smilog

import (
	"bytes"
	"fmt"
	"slices"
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

// cutCells appends the cells of a line, trimmed and without their quotes. A space as the separator
// stands for any white space.
func cutCells(cells [][]byte, text []byte, separator byte) [][]byte {
	if separator == ' ' {
		return cutWords(cells, text)
	}
	hasQuotes := bytes.IndexByte(text, '"') >= 0
	for {
		end := bytes.IndexByte(text, separator)
		if hasQuotes {
			end = indexOutsideQuotes(text, separator)
		}
		cell := text
		if end >= 0 {
			cell = text[:end]
		}
		if len(cell) > 0 && (cell[0] <= '"' || cell[len(cell)-1] <= ' ') {
			cell = bytes.Trim(cell, "\" \t")
		}
		cells = append(cells, cell)
		if end < 0 {
			return cells
		}
		text = text[end+1:]
	}
}

// indexOutsideQuotes takes quotes for such only in a cell that starts with one.
func indexOutsideQuotes(text []byte, separator byte) int {
	isQuoted, isOpen := bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte{'"'}), false
	for at, b := range text {
		if b == '"' && isQuoted {
			isOpen = !isOpen
		} else if b == separator && !isOpen {
			return at
		}
	}
	return -1
}

// cutWords leaves a unit with its number.
func cutWords(cells [][]byte, text []byte) [][]byte {
	start := 0 // of the last cell
	for at := skipSpaces(text, 0); at < len(text); {
		end := wordEnd(text, at)
		switch word := string(text[at:end]); {
		case len(cells) > 0 && (word == "%" || word == "MiB" || word == "W" || word == "MHz"):
			cells[len(cells)-1] = text[start:end]
		default:
			start = at
			cells = append(cells, text[start:end])
		}
		at = skipSpaces(text, end)
	}
	return cells
}

func skipSpaces[Text string | []byte](text Text, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t') {
		at++
	}
	return at
}

func wordEnd(text []byte, at int) int {
	for at < len(text) && text[at] != ' ' && text[at] != '\t' {
		at++
	}
	return at
}

// splitCells is cutCells for the few lines that detection looks at.
func splitCells(text string, separator byte) []string {
	var cells []string
	for _, cell := range cutCells(nil, []byte(text), separator) {
		cells = append(cells, string(cell))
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

func isBlank(cell string) bool { return cell == "" || spelling.IsUnknown(cell) }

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
	case len(cells) == 1:
		return strings.HasSuffix(text, " MiB")
	case separator == ' ':
		return values == len(cells)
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
	n, ok := spelling.ParseNumber([]byte(cell))
	return n.Value, string(n.Unit), ok
}

// hasTimestamp reports whether text starts as nvidia-smi's timestamps do.
func hasTimestamp(text string) bool { return startsLike(text, "0000/00/00 00:") }

// startsLike reports whether text starts with the model, in which 0 stands for any digit.
func startsLike(text, model string) bool {
	if len(text) < len(model) {
		return false
	}
	for i := range len(model) {
		if text[i] != model[i] && (model[i] != '0' || !isDigit(text[i])) {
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

// quoteSome quotes the first few texts.
func quoteSome(texts []string, most int) string {
	var quoted []string
	for _, text := range texts[:min(len(texts), most)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, " ")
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

// mode returns the most common value, the largest of those equally common, and its count.
func mode(values []int) (value, times int) {
	counts := map[int]int{}
	for _, v := range values {
		counts[v]++
		if counts[v] > times || counts[v] == times && v > value {
			value = v
			times = counts[v]
		}
	}
	return value, times
}

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }
