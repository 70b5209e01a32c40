// Package lines turns the bytes of a saved file into lines, in blocks that other cores read and decode
// ahead. It is exported for the packages of gpu, and is not for other programs.
package lines

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"runtime"
	"slices"
)

// WindowBytes is how far [Reader.Ahead] looks.
const WindowBytes = 512 << 10

// blocksAhead keeps a few cores decoding. More would only take memory.
func blocksAhead() int { return min(2*runtime.GOMAXPROCS(0), 8) }

// Reader gives the lines of a file in order. A line ends at LF, at CR (a progress bar) or at a hole,
// which is a run of NUL bytes and counts as a line itself. D is what a block is decoded into.
//
// Each block has a goroutine that ends when the block is read and decoded, so nothing needs closing.
type Reader[D any] struct {
	source source
	decode func(text []byte, into *D) // may be nil
	turn   chan struct{}              // closed when the last block asked for has been read
	queue  []*block[D]                // asked for, in order
	spare  []*block[D]                // finished with, for their buffers

	block *block[D] // the current one
	line  Span

	bytesBefore int64 // in earlier blocks
	linesBefore int
}

// block is some whole lines.
type block[D any] struct {
	done chan struct{} // closed when the rest is filled in

	text     []byte
	err      error // what ended the file after this text
	lineEnds int   // LFs, by which an editor numbers lines
	decoded  D
}

// Span is where a line starts and ends in its block, and where the next one starts.
type Span struct{ Start, End, Next int32 }

// IsUnfinished reports whether the line lacks a line end, so that it may be cut off.
func (s Span) IsUnfinished() bool { return s.Next == s.End }

// NewReader returns a reader that is before its first block.
func NewReader[D any](src io.Reader) *Reader[D] {
	r := &Reader[D]{
		source: source{raw: bufio.NewReaderSize(src, BlockSize)},
		turn:   make(chan struct{}),
		block:  &block[D]{},
	}
	close(r.turn)
	return r
}

// DecodeAhead has other goroutines call decode for each block that is asked for from now on. What it
// decodes into is used again for later blocks.
func (r *Reader[D]) DecodeAhead(decode func(text []byte, into *D)) { r.decode = decode }

// Block returns the text of the current block, and what it was decoded into.
func (r *Reader[D]) Block() ([]byte, *D) { return r.block.text, &r.block.decoded }

// Line returns where the current line is in its block.
func (r *Reader[D]) Line() Span { return r.line }

// MoveTo makes a line of the current block the current one.
func (r *Reader[D]) MoveTo(line Span) { r.line = line }

// Next moves to the next line of the current block, if it has one.
func (r *Reader[D]) Next() bool {
	if int(r.line.Next) >= len(r.block.text) {
		return false
	}
	r.line = cutLine(r.block.text, r.line.Next)
	return true
}

// CutterFor returns the quickest function that finds the line at a position in a block.
func CutterFor(text []byte) func(text []byte, start int32) Span {
	returns := bytes.Count(text, []byte{'\r'})
	hasBars := returns > 0 && returns > bytes.Count(text, []byte("\r\n"))
	if hasBars || bytes.IndexByte(text, 0) >= 0 {
		return cutLine
	}
	return cutPlainLine
}

// cutPlainLine needs only one search, since it knows no line ends but LF and CRLF.
func cutPlainLine(text []byte, start int32) Span {
	rest := text[start:]
	length := bytes.IndexByte(rest, '\n')
	end := start + int32(length)
	switch {
	case length < 0:
		return Span{start, int32(len(text)), int32(len(text))}
	case length > 0 && rest[length-1] == '\r':
		return Span{start, end - 1, end + 1}
	}
	return Span{start, end, end + 1}
}

