package smilog

import (
	"bytes"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// block is some lines of a log. A goroutine of its own reads it, and decodes it under the layout
// that was current when it was asked for. That is only a bet: the parser still meets every line in
// order, and uses a decoded row only if the layout is still the same.
type block struct {
	done chan struct{} // closed when the rest is filled in

	text     []byte
	err      error // what ended the log after this text
	lines    []line
	lineEnds int // LFs, by which an editor numbers lines

	layout  *layout
	decoder *smi.Decoder
	batch   smi.Batch
}

// line is a line that is not empty. It ends at LF, at CR (a progress bar) or at a run of NUL bytes.
type line struct {
	start, end int32
	unfinished bool  // nothing shows that it is whole
	isHole     bool  // it stands for the NUL bytes themselves
	row        int32 // its number in the batch, or -1; set only if the block has a layout
}

// split finds the lines.
func (b *block) split() {
	b.lineEnds = bytes.Count(b.text, []byte{'\n'})
	b.lines = slices.Grow(b.lines[:0], b.lineEnds+1)
	onlyLF := bytes.IndexByte(b.text, '\r') < 0 && bytes.IndexByte(b.text, 0) < 0
	for start := 0; start < len(b.text); {
		end := len(b.text)
		if n := bytes.IndexByte(b.text[start:], '\n'); n >= 0 {
			end = start + n
		}
		if onlyLF {
			b.addLine(start, end)
		} else {
			b.splitAtCRAndNUL(start, end)
		}
		start = end + 1
	}
}

func (b *block) splitAtCRAndNUL(start, end int) {
	for piece := range bytes.SplitSeq(b.text[start:end], []byte{'\r'}) {
		at := start
		start += len(piece) + 1
		for {
			text, after, hasHole := bytes.Cut(piece, []byte{0})
			b.addLine(at, at+len(text))
			if !hasHole {
				break
			}
			b.lines = append(b.lines, line{start: int32(at), end: int32(at), isHole: true})
			after = bytes.TrimLeft(after, "\x00")
			at += len(piece) - len(after)
			piece = after
		}
	}
}

func (b *block) addLine(start, end int) {
	if end > start {
		b.lines = append(b.lines, line{})
		added := &b.lines[len(b.lines)-1]
		added.start = int32(start)
		added.end = int32(end)
		added.unfinished = end == len(b.text) || b.text[end] == 0
	}
}

// decode adds the lines that are flawless rows of the layout, which may be nil, to the batch.
func (b *block) decode(l *layout) {
	if l == nil || !l.direct {
		b.layout = nil
		return
	}
	if l != b.layout {
		b.layout = l
		b.decoder = l.newDecoder()
	}
	// A row has at least two bytes for each column, so the job's short lines reserve no room.
	b.batch.Reset(b.decoder, min(len(b.lines), len(b.text)/(2*len(l.names))))
	for i := range b.lines {
		line := &b.lines[i]
		line.row = int32(b.batch.Add(b.text[line.start:line.end]))
	}
}
