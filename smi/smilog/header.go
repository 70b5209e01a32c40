package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	maxHeaders = 256  // different ones in a log
	maxColumns = 1024 // nvidia-smi has about 200 fields
	sampleRows = 2000 // lines looked at to learn what a column holds
)

// readHeader reports whether the line is a header, and follows it if it is one to follow.
func (p *parser) readHeader(text string) bool {
	// A run that was killed mid-row leaves no line end before the next run's header.
	if at := strings.LastIndex(text, "timestamp, "); at > 0 && (isDigit(text[0]) || !strings.Contains(text[:at], ",")) && text[0] != '"' {
		if isDigit(text[0]) {
			p.notes.cut.add(1, p.lines.number())
		}
		text = text[at:]
	}
	text = nameStamp(text)
	l, met := p.layouts[text]
	if !met {
		cells, separator := headerCells(text)
		if cells == nil {
			return false
		}
		if p.readProcessHeader(cells, separator) {
			return true
		}
		l = p.layoutFor(cells, separator)
		switch {
		case l == nil && slices.ContainsFunc(cells, isOwnReading) && separator != ' ':
			p.suspendFor(cells, separator) // a query for totals or limits alone
		case len(p.layouts) < maxHeaders:
			p.layouts[text] = l
		case l != nil:
			p.err = fmt.Errorf("the log has more than %d different headers (line %d)", maxHeaders, p.lines.number())
		}
	}
	if l == nil || p.tables.choice == tablesOnly || !l.own && p.layout != nil && p.layout.own {
		return false
	}
	l.header, p.notes.processes = text, false
	p.use(l)
	return true
}

// nameStamp names the time that a loop has put before every line of nvidia-smi, the header too.
func nameStamp(text string) string {
	at := strings.IndexAny(text, ",#")
	if at <= 0 {
		return text
	}
	stamp, header := strings.TrimSpace(text[:at]), text[at+1:]
	if !containsAny(header, "memory.", "utilization.", "power.", " gpu ") || !holdsTimes([]string{stamp}, !strings.Contains(stamp, ":")) {
		return text
	}
	if text[at] == ',' {
		return "timestamp," + header
	}
	if strings.Contains(stamp, " ") {
		return "date time " + header
	}
	return "time " + header
}

// headerCells returns nil for a line that cannot be a header. Most of a job's output ends here.
func headerCells(text string) ([]string, byte) {
	if isDigit(text[0]) || strings.Contains(text, "--") {
		return nil, 0
	}
	text = strings.TrimLeft(text, "# ")
	lower := strings.ToLower(text)
	if !containsAny(lower, "gpu", "mem", "util", "vram", "power", "watt", "temp", "clock", "gpm.") {
		return nil, 0
	}
	separator := separatorOf(text)
	cells := filledCells(text, separator)
	if words := strings.Fields(lower); len(cells) == 1 && len(words) > 1 && (isDmonHeader(words) || !strings.ContainsAny(text, "[(")) {
		cells, separator = words, ' '
	}
	if len(cells) == 0 || len(cells) > maxColumns || slices.ContainsFunc(cells, looksLikeValue) {
		return nil, 0
	}
	cells[0] = strings.TrimLeft(cells[0], "# ")
	return cells, separator
}

func isDmonHeader(cells []string) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return slices.Contains(names, strings.ToLower(cell)) })
	}
	first := strings.ToLower(cells[0])
	if first != "gpu" && first != "date" && first != "time" || !has("gpu") {
		return false
	}
	return has("gtemp", "mclk", "pclk", "enc", "bar1", "pviol", "sbecc", "rxpci", "gi_id", "gract", "smutil", "fb") ||
		has("pwr") && has("temp") || has("sm") && has("mem")
}

