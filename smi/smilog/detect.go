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
	text      string
	cells     []string
	separator byte
	following iter.Seq[string]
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
		if l != nil {
			l.header = h.text
			l.times = detectTimes(l, h.following)
			return l, nil
		}
	}
	return nil, nil
}

// splitHeader reports false for a line that cannot be a header. Most of a job's output ends here.
func splitHeader(text string, following iter.Seq[string]) (header, bool) {
	bare := strings.TrimLeft(text, "# ")
	lower := strings.ToLower(bare)
	isCommand := strings.Contains(text, " --")
	onTopic := containsAny(lower, "gpu", "mem", "util", "vram", "power", "watt", "temp", "clock", "gpm.", "entity")
	if isDigit(text[0]) || isCommand || !onTopic {
		return header{}, false
	}
	h := header{text: text, separator: separatorOf(bare), following: following}
	h.cells = filledCells(bare, h.separator)
	words := strings.Fields(lower)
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

// nameStamp names the time that a loop has put before every line of its output, the header too.
func nameStamp(text string) string {
	at := strings.IndexAny(text, ",#")
	if at <= 0 || !strings.ContainsAny(text[:at], "0123456789") || !mentionsOwnColumns(text[at:]) {
		return text
	}
	stamp, rest := strings.TrimSpace(text[:at]), text[at+1:]
	if _, isTime := new(timeParser).parse(strings.Trim(stamp, "[]")); !isTime {
		return text
	}
	switch {
	case text[at] == ',':
		return "timestamp," + rest
	case strings.Contains(stamp, " "):
		return "date time " + rest
	}
	return "time " + rest
}

// mentionsOwnColumns is a quick test of whether a line may be a header of NVIDIA's tools.
func mentionsOwnColumns(text string) bool {
	return containsAny(text, "memory.", "utilization.", "power.", "temperature.", " gpu ", "Entity ")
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
