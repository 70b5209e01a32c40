// Package smilog reads saved GPU readings, recognising their form by content, and writes the logs
// of gpu record.
//
// A header goes to each form in turn (detect.go, and a form_*.go for each), and the one that knows
// it returns a layout, which never changes. Rows are decoded under that layout, ahead of time and
// on other cores where the log is long (internal/lines). One parser meets every line in order and deals
// with whatever is not a plain row (parser.go).
package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog/internal/lines"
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
	parser parser
	queue  []*row // read ahead, to see how many cards take turns
	cards  []Card
	card   int
	done   bool

	// These are of the last row.
	stream   *stream
	layout   *layout
	splitter *splitter // nil if the layout names the cards
	isLone   bool      // every row of the stream is of the same card, up to the next boundary
}

// NewReader returns a reader of the log in src. It reads nothing before [Reader.Next].
//
// A source that delivers quickly is read about eight blocks ahead, on other goroutines. Those end as
// soon as their Read returns, so a Reader may be dropped at any time. A block is 64 KiB, or the
// buffer of a larger [bufio.Reader].
func NewReader(src io.Reader, o Options) *Reader {
	r := &Reader{parser: parser{
		lines:    lines.NewReader(src),
		err:      o.Check(),
		labelled: map[label]*stream{},
		layouts:  map[headerText]*layout{},
	}}
	if len(o.Fields) > 0 {
		r.parser.fields = o.Fields
	}
	return r
}

// Next moves to the next sample. After it returns false, [Reader.Err] says whether all went well.
func (r *Reader) Next() bool {
	p := &r.parser
	switch {
	case len(r.queue) > 0:
		p.row = *r.queue[0]
		r.queue[0] = nil
		r.queue = r.queue[1:]
	case !p.next():
		return r.stop(nil)
	}
	if r.isLone && p.stream == r.stream && p.boundary == noBoundary {
		return true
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
		r.parser.err = cmp.Or(err, r.parser.err)
		r.parser.finish()
	}
	return false
}

// place works out which card a row is of.
func (r *Reader) place(row *row) error {
	p := &r.parser
	s, id := row.stream, &row.sample.Identity
	if row.layout != r.layout || s != r.stream {
		r.layout = row.layout
		r.stream = s
		r.splitter = s.splitters[row.layout]
		for _, remark := range row.layout.remarks {
			p.remark(remark)
		}
	}
	if !row.layout.identifies {
		if err := r.numberUnnamed(row); err != nil {
			return err
		}
	}

	known := s.cards.find(id)
	switch {
	case known == nil && len(r.cards) == maxCards:
		return fmt.Errorf("the log names more than %d cards, so a column is not what its header says", maxCards)
	case known == nil:
		known = s.cards.add(id, len(r.cards))
		r.cards = append(r.cards, newCard(id, s.label, row.recorded))
	case saysMore(id, &r.cards[known.position].Identity):
		complete(&known.id, id)
		complete(&r.cards[known.position].Identity, id)
	}
	if row.layout.warmsUp {
		p.sample.DropWarmUp(known.rows)
	}
	known.rows++
	r.card = known.position
	r.isLone = r.splitter != nil && !r.splitter.numbered && !r.splitter.watching && id.Host == "" && id.Instance == ""
	return nil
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
