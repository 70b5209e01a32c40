// Package smilog reads saved GPU readings, recognising their form by content, and writes the logs
// of gpu record.
//
// Every line goes the same way. Its prefix is stripped (prefix.go). A header goes to each form in turn
// (detect.go, and a form_*.go for each), and the one that knows it returns a layout, which never
// changes. A row fills a sample under that layout (layout.go). One parser meets the lines in order
// (parser.go), while other cores read the rows of the next blocks for it (batch.go).
package smilog

import (
	"cmp"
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
	if name := repeatedGroup(o.Fields); name != "" {
		return fmt.Errorf("--fields names %s twice, but a row is read as one card; put skip for the columns of the others", name)
	}
	return nil
}

// Reader gives the samples of one log in the order of its rows, in constant memory.
type Reader struct {
	parser *parser
	queue  []*row // read ahead, to see how many cards take turns
	cards  []Card
	card   int
	done   bool

	remarked *layout // whose remarks were given last
}

// NewReader returns a reader of the log in src. It reads nothing before [Reader.Next].
//
// A source that delivers quickly is read up to eight blocks ahead, on other goroutines. Those end as
// soon as their Read returns, so a Reader may be dropped at any time. A block is 64 KiB, or the
// buffer of a larger [bufio.Reader].
func NewReader(src io.Reader, o Options) *Reader {
	p := newParser(src, o.Fields)
	p.err = o.Check()
	return &Reader{parser: p}
}

// Next moves to the next sample. After it returns false, [Reader.Err] says whether all went well.
func (r *Reader) Next() bool {
	p := r.parser
	if card := p.takeRoutine(); card != nil {
		r.card = card.position
		return true
	}
	switch {
	case len(r.queue) > 0:
		p.row = *r.queue[0]
		r.queue[0] = nil
		r.queue = r.queue[1:]
	case !p.next():
		return r.stop(nil)
	}
	if err := r.place(&p.row); err != nil {
		return r.stop(err)
	}
	return true
}

// stop ends the reading, with an error or at the end of the text. It returns false, for Next.
func (r *Reader) stop(err error) bool {
	if !r.done {
		r.done = true
		r.queue = nil
		r.parser.epoch++
		r.parser.err = cmp.Or(err, r.parser.err)
		r.parser.finish()
	}
	return false
}

// Sample returns the current sample, which the next call of [Reader.Next] overwrites.
//
// Its time is zero if the row has none. A time with a UTC offset, as in a log of gpu record, is
// the true instant. Any other is taken as UTC. One without a date counts from 1970, and one without
// a year from 1972, so a time before 1980 has no date that can be shown.
func (r *Reader) Sample() *smi.Sample { return &r.parser.sample }

// Card returns the position in [Reader.Cards] of the current sample's card.
func (r *Reader) Card() int { return r.card }

// Cards returns the cards met so far, in order of appearance.
func (r *Reader) Cards() []Card { return r.cards }

// Err returns what stopped the reading, if not the end of the log. A log without any sample is an
// error. The error may have a method Hint() string that says what to try. See also [IsNotALog].
func (r *Reader) Err() error { return r.parser.err }

// Warnings returns what was assumed or passed over. It is complete after the last sample.
func (r *Reader) Warnings() []string { return r.parser.warnings() }
