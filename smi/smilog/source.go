package smilog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const sniffSize = 4096

// openText unpacks and decodes src as its first bytes demand, and refuses what is not text.
func openText(src io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(src, sniffSize)
	head, err := in.Peek(sniffSize)
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unpacked, zipErr := gzip.NewReader(in)
		if zipErr != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", zipErr)
		}
		in = bufio.NewReaderSize(unpacked, sniffSize)
		head, err = in.Peek(sniffSize)
	}
	var text io.Reader = in
	if err != nil {
		// Peek reports an error once only, and it belongs after the bytes that came before it.
		text = io.MultiReader(bytes.NewReader(head), failure{err})
	}
	if refused := foreignFormat(head); refused != nil {
		return nil, refused
	}
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		// PowerShell's > writes UTF-16 and its Add-Content does not. Such a mix is left to scrub.
		if bytes.IndexByte(head[max(0, len(head)-32):], 0) < 0 {
			return text, nil
		}
		return transform.NewReader(text, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()), nil
	}
	if isBinary(head) {
		return nil, errors.New("this is a binary file, not a log of nvidia-smi")
	}
	return text, nil
}

// failure is a reader that has only an error to give.
type failure struct{ err error }

func (f failure) Read([]byte) (int, error) { return 0, f.err }

func foreignFormat(head []byte) error {
	const unpack = "unpack it first; only gzip is read directly"
	for _, f := range [...]struct {
		at                int
		magic, what, hint string
	}{
		{0, "PK\x03\x04", "a zip archive or an Excel workbook", "unpack it, or save the sheet as CSV"},
		{0, "\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
		{0, "\xfd7zXZ", "an xz archive", unpack},
		{0, "\x28\xb5\x2f\xfd", "a zstd archive", unpack},
		{0, "\x1f\x8b", "gzip inside gzip", "unpack it first"},
		{4, "1AY&SY", "a bzip2 archive", unpack},
		{257, "ustar\x00", "a tar archive", unpack},
		{257, "ustar  \x00", "a tar archive", unpack},
		{0, "\xff\xfe\x00\x00", "UTF-32 text", "save it as UTF-8"},
		{0, "\x00\x00\xfe\xff", "UTF-32 text", "save it as UTF-8"},
	} {
		if len(head) > f.at && bytes.HasPrefix(head[f.at:], []byte(f.magic)) {
			return &refusal{"this is a binary file: " + f.what, f.hint}
		}
	}
	return nil
}

// isBinary goes by control characters. NUL is not among them, since real logs have holes, and nor
// are those that a terminal obeys.
func isBinary(head []byte) bool {
	controls, others := 0, 0
	for _, b := range head {
		switch {
		case b == 0:
		case b < '\a' || b > '\r' && b < ' ' && b != escape:
			controls++
		default:
			others++
		}
	}
	return controls*30 > others
}
