package smi

import (
	"slices"
	"time"
)

// Batch holds the samples of many rows in a fraction of their size, so that one core can decode what
// another will use. The zero Batch is ready for [Batch.Reset].
type Batch struct {
	decoder *Decoder
	fields  []Field
	scratch Sample

	rows         []batchRow
	values       []float64 // for each row, one for each field
	identities   []Identity
	lastIdentity int32
}

type batchRow struct {
	known    [fieldCount / 64]uint64
	seconds  int64 // Unix time
	nanos    int32
	identity int32
}

// Reset empties the batch, and gives it the decoder and the number of the lines to come.
func (b *Batch) Reset(d *Decoder, lines int) {
	b.decoder = d
	b.fields = b.fields[:0]
	for _, c := range d.columns {
		if c.holdsReading() && !slices.Contains(b.fields, c.field) {
			b.fields = append(b.fields, c.field)
		}
	}
	b.rows = slices.Grow(b.rows[:0], lines)
	b.values = slices.Grow(b.values[:0], lines*len(b.fields))
	b.identities = b.identities[:0]
}

// Add decodes a line. If that gives [RowOK], it returns the row's number, and otherwise -1.
func (b *Batch) Add(line []byte) int {
	s := &b.scratch
	if b.decoder.Decode(line, s) != RowOK {
		return -1
	}
	if b.decoder.hasIdentity {
		b.lastIdentity = b.findIdentity(&s.Identity)
	}
	b.rows = append(b.rows, batchRow{})
	row := &b.rows[len(b.rows)-1]
	row.known = s.known
	row.seconds = s.Time.Unix()
	row.nanos = int32(s.Time.Nanosecond())
	row.identity = b.lastIdentity
	values := b.values
	for _, f := range b.fields {
		values = append(values, s.values[f%fieldCount])
	}
	b.values = values
	return len(b.rows) - 1
}

// findIdentity returns the position of id in b.identities, and adds it if it is new. Cards take
// turns, so the search starts after the previous row's.
func (b *Batch) findIdentity(id *Identity) int32 {
	at := b.lastIdentity
	for range b.identities {
		at++
		if int(at) >= len(b.identities) {
			at = 0
		}
		if b.identities[at] == *id {
			return at
		}
	}
	b.identities = append(b.identities, *id)
	return int32(len(b.identities) - 1)
}

// Get gives s the sample of a row, with its time in UTC.
func (b *Batch) Get(number int, s *Sample) {
	row := &b.rows[number]
	s.Time = time.Unix(row.seconds, int64(row.nanos)).UTC()
	s.forget()
	if b.decoder.hasIdentity {
		s.Identity = b.identities[row.identity]
	}
	s.known = row.known
	values := b.values[number*len(b.fields):][:len(b.fields)]
	for i, f := range b.fields {
		s.values[f%fieldCount] = values[i]
	}
}
