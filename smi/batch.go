package smi

import (
	"bytes"
	"slices"
	"time"
)

// Batch holds the samples of a piece of text in a twentieth of their size, so that one core can
// decode what another will use. It is exported for package smilog. The zero Batch is empty.
type Batch struct {
	fields     []Field
	rows       []batchRow
	values     []float64 // for each row, one for each field
	identities []Identity
	taken      int // rows
}

type batchRow struct {
	time       time.Time
	known      [fieldCount / 64]uint64
	start, end int32 // of its line in the text
	identity   int32
}

// Decode fills the batch with those lines of the text that end in LF and give [RowOK].
func (b *Batch) Decode(d *RowDecoder, text []byte) {
	b.reset(d)
	var s Sample
	identity := 0
	var end int
	for start := 0; ; start = end + 1 {
		length := bytes.IndexByte(text[start:], '\n')
		if length < 0 {
			return
		}
		end = start + length
		line := text[start:end]
		if length > 0 && line[length-1] == '\r' {
			line = line[:length-1]
		}
		if d.Decode(line, &s) != RowOK {
			continue
		}
		if d.hasIdentity {
			identity = b.findIdentity(&s.Identity, identity)
		}
		b.rows = append(b.rows, batchRow{})
		row := &b.rows[len(b.rows)-1]
		row.time = s.Time
		row.known = s.known
		row.start = int32(start)
		row.end = int32(end)
		row.identity = int32(identity)
		values := b.values
		for _, f := range b.fields {
			values = append(values, s.values[f%fieldCount])
		}
		b.values = values
	}
}

func (b *Batch) reset(d *RowDecoder) {
	b.fields = b.fields[:0]
	for _, c := range d.columns {
		if c.holdsReading() && !slices.Contains(b.fields, c.field) {
			b.fields = append(b.fields, c.field)
		}
	}
	b.rows = b.rows[:0]
	b.values = b.values[:0]
	b.identities = append(b.identities[:0], Identity{})
	b.taken = 0
}

// findIdentity returns the position of id in b.identities, and adds it if it is new. Cards take
// turns, so the search starts after the previous row's.
func (b *Batch) findIdentity(id *Identity, previous int) int {
	for at := previous + 1; at < len(b.identities); at++ {
		if b.identities[at] == *id {
			return at
		}
	}
	at := slices.Index(b.identities, *id)
	if at < 0 {
		at = len(b.identities)
		b.identities = append(b.identities, *id)
	}
	return at
}

// Take gives s the sample of the line that starts at this position of the text, and returns the
// position of its LF. It returns 0 if the batch lacks that line. Lines must be asked for in order.
func (b *Batch) Take(start int, s *Sample) (end int) {
	number := b.taken
	for number < len(b.rows) && int(b.rows[number].start) < start {
		number++
	}
	b.taken = number
	if number >= len(b.rows) || int(b.rows[number].start) != start {
		return 0
	}
	b.taken++
	row := &b.rows[number]
	s.Time = row.time
	s.Identity = b.identities[row.identity]
	s.Extra = nil
	s.known = row.known
	values := b.values[number*len(b.fields):][:len(b.fields)]
	for i, f := range b.fields {
		s.values[f%fieldCount] = values[i]
	}
	return int(row.end)
}
