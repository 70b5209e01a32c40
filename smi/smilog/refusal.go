package smilog

import (
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi/smilog/internal/lines"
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
	for _, peak := range p.notes.peaks {
		p.remark(peak.doubt())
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
	case p.latest != nil || isScriptHeader(n.title):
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
	switch l := p.latest; {
	case l != nil && l.reshape == nil && len(l.names) != width:
		return fmt.Errorf("the header has %d columns but the rows have %d (%s)", len(l.names), width, where)
	case l != nil:
		return fmt.Errorf("no row fits the header: a time or a value is unreadable (%s)", where)
	case p.fields != nil && len(p.fields) != width:
		message := fmt.Sprintf("--fields names %d columns but the rows have %d (%s)", len(p.fields), width, where)
		return &refusal{message, columnsHint(rows, n.command)}
	case p.fields != nil:
		return &refusal{fmt.Sprintf("no row fits the columns that --fields names (%s)", where), columnsHint(rows, n.command)}
	case isTitleOf(n.title, rows) && !containsAny(strings.ToLower(n.title+strings.Join(rows[0], ",")), "gpu", "vram", "mib"):
		return otherKind("this is not a GPU log: no column is a GPU's reading ("+quote(n.title)+")",
			"if it is one, name its columns with --fields")
	case isTitleOf(n.title, rows):
		return &refusal{"no name in the header says which reading its column holds (" + quote(n.title) + ")", columnsHint(rows, n.command)}
	}
	return refuseUnnamedColumns(rows, n.command, where)
}

func isScriptHeader(text string) bool {
	cells := splitCells(text, separatorOf(text))
	return len(cells) > 1 && slices.ContainsFunc(cells, namesReading) && isAboutGPUs(cells)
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
