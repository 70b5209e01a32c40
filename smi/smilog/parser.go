package smilog

import (
	"bytes"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog/internal/lines"
)

// row is a sample, and where in the log it stood.
type row struct {
	stream   *stream
	layout   *layout
	boundary boundary   // met since the stream's previous row
	recorded *Recording // what gpu record said about it, or nil
	part     int
	text     []byte // of its line, until the next block
	sample   smi.Sample
}

// parser turns lines into rows, following the headers that it meets.
type parser struct {
	lines  *lines.Reader
	fields []string // from --fields
	err    error

	main     stream
	labelled map[label]*stream

	layouts     map[headerText]*layout // nil for a line that only looked like one
	latest      *layout                // of the last header in any stream
	latestOf    *stream
	tables      tableChoice
	tableLayout *layout
	parts       parts
	notes       notes

	row
	pendingOf *stream
	pending   [][]byte // rows of the current line that have yet to be decoded
	rows      int
}

// next reads the next row.
func (p *parser) next() bool {
	for p.err == nil {
		switch {
		case len(p.pending) > 0:
			if p.takePending() {
				return true
			}
		case p.lines.NextDecoded(&p.sample):
			if p.takePlainRow() {
				return true
			}
		case !p.lines.Next():
			if !p.nextBlock() {
				return false
			}
		case p.skipRepeatedHeader():
		case p.decodePlainRow():
			if p.takePlainRow() {
				return true
			}
		default:
			p.examine()
		}
	}
	return false
}

func (p *parser) nextBlock() bool {
	p.main.lastRow = bytes.Clone(p.main.lastRow) // it points into the block
	if !p.lines.NextBlock() {
		return false
	}
	if p.rows == 0 && p.lines.BytesBefore() > maxPreambleBytes {
		p.err = p.whyEmpty()
	}
	return true
}

// skipRepeatedHeader follows a line of the header that dmon prints again every few rounds, without
// the cost of examining it.
func (p *parser) skipRepeatedHeader() bool {
	s := &p.main
	if s.layout == nil || !s.layout.isDmon || s.layout.stamp != "" || p.lines.IsUnfinished() {
		return false
	}
	switch string(bytes.Trim(p.lines.Text(), " ")) {
	case s.layout.header:
		p.follow(s, s.layout)
	case s.layout.units:
	default:
		return false
	}
	return true
}

// decodePlainRow reports whether the line is a flawless row of the main stream.
func (p *parser) decodePlainRow() bool {
	s := &p.main
	if s.layout == nil || !s.layout.direct || p.lines.IsUnfinished() {
		return false
	}
	return s.decoder.Decode(p.lines.Text(), &p.sample) == smi.RowOK
}

// takePlainRow accepts a flawless row of the main stream, unless it may be the job's own numbers.
func (p *parser) takePlainRow() bool {
	s, text := &p.main, p.lines.Text()
	if p.sample.Time.IsZero() && !s.keepsUnits(text, &p.sample) {
		p.examine()
		return false
	}
	s.lastRow = text
	p.accept(s)
	return true
}

// takePending decodes a row that examine has queued.
func (p *parser) takePending() bool {
	row := p.pending[0]
	p.pending = p.pending[1:]
	switch p.pendingOf.decoder.Decode(row, &p.sample) {
	case smi.RowMismatch:
		p.note(&p.notes.skipped)
		return false
	case smi.RowDamaged:
		p.note(&p.notes.damaged)
	}
	p.accept(p.pendingOf)
	return true
}

// accept completes the row around a sample that has been decoded.
func (p *parser) accept(s *stream) {
	p.rows++
	p.stream = s
	p.layout = s.layout
	p.text = s.lastRow
	p.boundary = s.boundary
	s.boundary = noBoundary
	p.part = max(len(p.parts.all)-1, 0)
	p.recorded = nil
	if s.clock.form.needsCorrecting() && !p.sample.Time.IsZero() {
		p.sample.Time = s.clock.correct(p.sample.Time)
	}
	if s.layout.unitless != nil {
		p.watchUnits(s.layout.unitless)
	}
	if p.parts.open && s == &p.main {
		p.recorded = p.parts.current()
		p.completeRecorded(p.recorded)
	}
}

// examine deals with any other line. If that holds rows after all, they become pending.
func (p *parser) examine() {
	if p.lines.IsHole() {
		p.note(&p.notes.holes)
		return
	}
	whole := withoutLevel(clean(p.lines.Text()))
	if whole == "" {
		return
	}
	p.notes.hasText = true
	s, text := p.streamOf(whole)
	switch {
	case text == "":
	case p.parts.open && p.lines.IsUnfinished():
		p.note(&p.notes.cut) // gpu record ends every line
	case p.readRow(s, text):
	case p.readTable(s, text):
	case s == &p.main && p.readComment(text):
	case p.readHeader(s, text):
	case p.readDateLine(s, text):
	case s.layout == nil && p.readFirstRow(s, text):
	case s.layout != nil && p.readGluedRow(s, text):
	case s.layout == nil && p.main.layout != nil && p.readGluedRow(&p.main, whole): // behind "epoch1: 40%"
	default:
		p.passOver(whole, s.withoutStamp(text))
	}
	p.keep(s)
}

// readRow reports whether the line is of the stream's layout, though it may be quoted, wide or damaged.
func (p *parser) readRow(s *stream, text string) bool {
	l := s.layout
	if l == nil || l.isTable || text == l.header || isComment(text) {
		return false
	}
	rows := l.rows(text)
	if rows == nil || len(rows) > 0 && !s.fits(rows[0], &p.sample) {
		return false
	}
	if p.lines.IsUnfinished() && l.isCutOff(text, clean(s.lastRow)) {
		return false
	}
	s.lastRow = []byte(text)
	p.pendingOf = s
	p.pending = rows
	return true
}

// fits tries a row, with sample as scratch.
func (s *stream) fits(row []byte, sample *smi.Sample) bool {
	switch s.decoder.Decode(row, sample) {
	case smi.RowMismatch:
		return false
	case smi.RowDamaged:
		if !s.layout.hasValue(sample) {
			return false
		}
	}
	return !sample.Time.IsZero() || s.keepsUnits(row, sample)
}

// keepsUnits tells rows that have no time to vouch for them from a job's own numbers: once a row
// has had units in its cells, all must.
func (s *stream) keepsUnits(row []byte, sample *smi.Sample) bool {
	if hasUnits(row) {
		s.hadUnits = true
		return true
	}
	return !s.hadUnits || !s.layout.hasValue(sample)
}

func hasUnits(row []byte) bool {
	return bytes.IndexByte(row, '%') >= 0 || bytes.Contains(row, []byte("MiB")) ||
		bytes.Contains(row, []byte("MHz")) || bytes.IndexByte(row, 'W') >= 0
}

func (p *parser) readGluedRow(s *stream, text string) bool {
	row := s.layout.gluedRow(text)
	if row == "" || !p.readRow(s, row) {
		return false
	}
	p.note(&p.notes.glued)
	return true
}

func (p *parser) readDateLine(s *stream, text string) bool {
	if p.lines.IsUnfinished() && isDigit(text[0]) {
		return false // what is left of a row
	}
	date, ok := isDateLine(text)
	if ok {
		s.boundary = max(s.boundary, dateLine)
		s.table.setDate(date)
	}
	return ok
}
