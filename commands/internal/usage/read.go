package usage

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

const (
	// mostTitleLines is how far down the header is looked for.
	mostTitleLines = 100
	// longestLine is far beyond any row, and takes in the hole of NUL bytes that a crash can leave.
	longestLine = 8 << 20
)

// errNotUsageLog is for a file without the header.
var errNotUsageLog = &readError{
	message: "not a usage log: it has no header that starts with time,host,gpu",
	hint:    "`gpu users --log FILE` writes a usage log; logs of nvidia-smi and `gpu record` are for `gpu analyze`",
}

type readError struct{ message, hint string }

func (e *readError) Error() string { return e.message }
func (e *readError) Hint() string  { return e.hint }

// fileReader reads the rows of one file.
type fileReader struct {
	decoder *decoder // nil until the header has come
	parts   int      // the headers so far, in all files
	line    int
	rows    int

	damaged     int
	firstDamage string
}

func (f *fileReader) read(file io.Reader, use func(Row)) error {
	text, err := openText(file)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, longestLine)
	lines.Split(scanLines)
	for lines.Scan() {
		if err := f.readLine(lines.Text(), use); err != nil {
			return err
		}
	}
	return f.conclude(lines.Err())
}

// openText undoes the compression of a rotated log.
func openText(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	var plain io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		plain = unpacked
	}
	return transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), nil
}

// scanLines also ends a line at a lone CR, as Excel's "CSV (Macintosh)" does.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if first, _, found := bytes.Cut(line, []byte{'\r'}); found {
		return len(first) + 1, first, nil
	}
	return advance, line, err
}

func (f *fileReader) readLine(line string, use func(Row)) error {
	f.line++
	// After a crash, NUL bytes can stand where the last sample was. The next one follows them.
	if strings.Contains(line, "\x00") { // many times faster than a search from the end
		line = line[strings.LastIndexByte(line, 0)+1:]
	}
	var damage error
	if f.decoder != nil {
		row, err := f.decoder.decode(line)
		if err == nil {
			f.rows++
			row.part = f.parts
			use(row)
			return nil
		}
		damage = err
	}
	// A header comes again where logs were joined with cat, and then with its BOM.
	if header, ok := detectLayout(strings.TrimPrefix(line, "\ufeff")); ok {
		return f.follow(header)
	}
	if f.decoder == nil && f.line > mostTitleLines {
		return errNotUsageLog
	}
	isEmpty := strings.Trim(line, ",;|\t \"") == ""
	if damage != nil && !isEmpty {
		f.damaged++
		f.firstDamage = cmp.Or(f.firstDamage, fmt.Sprintf("line %d: %v", f.line, damage))
	}
	return nil
}

func (f *fileReader) follow(header layout) error {
	if missing := header.missing(); len(missing) > 0 {
		return fmt.Errorf("the header on line %d lacks %s", f.line, strings.Join(missing, ", "))
	}
	f.decoder = &decoder{layout: header}
	f.parts++
	return nil
}

func (f *fileReader) conclude(readErr error) error {
	switch {
	case f.decoder == nil && (readErr == nil || errors.Is(readErr, bufio.ErrTooLong)):
		return errNotUsageLog
	case readErr != nil:
		return fmt.Errorf("line %d cannot be read: %w", f.line+1, readErr)
	case f.rows == 0 && f.damaged > 0:
		return &readError{
			message: "no row can be read, starting with " + f.firstDamage,
			hint:    "times are written as 2026-03-02T10:00:00Z, and numbers without units",
		}
	}
	return nil
}

// warning is empty if no row was passed over.
func (f *fileReader) warning() string {
	if f.damaged == 0 || f.rows == 0 {
		return ""
	}
	return fmt.Sprintf("left out %s, starting with %s", words.Count(f.damaged, "damaged row"), f.firstDamage)
}
