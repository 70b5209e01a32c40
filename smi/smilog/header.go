package smilog

import (
	"fmt"
	"slices"
	"strings"
)

const maxHeaders = 256 // different ones in a log

// readHeader reports whether the line is a header, and follows it if it is one to follow.
func (p *parser) readHeader(s *stream, text string) bool {
	line := cutHeaderStamp(text)
	// What stands before a header is the start of a row, unless it is a stamp of another form.
	if before, header := gluedHeader(text); before != "" && (header != line.text || hasTimestamp(before)) {
		line = headerText{text: header}
		if isDigit(before[0]) {
			p.note(&p.notes.cut)
		}
	}
	l, met := p.layouts[line]
	if !met {
		h, ok := splitHeader(line, p.ahead(s))
		if !ok {
			return false
		}
		if refused := processList(h); refused != nil {
			p.notes.refusal = refused
			p.notes.inProcessList = true
			p.suspend(s, h)
			return true
		}
		l = p.detectHeader(s, h)
	}
	if l == nil || p.tables == tablesOnly || s.hasOwnLayout() && !l.own {
		return false
	}
	p.follow(s, l)
	return true
}

// follow reads the stream's next rows under the layout of a header.
func (p *parser) follow(s *stream, l *layout) {
	p.notes.inProcessList = false
	p.latest = l
	p.latestOf = s
	p.use(s, l)
}

func (s *stream) hasOwnLayout() bool { return s.layout != nil && s.layout.own }

// detectHeader asks the forms, and remembers their answer.
func (p *parser) detectHeader(s *stream, h header) *layout {
	isSentence := func(cell string) bool { return len(strings.Fields(cell)) > 4 }
	if s.layout != nil && slices.ContainsFunc(h.cells, isSentence) {
		return nil
	}
	forms := ownForms()
	if p.fields == nil && !s.hasOwnLayout() {
		forms = append(forms, otherForms()...)
	}
	l, err := detect(h, forms)
	if err != nil {
		p.notes.refusal = err
	}
	switch {
	case l == nil && h.separator != ' ' && slices.ContainsFunc(h.cells, isOwnReading):
		p.suspend(s, h) // a query for totals or limits alone
	case l == nil && s.hasOwnLayout():
	case len(p.layouts) < maxHeaders:
		p.layouts[h.headerText] = l
	case l != nil:
		p.err = fmt.Errorf("the log has more than %d different headers (line %d)", maxHeaders, p.lines.Number())
	}
	return l
}

// suspend stops reading rows until the next header, if those under h could pass for them.
func (p *parser) suspend(s *stream, h header) {
	if s.layout != nil && s.layout.mayMistake(h) {
		p.use(s, nil)
		p.latest = nil
	}
}

// mayMistake reports whether the rows under another header could pass for the layout's.
func (l *layout) mayMistake(h header) bool {
	sameShape := !l.isTable && len(l.names) == len(h.cells) && l.separator == h.separator
	return sameShape && slices.Contains(l.names, "timestamp") == slices.Contains(h.cells, "timestamp")
}

// readFirstRow reads a row of a stream that has had no header. Its columns are those of a header
// that another rank printed, those of --fields, or the best-known four.
func (p *parser) readFirstRow(s *stream, text string) bool {
	if p.notes.inProcessList || p.tables == tablesOnly {
		return false
	}
	if s != &p.main && p.mayShareHeader(text) && p.tryLayout(s, p.latest, text) {
		return true
	}
	headerless := bestKnownForm
	if p.fields != nil {
		headerless = fieldsForm(p.fields)
	} else if p.notes.skipped.count >= sampleLines {
		return false
	}
	l, err := detect(rowAsHeader(text, p.ahead(s)), []form{headerless})
	if err != nil {
		p.err = err
	}
	return l != nil && p.tryLayout(s, l, text)
}

// mayShareHeader keeps the numbers that another rank's job prints from passing for a card's rows.
// Every dmon prints its own header.
func (p *parser) mayShareHeader(row string) bool {
	if p.latest == nil || p.latest.isDmon && !slices.Contains(p.latest.names, "time") {
		return false
	}
	return !p.latestOf.hadUnits || hasUnits([]byte(row))
}

// tryLayout reads a row under a layout that is the stream's from then on. If the row does not fit,
// only the main stream keeps the layout, so that an error can say what was tried.
func (p *parser) tryLayout(s *stream, l *layout, text string) bool {
	p.use(s, l)
	fits := p.readRow(s, text)
	if !fits && s != &p.main {
		p.use(s, nil)
	}
	return fits
}
