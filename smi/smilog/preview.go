package smilog

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// rowPreview is what the choice of a splitter needs of a row.
type rowPreview struct {
	text   string
	time   time.Time
	block  int // how many headers and date lines lie between it and the current row
	host   string
	model  model
	memory float64
	load   float64
}

func previewOf(s *smi.Sample, text string, block int) rowPreview {
	row := rowPreview{text: text, time: s.Time, block: block, host: s.Host, model: modelOf(s)}
	row.memory, _ = s.Get(smi.MemoryUsed)
	for _, f := range [...]smi.Field{smi.MemoryFree, smi.Utilization, smi.Power, smi.Temperature} {
		value, _ := s.Get(f)
		row.load += value
	}
	return row
}

// previews gives the current row, and those of its layout that follow in its stream.
func (p *parser) previews(s *stream) iter.Seq[rowPreview] {
	return func(yield func(rowPreview) bool) {
		if !yield(previewOf(&p.sample, string(s.lastRow), 0)) {
			return
		}
		v := previewer{layout: s.layout, decoder: s.decoder, clock: s.clock, table: s.table}
		for text := range p.ahead(s) {
			if v.read(text) && !yield(previewOf(&v.sample, text, v.block)) {
				return
			}
		}
	}
}

// previewer decodes the lines ahead under one layout, and counts the blocks that they come in.
type previewer struct {
	layout  *layout
	decoder *smi.Decoder
	clock   clock
	table   tableState

	sample      smi.Sample
	block       int
	atBoundary  bool
	otherHeader bool // the rows that come now are another query's
}

// read reports whether the line is a row.
func (v *previewer) read(text string) bool {
	if !v.decode(text) {
		v.noteBoundary(text)
		return false
	}
	if v.otherHeader {
		return false
	}
	if v.atBoundary {
		v.block++
		v.atBoundary = false
	}
	if !v.sample.Time.IsZero() {
		v.sample.Time = v.clock.correct(v.sample.Time)
	}
	return true
}

func (v *previewer) decode(text string) bool {
	if v.layout.isTable {
		text, _ = v.table.read(text)
	}
	rows := v.layout.rows(text)
	return len(rows) > 0 && v.decoder.Decode(rows[0], &v.sample) != smi.RowMismatch
}

func (v *previewer) noteBoundary(text string) {
	_, header := gluedHeader(text)
	header = nameStamp(header)
	if header == v.layout.header {
		v.otherHeader = false
		v.atBoundary = true
		return
	}
	if date, isDate := isDateLine(text); isDate {
		v.table.setDate(date)
		v.atBoundary = true
		return
	}
	if h, ok := splitHeader(header, nil); ok && v.layout.mayMistake(h) {
		v.otherHeader = v.otherHeader || slices.ContainsFunc(h.cells, namesReading) || processList(h) != nil
	}
	v.atBoundary = v.atBoundary || strings.HasPrefix(text, tableTop)
}
