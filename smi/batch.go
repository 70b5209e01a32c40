package smi

import (
	"slices"
	"time"
)

// Batch holds the times and readings of many samples in a twentieth of their size, so that one core
// can decode what another will use. Each has a T beside it. It is exported for package smilog.
type Batch[T any] struct {
	Rows []BatchRow[T]

	fields []Field
	values []float64 // for each row, one for each field
}

// BatchRow is one sample of a [Batch].
type BatchRow[T any] struct {
	Note  T
	time  time.Time
	known [fieldCount / 64]uint64
}

// Reset empties the batch, for samples that have no readings but these.
func (b *Batch[T]) Reset(fields []Field) {
	b.fields = fields
	b.Rows = b.Rows[:0]
	b.values = b.values[:0]
}

// Grow makes room for more samples.
func (b *Batch[T]) Grow(rows int) {
	b.Rows = slices.Grow(b.Rows, rows)
	b.values = slices.Grow(b.values, rows*len(b.fields))
}

// Add appends a sample's time and readings, and returns its note for the caller to fill.
func (b *Batch[T]) Add(s *Sample) *T {
	if len(b.Rows) == cap(b.Rows) || len(b.values)+len(b.fields) > cap(b.values) {
		b.Grow(len(b.Rows) + 1)
	}
	rows, fields, at := len(b.Rows), b.fields, len(b.values)
	b.Rows = b.Rows[:rows+1]
	b.values = b.values[:at+len(fields)]
	values := b.values[at:][:len(fields)]
	for i, f := range fields {
		values[i] = s.values[f%fieldCount]
	}
	row := &b.Rows[rows]
	row.time = s.Time
	row.known = s.known
	return &row.Note
}

// Get gives s the time and readings of the nth sample.
func (b *Batch[T]) Get(n int, s *Sample) {
	row := &b.Rows[n]
	s.Time = row.time
	s.known = row.known
	values := b.values[n*len(b.fields):][:len(b.fields)]
	for i, f := range b.fields {
		s.values[f%fieldCount] = values[i]
	}
}
