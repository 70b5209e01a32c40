package smilog

import (
	"iter"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// tableTop starts the first line of a table that has words.
const tableTop = "| NVIDIA-SMI "

// tableChoice says whether nvidia-smi's default tables are the log, or something that a job script
// printed beside it.
type tableChoice uint8

const (
	tablesUndecided tableChoice = iota
	tablesOnly
	tablesIgnored
)

// tableState gathers a row from the several lines that the table gives a card.
type tableState struct {
	date    string // the last date line
	dated   bool   // a table has taken that line for its time
	card    string // index, name and bus id, from the first of the card's lines
	foreign bool   // the current table is nvitop's, which looks much the same
}

func (t *tableState) setDate(date string) {
	t.date = plainTime(date)
	t.dated = false
}

// read returns a row of the table's layout if the line completes one. Named is false if the line
// with the card's name is missing.
func (t *tableState) read(text string) (row string, named bool) {
	switch {
	case strings.HasPrefix(text, "| NVITOP "):
		t.foreign = true
	case strings.HasPrefix(text, tableTop):
		if t.dated {
			t.date = ""
		}
		*t = tableState{date: t.date, dated: true}
	}
	if card, ok := tableCard(text); ok {
		t.card = card
		return "", false
	}
	readings, ok := tableReadings(text)
	if !ok || t.foreign {
		return "", false
	}
	card := t.card
	t.card = ""
	if card == "" {
		return t.date + ",,,," + readings, false
	}
	return t.date + "," + card + "," + readings, true
}

// readTable reports whether the line was a card's readings in a table, or needs no further look.
func (p *parser) readTable(s *stream, text string) bool {
	if !strings.Contains(text, "|") {
		return false
	}
	stamp, text := cutTableStamp(text)
	if strings.HasPrefix(text, tableTop) {
		s.boundary = dateLine
		if stamp != "" {
			s.table.setDate(stamp)
		}
	}
	row, named := s.table.read(text)
	if row == "" {
		return stamp != ""
	}
	if p.tables == tablesUndecided {
		p.chooseTables(named)
	}
	switch {
	case p.tables == tablesIgnored:
		p.note(&p.notes.tableRows)
	case !named && p.tableLayout.identifies:
		p.note(&p.notes.cut)
	default:
		if s.layout != p.tableLayout {
			p.use(s, p.tableLayout)
		}
		if !strings.HasPrefix(text, "|") {
			p.note(&p.notes.glued)
		}
		p.pendingOf = s
		p.pending = [][]byte{[]byte(row)}
	}
	return true
}

// cutTableStamp returns the time before a line of a table, or else "" and the whole line.
func cutTableStamp(text string) (time, rest string) {
	if !strings.HasSuffix(text, "|") {
		return "", text
	}
	stamp := leadingStamp(text)
	rest = text[len(stamp):]
	if !strings.HasPrefix(rest, "|") { // the stamp has taken the table's bar for a mark of its own
		stamp = strings.TrimRight(stamp, "| ")
		rest = strings.TrimLeft(text[len(stamp):], " ")
	}
	if !strings.HasPrefix(rest, "|") {
		return "", text
	}
	return timeOfStamp(stamp), rest
}

func (p *parser) chooseTables(named bool) {
	p.tables = tablesIgnored
	if p.rows > 0 {
		return
	}
	isLog, namesCards := surveyTables(p.linesAhead())
	if !isLog {
		return
	}
	l := newLayout([]string{
		"timestamp", "index", "name", "pci.bus_id", "temperature.gpu", "power.draw", "power.limit",
		"memory.used", "memory.total", "utilization.gpu",
	}, ',')
	l.own = true
	l.isTable = true
	l.direct = false
	l.identifies = named || namesCards // someone may have kept only the lines with readings
	p.tables = tablesOnly
	p.tableLayout = l
}

// surveyTables reports whether the lines have more rows of tables than of another log.
func surveyTables(ahead iter.Seq[string]) (isLog, namesCards bool) {
	const manyRows = 20 // fewer rows without a header may be a few numbers that the job printed
	var others []string
	tableRows := 0
	for text := range ahead {
		_, text = cutLabel(text)
		_, text = cutTableStamp(text)
		_, isCard := tableCard(text)
		_, isReadings := tableReadings(text)
		switch {
		case isCard:
			namesCards = true
		case isReadings:
			tableRows++
		case text != "" && text[0] != '|':
			others = append(others, text)
		}
	}
	stamped := count(others, func(text string) bool { return hasTimestamp(text) && looksLikeData(text) })
	hasOtherLog := stamped >= manyRows && stamped > tableRows || countRowsUnderHeaders(others) > tableRows
	return !hasOtherLog, namesCards
}

func countRowsUnderHeaders(lines []string) int {
	var current *layout
	var decoder *smi.RowDecoder
	var sample smi.Sample
	tried := map[string]bool{}
	rows := 0
	for i, text := range lines {
		if current != nil && current.decodes(decoder, text, &sample) {
			rows++
			continue
		}
		h, ok := splitHeader(cutHeaderStamp(text), slices.Values(lines[i+1:]))
		if !ok || tried[h.text] || processList(h) != nil {
			continue
		}
		tried[h.text] = true
		if l, _ := detect(h, slices.Concat(ownForms(), otherForms())); l != nil {
			current = l
			decoder = l.NewDecoder()
		}
	}
	return rows
}

// tableBoxes returns the words in each of the three boxes of a line about a card.
func tableBoxes(text string) (boxes [3][]string, ok bool) {
	if strings.Count(text, "|") != 4 {
		return boxes, false
	}
	parts := strings.Split(strings.ReplaceAll(text, ",", " "), "|")
	for i := range boxes {
		boxes[i] = strings.Fields(parts[i+1])
	}
	return boxes, true
}

// tableCard reads: 0  NVIDIA L40S  On | 00000000:4A:00.0 Off | 0
func tableCard(text string) (string, bool) {
	boxes, ok := tableBoxes(text)
	words, bus := boxes[0], boxes[1]
	if !ok || len(words) < 2 || len(bus) == 0 {
		return "", false
	}
	index, name := words[0], words[1:]
	if leadingDigits(index) != len(index) || strings.Count(bus[0], ":") != 2 {
		return "", false
	}
	if slices.Contains([]string{"On", "Off", "N/A", "WDDM", "TCC", "MCDM"}, name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	return index + "," + strings.Join(name, " ") + "," + bus[0], true
}

// tableReadings reads: N/A  27C  P8  32W / 350W | 0MiB / 46068MiB | 0%  Default
func tableReadings(text string) (string, bool) {
	boxes, ok := tableBoxes(text)
	state, memory, busy := boxes[0], boxes[1], boxes[2]
	if !ok || len(state) < 6 || len(busy) == 0 || state[len(state)-2] != "/" {
		return "", false
	}
	used, total := "N/A", "N/A" // "Not Supported", on cards that share the host's memory
	if len(memory) == 3 && memory[1] == "/" {
		used, total = memory[0], memory[2]
	}
	utilization := "N/A"
	if strings.HasSuffix(busy[0], "%") {
		utilization = busy[0]
	}
	temperature, power, limit := state[1], state[len(state)-3], state[len(state)-1]
	return strings.Join([]string{temperature, power, limit, used, total, utilization}, ","), true
}
