package smilog

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// tables says whether nvidia-smi's default tables are the log, or something that a job script
// printed beside it.
type tables struct {
	layout     *layout // nil unless they are the log
	areIgnored bool
	nameCards  bool // someone may have kept only the lines with readings
}

// tableState has what the earlier lines of a table said about the readings to come.
type tableState struct {
	nextDate string // a date line that no table has taken yet
	date     string
	card     smi.Identity
	foreign  bool // the current table is nvitop's, which looks much the same
}

// isTableTop does without the bar that starts the line, which a logger's prefix may have taken.
func isTableTop(text string) bool {
	return strings.HasSuffix(text, "|") && strings.Contains(text, "NVIDIA-SMI ")
}

// readTable reports whether the line is one that counts in a table.
func (p *parser) readTable(s *stream, l line) bool {
	t := &s.table
	if isTableTop(l.text) {
		*t = tableState{date: t.nextDate}
		s.boundary = dateLine
		if before, _, _ := strings.Cut(l.text, "NVIDIA-SMI "); l.stamp != "" || isStamp(before) {
			t.date = l.stamp + before
		}
		return true
	}
	t.foreign = t.foreign || strings.HasPrefix(l.text, "| NVITOP ")
	if card, ok := tableCard(l.text); ok {
		t.card = card
		p.tables.nameCards = true
		return true
	}
	if t.foreign || cutTableRow(nil, []byte(l.text)) == nil {
		return !t.foreign && strings.Contains(l.text, " Memory-Usage |") // which is no script's header
	}
	if p.tables.layout == nil && !p.tables.areIgnored {
		p.chooseTables(t.date)
	}
	switch {
	case p.tables.areIgnored:
		p.note(&p.notes.tableRows)
	case !t.card.Index.Known && p.tables.layout.identifies:
		p.note(&p.notes.cut)
	default:
		p.takeTableRow(s, l.text)
	}
	t.card = smi.Identity{}
	return true
}

func (p *parser) takeTableRow(s *stream, text string) {
	if s.layout != p.tables.layout {
		p.use(s, p.tables.layout)
	}
	if !p.takeRow(s, line{stamp: s.table.date, text: text}) {
		p.note(&p.notes.skipped)
		return
	}
	p.pending[0].Identity = s.table.card
	if before, _ := tableBoxes([]byte(text)); len(before) > 0 && !isStamp(string(before)) {
		p.note(&p.notes.glued)
	}
}

// chooseTables reads the lines ahead as a log of their own, to see whether they have more rows than
// their tables do.
func (p *parser) chooseTables(date string) {
	const manyRows = 20 // fewer rows without a header may be a few numbers that the job printed
	p.tables.areIgnored = true
	if p.rows > 0 || p.latest != nil {
		return
	}
	var window bytes.Buffer
	for text := range p.lines.Ahead() {
		window.Write(text)
		window.WriteByte('\n')
	}
	other := newParser(&window, nil)
	other.tables.areIgnored = true
	rows := 0
	for other.next() {
		rows++
	}
	if unread := count(other.notes.unread, hasTimestamp); unread >= manyRows {
		rows += unread
	}
	if rows > other.notes.tableRows.count {
		return
	}
	l := newLayout([]string{"temperature.gpu", "power.draw", "power.limit", "memory.used", "memory.total", "utilization.gpu"}, ' ')
	l.cut = cutTableRow
	l.times = timeFormOf([]string{string(timeOfStamp([]byte(date)))}, 0)
	l.own = true
	l.isTable = true
	l.identifies = p.tables.nameCards || other.tables.nameCards
	p.tables = tables{layout: l}
}

// tableBoxes returns the words in the three boxes of a line about a card, and what stands before them.
func tableBoxes(text []byte) (before []byte, boxes [3][][]byte) {
	rest, ok := bytes.CutSuffix(text, []byte("|"))
	if !ok || bytes.Count(rest, []byte("|")) < 2 {
		return nil, boxes
	}
	for i := range boxes {
		bar := bytes.LastIndexByte(rest, '|')
		boxes[2-i] = bytes.Fields(rest[bar+1:])
		rest = rest[:max(bar, 0)]
	}
	return rest, boxes
}

// tableCard reads: 0  NVIDIA L40S  On | 00000000:4A:00.0 Off | 0
func tableCard(text string) (smi.Identity, bool) {
	_, boxes := tableBoxes([]byte(text))
	words, bus := boxes[0], boxes[1]
	if len(words) < 2 || len(bus) == 0 || bytes.Count(bus[0], []byte(":")) != 2 {
		return smi.Identity{}, false
	}
	index, name := optionalInt(string(words[0])), words[1:]
	if slices.Contains([]string{"On", "Off", "N/A", "WDDM", "TCC", "MCDM"}, string(name[len(name)-1])) {
		name = name[:len(name)-1]
	}
	return smi.Identity{Index: index, Name: string(bytes.Join(name, []byte(" "))), BusID: string(bus[0])}, index.Known
}

// cutTableRow cuts: N/A  27C  P8  32W / 350W | 0MiB / 46068MiB | 0%  Default
func cutTableRow(cells [][]byte, text []byte) [][]byte {
	_, boxes := tableBoxes(text)
	state, memory, busy := boxes[0], boxes[1], boxes[2]
	if len(state) < 6 || len(busy) == 0 || string(state[len(state)-2]) != "/" {
		return cells
	}
	unknown := []byte("N/A")
	used, total := unknown, unknown // "Not Supported", on cards that share the host's memory
	if len(memory) == 3 && string(memory[1]) == "/" {
		used, total = memory[0], memory[2]
	}
	utilization := unknown
	if bytes.HasSuffix(busy[0], []byte("%")) {
		utilization = busy[0]
	}
	temperature, power, limit := state[1], state[len(state)-3], state[len(state)-1]
	return append(cells, temperature, power, limit, used, total, utilization)
}
