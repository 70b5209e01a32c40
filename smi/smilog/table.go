package smilog

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

type tableChoice uint8

const (
	tablesUndecided tableChoice = iota
	tablesOnly
	tablesIgnored
)

// tables is the state of reading the table that nvidia-smi prints by default.
type tables struct {
	choice tableChoice
	layout *layout
	date   string // the last date line
	dated  bool   // a table has taken that line for its time
	card   string // index, name and bus id, from the first of a card's lines
}

// readTable reports whether the line completes a sample.
func (p *parser) readTable(text string) bool {
	t := &p.tables
	if strings.HasPrefix(text, "| NVIDIA-SMI ") {
		p.blocks++
		if t.dated {
			t.date = ""
		}
		t.dated, t.card = true, ""
		return false
	}
	boxes := tableBoxes(text)
	if boxes == nil {
		return false
	}
	if card, ok := tableCard(boxes); ok {
		t.card = card
		return false
	}
	readings, ok := tableReadings(boxes)
	if !ok {
		return false
	}
	card := t.card
	if t.card = ""; t.choice == tablesUndecided {
		p.chooseTables(card != "")
	}
	if t.choice == tablesIgnored {
		p.notes.tableRows.add(1, p.lines.number())
		return false
	}
	if card == "" && t.layout.identifies {
		p.notes.cut.add(1, p.lines.number())
		return false
	}
	if card == "" {
		card = ",," // someone kept only the lines with readings
	}
	status := t.layout.decoder.Decode([]byte(strings.ReplaceAll(t.date, ",", " ")+","+card+","+readings), &p.sample)
	switch status {
	case smi.RowMismatch:
		p.notes.skipped.add(1, p.lines.number())
	case smi.RowDamaged:
		p.notes.damaged.add(1, p.lines.number())
	case smi.RowOK:
	}
	return status != smi.RowMismatch
}

// chooseTables decides whether tables are the log, or something that a job script printed beside it.
func (p *parser) chooseTables(identifies bool) {
	t := &p.tables
	t.choice = tablesIgnored
	if p.rows > 0 {
		return
	}
	rows := 0
	seen := p.peek(func() bool { rows++; return true })
	// One table is no log, but nor are the few numbers that a job printed after it.
	const manyRows = 20
	if unread := seen.skipped.count; rows > seen.tableRows.count || seen.tableRows.count < manyRows && unread >= manyRows && hasTimestamp(seen.unreadRow()) {
		return
	}
	identifies = identifies || slices.ContainsFunc(p.lines.ahead(sampleRows), func(text string) bool {
		_, ok := tableCard(tableBoxes(text))
		return ok
	})
	t.choice = tablesOnly
	t.layout = newLayout([]string{
		"timestamp", "index", "name", "pci.bus_id", "temperature.gpu", "power.draw", "power.limit",
		"memory.used", "memory.total", "utilization.gpu",
	}, ',')
	t.layout.own, t.layout.table, t.layout.identifies = true, true, identifies
	p.use(t.layout)
}

func (n *notes) unreadRow() string {
	if len(n.unread) == 0 {
		return ""
	}
	return n.unread[len(n.unread)-1]
}

// tableBoxes returns the three boxes of a line about a card, or nil for any other line.
func tableBoxes(text string) []string {
	if strings.Count(text, "|") != 4 {
		return nil
	}
	return strings.Split(strings.ReplaceAll(text, ",", " "), "|")[1:4]
}

// tableCard reads: 0  NVIDIA L40S  On | 00000000:4A:00.0 Off | 0
func tableCard(boxes []string) (string, bool) {
	if boxes == nil {
		return "", false
	}
	words, bus := strings.Fields(boxes[0]), strings.Fields(boxes[1])
	if len(words) < 2 || len(bus) == 0 || leadingDigits(words[0]) != len(words[0]) || strings.Count(bus[0], ":") != 2 {
		return "", false
	}
	name := words[1:]
	if slices.Contains([]string{"On", "Off", "N/A", "WDDM", "TCC", "MCDM"}, name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	return words[0] + "," + strings.Join(name, " ") + "," + bus[0], true
}

// tableReadings reads: N/A  27C  P8  32W / 350W | 0MiB / 46068MiB | 0%  Default
func tableReadings(boxes []string) (string, bool) {
	state, busy := strings.Fields(boxes[0]), strings.Fields(boxes[2])
	if len(state) < 6 || len(busy) == 0 || state[len(state)-2] != "/" {
		return "", false
	}
	used, total, sized := strings.Cut(boxes[1], " / ")
	if !sized {
		used, total = "N/A", "N/A" // "Not Supported", on cards that share the host's memory
	}
	if !strings.HasSuffix(busy[0], "%") {
		busy[0] = "N/A"
	}
	return strings.Join([]string{state[1], state[len(state)-3], state[len(state)-1], used, total, busy[0]}, ","), true
}