func cutLine(text []byte, start int32) Span {
	rest := text[start:]
	if rest[0] == 0 {
		end := int32(len(text) - len(bytes.TrimLeft(rest, "\x00")))
		return Span{start, end, end}
	}
	for _, mark := range []byte("\n\r\x00") {
		if at := bytes.IndexByte(rest, mark); at >= 0 {
			rest = rest[:at]
		}
	}
	end := start + int32(len(rest))
	switch {
	case int(end) == len(text) || text[end] == 0:
		return Span{start, end, end}
	case bytes.HasPrefix(text[end:], []byte("\r\n")):
		return Span{start, end, end + 2}
	}
	return Span{start, end, end + 1}
}

// Text returns the current line, which may be empty. It is valid until [Reader.NextBlock].
func (r *Reader[D]) Text() []byte { return r.block.text[r.line.Start:r.line.End] }

// IsHole reports whether the current line is a run of NUL bytes.
func (r *Reader[D]) IsHole() bool { return r.block.text[r.line.Start] == 0 }

// EndsInHole reports whether a run of NUL bytes has cut off the current line.
func (r *Reader[D]) EndsInHole() bool { return r.IsUnfinished() && int(r.line.End) < len(r.block.text) }

// IsUnfinished reports whether the current line lacks a line end, so that it may be cut off.
func (r *Reader[D]) IsUnfinished() bool { return r.line.IsUnfinished() }

// Number returns the number that an editor shows for the current line.
func (r *Reader[D]) Number() int {
	return r.linesBefore + 1 + bytes.Count(r.block.text[:r.line.Start], []byte{'\n'})
}

// BytesBefore returns how much text came before the current block.
func (r *Reader[D]) BytesBefore() int64 { return r.bytesBefore }

// Err returns what ends the file after the current block, io.EOF included.
func (r *Reader[D]) Err() error { return r.block.err }

// NextBlock moves to the next block, unless the file has ended.
func (r *Reader[D]) NextBlock() bool {
	if r.block.err != nil {
		return false
	}
	r.bytesBefore += int64(len(r.block.text))
	r.linesBefore += r.block.lineEnds
	r.spare = append(r.spare, r.block)
	r.block = r.queued(0)
	r.queue = slices.Delete(r.queue, 0, 1)
	r.line = Span{}
	// A small block comes from a slow pipe, which is read only when its next row is wanted.
	for r.block.err == nil && len(r.block.text) >= BlockSize/2 && len(r.queue) < blocksAhead() {
		r.askForBlock()
	}
	return true
}

// queued waits for the nth block after the current one.
func (r *Reader[D]) queued(n int) *block[D] {
	if n == len(r.queue) {
		r.askForBlock()
	}
	<-r.queue[n].done
	return r.queue[n]
}

func (r *Reader[D]) askForBlock() {
	b := &block[D]{}
	if last := len(r.spare) - 1; last >= 0 {
		b = r.spare[last]
		r.spare = r.spare[:last]
	}
	b.done = make(chan struct{})
	r.queue = append(r.queue, b)

	decode, turn, nextTurn := r.decode, r.turn, make(chan struct{})
	r.turn = nextTurn
	go func() {
		<-turn
		b.text, b.err = r.source.read(b.text)
		close(nextTurn)
		b.lineEnds = bytes.Count(b.text, []byte{'\n'})
		if decode != nil {
			decode(b.text, &b.decoded)
		}
		close(b.done)
	}()
}

// Ahead gives the lines after the current one, but for holes, as far as the window reaches. It reads
// no further than its caller goes, and what it gives does not depend on how a pipe delivers the text.
func (r *Reader[D]) Ahead() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		b, line := r.block, r.line
		room := WindowBytes + int(line.End)
		for n := 0; ; n++ {
			for int(line.Next) < len(b.text) && int(line.Next) <= room {
				line = cutLine(b.text, line.Next)
				if b.text[line.Start] != 0 && !yield(b.text[line.Start:line.End]) {
					return
				}
			}
			room -= len(b.text)
			if b.err != nil || room < 0 {
				return
			}
			b = r.queued(n)
			line = Span{}
		}
	}
}
