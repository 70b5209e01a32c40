package smilog

import (
	"bytes"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/lines"
)

// maxPrefixes bounds the tables of prefixes, since the journal's change with every process.
const maxPrefixes = 4 * maxCards

// bet is what the coming lines are likely to be: rows of one layout, behind prefixes of one shape.
// Other cores read them so, and the parser takes those rows for which the bet still holds.
type bet struct {
	layout *layout
	prefix prefixShape
}

// batch is the flawless rows and the repeated headers of one block, read under a bet.
type batch struct {
	bet
	reader   *rowReader
	samples  smi.Batch[batchRow]
	taken    int  // rows
	isRedone bool // the parser has read the block again, under another bet

	sources  map[origin]*source
	previous *source
	blank    [1]smi.Sample // for a line that is no row
	hasTexts bool          // origins differ in more than their index
}

// batchRow is about a sample, or a line that repeats the header. The samples of a wide line share that line.
type batchRow struct {
	source *source
	line   lines.Span
	kind   lineKind
	units  unitUse
}

// origin is whom a row says that it is of.
type origin struct {
	prefix string // without the time
	id     smi.Identity
}

// hasTextsOf takes a fraction of the time of ==, which makes a call for each string, even an empty one.
func (o *origin) hasTextsOf(prefix []byte, id *smi.Identity) bool {
	same := func(a, b string) bool { return len(a) == len(b) && (a == "" || a == b) }
	return o.prefix == string(prefix) && same(o.id.UUID, id.UUID) && same(o.id.BusID, id.BusID) &&
		same(o.id.Name, id.Name) && same(o.id.Host, id.Host) && same(o.id.Instance, id.Instance)
}

// source spares the parser looking up the stream and the card of each row.
type source struct {
	origin
	follower *source // that came next last time, as cards take turns
	stream   *stream

	// Its rows are routine for as long as the parser's epoch is this one.
	epoch    int
	card     *knownCard
	isAsRead bool // their times need no correcting
}

// expect bets that more rows like this one follow. The rest of the current block is read again at
// once, though only one time, or layouts that take turns would have it read over and over.
func (p *parser) expect(s *stream, l line) {
	if len(p.byPrefix) > maxPrefixes {
		clear(p.byPrefix)
	}
	p.byPrefix[l.before+l.after] = s
	if next := (bet{s.layout, l.prefixShape()}); next != p.bet {
		p.bet = next
		p.lines.DecodeAhead(func(text []byte, b *batch) { b.read(next, text, 0) })
	}
	if text, b := p.lines.Block(); b.bet != p.bet && !b.isRedone {
		b.read(p.bet, text, p.lines.Line().Next)
		b.isRedone = true
	}
}

// read fills the batch from the lines at text[from].
func (b *batch) read(under bet, text []byte, from int32) {
	isPrefixed := under.prefix != prefixShape{}
	if under != b.bet || len(b.sources) > maxPrefixes {
		b.bet = under
		b.reader = under.layout.newReader()
		b.sources = map[origin]*source{}
		b.previous = &source{}
		b.hasTexts = isPrefixed || under.layout.decoder.HasTexts() || under.layout.cards != nil
	}
	b.samples.Reset(b.layout.fields)
	if b.samples.Rows == nil {
		const shortRow = 32 // bytes; empty lines need no room
		b.samples.Grow(min(bytes.Count(text, []byte{'\n'}), len(text)/shortRow))
	}
	b.taken = 0
	b.isRedone = false

	var prefix, stamp []byte
	reader, cut := b.reader, lines.CutterFor(text)
	for int(from) < len(text) {
		line := cut(text, from)
		from = line.Next
		rest := text[line.Start:line.End]
		if isPrefixed {
			prefix, stamp, rest = b.prefix.cut(rest, prefix[:0])
		}
		kind := reader.read(stamp, rest)
		if kind == otherLine || kind == damagedRow || line.IsUnfinished() {
			continue
		}
		samples := reader.samples
		if kind != flawlessRow {
			samples = b.blank[:]
		}
		for i := range samples {
			s, source := &samples[i], b.previous.follower
			if source == nil || source.id.Index != s.Index || b.hasTexts && !source.hasTextsOf(prefix, &s.Identity) {
				source = b.sourceOf(origin{string(prefix), s.Identity})
			}
			b.previous = source
			row := b.samples.Add(s)
			row.source = source
			row.line = line
			row.kind = kind
			row.units = reader.units
		}
	}
}

func (b *batch) sourceOf(o origin) *source {
	if b.sources[o] == nil {
		b.sources[o] = &source{origin: o}
	}
	b.previous.follower = b.sources[o]
	return b.previous.follower
}

// takeRoutine is the quick way to the next row, for one whose stream and card are those that the
// last row of its source had. It returns that card, or nil if the next line is not such a row.
func (p *parser) takeRoutine() *knownCard {
	b := p.batch
	n := b.taken
	if uint(n) >= uint(len(b.samples.Rows)) {
		return nil
	}
	row := &b.samples.Rows[n].Note
	from := row.source
	if from.epoch != p.epoch || row.kind != flawlessRow || row.line.Start > p.lines.Line().Next || !from.stream.admits(row.units) {
		return nil
	}
	b.taken = n + 1
	p.lines.MoveTo(row.line)
	b.samples.Get(n, &p.sample)
	p.sample.Identity = from.id
	from.stream.cards.last = from.card.turn
	if from.isAsRead {
		p.lastRow = row.line
		p.rows++
	} else {
		p.accept(from.stream, from)
	}
	return from.card
}

// makeRoutine notes the card that the current row was found to be of.
func (p *parser) makeRoutine(card *knownCard) {
	if from := p.source; from != nil {
		from.epoch = p.epoch
		from.card = card
		from.isAsRead = !p.stream.clock.form.needsCorrecting() && len(p.parts.all) == 0
	}
}

// takeFromBatch reads the next row, if the batch has it.
func (p *parser) takeFromBatch() bool {
	b := p.batch
	for n := b.taken; uint(n) < uint(len(b.samples.Rows)); n++ {
		row := &b.samples.Rows[n].Note
		if row.line.Start > p.lines.Line().Next {
			return false
		}
		s := row.source.stream
		if s == nil {
			s = p.byPrefix[row.source.prefix]
			row.source.stream = s
		}
		if s == nil || s.layout != b.layout || !s.admits(row.units) {
			b.skipLine(row.line)
			return false
		}
		b.taken = n + 1
		p.lines.MoveTo(row.line)
		switch row.kind {
		case flawlessRow:
			b.samples.Get(n, &p.sample)
			p.sample.Identity = row.source.id
			p.accept(s, row.source)
			return true
		case headerAgain:
			p.epoch++
			p.follow(s, b.layout)
		}
	}
	return false
}

// skipLine leaves a line to the parser.
func (b *batch) skipLine(line lines.Span) {
	for b.taken < len(b.samples.Rows) && b.samples.Rows[b.taken].Note.line == line {
		b.taken++
	}
}
