package lines

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// BlockSize is how much is read at a time, unless the caller's buffer is larger. It is what a pipe holds.
	BlockSize = 64 << 10
	// MaxLineBytes keeps a file without line ends from filling the memory.
	MaxLineBytes = 1 << 20
)

// These end a text that is no log.
var (
	ErrLongLine = errors.New("a line is too long")
	ErrBinary   = errors.New("this is a binary file")
)

// source gives the text of a log in pieces of whole lines.
type source struct {
	raw   *bufio.Reader
	text  io.Reader
	rest  []byte // the start of a line that has not ended yet
	err   error  // what ended the text, io.EOF included
	total int64  // bytes read
	hasLF bool
}

// open unpacks gzip and decodes by the byte-order mark.
func (s *source) open() {
	var unpacked io.Reader = s.raw
	head, err := s.raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	if string(head) == "\x1f\x8b" {
		unpacked, err = gzip.NewReader(s.raw)
		if err != nil {
			s.err = errors.New("the gzip data is damaged: " + err.Error())
		}
	}
	s.text = unpacked
	if len(head) == 0 || head[0] < ' ' || head[0] > '~' { // plain text is read straight into its block
		s.text = transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop))
	}
}

// read returns the next lines in buf. It waits for one line and no more, so that a slow pipe gives
// its rows as they arrive. With an error comes all the text that is left.
func (s *source) read(buf []byte) ([]byte, error) {
	if s.text != nil {
		return s.readLines(buf)
	}
	s.open()
	text, err := s.readLines(buf)
	if isBinary(text) {
		s.err = ErrBinary
		return nil, s.err
	}
	return text, err
}

func (s *source) readLines(buf []byte) ([]byte, error) {
	buf = append(buf[:0], s.rest...)
	s.rest = s.rest[:0]
	for s.err == nil {
		buf = s.readMore(buf)
		if s.err != nil || len(buf) < s.raw.Size() && s.raw.Buffered() > 0 {
			continue
		}
		if end := lastLineEnd(buf); end > 0 {
			s.rest = append(s.rest, buf[end:]...)
			return s.withLF(buf[:end]), nil
		}
		if len(buf) >= MaxLineBytes {
			s.err = ErrLongLine
		}
	}
	return s.withLF(buf), s.err
}

func (s *source) readMore(buf []byte) []byte {
	const least = 4096 // what the decoder may hold
	room := max(least, s.raw.Buffered())
	if s.total >= BlockSize { // a small file needs no more than its size
		room = s.raw.Size()
	}
	buf = slices.Grow(buf, room)
	n, err := s.text.Read(buf[len(buf):][:room])
	s.total += int64(n)
	s.err = err
	return buf[:len(buf)+n]
}

// lastLineEnd returns the length of the whole lines in text. A CR counts only where a block has
// no LF, since it may be half of a CRLF.
func lastLineEnd(text []byte) int {
	end := bytes.LastIndexByte(text, '\n')
	if end < 0 && len(text) >= BlockSize {
		end = bytes.LastIndexAny(text, "\r\x00")
	}
	return end + 1
}

// withLF gives a file whose lines all end in CR the line ends by which lines are counted.
func (s *source) withLF(text []byte) []byte {
	s.hasLF = s.hasLF || bytes.IndexByte(text, '\n') >= 0
	if s.hasLF {
		return text
	}
	return bytes.ReplaceAll(text, []byte{'\r'}, []byte{'\n'})
}

// isBinary judges the start of a file by its control characters. NUL does not count, since real
// logs have holes, and nor do the characters that a terminal obeys. So tar needs asking for.
func isBinary(text []byte) bool {
	const headSize, mostControls = 512, 2
	controls := 0
	for _, b := range text[:min(len(text), headSize)] {
		if b > 0 && b < '\a' || b >= 0x10 && b < ' ' && b != '\x1b' {
			controls++
		}
	}
	_, notTar := tar.NewReader(bytes.NewReader(text)).Next()
	return controls > mostControls || notTar == nil
}
