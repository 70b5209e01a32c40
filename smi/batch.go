package smi

import "time"

// Batch holds the times and readings of many samples in a twentieth of their size, so that one core
// can decode what another will use. It is exported for package smilog.
type Batch struct {
	fields []Field
	rows   []batchRow
	values []float64 // for each row, one for each field
}

type batchRow struct {
	time  time.Time
	known [fieldCount / 64]uint64
}

// Reset empties the batch, for samples that have no readings but these.
func (b *Batch) Reset(fields []Field) {
	b.fields = fields
	b.rows = b.rows[:0]
	b.values = b.values[:0]
}

// Add appends a sample's time and readings.
func (b *Batch) Add(s *Sample) {
	b.rows = append(b.rows, batchRow{})
	row := &b.rows[len(b.rows)-1]
	row.time = s.Time
	row.known = s.known
	values := b.values
	for _, f := range b.fields {
		values = append(values, s.values[f%fieldCount])
	}
	b.values = values
}

// Get gives s the time and readings of the nth sample.
func (b *Batch) Get(n int, s *Sample) {
	row := &b.rows[n]
	s.Time = row.time
	s.known = row.known
	values := b.values[n*len(b.fields):][:len(b.fields)]
	for i, f := range b.fields {
		s.values[f%fieldCount] = values[i]
	}
}
