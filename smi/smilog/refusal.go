package smilog

import (
	"cmp"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi/lines"
)

// A file that shows no sample within these is refused without being read to its end.
const (
	maxPreambleBytes = 64 << 20
	maxPreambleRows  = 50_000
)

// refusal is an error that says what to try.
type refusal struct{ message, hint string }

func (r *refusal) Error() string { return r.message }
func (r *refusal) Hint() string  { return r.hint }

const recordHint = "record with `gpu record`, or with `nvidia-smi " +
	"--query-gpu=timestamp,index,memory.used,memory.free,utilization.gpu --format=csv -l 5`"

// finish settles the error and the last remarks at the end of the text.
func (p *parser) finish() {
	p.remark(p.main.clock.doubt())
	for _, s := range p.labelled {
		p.remark(s.clock.doubt())
	}
	var corrupt flate.CorruptInputError
	switch err := p.lines.Err(); {
	case p.err != nil:
	case errors.Is(err, lines.ErrBinary):
		p.err = binaryFile()
	case errors.Is(err, lines.ErrLongLine):
		p.err = p.longLine()
	case errors.Is(err, gzip.ErrChecksum) || errors.As(err, &corrupt):
		p.err = fmt.Errorf("the gzip data is damaged: %w", err)
	case !errors.Is(err, io.EOF) && !p.endsEarly():
		p.err = err
	case p.rows == 0:
		p.err = p.whyEmpty()
	}
}

func (p *parser) longLine() error {
	message := fmt.Sprintf("line %d is longer than %d MiB, which no line of a log is", p.lines.Number(), lines.MaxLineBytes>>20)
	if p.latest == nil && p.rows == 0 {
		return otherKind(message, "")
	}
	return errors.New(message)
}

// endsEarly reports a gzip stream that was cut off, or that has something else after it.
func (p *parser) endsEarly() bool {
	err := p.lines.Err()
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrHeader)
}

// whyEmpty explains a log without samples.
func (p *parser) whyEmpty() error {
	const manyHoles = 8 // UTF-16 has one for each letter
	n := &p.notes
	switch {
	case p.endsEarly() && n.skipped.count == 0:
		return errors.New("the gzip data is cut off before the first sample")
	case !n.hasText && n.holes.count > 0:
		return errors.New("this is a binary file: it holds nothing but NUL bytes")
	case !n.hasText:
		return errors.New("the file is empty")
	case n.holes.count > manyHoles:
		return otherKind("this is a binary file, or text that is neither UTF-8 nor UTF-16 with a byte-order mark", "save it as UTF-8")
	case n.refusal != nil:
		return n.refusal
	case len(n.unread) > 0:
		return p.refuseRows()
	case len(p.parts.all) > 0:
		return errors.New("the log has no samples: the job ended before the first one was taken")
	case n.fault != "":
		return fmt.Errorf("the log has no samples, only an error at line %d: %s", n.faults.first, quote(n.fault))
	case p.latest != nil || isTitle(n.title):
		return errors.New("the log has a header but no samples")
	case p.lines.BytesBefore() > maxPreambleBytes:
		return otherKind(fmt.Sprintf("no output of nvidia-smi in the first %d MiB", maxPreambleBytes>>20), recordHint)
	}
	return otherKind("no samples: this is not nvidia-smi's query CSV, dmon output or table, nor the output of dcgmi dmon", recordHint)
}

// refuseRows explains rows that could not be read.
func (p *parser) refuseRows() error {
	n := &p.notes
	rows := commonRows(n.unread)
	width := len(rows[0])
	where := fmt.Sprintf("line %d: %s", n.skipped.first, quote(n.unread[0]))
	var l *layout
	if p.latest != nil {
		l = p.latest.layout
	}
	switch {
	case l != nil && l.cut == nil && l.width != width:
		return fmt.Errorf("the header has %d columns but the rows have %d (%s)", l.width, width, where)
	case l != nil:
		return fmt.Errorf("no row fits the header: a time or a value is unreadable (%s)", where)
	case len(p.fields) > 0 && len(p.fields) != width:
		message := fmt.Sprintf("--fields names %d columns but the rows have %d (%s)", len(p.fields), width, where)
		return &refusal{message, columnsHint(rows)}
	case len(p.fields) > 0:
		return &refusal{fmt.Sprintf("no row fits the columns that --fields names (%s)", where), columnsHint(rows)}
	case isTitleOf(n.title, rows) && !containsAny(strings.ToLower(n.title+strings.Join(rows[0], ",")), "gpu", "vram", "mib"):
		return otherKind("this is not a GPU log: no column is a GPU's reading ("+quote(n.title)+")",
			"if it is one, name its columns with --fields")
	case isTitleOf(n.title, rows):
		return &refusal{"no name in the header says which reading its column holds (" + quote(n.title) + ")", columnsHint(rows)}
	}
	return refuseUnnamedColumns(rows, where)
}

func isTitle(text string) bool {
	cells := splitCells(text, separatorOf(text))
	for i, cell := range cells {
		title, _, _ := cutCardNumber(cell)
		cells[i] = cmp.Or(title, cell)
	}
	return len(cells) > 1 && isScriptHeader(cells)
}

// isTitleOf reports whether the line may be the header of these rows.
func isTitleOf(title string, rows [][]string) bool {
	return title != "" && len(filledCells(title, rowSeparator(title))) == len(rows[0])
}

// commonRows splits the lines, and keeps those of the most common width.
func commonRows(texts []string) [][]string {
	var rows [][]string
	var widths []int
	for _, text := range texts {
		cells := filledCells(text, rowSeparator(text))
		rows = append(rows, cells)
		widths = append(widths, len(cells))
	}
	width, _ := mode(widths)
	return slices.DeleteFunc(rows, func(row []string) bool { return len(row) != width })
}

func refuseUnnamedColumns(rows [][]string, detail string) error {
	message := fmt.Sprintf("the log has no header that says what its %d columns are (%s)", len(rows[0]), detail)
	return &refusal{message, columnsHint(rows)}
}

// columnsHint shows each column's first values. It names only a time, since MiB may be used, free
// or total memory, % the GPU, its memory or its fan, and watts a limit.
func columnsHint(rows [][]string) string {
	var shown []string
	names := make([]string, len(rows[0]))
	for i := range names {
		cells := slices.Compact(cellsAt(rows, i))
		values := 3
		if len(cells) > 0 && strings.Contains(cells[0], ":") && isStamp(cells[0]) && !slices.Contains(names, "timestamp") {
			names[i] = "timestamp"
			values = 1
		}
		shown = append(shown, fmt.Sprintf("(%d) %s", i+1, cmp.Or(quoteSome(cells, values), "no value")))
	}
	return "the columns begin " + strings.Join(shown, "; ") + ". In place of skip, put the names that the logging command " +
		"gave to --query-gpu, such as utilization.gpu or memory.used: " + fieldsFlag(names)
}

// fieldsFlag writes the names for a shell. Skip, like any unknown name, leaves its column out.
func fieldsFlag(names []string) string {
	var fields []string
	for _, name := range names {
		fields = append(fields, cmp.Or(strings.ReplaceAll(name, " ", ""), "skip"))
	}
	list := strings.Join(fields, ",")
	if strings.Contains(list, "[") {
		list = "'" + list + "'"
	}
	return "--fields " + list
}
