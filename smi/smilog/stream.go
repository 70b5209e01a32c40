package smilog

import (
	"fmt"
	"iter"
	"strings"
)

// boundary is a line that may start a round of the cards.
type boundary uint8

const (
	noBoundary boundary = iota
	dateLine
	headerLine
)

// stream is the lines that one process printed. Most logs have a single one, without a label.
type stream struct {
	label    label
	layout   *layout // nil while the columns are not known
	rows     *rowReader
	clock    clock
	table    tableState
	boundary boundary // met since the last row
	hadUnits bool     // some row since the header had units in its cells

	cards     cardSet
	splitters map[*layout]*splitter // for rows that do not name their card
}

// admits tells rows that have no time to vouch for them from a job's own numbers: once a row has
// had units in its cells, all must.
func (s *stream) admits(units unitUse) bool {
	if units == withUnits {
		s.hadUnits = true
	}
	return units != withoutUnits || !s.hadUnits
}

// withoutStamp leaves a line that is only a stamp as it is.
func (s *stream) withoutStamp(l line) string {
	if s.layout != nil {
		if _, rest := s.layout.stamp.cut([]byte(l.text)); len(rest) > 0 {
			return string(rest)
		}
	}
	return l.text
}

// use makes l the stream's layout. Nil leaves the following rows unread.
func (p *parser) use(s *stream, l *layout) {
	s.boundary = headerLine
	s.hadUnits = false
	if s == &p.main {
		p.parts.open = false
	}
	if l != nil && l != s.layout {
		s.rows = l.newReader()
		if l.times.period == 0 || l.times != s.clock.form {
			p.remark(s.clock.doubt())
			s.clock = clock{form: l.times}
		}
	}
	s.layout = l
}

// streamOf cuts the prefix off a line, and returns the stream that it belongs to.
func (p *parser) streamOf(whole string) (*stream, line) {
	l := cutPrefix(whole)
	switch s := p.labelled[l.label]; {
	case s != nil:
		return s, l
	case l.label == label{}:
		return &p.main, l
	case l.isSure || mentionsOwnColumns(l.text) && !strings.Contains(l.text, ":") || isTableTop(l.text):
		return &stream{label: l.label}, l
	}
	return &p.main, line{text: whole}
}

// keep remembers a labelled stream once it has shown something of a log. A job's "12: done" does not.
func (p *parser) keep(s *stream) {
	if s == &p.main || s.layout == nil && s.table == (tableState{}) {
		return
	}
	p.labelled[s.label] = s
	if len(p.labelled) > maxPrefixes {
		p.err = fmt.Errorf("the log has the output of more than %d ranks or hosts", maxPrefixes)
	}
}

// ahead gives the following lines of one stream that have any text.
func (p *parser) ahead(s *stream) iter.Seq[line] {
	return func(yield func(line) bool) {
		for text := range p.lines.Ahead() {
			whole := clean(text)
			l := cutPrefix(whole)
			if l.label != s.label {
				_, l = p.streamOf(whole)
			}
			if l.label == s.label && l.text != "" && !yield(l) {
				return
			}
		}
	}
}
