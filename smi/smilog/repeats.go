package smilog

import "slices"

// refuseSideBySide refuses logs that were pasted beside each other. Nothing in such a file says
// whether they are of one machine, so GPU 0 of two of them could be merged.
func refuseSideBySide(h header) error {
	title := repeatedGroup(h.cells)
	if title == "" || !h.repeatsDiffer() {
		return nil
	}
	return &refusal{
		"the header has a group of columns twice (see " + quote(title) + "), as if several logs stood side by side",
		"give each log a file of its own, or number the columns of each card, as in gpu0_util,gpu1_util",
	}
}

// repeatedGroup returns a title that shows the columns of a second card under the same names, or "".
// One reading that comes twice is no such sign, since a query may ask for a field twice.
func repeatedGroup(titles []string) string {
	repeated := 0
	for i, title := range titles {
		label := wordsOf(title).label()
		if label == "" && !namesReading(title) || !slices.Contains(titles[:i], title) {
			continue
		}
		repeated++
		if repeated > 1 || label == "index" || label == "uuid" || label == "pci.bus_id" {
			return title
		}
	}
	return ""
}

// repeatsDiffer reports whether two columns of one name have different values in the first rows.
func (h header) repeatsDiffer() bool {
	const nearby = 64 // lines
	for _, row := range h.rows(nearby) {
		for i, title := range h.cells {
			if title != "" && row[i] != row[slices.Index(h.cells, title)] {
				return true
			}
		}
	}
	return false
}
