package smilog

import (
	"iter"
	"slices"
	"strings"
)

const (
	maxColumns  = 4096 // an export of many runs has more than nvidia-smi's 200 fields
	sampleLines = 2000 // looked at to learn what a column holds
)

// header is a line that may name the columns of a log, with the lines that follow it.
type header struct {
	headerText
	cells     []string
	separator byte
	following iter.Seq[string]             // without their stamps
	stamped   iter.Seq[string]             // the same lines as they stand
	reshape   func(text string) [][]string // as in layout; cells are then those of the reshaped rows
}

// A form returns the layout of a header of its kind, or else nil. With nil may come an error, which
// is reported if the log turns out to have no samples. Each form has a file.
type form func(h header) (*layout, error)

// ownForms are those whose header NVIDIA's tools or gpu record wrote.
func ownForms() []form { return []form{dcgmiForm, dmonForm, recordForm, queryForm} }

// otherForms give way to the forms above, and to --fields.
func otherForms() []form { return []form{wandbForm, wideForm, scriptForm} }

// detect returns the layout of the first form that takes the header.
func detect(h header, forms []form) (*layout, error) {
	for _, recognise := range forms {
		l, err := recognise(h)
		if err != nil {
			return nil, err
		}
		if l == nil {
			continue
		}
		following := h.following
		if h.stamp != "" {
			l = l.behind(h.stamp)
			following = h.stamped
		}
		l.header = h.text
		l.times = detectTimes(l, following)
		return l, nil
	}
	return nil, nil
}

// splitHeader reports false for a line that cannot be a header. Most of a job's output ends here.
func splitHeader(line headerText, following iter.Seq[string]) (header, bool) {
	isCommand := strings.Contains(line.text, " --")
	if isDigit(line.text[0]) || isCommand || !isOnTopic(line.text) {
		return header{}, false
	}
	bare := strings.TrimLeft(line.text, "# ")
	h := header{headerText: line, separator: separatorOf(bare), following: line.stamp.cutFrom(following), stamped: following}
	h.cells = filledCells(bare, h.separator)
	words := strings.Fields(strings.ToLower(bare))
	if len(h.cells) == 1 && len(words) > 1 && !strings.ContainsAny(bare, "[(") {
		h.cells = words
		h.separator = ' '
	}
	if len(h.cells) == 0 || len(h.cells) > maxColumns || slices.ContainsFunc(h.cells, looksLikeValue) {
		return header{}, false
	}
	h.cells[0] = strings.TrimLeft(h.cells[0], "# ")
	return h, true
}

func isOnTopic(text string) bool {
	return containsAny(strings.ToLower(text), "gpu", "mem", "util", "vram", "power", "watt", "temp", "clock", "gpm.", "entity")
}

// mentionsOwnColumns is a quick test of whether a line may be a header of NVIDIA's tools.
func mentionsOwnColumns(text string) bool {
	mayBeDmon := strings.Contains(text, "#") && strings.Contains(text, "gpu")
	return mayBeDmon || containsAny(text, "memory.", "utilization.", "power.", "temperature.", "Entity ")
}

// rows returns the cells of the rows of the header's width among the next lines.
func (h header) rows(lines int) [][]string {
	var rows [][]string
	for text := range firstOf(h.following, lines) {
		if h.reshape != nil {
			rows = append(rows, h.reshape(text)...)
		} else if cells := splitCells(text, h.separator); isRow(cells, len(h.cells)) {
			rows = append(rows, cells)
		}
	}
	return rows
}

// hasRows tells a script's header from a line of a job's output that has the same words.
func (h header) hasRows() bool {
	const nearby = 8 // lines
	return len(h.rows(nearby)) > 0
}

// isRow reports whether the cells are as many as a header's, and hold a value.
func isRow(cells []string, width int) bool {
	return len(cells) >= width && strings.Join(cells[width:], "") == "" && slices.ContainsFunc(cells, looksLikeValue)
}

// firstOf gives at most n of the lines, and asks for no more than that.
func firstOf(lines iter.Seq[string], n int) iter.Seq[string] {
	return func(yield func(string) bool) {
		left := n
		for text := range lines {
			left--
			if !yield(text) || left == 0 {
				return
			}
		}
	}
}

// startingWith gives one line before the others.
func startingWith(first string, lines iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		if yield(first) {
			lines(yield)
		}
	}
}
