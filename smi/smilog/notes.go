package smilog

import (
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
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

// tally counts occurrences, and keeps the line number of the first.
type tally struct{ count, first int }

func (t *tally) add(n, line int) {
	if t.count == 0 {
		t.first = line
	}
	t.count += n
}

// say puts the count into one of two sentences; many has a %d for it.
func (t tally) say(one, many string) string {
	if t.count == 1 {
		return fmt.Sprintf("%s (line %d)", one, t.first)
	}
	return fmt.Sprintf(many+" (the first at line %d)", t.count, t.first)
}

// notes is what a log held besides samples.
type notes struct {
	text      bool // anything but white space
	processes bool // a list of processes follows the last header
	command   string

	skipped, cut, damaged, glued, tableRows, faults tally

	fault   string   // the driver's first complaint
	unread  []string // the first rows that fitted no layout
	foreign error    // what the file is, should it turn out to have no samples
}

// passOver takes note of a line that is not a sample, a header or a date.
func (p *parser) passOver(text string) {
	n, line := &p.notes, p.lines.number()
	switch {
	case isDriverFault(text):
		if n.faults.add(1, line); n.fault == "" {
			n.fault = text
		}
	case strings.Contains(text, "--query-gpu="):
		_, after, _ := strings.Cut(text, "--query-gpu=")
		n.command, _, _ = strings.Cut(after, " ")
	case strings.Contains(text, "<nvidia_smi_log>") || strings.Contains(text, "==NVSMI LOG=="):
		n.foreign = &refusal{"this is a report of nvidia-smi -q, which is not read as a log", recordHint}
	case strings.Contains(strings.ToLower(text), "usage: nvidia-smi"):
		n.foreign = &refusal{"this is nvidia-smi's help text: the command that made the log was not understood", recordHint}
	case p.lines.open && p.rows > 0 && (isDigit(text[0]) || looksLikeData(text)):
		n.cut.add(1, line)
	case !n.processes && looksLikeData(text):
		if n.skipped.add(1, line); p.rows == 0 && len(n.unread) < sampleRows {
			n.unread = append(n.unread, text)
		}
		if p.rows == 0 && n.skipped.count > maxPreambleRows {
			p.err = p.whyEmpty()
		}
	}
}

func isDriverFault(text string) bool {
	return containsAny(text, "NVIDIA-SMI has failed", "Failed to initialize NVML", "Unable to determine the device handle",
		"No devices were found", "GPU is lost", "Xid Error", "is not a valid field to query",
		"nvidia-smi: command not found", "nvidia-smi: not found")
}

// finish settles the error at the end of the text.
func (p *parser) finish() {
	var corrupt flate.CorruptInputError
	switch err := p.lines.err; {
	case p.err != nil:
	case errors.Is(err, gzip.ErrChecksum) || errors.As(err, &corrupt):
		p.err = fmt.Errorf("the gzip data is damaged: %w", err)
	case !errors.Is(err, io.EOF) && !p.endsEarly():
		p.err = err
	case p.rows == 0:
		p.err = p.whyEmpty()
	}
}

// endsEarly reports a gzip stream that was cut off, or that has something else after it.
func (p *parser) endsEarly() bool {
	return errors.Is(p.lines.err, io.ErrUnexpectedEOF) || errors.Is(p.lines.err, gzip.ErrHeader)
}

// whyEmpty explains a log without samples.
func (p *parser) whyEmpty() error {
	n := &p.notes
	switch {
	case p.endsEarly() && n.skipped.count == 0:
		return errors.New("the gzip data is cut off before the first sample")
	case !n.text && p.lines.holes.count > 0:
		return errors.New("this is a binary file: it holds nothing but NUL bytes")
	case !n.text:
		return errors.New("the file is empty")
	case n.foreign != nil:
		return n.foreign
	case len(n.unread) > 0:
		return p.refuseRows()
	case len(p.parts.all) > 0:
		return errors.New("the log has no samples: the job ended before the first one was taken")
	case n.fault != "":
		return fmt.Errorf("the log has no samples, only an error at line %d: %s", n.faults.first, quote(n.fault))
	case p.layout != nil:
		return errors.New("the log has a header but no samples")
	case p.lines.total > maxPreambleBytes:
		return &refusal{fmt.Sprintf("no output of nvidia-smi in the first %d MiB", maxPreambleBytes>>20), recordHint}
	}
	return &refusal{"no samples: this is not nvidia-smi's query CSV, dmon output or table", recordHint}
}

func (p *parser) warnings() []string {
	var all []string
	n := &p.notes
	for _, w := range []struct {
		tally
		one, many string
	}{
		{n.skipped, "skipped 1 line that looked like data", "skipped %d lines that looked like data"},
		{n.cut, "skipped 1 line that is cut off", "skipped %d lines that are cut off"},
		{n.damaged, "1 row has an unreadable cell, taken as unknown", "%d rows have an unreadable cell, taken as unknown"},
		{n.glued, "1 row was read from behind other text", "%d rows were read from behind other text"},
		{n.tableRows, "1 row of nvidia-smi's table is not counted beside the log's own", "%d rows of nvidia-smi's table are not counted beside the log's own"},
		{p.lines.holes, "the file has a hole of NUL bytes, so rows may be missing", "the file has %d holes of NUL bytes, so rows may be missing"},
	} {
		if w.count > 0 {
			all = append(all, w.say(w.one, w.many))
		}
	}
	if n.faults.count > 0 {
		all = append(all, n.faults.say("nvidia-smi reported an error", "nvidia-smi reported %d errors")+": "+quote(n.fault))
	}
	if p.endsEarly() {
		all = append(all, "the gzip data is cut off or damaged at its end; the samples before that were read")
	}
	if doubt := p.clock.doubt(); doubt != "" {
		all = append(all, doubt)
	}
	return all
}

// quote makes text from a log safe and short enough for a message.
func quote(text string) string {
	const most = 100
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return fmt.Sprintf("%q", text)
}
