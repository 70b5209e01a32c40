package smilog

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"slices"
)

const (
	blocksAhead = 8         // enough to keep a few cores decoding
	windowBytes = 512 << 10 // how far detection may look ahead
)

// lines gives the lines of a log in order, and lets detection look at those that follow.
//
// Each block has a goroutine that ends when the block is read and decoded, so nothing needs closing.
type lines struct {
	source source
	layout *layout       // to decode new blocks under
	turn   chan struct{} // closed when the last block asked for has been read
	queue  []*block      // asked for, in order
	spare  []*block      // finished with, for their buffers

	block *block // the current one
	at    int    // of its next line
	line  *line  // the current one

	bytesBefore int64 // in earlier blocks
	linesBefore int
}

func newLines(src io.Reader) *lines {
	l := &lines{
		source: source{raw: bufio.NewReaderSize(src, blockSize)},
		turn:   make(chan struct{}),
		block:  &block{},
	}
	close(l.turn)
	return l
}

// next moves to the next line of the current block, if it has one.
func (l *lines) next() bool {
	if l.at == len(l.block.lines) {
		return false
	}
	l.line = &l.block.lines[l.at]
	l.at++
	return true
}

// nextBlock moves to the next block, unless the log has ended. The text of the last one is reused.
func (l *lines) nextBlock() bool {
	if l.block.err != nil {
		return false
	}
	l.bytesBefore += int64(len(l.block.text))
	l.linesBefore += l.block.lineEnds
	l.spare = append(l.spare, l.block)
	l.block = l.queued(0)
	l.queue = slices.Delete(l.queue, 0, 1)
	l.at = 0
	// A small block comes from a slow pipe, which is read only when its next row is wanted.
	for l.block.err == nil && len(l.block.text) >= blockSize/2 && len(l.queue) < blocksAhead {
		l.askForBlock()
	}
	return true
}

// queued waits for the nth block after the current one.
func (l *lines) queued(n int) *block {
	if n == len(l.queue) {
		l.askForBlock()
	}
	<-l.queue[n].done
	return l.queue[n]
}

func (l *lines) askForBlock() {
	b := &block{}
	if last := len(l.spare) - 1; last >= 0 {
		b, l.spare = l.spare[last], l.spare[:last]
	}
	b.done = make(chan struct{})
	l.queue = append(l.queue, b)

	layout, turn, nextTurn := l.layout, l.turn, make(chan struct{})
	l.turn = nextTurn
	go func() {
		<-turn
		b.text, b.err = l.source.read(b.text)
		close(nextTurn)
		b.split()
		b.decode(layout)
		close(b.done)
	}()
}

// text returns the current line, which is valid until nextBlock.
func (l *lines) text() []byte { return l.block.text[l.line.start:l.line.end] }

// number returns the number that an editor shows for the current line.
func (l *lines) number() int {
	return l.linesBefore + 1 + bytes.Count(l.block.text[:l.line.start], []byte{'\n'})
}

// ahead gives the lines after the current one, cleaned, as far as the window reaches. It reads no
// further than its caller goes, and what it gives does not depend on how a pipe delivers the text.
func (l *lines) ahead() iter.Seq[string] {
	return func(yield func(string) bool) {
		b, rest := l.block, l.block.lines[l.at:]
		room := windowBytes + int(l.line.end)
		for n := 0; ; n++ {
			for i := range rest {
				if int(rest[i].start) > room {
					return
				}
				text := clean(b.text[rest[i].start:rest[i].end])
				if text != "" && !yield(text) {
					return
				}
			}
			room -= len(b.text)
			if b.err != nil || room < 0 {
				return
			}
			b = l.queued(n)
			rest = b.lines
		}
	}
}
