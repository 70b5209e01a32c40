// Package smilog reads saved GPU readings, recognising their form by content, and writes the logs
// of gpu record.
//
// A header goes to each form in turn (detect.go, and a form_*.go for each), and the one that knows
// it returns a layout, which never changes. Rows are decoded under that layout, ahead of time and
// on other cores where the log is long (block.go). One parser meets every line in order and deals
// with whatever is not a plain row (parser.go).
package smilog

import (
	"errors"
	"fmt"
	"io"

	"github.com/gpu-toolbox/gpu/smi"
)

// Options say what a log may not say about itself.
type Options struct {
	// Fields are the column names of a log without nvidia-smi's own header. They win over a
	// header that a wrapper script wrote.
	Fields []string
}

// Check reports an error if Fields is set and names no reading.
func (o Options) Check() error {
	if len(o.Fields) > 0 && !newLayout(o.Fields, ',').hasReading() {
		return errors.New("--fields names no reading that gpu uses, such as memory.used, utilization.gpu or power.draw")
	}
	return nil
}

// Reader gives the samples of one log in the order of its rows, in constant memory.
type Reader struct {
	parser parser
	cards  []Card
	card   int
	layout *layout // of the last sample
	lone   *stream // of the last sample, if every row of it is of the same card
	done   bool
}

// NewReader returns a reader of the log in src. It reads nothing before [Reader.Next].
//
// A source that delivers quickly is read up to about a megabyte ahead, on other goroutines. Those end
// as soon as their Read returns, so a Reader may be dropped at any time.
func NewReader(src io.Reader, o Options) *Reader {
	r := &Reader{parser: parser{
		lines:    newLines(src),
		err:      o.Check(),
		labelled: map[label]*stream{},
		layouts:  map[string]*layout{},
	}}
	if len(o.Fields) > 0 {
		r.parser.fields = o.Fields
	}
	return r
}

// Next moves to the next sample. After it returns false, [Reader.Err] says whether all went well.
func (r *Reader) Next() bool {
	p := &r.parser
	if p.next() && (r.staysOnLoneCard() || r.place()) {
		return true
	}
	if !r.done {
		r.done = true
		p.finish()
	}
	return false
}

// staysOnLoneCard spares the work of place for a log whose rows say nothing of their one card.
func (r *Reader) staysOnLoneCard() bool {
	return r.parser.stream == r.lone && r.lone.boundary == noBoundary
}

// place works out which card the sample is of.
func (r *Reader) place() bool {
	p := &r.parser
	s, id := p.stream, &p.sample.Identity
	if s.layout != r.layout {
		r.layout = s.layout
		for _, remark := range s.layout.remarks {
			p.remark(remark)
		}
	}
	if !s.layout.identifies {
		p.numberUnnamed()
	}
	s.boundary = noBoundary

	known := s.cards.find(id)
	switch {
	case p.err != nil:
		return false
	case known == nil && len(r.cards) == maxCards:
		p.err = fmt.Errorf("the log names more than %d cards, so a column is not what its header says", maxCards)
		return false
	case known == nil:
		known = s.cards.add(id, len(r.cards))
		r.cards = append(r.cards, newCard(id, s.label, p.recording()))
	case saysMore(id, &r.cards[known.position].Identity):
		complete(&known.id, id)
		complete(&r.cards[known.position].Identity, id)
	}
	if s.layout.warmsUp {
		p.sample.DropWarmUp(known.rows)
	}
	known.rows++
	r.card = known.position
	r.lone = nil
	if !s.layout.identifies && !s.splitter.numbered && !s.splitter.watching && id.Host == "" && id.Instance == "" {
		r.lone = s
	}
	return true
}

// Sample returns the current sample, which the next call of [Reader.Next] overwrites.
//
// Its time is zero if the row has none. A time with a UTC offset, as in a log of gpu record, is
// the true instant. Any other is taken as UTC, and one without a date counts from 1970-01-01.
func (r *Reader) Sample() *smi.Sample { return &r.parser.sample }

// Card returns the position in [Reader.Cards] of the current sample's card.
func (r *Reader) Card() int { return r.card }

// Cards returns the cards met so far, in order of appearance.
func (r *Reader) Cards() []Card { return r.cards }

// Err returns what stopped the reading, if not the end of the log. A log without any sample is an
// error. The error may have a method Hint() string that says what to try, and a method
// NotALog() bool that tells a file of another kind from a log that cannot be read.
func (r *Reader) Err() error { return r.parser.err }

// Warnings returns what was assumed or passed over. It is complete after the last sample.
func (r *Reader) Warnings() []string { return r.parser.warnings() }

// Recording returns what the # lines say, if gpu record wrote the log. Of a log that was appended
// to it describes the last part, with the cards of all.
func (r *Reader) Recording() (Recording, bool) { return r.parser.parts.last() }
