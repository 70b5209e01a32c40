// Package smilog reads saved nvidia-smi output, recognising its form by content, and writes the
// logs of gpu record.
package smilog

import (
	"errors"
	"io"
	"slices"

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
	if len(o.Fields) > 0 && !hasReading(smi.NewDecoder(o.Fields)) {
		return errors.New("--fields names no reading that gpu uses, such as memory.used, utilization.gpu or power.draw")
	}
	return nil
}

// Reader gives the samples of one log in the order of its rows, in constant memory.
type Reader struct {
	src     io.Reader // nil once opened
	parser  parser
	cards   cardSet
	card    int
	layout  *layout // of the last sample
	lone    *layout // the same, if its rows are known to be of one card
	remarks []string
	done    bool
}

// NewReader returns a reader of the log in src. It reads nothing before [Reader.Next].
func NewReader(src io.Reader, o Options) *Reader {
	r := &Reader{src: src}
	r.parser.fields, r.parser.err = o.Fields, o.Check()
	return r
}

// Next moves to the next sample. After it returns false, [Reader.Err] says whether all went well.
func (r *Reader) Next() bool {
	p := &r.parser
	if r.src != nil {
		p.open(r.src)
		r.src = nil
	}
	if p.next() && (p.layout == r.lone || r.place()) {
		return true
	}
	if !r.done {
		r.done = true
		p.finish()
	}
	return false
}

// place works out which card the sample is of.
func (r *Reader) place() bool {
	p := &r.parser
	l, s := p.layout, &p.sample
	if l != r.layout {
		r.meet(l)
	}
	if l.split != nil {
		if at := l.split.position(s, p.blocks); l.split.cards > 1 {
			s.Index = smi.Some(at)
		} else if s.Host == "" {
			r.lone = l
		}
	}
	if r.card, p.err = r.cards.find(&s.Identity, p.parts.current()); p.err != nil {
		return false
	}
	if l.dmon {
		s.DropWarmUp(r.cards.tick(r.card))
	}
	return true
}

// meet takes note of a change of layout.
func (r *Reader) meet(l *layout) {
	r.layout, r.lone = l, nil
	if l.met {
		return
	}
	l.met = true
	remarks := l.remarks
	if !l.identifies {
		var remark string
		l.split, remark = chooseSplit(r.parser.survey())
		remarks = append(remarks, remark)
	}
	for _, remark := range remarks {
		if remark != "" && !slices.Contains(r.remarks, remark) {
			r.remarks = append(r.remarks, remark)
		}
	}
}

// Sample returns the current sample, which the next call of [Reader.Next] overwrites.
//
// Its time is zero if the row has none. A time with a UTC offset, as in a log of gpu record, is
// the true instant. Any other is taken as UTC, and one without a date counts from 1970-01-01.
func (r *Reader) Sample() *smi.Sample { return &r.parser.sample }

// Card returns the position in [Reader.Cards] of the current sample's card.
func (r *Reader) Card() int { return r.card }

// Cards returns the cards met so far, in order of appearance.
func (r *Reader) Cards() []Card { return r.cards.cards }

// Err returns what stopped the reading, if not the end of the log. A log without any sample is an
// error. The error may have a method Hint() string that says what to try.
func (r *Reader) Err() error { return r.parser.err }

// Warnings returns what was assumed or passed over. It is complete after the last sample.
func (r *Reader) Warnings() []string { return slices.Concat(r.remarks, r.parser.warnings()) }

// Recording returns what the # lines say, if gpu record wrote the log. Of a log that was appended
// to it describes the last part, with the cards of all.
func (r *Reader) Recording() (Recording, bool) { return r.parser.parts.last() }
