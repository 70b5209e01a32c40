package smilog

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A stamp is the time that a loop, ts or a container's log puts before each line of another
// program's output. The forms never see it: their layout gets a column for it afterwards.

// stampPattern matches a stamp with the marks around it.
var stampPattern = sync.OnceValue(func() *regexp.Regexp {
	const clock = `\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: [AP]M)?`
	return regexp.MustCompile(`^\[?(?:` + strings.Join([]string{
		`\w{3} \w{3} +\d+ ` + clock + `(?: \S+)? \d{4}`, // date(1), which puts the year last
		`(?:[\w/.-]+,?[ T_]+){0,4}` + clock + `(?:Z| ?[+-]\d\d(?::?\d\d)?| UTC| [A-Z]{2,4}T\b)?`,
		`\d[\dT_.-]{9,}`, // Unix time, and dates without colons
	}, "|") + `)(?:\]?(?:[:,]| [|-] )\s*|\]\s*|\s+)`)
})

// leadingStamp returns the start of the line if that looks like a stamp, or else "".
func leadingStamp(text string) string {
	const room = len("[Wednesday, 30 September 2026 10:")
	mayHaveOne := leadingDigits(strings.TrimPrefix(text, "[")) > 0 || strings.Contains(text[:min(len(text), room)], ":")
	if !mayHaveOne {
		return ""
	}
	return stampPattern().FindString(text)
}

// timeOfStamp takes the marks off a stamp.
func timeOfStamp(stamp string) string { return plainTime(strings.Trim(stamp, " \t[],:|-")) }

// stampShape is a stamp with 0 for each word or number, such as "[0-0-0 0:0:0] ", or "" for none.
// Rows are cut by the shape of their header's stamp, since a row alone does not show where its
// stamp ends: 10:00:00,100 may be a time, or a time and a reading.
type stampShape string

// shapeOf returns "" if the stamp is not a time.
func shapeOf(stamp string) stampShape {
	if _, isTime := new(timeParser).parse(timeOfStamp(stamp)); !isTime {
		return ""
	}
	shape := []byte(stamp)
	for i, b := range shape {
		shape[i] = kindOfByte(b)
	}
	return stampShape(slices.Compact(shape))
}

func kindOfByte(b byte) byte {
	switch {
	case isDigit(b) || isLetter(b):
		return '0'
	case b == '\t':
		return ' '
	}
	return b
}

// cut returns "" and the whole line if that does not start with a stamp of the shape.
func (shape stampShape) cut(text string) (time, rest string) {
	rest = text
	for _, kind := range []byte(strings.TrimSuffix(string(shape), " ")) {
		length := 0
		for length < len(rest) && kindOfByte(rest[length]) == kind && (length == 0 || kind == '0' || kind == ' ') {
			length++
		}
		if length == 0 {
			return "", text
		}
		rest = rest[length:]
	}
	return timeOfStamp(text[:len(text)-len(rest)]), strings.TrimLeft(rest, " \t")
}

// cutFrom gives the lines without their stamps.
func (shape stampShape) cutFrom(lines iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text := range lines {
			_, rest := shape.cut(text)
			if rest != "" && !yield(rest) {
				return
			}
		}
	}
}

// headerText is a line that may be a header, apart from the stamp before it.
type headerText struct {
	stamp stampShape
	text  string
}

// cutHeaderStamp leaves the stamp on a line of the job's own, which can then not pass for a header.
func cutHeaderStamp(text string) headerText {
	lastCell := strings.TrimSpace(text[strings.LastIndexAny(text, ",;")+1:])
	endsInName := len(lastCell) < len(text) && !slices.ContainsFunc(strings.Fields(lastCell), looksLikeValue)
	if !mentionsOwnColumns(text) && (!endsInName || !isOnTopic(text)) {
		return headerText{text: text}
	}
	stamp := leadingStamp(text)
	rest := text[len(stamp):]
	if stamp == "" || !mentionsOwnColumns(rest) && !isScriptHeader(without(rest, "0123456789")) {
		return headerText{text: text}
	}
	shape := shapeOf(stamp)
	if shape == "" {
		return headerText{text: text}
	}
	return headerText{shape, rest}
}

// behind returns the layout of the same rows behind a stamp. A time of the row's own wins over it.
func (l *layout) behind(shape stampShape) *layout {
	columns := []string{"timestamp"}
	if l.separator == ' ' && strings.Count(strings.TrimSpace(string(shape)), " ") == 1 {
		columns = []string{"date", "timestamp"} // so that the decoder can read the line as it stands
	}
	stamped := *l
	stamped.stamp = shape
	stamped.unstamped = l
	stamped.titles = nil
	stamped.setNames(slices.Concat(columns, l.names))
	l.direct = l.direct && l.separator == ',' // its rows are joined to the stamp with a comma
	return &stamped
}

// stampedRows is [layout.rows] for a layout that has a stamp. A row that lacks it has no time.
func (l *layout) stampedRows(text string) [][]byte {
	time, rest := l.stamp.cut(text)
	if rest == "" {
		return nil
	}
	noDate := strings.Repeat(",", len(l.names)-len(l.unstamped.names)-1)
	rows := l.unstamped.rows(rest)
	for i, row := range rows {
		rows[i] = append([]byte(noDate+time+","), row...)
	}
	return rows
}
