package smilog

import (
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// parser turns lines into samples, following the headers that it meets. To look ahead it is copied
// and put back, so its state is kept in values.
type parser struct {
	lines  lines
	clock  clock
	sample smi.Sample
	err    error
	rows   int
	blocks int // headers and date lines so far: each starts a round of the cards

	fields  []string
	layout  *layout            // nil while the columns are not known
	direct  *smi.Decoder       // the layout's, if its rows need no rewriting
	layouts map[string]*layout // by header line; nil for a line that only looked like one
	tables  tables
	notes   notes

	parts parts
}

func (p *parser) open(src io.Reader) {
	if p.err != nil {
		return
	}
	p.lines, p.layouts = lines{mark: -1}, map[string]*layout{}
	p.lines.src, p.err = openText(src)
	p.clock.ahead = func() []byte { return p.lines.buf[p.lines.at:] }
}

func (p *parser) next() bool {
	for p.err == nil {
		line, ok := p.lines.next()
		if !ok {
			break
		}
		if p.direct != nil && !p.lines.open && p.direct.Decode(line, &p.sample) == smi.RowOK || p.examine(line) {
			p.lines.mark = p.lines.start
			p.rows++
			p.clock.fixed = true
			if p.parts.open {
				p.completeRecorded(line)
			}
			return true
		}
	}
	return false
}

// peek calls visit with the parser at each sample in the buffer, while it returns true, and then
// puts the parser back. It returns the notes as they stood at the far end.
func (p *parser) peek(visit func() bool) notes {
	p.lines.topUp()
	saved := *p
	p.parts.all = slices.Clone(p.parts.all)
	var decoder smi.Decoder
	if p.layout != nil {
		decoder = *p.layout.decoder
	}
	p.lines.frozen, p.sample.Extra = true, nil
	for more := true; more; {
		more = p.next() && visit()
	}
	seen := p.notes
	if *p = saved; p.layout != nil {
		*p.layout.decoder = decoder
	}
	return seen
}

// examine deals with any line but a plain row of the current layout, and reports whether it gave
// a sample after all.
func (p *parser) examine(line []byte) bool {
	if p.rows == 0 && p.lines.total > maxPreambleBytes {
		p.err = p.whyEmpty()
		return false
	}
	text := clean(line)
	if text == "" {
		return false
	}
	p.notes.text = true
	if p.parts.open && p.lines.open {
		p.notes.cut.add(1, p.lines.number())
		return false
	}
	if p.readRow(text) || p.readTable(text) {
		return true
	}
	if p.readComment(text) || p.readHeader(text) || p.readDateLine(text) {
		return false
	}
	if p.layout == nil && p.assumeLayout(text) && p.readRow(text) || p.salvage(text) {
		return true
	}
	p.passOver(text)
	return false
}

// readRow reads a row of the current layout that may be quoted, damaged or cut off.
func (p *parser) readRow(text string) bool {
	l := p.layout
	if l == nil || l.table {
		return false
	}
	status := l.decoder.Decode(l.plain(text), &p.sample)
	if status == smi.RowMismatch || p.lines.open && l.cutShort(text, clean(p.lines.markedLine())) {
		return false
	}
	if status == smi.RowDamaged {
		if !hasValue(&p.sample) {
			return false
		}
		p.notes.damaged.add(1, p.lines.number())
	}
	return true
}

// salvage reads a row that follows something without a line end: a progress bar, or half a row.
func (p *parser) salvage(text string) bool {
	if p.layout == nil {
		return false
	}
	at := strings.LastIndex(text, "/s]") + len("/s]")
	if at < len("/s]") {
		at = strings.LastIndex(text, "/it]") + len("/it]")
		if at < len("/it]") {
			at = 0
		}
	}
	if p.layout.names[0] == "timestamp" {
		at = max(at, lastTimestamp(text))
	}
	if at <= 0 || !p.readRow(text[at:]) {
		return false
	}
	p.notes.glued.add(1, p.lines.number())
	return true
}

// readDateLine recognises the output of date(1), which loops print before each round, as does
// nvidia-smi above its table.
func (p *parser) readDateLine(text string) bool {
	if p.lines.open && isDigit(text[0]) {
		return false // what is left of a row
	}
	if _, after, labelled := strings.Cut(text, ": "); labelled {
		text = after
	}
	text = strings.Trim(text, "=-#*[] ")
	m, ok := parseMoment([]byte(text))
	if !ok && (len(text) != len("1700000000") || leadingDigits(text) != len(text)) || ok && m.noHour {
		return false
	}
	p.blocks++
	p.tables.date, p.tables.dated = text, false
	return true
}

// use makes l the current layout. A nil layout leaves the following rows unread.
func (p *parser) use(l *layout) {
	if l != p.layout {
		p.clock.form, p.clock.fixed = writtenOut, false
	}
	p.layout, p.direct = l, nil
	p.parts.header(nil)
	p.blocks++
	if l == nil {
		return
	}
	p.parts.header(l.extra)
	*l.decoder = l.fresh
	l.decoder.ParseTime = p.clock.parse
	p.clock.millis = l.millis
	if l.separator == ',' && !l.table || l.dmon && l.separator == ' ' {
		p.direct = l.decoder
	}
}

func hasValue(s *smi.Sample) bool {
	for f := smi.MemoryUsed; f <= smi.JobMemory; f++ {
		if _, known := s.Get(f); known {
			return true
		}
	}
	return s.HasCounters()
}
