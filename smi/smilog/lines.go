package smilog

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const (
	blockSize    = 256 << 10
	maxLineBytes = 1 << 20
)

// lines cuts text into lines without copying them. A line ends at LF, CRLF, a lone CR (an old Mac,
// or a progress bar) or a run of NUL bytes.
type lines struct {
	src   io.Reader
	err   error // what ended src, io.EOF included
	total int64 // bytes read
	buf   []byte

	start, at int  // of the current line and the next
	lf        int  // of the first LF from at, if not below at
	returns   bool // buf has a CR, so LF alone does not find a line's end
	onlyCR    bool
	frozen    bool // looking ahead: buf must stay as it is

	ended int  // numbered lines that have ended
	soft  bool // the current line ended within a numbered line
	open  bool // nothing shows that the current line is whole

	mark   int // of the line last marked, or -1 if it has moved to marked
	marked []byte
	holes  tally
}

// next returns a line that is valid until the next call, or until topUp.
func (l *lines) next() ([]byte, bool) {
	if !l.returns {
		rest := l.buf[l.at:]
		if n := bytes.IndexByte(rest, '\n'); n >= 0 {
			l.start, l.soft, l.open = l.at, false, false
			l.at += n + 1
			l.ended++
			return rest[:n], true
		}
	}
	return l.nextSlowly()
}

func (l *lines) nextSlowly() ([]byte, bool) {
	end := l.lineEnd()
	// A CR at the very end may be half of a CRLF.
	for l.err == nil && (end == len(l.buf) || end == len(l.buf)-1 && l.buf[end] == '\r') {
		if l.frozen {
			return nil, false
		}
		l.fill()
		end = l.lineEnd()
	}
	if l.at == len(l.buf) {
		return nil, false
	}
	line, beforeHole := bytes.CutSuffix(l.buf[l.at:end], []byte{0})
	l.open = beforeHole || end == len(l.buf)
	l.start, l.at = l.at, min(end+1, len(l.buf))
	byLF := l.lf <= end+1 && l.lf < len(l.buf)
	if byLF {
		l.at = l.lf + 1
	}
	if l.soft = !byLF && !l.onlyCR; !l.soft {
		l.ended++
	}
	return line, true
}

func (l *lines) lineEnd() int {
	if l.lf < l.at {
		l.lf = len(l.buf)
		if n := bytes.IndexByte(l.buf[l.at:], '\n'); n >= 0 {
			l.lf = l.at + n
		}
	}
	if n := bytes.IndexByte(l.buf[l.at:l.lf], '\r'); n >= 0 {
		return l.at + n
	}
	return l.lf
}

// number returns the number that an editor shows for the current line.
func (l *lines) number() int {
	if l.soft {
		return l.ended + 1
	}
	return l.ended
}

// markedLine returns the line that started at mark.
func (l *lines) markedLine() []byte {
	if l.mark < 0 {
		return l.marked
	}
	line := l.buf[l.mark:]
	if n := bytes.IndexAny(line, "\r\n\x00"); n >= 0 {
		return line[:n]
	}
	return line
}

// fill always reads a whole block, so that what is decided by looking ahead does not depend on how
// a pipe delivers the text.
func (l *lines) fill() {
	l.marked, l.mark = append(l.marked[:0], l.markedLine()...), -1
	kept := copy(l.buf, l.buf[l.at:])
	l.buf, l.start, l.at, l.lf = l.buf[:kept], -1, 0, -1
	if kept >= maxLineBytes {
		l.buf = nil
		l.err = fmt.Errorf("line %d is longer than %d MiB, which no line of a log is", l.ended+1, maxLineBytes>>20)
		return
	}
	if kept == cap(l.buf) {
		l.buf = slices.Grow(l.buf, max(blockSize, kept))
	}
	block, n := l.buf[kept:min(cap(l.buf), maxLineBytes)], 0
	for n < len(block) && l.err == nil {
		var got int
		got, l.err = l.src.Read(block[n:])
		n += got
	}
	if l.total == 0 {
		l.onlyCR = bytes.IndexByte(block[:n], '\n') < 0
	}
	l.total += int64(n)
	if first := bytes.IndexByte(block[:n], 0); first >= 0 {
		line := l.ended + 1 + bytes.Count(l.buf[:kept+first], []byte{'\n'})
		var holes int
		n, holes = scrub(block[:n])
		l.holes.add(holes, line)
	}
	l.buf = l.buf[:kept+n]
	l.returns = bytes.IndexByte(l.buf, '\r') >= 0
}

// scrub turns each run of NUL bytes into one NUL and a CR, and drops those that stand alone.
// Alone at every other byte they are no damage, but UTF-16 in a file that does not say so.
func scrub(block []byte) (size, holes int) {
	last := -3
	for at := 0; at < len(block); {
		if block[at] != 0 {
			block[size] = block[at]
			size, at = size+1, at+1
			continue
		}
		start := at
		for at < len(block) && block[at] == 0 {
			at++
		}
		if at-start > 1 {
			size += copy(block[size:], "\x00\r")
			holes++
		} else if last != start-2 && at+1 < len(block) && block[at+1] != 0 {
			holes++
		}
		last = start
	}
	return size, holes
}

// topUp makes sure that there is something to look ahead at.
func (l *lines) topUp() {
	if !l.frozen && l.err == nil && len(l.buf)-l.at < blockSize/2 {
		l.fill()
	}
}

// ahead returns up to most of the following lines, cleaned, without consuming them. Blank lines
// count but are left out.
func (l *lines) ahead(most int) []string {
	l.topUp()
	fork := *l
	fork.frozen = true
	var found []string
	for range most {
		line, ok := fork.next()
		if !ok {
			break
		}
		if text := clean(line); text != "" {
			found = append(found, text)
		}
	}
	return found
}
