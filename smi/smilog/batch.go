package smilog

import (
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
	rows     []batchRow
	samples  smi.Batch // one for each row
	taken    int       // rows
	isRedone bool      // the parser has read the block again, under another bet

	sources  []*source
	numbers  map[origin]int32 // of the sources
	previous *source
}

// batchRow is a sample, or a line that repeats the header. The samples of a wide line share that line.
type batchRow struct {
	line   lines.Span
	source int32
	kind   lineKind
	units  unitUse
}

// origin is whom a row says that it is of.
type origin struct {
	prefix string // without the time
	id     smi.Identity
}

// source spares the parser looking up the stream and the card of each row.
type source struct {
	origin
	follower int32 // the source that came next last time, as cards take turns

	stream *stream
	card   *knownCard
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
	if under != b.bet || len(b.sources) > maxPrefixes {
		b.bet = under
		b.reader = under.layout.newReader()
		b.sources = []*source{{}}
		b.numbers = map[origin]int32{{}: 0}
		b.previous = b.sources[0]
	}
	b.rows = b.rows[:0]
	b.samples.Reset(b.layout.fields)
	b.taken = 0
	b.isRedone = false

	var prefix, stamp []byte
	isPrefixed := b.prefix != prefixShape{}
	for line := range lines.Whole(text, from) {
		rest := text[line.Start:line.End]
		if isPrefixed {
			prefix, stamp, rest = b.prefix.cut(rest, prefix[:0])
		}
		switch kind := b.reader.read(stamp, rest); kind {
		case flawlessRow:
			for i := range b.reader.samples {
				b.add(batchRow{line: line, kind: kind, units: b.reader.units}, prefix, &b.reader.samples[i])
			}
		case headerAgain, unitsAgain:
			b.add(batchRow{line: line, kind: kind}, prefix, &smi.Sample{})
		}
	}
}

func (b *batch) add(row batchRow, prefix []byte, s *smi.Sample) {
	row.source = b.previous.follower
	if guess := b.sources[row.source]; guess.id != s.Identity || guess.prefix != string(prefix) {
		row.source = b.numberOf(origin{string(prefix), s.Identity})
		b.previous.follower = row.source
	}
	b.previous = b.sources[row.source]
	b.rows = append(b.rows, row)
	b.samples.Add(s)
}

func (b *batch) numberOf(o origin) int32 {
	number, met := b.numbers[o]
	if !met {
		number = int32(len(b.sources))
		b.numbers[o] = number
		b.sources = append(b.sources, &source{origin: o})
	}
	return number
}

// takeFromBatch reads the next row, if the batch has it.
func (p *parser) takeFromBatch() bool {
	b := p.batch
	for ; b.taken < len(b.rows); b.taken++ {
		row := &b.rows[b.taken]
		if row.line.Start > p.lines.Line().Next {
			return false
		}
		from := b.sources[row.source]
		if from.stream == nil {
			from.stream = p.byPrefix[from.prefix]
		}
		s := from.stream
		if s == nil || s.layout != b.layout || !s.admits(row.units) {
			b.skipLine()
			return false
		}
		p.lines.MoveTo(row.line)
		switch row.kind {
		case headerAgain:
			p.follow(s, b.layout)
		case flawlessRow:
			b.samples.Get(b.taken, &p.sample)
			b.taken++
			p.sample.Identity = from.id
			p.accept(s, from)
			return true
		}
	}
	return false
}

// skipLine leaves the line of the next row to the parser.
func (b *batch) skipLine() {
	line := b.rows[b.taken].line
	for b.taken < len(b.rows) && b.rows[b.taken].line == line {
		b.taken++
	}
}
