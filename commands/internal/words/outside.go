package words

import (
	"strings"
	"unicode"
)

// Clean makes outside text safe to print: it can then neither move the cursor, start a line nor
// reverse the text around it.
func Clean(str string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return '?'
		}
		return r
	}, strings.ToValidUTF8(str, "?"))
}

// Cell cleans outside text for a CSV cell, and keeps a spreadsheet from running it as a formula.
func Cell(str string) string {
	str = Clean(str)
	if isFormula(str) {
		return "'" + str
	}
	return str
}

// FromCell takes off the quote mark that [Cell] puts before a formula.
func FromCell(cell string) string {
	if rest, quoted := strings.CutPrefix(cell, "'"); quoted && isFormula(rest) {
		return rest
	}
	return cell
}

func isFormula(str string) bool {
	str = strings.TrimSpace(str)
	return str != "" && strings.IndexByte("=+-@", str[0]) >= 0
}
