package smilog

import (
	"fmt"
	"slices"
	"strings"
)

// tally counts lines, and keeps the number of the first.
type tally struct{ count, first int }

// say puts the count into one of two sentences; many has a %d for it.
func (t tally) say(one, many string) string {
	if t.count == 1 {
		return fmt.Sprintf("%s (line %d)", one, t.first)
	}
	return fmt.Sprintf(many+" (the first at line %d)", t.count, t.first)
}

// notes is what a log held besides samples.
type notes struct {
	remarks []string // what was assumed

	skipped, cut, damaged, glued, tableRows, holes, faults tally
	fault                                                  string // the driver's first complaint

	inProcessList bool // the last header was of a list of processes

	// These explain a log that turns out to have no samples.
	hasText bool
	refusal error
	title   string   // the last line before the unread rows
	unread  []string // the first rows that fitted no layout
}

// note counts the current line.
func (p *parser) note(t *tally) {
	if t.count == 0 {
		t.first = p.lines.Number()
	}
	t.count++
}

func (p *parser) remark(texts ...string) {
	for _, text := range texts {
		if text != "" && !slices.Contains(p.notes.remarks, text) {
			p.notes.remarks = append(p.notes.remarks, text)
		}
	}
}

// passOver takes note of a line that is not a sample, a header or a date. Text is the whole line
// without its label.
func (p *parser) passOver(whole, text string) {
	n := &p.notes
	if p.rows == 0 {
		if refused := otherOutput(whole); refused != nil {
			n.refusal = refused
			return
		}
	}
	switch {
	case isDriverFault(text):
		if n.fault == "" {
			n.fault = whole
		}
		p.note(&n.faults)
	case p.lines.IsUnfinished() && p.rows > 0 && (isDigit(text[0]) || strings.HasPrefix(text, "GPU ") || looksLikeData(text)):
		p.note(&n.cut)
	case !n.inProcessList && looksLikeData(text):
		p.skipRow(text)
	case len(n.unread) == 0:
		n.title = text
	}
}

func (p *parser) skipRow(text string) {
	p.note(&p.notes.skipped)
	if p.rows > 0 {
		return
	}
	if len(p.notes.unread) < sampleLines {
		p.notes.unread = append(p.notes.unread, text)
	}
	if p.notes.skipped.count > maxPreambleRows {
		p.err = p.whyEmpty()
	}
}

func isDriverFault(text string) bool {
	return containsAny(text, "NVIDIA-SMI has failed", "Failed to initialize NVML", "Unable to determine the device handle",
		"No devices were found", "GPU is lost", "Xid Error", "is not a valid field to query",
		"nvidia-smi: command not found", "nvidia-smi: not found")
}

func (p *parser) warnings() []string {
	n := &p.notes
	all := slices.Clone(n.remarks)
	add := func(t tally, one, many string) {
		if t.count > 0 {
			all = append(all, t.say(one, many))
		}
	}
	add(n.skipped, "skipped 1 line that looked like data", "skipped %d lines that looked like data")
	add(n.cut, "skipped 1 line that is cut off", "skipped %d lines that are cut off")
	add(n.damaged, "1 row has an unreadable cell, taken as unknown", "%d rows have an unreadable cell, taken as unknown")
	add(n.glued, "1 row was read from behind other text", "%d rows were read from behind other text")
	if n.glued.count > 1 && 2*n.glued.count > p.rows {
		all = append(all, "if the text before the rows names their nodes, the cards of those nodes are merged; give each node a file of its own")
	}
	add(n.tableRows, "1 row of nvidia-smi's table is not counted beside the log's own",
		"%d rows of nvidia-smi's table are not counted beside the log's own")
	add(n.holes, "the file has a hole of NUL bytes, so rows may be missing",
		"the file has %d holes of NUL bytes, so rows may be missing")
	if n.faults.count > 0 {
		all = append(all, n.faults.say("nvidia-smi reported an error", "nvidia-smi reported %d errors")+": "+quote(n.fault))
	}
	if p.endsEarly() {
		all = append(all, "the gzip data is cut off or damaged at its end; the samples before that were read")
	}
	return all
}
