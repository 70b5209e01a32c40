package smilog

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpu-toolbox/gpu/smi"
)

// prefixKind is what some text before a line says.
type prefixKind uint8

const (
	rankPrefix  prefixKind = iota
	hostPrefix             // or a word such as "warning: "; see line.isSure
	namedHost              // surely a host
	levelPrefix            // of a logger
	stampPrefix            // the time that a loop, ts or a container's log puts there
)

// prefixForm is one row of the table of prefixes. The group of its pattern is the rank or the host.
type prefixForm struct {
	kind    prefixKind
	mark    string // that it always holds, which spares most lines the pattern
	pattern *regexp.Regexp
}

// prefixForms has all that launchers and loggers put before a line. The first that fits counts.
var prefixForms = sync.OnceValue(func() []prefixForm {
	const (
		clock   = `\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: [AP]M)?`
		zone    = `(?:Z| ?[+-]\d\d(?::?\d\d)?| UTC| [A-Z]{2,4}T\b)?`
		marks   = `(?:\]?(?:[:,]| [|-] )\s*|\]\s*|\s+)`
		logger  = `[A-Za-z_][\w.]*`
		divider = ` +[|-] +`
	)
	form := func(kind prefixKind, mark, pattern string) prefixForm {
		return prefixForm{kind, mark, regexp.MustCompile(`^` + pattern)}
	}
	level := func(name string) prefixForm { // Python's logging, with the logger's name before or after
		return form(levelPrefix, name, `(?:`+logger+divider+`)?\[?`+name+`\]?(?::`+logger+`:|:|`+divider+`| +)`)
	}
	return []prefixForm{
		form(rankPrefix, ": ", `(\d{1,6}): `),                                                 // srun -l
		form(rankPrefix, "<std", `\[(?:[^\]]*,)?(\d{1,6})\](?:\[[^\]]*\])?<std(?:out|err)>:`), // mpirun --tag-output, horovodrun
		form(rankPrefix, "] ", `\[(\d{1,6})\] `),                                              // mpiexec -prepend-rank
		form(rankPrefix, "]:", `\[(?:rank|default)(\d{1,6})\]:`),                              // torchrun
		form(hostPrefix, ": ", `([a-z][a-z0-9_.-]{0,62}|\d{1,3}(?:\.\d{1,3}){3}): `),          // pdsh, clush
		form(namedHost, "pid=", `\(([^()]{0,80}pid=\d+(?:, ip=[\d.]+)?)\) `),                  // Ray
		form(namedHost, "[pod/", `\[pod/([^/\]]+)/[^\]]+\] `),                                 // kubectl logs --prefix
		form(namedHost, " |", `([a-z][\w.-]{0,62}[_-]\d+) +\| `),                              // docker compose logs
		form(namedHost, "]:", `([A-Za-z][\w.-]{0,62}) [\w.-]+\[\d+\]: `),                      // journalctl, syslog
		level("INFO"),
		level("DEBUG"),
		form(stampPrefix, ":", `\[?\w{3} \w{3} +\d+ `+clock+`(?: \S+)? \d{4}(?:`+marks+`|\b)`), // date(1)
		form(stampPrefix, ":", `\[?(?:[\w/.-]+,?[ T_]+){0,4}`+clock+zone+marks),                // most other times
		form(stampPrefix, "", `\[?\d[\dT_.-]{9,}`+marks),                                       // Unix time, and dates without colons
	}
})

// matchPrefix returns the first prefix of the text that is of a wanted kind, and its group.
func matchPrefix(text string, wanted func(prefixKind) bool) (kind prefixKind, match []string) {
	const room = 160 // for the longest; a pattern takes time for all the text that it is given
	head := text[:min(len(text), room)]
	for _, form := range prefixForms() {
		if !wanted(form.kind) || !strings.Contains(head, form.mark) {
			continue
		}
		if match := form.pattern.FindStringSubmatch(head); match != nil {
			return form.kind, match
		}
	}
	return 0, nil
}

// label is the part of a prefix that says which process printed the line.
type label struct {
	rank smi.Optional[int]
	host string
}

