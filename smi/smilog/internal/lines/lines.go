// Package lines turns the bytes of a log into lines, in blocks that other cores read and decode ahead.
package lines

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// WindowBytes is how far [Reader.Ahead] looks.
	WindowBytes = 512 << 10
	blocksAhead = 8 // enough to keep a few cores decoding
)

// Layout makes decoders for rows of one kind.
type Layout interface{ NewDecoder() *smi.RowDecoder }

// Reader gives the lines of a log in order. A line ends at LF, at CR (a progress bar) or at a hole,
// which is a run of NUL bytes and counts as a line itself.
//
// Each block has a goroutine that ends when the block is read and decoded, so nothing needs closing.
type Reader struct {
	source source
	layout Layout        // to decode new blocks under; may be nil
	turn   chan struct{} // closed when the last block asked for has been read
	queue  []*block      // asked for, in order
	spare  []*block      // finished with, for their buffers

	block      *block // the current one
	isDecoded  bool   // its batch is of the current layout
	start, end int    // of the current line
	next       int    // where to look for the line after it

	bytesBefore int64 // in earlier blocks
	linesBefore int
}

// block is some whole lines. It is decoded under the layout that held when it was asked for. That
// is only a bet: its rows are used only while that layout still holds.
type block struct {
	done chan struct{} // closed when the rest is filled in

	text     []byte
	err      error // what ended the log after this text
	lineEnds int   // LFs, by which an editor numbers lines

	layout  Layout
	decoder *smi.RowDecoder
	batch   smi.Batch
}

// NewReader returns a reader that is before its first block.
func NewReader(src io.Reader) *Reader {
	r := &Reader{
		source: source{raw: bufio.NewReaderSize(src, BlockSize)},
		turn:   make(chan struct{}),
		block:  &block{},
	}
	close(r.turn)
	return r
}

// Expect says which rows are likely to follow. Nil says that none are.
func (r *Reader) Expect(layout Layout) {
	r.layout = layout
	r.isDecoded = layout != nil && r.block.layout == layout
}

// NextDecoded moves to the next line if it has been decoded ahead as a flawless row, and gives s its sample.
func (r *Reader) NextDecoded(s *smi.Sample) bool {
	if !r.isDecoded {
		return false
	}
	end := r.block.batch.Take(r.next, s)
	if end == 0 {
		return false
	}
	r.start = r.next
	r.end = end
	r.next = end + 1
	return true
}

// Next moves to the next line of the current block, if it has one.
func (r *Reader) Next() bool {
	if r.next >= len(r.block.text) {
		return false
	}
	r.start = r.next
	r.end, r.next = cutLine(r.block.text, r.start)
	return true
}

// cutLine returns where the line at start ends, and where the next one starts.
func cutLine(text []byte, start int) (end, next int) {
	rest := text[start:]
	if rest[0] == 0 {
		end = len(text) - len(bytes.TrimLeft(rest, "\x00"))
		return end, end
	}
	for _, mark := range []byte("\n\r\x00") {
		if at := bytes.IndexByte(rest, mark); at >= 0 {
			rest = rest[:at]
		}
	}
	end = start + len(rest)
	switch {
	case end == len(text) || text[end] == 0:
		return end, end
	case bytes.HasPrefix(text[end:], []byte("\r\n")):
		return end, end + 2
	}
	return end, end + 1
}

// Text returns the current line, which may be empty. It is valid until [Reader.NextBlock].
func (r *Reader) Text() []byte { return r.block.text[r.start:r.end] }

// IsHole reports whether the current line is a run of NUL bytes.
func (r *Reader) IsHole() bool { return r.block.text[r.start] == 0 }

// IsUnfinished reports whether the current line lacks a line end, so that it may be cut off.
func (r *Reader) IsUnfinished() bool { return r.next == r.end }

// Number returns the number that an editor shows for the current line.
func (r *Reader) Number() int {
	return r.linesBefore + 1 + bytes.Count(r.block.text[:r.start], []byte{'\n'})
}

// BytesBefore returns how much text came before the current block.
func (r *Reader) BytesBefore() int64 { return r.bytesBefore }

// Err returns what ends the log after the current block, io.EOF included.
func (r *Reader) Err() error { return r.block.err }

// NextBlock moves to the next block, unless the log has ended.
func (r *Reader) NextBlock() bool {
	if r.block.err != nil {
		return false
	}
	r.bytesBefore += int64(len(r.block.text))
	r.linesBefore += r.block.lineEnds
	r.spare = append(r.spare, r.block)
	r.block = r.queued(0)
	r.queue = slices.Delete(r.queue, 0, 1)
	r.start = 0
	r.end = 0
	r.next = 0
	r.Expect(r.layout)
	// A small block comes from a slow pipe, which is read only when its next row is wanted.
	for r.block.err == nil && len(r.block.text) >= BlockSize/2 && len(r.queue) < blocksAhead {
		r.askForBlock()
	}
	return true
}

// queued waits for the nth block after the current one.
func (r *Reader) queued(n int) *block {
	if n == len(r.queue) {
		r.askForBlock()
	}
	<-r.queue[n].done
	return r.queue[n]
}

func (r *Reader) askForBlock() {
	b := &block{}
	if last := len(r.spare) - 1; last >= 0 {
		b = r.spare[last]
		r.spare = r.spare[:last]
	}
	b.done = make(chan struct{})
	r.queue = append(r.queue, b)

	layout, turn, nextTurn := r.layout, r.turn, make(chan struct{})
	r.turn = nextTurn
	go func() {
		<-turn
		b.text, b.err = r.source.read(b.text)
		close(nextTurn)
		b.lineEnds = bytes.Count(b.text, []byte{'\n'})
		b.decode(layout)
		close(b.done)
	}()
}

// decode leaves out a block with holes or progress bars, since a batch knows only LF and CRLF.
func (b *block) decode(layout Layout) {
	returns := bytes.Count(b.text, []byte{'\r'})
	hasBars := returns > 0 && returns > bytes.Count(b.text, []byte("\r\n"))
	if layout == nil || hasBars || bytes.IndexByte(b.text, 0) >= 0 {
		b.layout = nil
		return
	}
	if layout != b.layout {
		b.layout = layout
		b.decoder = layout.NewDecoder()
	}
	b.batch.Decode(b.decoder, b.text)
}

// Ahead gives the lines after the current one, but for holes, as far as the window reaches. It reads
// no further than its caller goes, and what it gives does not depend on how a pipe delivers the text.
func (r *Reader) Ahead() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		b, start := r.block, r.next
		room := WindowBytes + r.end
		for n := 0; ; n++ {
			for start < len(b.text) && start <= room {
				end, next := cutLine(b.text, start)
				if b.text[start] != 0 && !yield(b.text[start:end]) {
					return
				}
				start = next
			}
			room -= len(b.text)
			if b.err != nil || room < 0 {
				return
			}
			b = r.queued(n)
			start = 0
		}
	}
}
