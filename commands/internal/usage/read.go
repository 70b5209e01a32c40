package usage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi/lines"
)

// mostTitleLines is how far down the header is looked for.
const mostTitleLines = 100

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
	text := lines.NewReader[struct{}](file)
	for text.NextBlock() {
		for text.Next() {
			// After a crash, NUL bytes can stand where the last sample was. The next one follows them.
			if text.IsHole() || text.EndsInHole() {
				continue
			}
			if err := f.readLine(string(text.Text()), use); err != nil {
				return err
			}
		}
	}
	return f.conclude(text.Err())
}

func (f *fileReader) readLine(line string, use func(Row)) error {
	f.line++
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
	isWhole := errors.Is(readErr, io.EOF)
	switch {
	case f.decoder == nil && (isWhole || errors.Is(readErr, lines.ErrLongLine) || errors.Is(readErr, lines.ErrBinary)):
		return errNotUsageLog
	case !isWhole:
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
