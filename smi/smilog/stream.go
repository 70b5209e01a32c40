package smilog

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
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
	label   label
	layout  *layout // nil while the columns are not known
	decoder *smi.RowDecoder
	clock   clock
	table   tableState
	cards   cardSet

	splitters map[*layout]*splitter // for rows that do not name their card
	boundary  boundary              // met since the last row

	lastRow  []byte
	hadUnits bool // some row since the header had units in its cells
}

// withoutStamp leaves a line that is only a stamp as it is.
func (s *stream) withoutStamp(text string) string {
	if s.layout == nil {
		return text
	}
	_, rest := s.layout.stamp.cut(text)
	return cmp.Or(rest, text)
}

// use makes l the stream's layout. Nil leaves the following rows unread.
func (p *parser) use(s *stream, l *layout) {
	s.boundary = headerLine
	s.hadUnits = false
	if s == &p.main {
		p.lines.Expect(nil)
		p.parts.header(nil)
	}
	if l == nil {
		s.layout = nil
		return
	}
	if s == &p.main {
		p.parts.header(l.extra)
	}
	if s == &p.main && l.direct {
		p.lines.Expect(l)
	}
	if l == s.layout {
		return
	}
	if l.times.period == 0 || l.times != s.clock.form {
		p.remark(s.clock.doubt())
		s.clock = clock{form: l.times}
	}
	s.layout = l
	s.decoder = l.NewDecoder()
}

// streamOf returns the stream that a line belongs to, and the line without its label.
func (p *parser) streamOf(text string) (*stream, string) {
	label, rest := cutLabel(text)
	if s, known := p.labelled[label]; known {
		return s, rest
	}
	if label.isSure() || label.host != "" && isFirstLine(rest) {
		return &stream{label: label}, rest
	}
	return &p.main, text
}

// isFirstLine reports whether the line may start the output of one of NVIDIA's tools.
func isFirstLine(text string) bool {
	return mentionsOwnColumns(text) && !strings.Contains(text, ":") || strings.HasPrefix(text, tableTop)
}

// keep remembers a labelled stream once it has shown something of a log. A job's "12: done" does not.
func (p *parser) keep(s *stream) {
	const maxStreams = 4 * maxCards
	if s == &p.main || s.layout == nil && s.table == (tableState{}) {
		return
	}
	p.labelled[s.label] = s
	if len(p.labelled) > maxStreams {
		p.err = fmt.Errorf("the log has the output of more than %d ranks or hosts", maxStreams)
	}
}

// ahead gives the following lines of one stream, without their label.
func (p *parser) ahead(s *stream) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text := range p.linesAhead() {
			label, rest := cutLabel(text)
			_, known := p.labelled[label]
			switch {
			case s == &p.main && !known && !label.isSure():
				rest = text
			case label != s.label || rest == "":
				continue
			}
			if !yield(rest) {
				return
			}
		}
	}
}

// linesAhead gives the following lines that have any text.
func (p *parser) linesAhead() iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range p.lines.Ahead() {
			text := withoutLevel(clean(line))
			if text != "" && !yield(text) {
				return
			}
		}
	}
}
