package usage

import (
	"bufio"
	"bytes"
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

// fileReader reads the samples of one file.
type fileReader struct {
	decoder *decoder // nil until the header has come
	line    int
	rows    int

	damaged     int
	firstDamage string
}

// read passes on each sample's rows, which are valid until it calls again, for as long as yield
// returns true.
func (f *fileReader) read(file io.Reader, yield func([]Row) bool) error {
	text, err := openText(file)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, longestLine)
	lines.Split(scanLines)
	var sample []Row
	for lines.Scan() {
		row, ok, err := f.readLine(lines.Text())
		if err != nil {
			return err
		}
		if !ok {
			continue
		}
		if len(sample) > 0 && !sameSample(&sample[0], &row) {
			if !yield(sample) {
				return nil
			}
			sample = sample[:0]
		}
		sample = append(sample, row)
	}
	if len(sample) > 0 {
		yield(sample)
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

func sameSample(a, b *Row) bool {
	return a.Time.Equal(b.Time) && a.Host == b.Host
}

// readLine returns false for a line that is no row.
func (f *fileReader) readLine(line string) (Row, bool, error) {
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
			return row, true, nil
		}
		damage = err
	}
	// A header comes again where logs were joined with cat, and then with its BOM.
	if header, ok := detectLayout(strings.TrimPrefix(line, "\ufeff")); ok {
		return Row{}, false, f.follow(header)
	}
	if f.decoder == nil && f.line > mostTitleLines {
		return Row{}, false, errNotUsageLog
	}
	isEmpty := strings.Trim(line, ",;|\t \"") == ""
	if damage != nil && !isEmpty {
		f.noteDamage(damage)
	}
	return Row{}, false, nil
}

func (f *fileReader) follow(header layout) error {
	if missing := header.missing(); len(missing) > 0 {
		return fmt.Errorf("the header on line %d lacks %s", f.line, strings.Join(missing, ", "))
	}
	f.decoder = &decoder{layout: header}
	return nil
}

func (f *fileReader) noteDamage(damage error) {
	f.damaged++
	if f.damaged == 1 {
		f.firstDamage = fmt.Sprintf("line %d: %v", f.line, damage)
	}
}

func (f *fileReader) conclude(readErr error) error {
	switch {
	case f.decoder == nil && (readErr == nil || errors.Is(readErr, bufio.ErrTooLong)):
		return errNotUsageLog
	case readErr != nil && f.line > 0:
		return fmt.Errorf("cannot be read beyond line %d: %w", f.line, readErr)
	case readErr != nil:
		return readErr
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
	switch {
	case f.damaged == 0 || f.rows == 0:
		return ""
	case f.damaged == 1:
		return "a damaged row was left out, on " + f.firstDamage
	}
	return fmt.Sprintf("%s were left out, the first on %s", words.Count(f.damaged, "damaged row"), f.firstDamage)
}