// readProcessHeader recognises pmon and --query-compute-apps, whose rows are not cards.
func (p *parser) readProcessHeader(cells []string, separator byte) bool {
	names := strings.ToLower(strings.Join(cells, ",")) + ","
	pid := strings.Contains(","+names, ",pid,")
	switch {
	case pid && isDmonHeader(cells):
		p.notes.foreign = &refusal{"this is a log of nvidia-smi pmon, whose rows are processes, not GPUs", recordHint}
	case strings.Contains(names, "used_gpu_memory") || pid && containsAny(names, "process_name", "used_memory"):
		p.notes.foreign = &refusal{"this is a list of processes (--query-compute-apps), not a log of GPUs", recordHint}
	default:
		return false
	}
	p.notes.processes = true
	p.suspendFor(cells, separator)
	if p.rows == 0 && p.layout == nil && !p.lines.frozen {
		samples := false
		if p.peek(func() bool { samples = true; return false }); !samples {
			p.err = p.notes.foreign
		}
	}
	return true
}

// suspendFor stops reading rows until the next header, if those of another query could pass for them.
func (p *parser) suspendFor(cells []string, separator byte) {
	l := p.layout
	if l != nil && !l.table && len(l.names) == len(cells) && l.separator == separator &&
		slices.Contains(l.names, "timestamp") == slices.Contains(cells, "timestamp") {
		p.use(nil)
	}
}

// layoutFor returns nil if the cells name no reading, or no rows bear them out.
func (p *parser) layoutFor(cells []string, separator byte) *layout {
	if isDmonHeader(cells) {
		l := newLayout(cells, separator)
		l.setDecoder(smi.NewDmonDecoder(cells))
		l.own, l.dmon = true, true
		if !hasReading(l.decoder) {
			p.notes.foreign = &refusal{"this dmon log has no column for utilisation, memory, power or clocks", recordHint}
			return nil
		}
		return l
	}
	if l := recordedLayout(cells, separator); l != nil {
		return l
	}
	own := separator != ' ' && slices.ContainsFunc(cells, isOwnReading)
	if !own && (p.fields != nil || p.layout != nil && p.layout.own || !slices.ContainsFunc(cells, namesReading)) {
		return nil
	}
	isSentence := func(cell string) bool { return len(strings.Fields(cell)) > 4 }
	if p.layout != nil && slices.ContainsFunc(cells, isSentence) {
		return nil
	}
	if !own && len(p.rowsAhead(cells, separator, 8)) == 0 {
		return nil
	}
	most := sampleRows
	if own {
		most /= 20 // its readings need no proof
	}
	l, err := translate(p.withUnits(cells, separator), p.rowsAhead(cells, separator, most), separator, own)
	if err != nil {
		p.notes.foreign = err
	}
	return l
}

// rowsAhead returns the cells of the rows of this width among the next lines.
func (p *parser) rowsAhead(header []string, separator byte, most int) [][]string {
	var rows [][]string
	for _, text := range p.lines.ahead(most) {
		cells := splitCells(text, separator)
		if len(cells) >= len(header) && strings.Join(cells[len(header):], "") == "" && slices.ContainsFunc(cells, looksLikeValue) {
			rows = append(rows, cells)
		}
	}
	return rows
}

// withUnits moves the units of a second header row into the names.
func (p *parser) withUnits(cells []string, separator byte) []string {
	next := p.lines.ahead(1)
	if len(next) == 0 {
		return cells
	}
	units := filledCells(next[0], separator)
	if len(units) > len(cells) || slices.ContainsFunc(units, func(unit string) bool { return leadingDigits(unit) > 0 }) {
		return cells
	}
	for i, unit := range units {
		unit = strings.Trim(unit, "[]()")
		if s := senseOf(unit); s != 0 && s&^anyUnit == 0 && !strings.ContainsAny(cells[i], "[(") {
			cells[i] += " [" + unit + "]"
		}
	}
	return cells
}

// isOwnReading reports whether the cell is nvidia-smi's name for a reading that the decoder takes.
func isOwnReading(cell string) bool {
	if !strings.Contains(cell, ".") {
		return false
	}
	d := smi.NewDecoder([]string{cell})
	return d.Has(smi.MemoryTotal) || d.Has(smi.PowerLimit) || hasReading(d)
}