// line is a line of a log, apart from its prefix.
type line struct {
	text   string
	label  label
	isSure bool // the label is not a word such as "warning: ", which is a host only if a header follows

	before, stamp, after string // the pieces of the prefix
}

// cutPrefix takes a label, a level and a stamp off a line, in any order. A stamp that comes last
// stays, since it may be the row's first cell. Only the header tells, and then [layout] has its shape.
func cutPrefix(whole string) line {
	l := line{text: whole}
	if !mayHavePrefix(whole) {
		return l
	}
	var stampAt, stampEnd, at int
	isWanted := func(kind prefixKind) bool {
		return kind == levelPrefix || kind == stampPrefix && stampEnd == 0 || kind < levelPrefix && l.label == label{}
	}
	for {
		kind, match := matchPrefix(whole[at:], isWanted)
		if match == nil {
			return l
		}
		start := at
		at = skipSpaces(whole, at+len(match[0]))
		switch kind {
		case stampPrefix:
			stampAt, stampEnd = start, at
			continue
		case rankPrefix:
			rank, _ := strconv.Atoi(match[1])
			l.label.rank = smi.Some(rank)
			l.isSure = true
		case hostPrefix, namedHost:
			l.label.host = match[1]
			l.isSure = kind == namedHost || strings.ContainsAny(match[1], "0123456789")
		}
		l.before = strings.TrimSpace(whole[:stampAt])
		l.stamp = strings.TrimSpace(whole[stampAt:stampEnd])
		l.after = strings.TrimSpace(whole[stampEnd:at])
		l.text = whole[at:]
	}
}

// mayHavePrefix spares rows, and most other lines, the search for a stamp.
func mayHavePrefix(text string) bool {
	if text == "" || text[0] == '#' || text[0] == '|' {
		return false
	}
	hasMark := func(form prefixForm) bool { return form.kind != stampPrefix && strings.Contains(text, form.mark) }
	return slices.ContainsFunc(prefixForms(), hasMark)
}

// leadingStamp returns the start of the text if that looks like a stamp, or else "".
func leadingStamp(text string) string {
	if !strings.Contains(text, ":") && leadingDigits(strings.TrimPrefix(text, "[")) == 0 {
		return ""
	}
	_, match := matchPrefix(text, func(kind prefixKind) bool { return kind == stampPrefix })
	if match == nil {
		return ""
	}
	return match[0]
}

// timeOfStamp takes the marks off a stamp.
func timeOfStamp(stamp []byte) []byte { return bytes.Trim(stamp, " \t[],:|-") }

func isStamp(text string) bool {
	_, ok := new(timeParser).parse(string(timeOfStamp([]byte(text))))
	return ok
}

// shape is some text with 0 for each word or number, such as "[0-0-0 0:0:0]". Cutting a line by a
// shape is many times quicker than by the table, and more exact: a row alone does not show whether
// 10:00:00,100 is a time, or a time and a reading.
type shape string

func shapeOf(text string) shape {
	kinds := []byte(strings.TrimSpace(text))
	for i, b := range kinds {
		kinds[i] = kindOfByte(b)
	}
	return shape(slices.Compact(kinds))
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

// cut returns no start and the whole text if that does not start with the shape.
func (sh shape) cut(text []byte) (start, rest []byte) {
	first := skipSpaces(text, 0)
	end := first
	for i := range len(sh) {
		from := end
		for end < len(text) && kindOfByte(text[end]) == sh[i] {
			end++
		}
		if end == from {
			return nil, text
		}
	}
	return text[first:end], text[skipSpaces(text, end):]
}

// prefixShape has the shapes of the pieces of a prefix.
type prefixShape struct{ before, stamp, after shape }

func (l line) prefixShape() prefixShape {
	return prefixShape{shapeOf(l.before), shapeOf(l.stamp), shapeOf(l.after)}
}

// cut appends the prefix without its stamp to dst.
func (p prefixShape) cut(text, dst []byte) (prefix, stamp, rest []byte) {
	before, rest := p.before.cut(text)
	stamp, rest = p.stamp.cut(rest)
	after, rest := p.after.cut(rest)
	return append(append(dst, before...), after...), stamp, rest
}
