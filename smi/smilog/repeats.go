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
// One name that comes twice is no such sign: a query may ask for a field twice, and a table's own
// row numbers may be called index too.
func repeatedGroup(titles []string) string {
	var repeated []string
	for i, title := range titles {
		isUnderstood := wordsOf(title).label() != "" || namesReading(title)
		if isUnderstood && slices.Contains(titles[:i], title) {
			repeated = append(repeated, title)
		}
	}
	if len(repeated) < 2 {
		return ""
	}
	return repeated[0]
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
