package smilog

import (
	"io"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/lines"
)

// row is a sample, and where in the log it stood.
type row struct {
	stream   *stream
	layout   *layout
	boundary boundary   // met since the stream's previous row
	source   *source    // nil unless it is of the current batch
	recorded *Recording // what gpu record said about it, or nil
	part     int
	sample   smi.Sample
}

// parser turns lines into rows, following the headers that it meets.
type parser struct {
	lines  *lines.Reader[batch]
	fields []string // from --fields
	err    error

	main     stream
	labelled map[label]*stream
	byPrefix map[string]*stream // by the prefixes that their rows had, without the time

	layouts map[headerText]*layout // nil for a line that only looked like one
	latest  *stream                // that had the last header
	tables  tables
	parts   parts
	notes   notes

	epoch    int // counts the lines that may have changed what a row means
	bet      bet
	batch    *batch       // of the current block
	pending  []smi.Sample // of the current line, and yet to be given
	owner    *stream      // of those
	lastRow  lines.Span   // in the current block, or else
	lastText string       // what it was in an earlier one
	rows     int
	row
}

func newParser(src io.Reader, fields []string) *parser {
	return &parser{
		lines:    lines.NewReader[batch](src),
		fields:   fields,
		labelled: map[label]*stream{},
		byPrefix: map[string]*stream{},
		layouts:  map[headerText]*layout{},
		batch:    &batch{},
		epoch:    1,
	}
}

// next reads the next row.
func (p *parser) next() bool {
	for p.err == nil {
		switch {
		case len(p.pending) > 0:
			p.sample = p.pending[0]
			p.pending = p.pending[1:]
			p.accept(p.owner, nil)
			return true
		case p.takeFromBatch():
			return true
		case p.lines.Next():
			p.examine()
		case !p.nextBlock():
			return false
		}
	}
	return false
}

func (p *parser) nextBlock() bool {
	p.lastText = p.lastRowText()
	p.lastRow = lines.Span{}
	if !p.lines.NextBlock() {
		return false
	}
	_, p.batch = p.lines.Block()
	if p.rows == 0 && p.lines.BytesBefore() > maxPreambleBytes {
		p.err = p.whyEmpty()
	}
	return true
}

func (p *parser) lastRowText() string {
	if p.lastRow == (lines.Span{}) {
		return p.lastText
	}
	text, _ := p.lines.Block()
	return clean(text[p.lastRow.Start:p.lastRow.End])
}

// accept completes the row around a sample of the current line.
func (p *parser) accept(s *stream, from *source) {
	p.rows++
	p.lastRow = p.lines.Line()
	p.stream = s
	p.layout = s.layout
	p.source = from
	p.boundary = s.boundary
	s.boundary = noBoundary
	if s.clock.form.needsCorrecting() && !p.sample.Time.IsZero() {
		p.sample.Time = s.clock.correct(p.sample.Time)
	}
	if len(p.parts.all) > 0 {
		p.completeRecorded()
	}
}

// examine deals with a line that the batch does not have. The samples in it become pending.
func (p *parser) examine() {
	p.epoch++
	if p.lines.IsHole() {
		p.note(&p.notes.holes)
		return
	}
	whole := clean(p.lines.Text())
	p.notes.hasText = p.notes.hasText || whole != ""
	s, l := p.streamOf(whole)
	if l.text == "" {
		return
	}
	if p.parts.open && p.lines.IsUnfinished() {
		p.note(&p.notes.cut) // gpu record ends every line
		return
	}
	isRead := p.readRow(s, l) ||
		p.readTable(s, l) ||
		p.readComment(s, l) ||
		p.readHeader(s, l) ||
		p.readDateLine(s, l) ||
		p.readFirstRow(s, l) ||
		p.readGluedRow(s, whole)
	if !isRead {
		p.passOver(whole, s.withoutStamp(l))
	}
	p.keep(s)
}

// readRow reports whether the line is a row of the stream's layout.
func (p *parser) readRow(s *stream, l line) bool {
	if s.layout == nil || s.layout.isTable || isComment(l.text) || !p.takeRow(s, l) {
		return false
	}
	p.expect(s, l)
	return true
}

// takeRow makes the samples of a line pending, if it fits the stream's layout.
func (p *parser) takeRow(s *stream, l line) bool {
	kind := s.rows.read([]byte(l.stamp), []byte(l.text))
	if !kind.isRow() || !s.admits(s.rows.units) {
		return false
	}
	if p.lines.IsUnfinished() && s.rows.isCutOff(l.text, p.lastRowText()) {
		return false
	}
	if kind == damagedRow {
		p.note(&p.notes.damaged)
	}
	p.pending = s.rows.samples
	p.owner = s
	return true
}

func (p *parser) readDateLine(s *stream, l line) bool {
	if p.lines.IsUnfinished() && isDigit(l.text[0]) {
		return false // what is left of a row
	}
	date, ok := isDateLine(l.text)
	if ok {
		s.boundary = max(s.boundary, dateLine)
		s.table.nextDate = date
	}
	return ok
}
