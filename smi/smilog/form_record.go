package smilog

import (
	"errors"
	"fmt"
	"slices"
)

// recordForm reads the header that gpu record writes.
func recordForm(h header) (*layout, error) {
	from, to, ok := extraColumns(h.cells)
	if !ok {
		return nil, nil
	}
	names := slices.Clone(h.cells)
	clear(names[from:to])
	l := newLayout(names, h.separator)
	l.own = true
	if to > from {
		l.extra = h.cells[from:to]
		l.extraAt = from
	}
	return l, nil
}

// readComment reports whether the line is one of gpu record's # lines.
func (p *parser) readComment(text string) bool {
	taken, err := p.parts.comment(text)
	if _, refused := errors.AsType[*refusal](err); refused {
		p.err = err
	} else if err != nil {
		p.err = fmt.Errorf("line %d: %w", p.lines.Number(), err)
	}
	return taken
}

// completeRecorded adds to the sample what only the # lines and the header know.
func (p *parser) completeRecorded(recording *Recording) {
	s, l := &p.sample, p.stream.layout
	if recording.UTCOffset != 0 && !s.Time.IsZero() {
		s.Time = s.Time.Add(-recording.UTCOffset)
	}
	if l.extra == nil {
		return
	}
	if cells := splitCells(clean(p.stream.lastRow), l.separator); len(cells) >= len(l.names) {
		s.Extra = cells[l.extraAt : l.extraAt+len(l.extra)]
	}
}
