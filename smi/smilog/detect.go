package smilog

import (
	"iter"
	"slices"
	"strings"
)

const (
	maxColumns  = 4096 // an export of many runs has more than nvidia-smi's 200 fields
	sampleLines = 2000 // looked at to learn what a column holds
	nearbyLines = 8    // within which a header has a row
)

// header is a line that may name the columns of a log, with the lines that follow it.
type header struct {
	headerText
	cells     []string
	separator byte
	following iter.Seq[line]
}

// A form returns the layout of a header of its kind, or else nil. With nil may come an error, which
// is reported if the log turns out to have no samples. Each form has a file.
type form func(h header) (*layout, error)

// detect returns the layout of the first form that takes the header.
func detect(h header, forms ...form) (*layout, error) {
	for _, recognise := range forms {
		l, err := recognise(h)
		if err != nil {
			return nil, err
		}
		if l == nil {
			continue
		}
		l.header = h.text
		if h.stamp != "" {
			l.stamp = h.stamp
		}
		l.times = detectTimes(l, h.following)
		return l, nil
	}
	return nil, nil
}

// splitHeader reports false for a line that cannot be a header.
func splitHeader(line headerText, following iter.Seq[line]) (header, bool) {
	bare := strings.TrimLeft(line.text, "# ")
	isCommand := strings.Contains(bare, " --")
	if bare == "" || isDigit(bare[0]) || isCommand {
		return header{}, false
	}
	h := header{headerText: line, separator: separatorOf(bare), following: following}
	h.cells = filledCells(bare, h.separator)
	if len(h.cells) > maxColumns || slices.ContainsFunc(h.cells, looksLikeValue) {
		return header{}, false
	}
	// Tabs and spaces get mixed in a header that was typed by hand.
	words := titleWords(bare)
	if len(words) > len(h.cells) && (len(h.cells) == 1 || h.separator == '\t' && !h.hasRows()) {
		h.cells = words
		h.separator = ' '
	}
	if len(h.cells) == 0 || slices.ContainsFunc(h.cells, looksLikeValue) {
		return header{}, false
	}
	h.cells[0] = strings.TrimLeft(h.cells[0], "# ")
	return h, true
}

// titleWords cuts a header at white space, but leaves a unit in brackets with its name.
func titleWords(text string) []string {
	var titles []string
	for word := range strings.FieldsSeq(text) {
		if last := len(titles) - 1; last >= 0 && (word[0] == '[' || word[0] == '(') {
			titles[last] += " " + word
		} else {
			titles = append(titles, word)
		}
	}
	return titles
}

func isOnTopic(text string) bool {
	return containsAny(strings.ToLower(text), "gpu", "mem", "util", "vram", "power", "watt", "temp", "clock", "gpm.", "entity")
}

// mentionsOwnColumns is a quick test of whether a line may be a header of NVIDIA's tools.
func mentionsOwnColumns(text string) bool {
	mayBeDmon := strings.Contains(text, "#") && strings.Contains(text, "gpu")
	return mayBeDmon || containsAny(text, "memory.", "utilization.", "power.", "temperature.", "Entity ")
}

// firstOf gives at most n of the lines, and asks for no more than that.
func firstOf(lines iter.Seq[line], n int) iter.Seq[line] {
	return func(yield func(line) bool) {
		left := n
		for l := range lines {
			left--
			if !yield(l) || left == 0 {
				return
			}
		}
	}
}

// texts gives at most n of the following lines, without their stamps.
func (h header) texts(n int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for l := range firstOf(h.following, n) {
			if _, text := h.stamp.cut([]byte(l.text)); !yield(string(text)) {
				return
			}
		}
	}
}

// nextText returns the line after the header, or "".
func (h header) nextText() string {
	for text := range h.texts(1) {
		return text
	}
	return ""
}

// rows returns the cells of the rows of the header's width among the next lines.
func (h header) rows(lines int) [][]string {
	var rows [][]string
	for text := range h.texts(lines) {
		if h.separator == ' ' && strings.Contains(text, ", ") {
			continue // a row of CSV, below a few words of the job's
		}
		cells, width := splitCells(text, h.separator), len(h.cells)
		if len(cells) >= width && strings.Join(cells[width:], "") == "" && slices.ContainsFunc(cells, looksLikeValue) {
			rows = append(rows, cells)
		}
	}
	return rows
}

// hasRows tells a script's header from a line of a job's output that has the same words.
func (h header) hasRows() bool { return len(h.rows(nearbyLines)) > 0 }
