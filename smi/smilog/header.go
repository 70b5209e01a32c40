package smilog

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

const maxHeaders = 256 // different ones in a log

// headerText is a line that may be a header, apart from a stamp before it.
type headerText struct {
	stamp shape
	text  string
}

// readHeader reports whether the line is a header, and follows it if it is one to follow.
func (p *parser) readHeader(s *stream, l line) bool {
	if !isOnTopic(l.text) {
		return false // most of a job's output ends here
	}
	stamp := leadingStamp(l.text)
	before, text := gluedHeader(l.text)
	// What stands before a header is the start of a row, unless it is a stamp of another form.
	if before != "" && (before != stamp || hasTimestamp(before)) {
		stamp = ""
		if isDigit(before[0]) {
			p.note(&p.notes.cut)
		}
	} else {
		text = l.text[len(stamp):]
	}
	line := headerText{shapeOf(stamp), text}
	found, met := p.layouts[line]
	if !met {
		h, ok := splitHeader(line, p.ahead(s))
		if !ok || stamp != "" && !isStamp(stamp) {
			return false
		}
		if refused := processList(h); refused != nil {
			p.notes.refusal = refused
			p.notes.inProcessList = true
			p.suspend(s, h)
			return true
		}
		found = p.detectHeader(s, h)
	}
	if found == nil || p.tables.layout != nil || !p.mayReplace(s, found) {
		return false
	}
	p.follow(s, found)
	return true
}

// mayReplace keeps a few words of the job's, such as "GPU memory", from passing for a script's
// header while the rows of the last one go on.
func (p *parser) mayReplace(s *stream, found *layout) bool {
	if s.layout == nil || s.layout == found || found.own {
		return true
	}
	return !s.layout.own && found.countRows(p.ahead(s)) >= s.layout.countRows(p.ahead(s))
}

func (l *layout) countRows(following iter.Seq[line]) int {
	reader, rows := l.newReader(), 0
	for line := range firstOf(following, nearbyLines) {
		if reader.read([]byte(line.stamp), []byte(line.text)) == flawlessRow {
			rows++
		}
	}
	return rows
}

// follow reads the stream's next rows under the layout of a header.
func (p *parser) follow(s *stream, l *layout) {
	p.notes.inProcessList = false
	p.latest = s
	p.use(s, l)
}

// detectHeader asks the forms, and remembers their answer.
func (p *parser) detectHeader(s *stream, h header) *layout {
	isSentence := func(cell string) bool { return len(strings.Fields(cell)) > 4 }
	if s.layout != nil && slices.ContainsFunc(h.cells, isSentence) {
		return nil
	}
	forms := []form{dcgmiForm, dmonForm, recordForm, queryForm}
	if len(p.fields) == 0 && (s.layout == nil || !s.layout.own) {
		forms = append(forms, wandbForm, wideForm, scriptForm)
	}
	l, err := detect(h, forms...)
	if err != nil {
		p.notes.refusal = err
	}
	switch {
	case l == nil && h.separator != ' ' && slices.ContainsFunc(h.cells, isOwnReading):
		p.suspend(s, h) // a query for totals or limits alone
	case l == nil && s.layout != nil:
	case len(p.layouts) < maxHeaders:
		p.layouts[h.headerText] = l
	case l != nil:
		p.err = fmt.Errorf("the log has more than %d different headers (line %d)", maxHeaders, p.lines.Number())
	}
	return l
}

// suspend stops reading rows until the next header, if those under h could pass for them.
func (p *parser) suspend(s *stream, h header) {
	l := s.layout
	if l == nil || l.isTable || l.width != len(h.cells) || l.separator != h.separator {
		return
	}
	if slices.Contains(l.names, "timestamp") == slices.Contains(h.cells, "timestamp") {
		p.use(s, nil)
		p.latest = nil
	}
}

// readFirstRow reads a row of a stream that has had no header. Its columns are those of a header
// that another rank printed, those of --fields, or the best-known four.
func (p *parser) readFirstRow(s *stream, l line) bool {
	if s.layout != nil || p.notes.inProcessList || p.tables.layout != nil {
		return false
	}
	if p.mayShareHeader(s) {
		p.use(s, p.latest.layout)
		s.hadUnits = p.latest.hadUnits
		if p.readRow(s, l) {
			return true
		}
		p.use(s, nil)
	}
	headerless := bestKnownForm
	if len(p.fields) > 0 {
		headerless = fieldsForm(p.fields)
	} else if p.notes.skipped.count >= sampleLines {
		return false
	}
	found, err := detect(rowAsHeader(l, p.ahead(s)), headerless)
	if found == nil {
		p.err = err
		return false
	}
	p.use(s, found)
	if p.readRow(s, l) {
		return true
	}
	if s != &p.main { // the main stream keeps it, so that an error can say what was tried
		p.use(s, nil)
	}
	return false
}

// mayShareHeader keeps the numbers that another rank's job prints from passing for a card's rows.
// Every dmon prints its own header.
func (p *parser) mayShareHeader(s *stream) bool {
	if s == &p.main || p.latest == nil || p.latest.layout == nil {
		return false
	}
	l := p.latest.layout
	return !l.warmsUp || l.cut != nil || l.hasTime()
}
