package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// queryForm reads the CSV of nvidia-smi --query-gpu, to which a script may have added columns.
func queryForm(h header) (*layout, error) {
	if !slices.ContainsFunc(h.cells, isOwnReading) || h.separator == ' ' && !h.withDate().hasRows() {
		return nil, nil
	}
	return translateHeader(h, true)
}

// scriptForm reads a header in a script's own words, if rows follow that bear it out.
func scriptForm(h header) (*layout, error) {
	if !isScriptHeader(h.cells) || !h.withDate().hasRows() {
		return nil, nil
	}
	return translateHeader(h, false)
}

func translateHeader(h header, own bool) (*layout, error) {
	h = h.withDate().withUnits()
	if err := refuseSideBySide(h); err != nil {
		return nil, err
	}
	t := newTranslation(h.cells, func() [][]string { return h.rows(sampleLines) })
	t.own = own
	return t.layout(h.separator)
}

// isOwnReading reports whether the cell is nvidia-smi's name for a reading that the decoder takes.
func isOwnReading(cell string) bool {
	return strings.Contains(cell, ".") && len(smi.NewDecoder([]string{cell}).Fields()) > 0
}

// isScriptHeader keeps out the tables of other programs, which also have a Temp or a Power column.
// Where no column says GPU, it takes a reading other than a temperature, and either a time or a
// header that is mostly understood.
func isScriptHeader(cells []string) bool {
	var hasReading, hasTime bool
	understood := 0
	for _, cell := range cells {
		if containsAny(strings.ToLower(cell), "gpu", "vram", "cuda", "nvidia") {
			return slices.ContainsFunc(cells, namesReading)
		}
		words := wordsOf(cell)
		reading := words.reading()
		hasReading = hasReading || reading != "" && !words.has(saysTemperature)
		hasTime = hasTime || words.label() == "timestamp"
		if reading != "" || words.label() != "" {
			understood++
		}
	}
	return hasReading && (hasTime || 2*understood > len(cells))
}

// withDate adds a column for the date, where spaces part the cells and so the time is two of them.
func (h header) withDate() header {
	if h.separator != ' ' {
		return h
	}
	at := slices.IndexFunc(h.cells, func(cell string) bool { return wordsOf(cell).label() == "timestamp" })
	if at < 0 {
		return h
	}
	if row := splitCells(h.nextText(), ' '); len(row) == len(h.cells)+1 && isStamp(row[at]+" "+row[at+1]) {
		h.cells = slices.Insert(slices.Clone(h.cells), at, "date")
	}
	return h
}

// withUnits moves the units of a second header row into the names.
func (h header) withUnits() header {
	units := filledCells(h.nextText(), h.separator)
	if len(units) > len(h.cells) || slices.ContainsFunc(units, func(unit string) bool { return leadingDigits(unit) > 0 }) {
		return h
	}
	h.cells = slices.Clone(h.cells)
	for i, unit := range units {
		unit = strings.Trim(unit, "[]()")
		words := wordsOf(unit)
		if words != 0 && words&^anyUnit == 0 && !strings.ContainsAny(h.cells[i], "[(") {
			h.cells[i] += " [" + unit + "]"
		}
	}
	return h
}

// refuseSideBySide refuses logs that were pasted beside each other. Nothing in such a file says
// whether they are of one machine, so GPU 0 of two of them could be merged.
func refuseSideBySide(h header) error {
	const nearby = 64 // lines
	repeated := repeatedGroup(h.cells)
	if repeated == "" {
		return nil
	}
	for _, row := range h.rows(nearby) {
		for i, title := range h.cells {
			if title != "" && row[i] != row[slices.Index(h.cells, title)] {
				return &refusal{
					"the header has a group of columns twice (see " + quote(repeated) + "), as if several logs stood side by side",
					"give each log a file of its own, or number the columns of each card, as in gpu0_util,gpu1_util",
				}
			}
		}
	}
	return nil
}

// repeatedGroup returns a title that shows the columns of a second card under the same names, or "".
// One name that comes twice is no such sign: a query may ask for a field twice, and a table's own
// row numbers may be called index too.
func repeatedGroup(titles []string) string {
	var repeated []string
	for i, title := range titles {
		if slices.Contains(titles[:i], title) && (wordsOf(title).label() != "" || namesReading(title)) {
			repeated = append(repeated, title)
		}
	}
	if len(repeated) < 2 {
		return ""
	}
	return repeated[0]
}
