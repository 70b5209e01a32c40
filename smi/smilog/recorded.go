package smilog

import "fmt"

// recordedLayout returns nil unless the header is gpu record's.
func recordedLayout(cells []string, separator byte) *layout {
	from, to, ok := extraColumns(cells)
	if !ok {
		return nil
	}
	names := append([]string{}, cells...)
	clear(names[from:to])
	l := newLayout(names, separator)
	l.own = true
	if to > from {
		l.extra = cells[from:to]
	}
	return l
}

func (p *parser) readComment(text string) bool {
	taken, err := p.parts.comment(text)
	if _, refused := err.(*refusal); refused {
		p.err = err
	} else if err != nil {
		p.err = fmt.Errorf("line %d: %w", p.lines.number(), err)
	}
	return taken
}

// completeRecorded adds to a sample what only the # lines and the header know.
func (p *parser) completeRecorded(line []byte) {
	s, l := &p.sample, p.layout
	if !s.Time.IsZero() {
		s.Time = s.Time.Add(-p.parts.current().UTCOffset)
	}
	if l.extra != nil {
		from := len(fixedColumns())
		if cells := splitCells(clean(line), l.separator); len(cells) >= len(l.names) {
			s.Extra = cells[from : from+len(l.extra)]
		}
	}
}
