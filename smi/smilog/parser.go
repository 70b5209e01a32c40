package smilog

import (
	"bytes"

	"github.com/gpu-toolbox/gpu/smi"
)

// parser turns lines into samples, following the headers that it meets.
type parser struct {
	lines  *lines
	fields []string // from --fields
	err    error

	main     stream
	labelled map[label]*stream

	layouts     map[string]*layout // by header line; nil for a line that only looked like one
	latest      *layout            // of the last header in any stream
	tables      tableChoice
	tableLayout *layout
	parts       parts
	notes       notes

	sample  smi.Sample
	stream  *stream  // that the sample came from
	pending [][]byte // rows of the current line that have yet to be decoded
	rows    int
}

// next reads the next sample.
func (p *parser) next() bool {
	for p.err == nil {
		switch {
		case len(p.pending) > 0:
			if p.takePending() {
				return true
			}
		case !p.lines.next():
			if !p.nextBlock() {
				return false
			}
		case p.takePlainRow():
			return true
		default:
			p.examine()
		}
	}
	return false
}

func (p *parser) nextBlock() bool {
	p.main.lastRow = bytes.Clone(p.main.lastRow) // it points into the block
	if !p.lines.nextBlock() {
		return false
	}
	switch {
	case p.lines.bytesBefore == 0 && isBinary(p.lines.block.text):
		p.err = binaryFile()
	case p.rows == 0 && p.lines.bytesBefore > maxPreambleBytes:
		p.err = p.whyEmpty()
	}
	return true
}

// takePlainRow reads the commonest line: a flawless row of the main stream.
func (p *parser) takePlainRow() bool {
	s, block, line := &p.main, p.lines.block, p.lines.line
	switch {
	case s.layout == nil || !s.layout.direct || line.unfinished:
		return false
	case block.layout != s.layout:
		if s.decoder.Decode(p.lines.text(), &p.sample) != smi.RowOK {
			return false
		}
	case line.row >= 0:
		block.batch.Get(int(line.row), &p.sample)
	default:
		return false
	}
	if p.sample.Time.IsZero() && !s.keepsUnits(p.lines.text(), &p.sample) {
		return false
	}
	s.lastRow = p.lines.text()
	p.stream = s
	p.accept()
	return true
}

// takePending decodes a row that examine has queued.
func (p *parser) takePending() bool {
	row := p.pending[0]
	p.pending = p.pending[1:]
	switch p.stream.decoder.Decode(row, &p.sample) {
	case smi.RowMismatch:
		p.note(&p.notes.skipped)
		return false
	case smi.RowDamaged:
		p.note(&p.notes.damaged)
	}
	p.accept()
	return true
}

// accept completes a sample that has been decoded.
func (p *parser) accept() {
	s := p.stream
	p.rows++
	if s.clock.form.needsCorrecting() && !p.sample.Time.IsZero() {
		p.sample.Time = s.clock.correct(p.sample.Time)
	}
	if recording := p.recording(); recording != nil {
		p.completeRecorded(recording)
	}
}

// recording returns what gpu record said about the current sample, or nil.
func (p *parser) recording() *Recording {
	if p.stream != &p.main {
		return nil
	}
	return p.parts.current()
}

// examine deals with any other line. If that holds rows after all, they become pending.
func (p *parser) examine() {
	if p.lines.line.isHole {
		p.note(&p.notes.holes)
		return
	}
	whole := clean(p.lines.text())
	if whole == "" {
		return
	}
	p.notes.hasText = true
	s, text := p.streamOf(whole)
	switch {
	case text == "":
	case p.parts.open && p.lines.line.unfinished:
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
		p.passOver(whole, text)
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
	if p.lines.line.unfinished && l.isCutOff(text, clean(s.lastRow)) {
		return false
	}
	s.lastRow = []byte(text)
	p.stream = s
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
	if p.lines.line.unfinished && isDigit(text[0]) {
		return false // what is left of a row
	}
	date, ok := isDateLine(text)
	if ok {
		s.boundary = max(s.boundary, dateLine)
		s.table.setDate(date)
	}
	return ok
}
