package smilog

import (
	"slices"
	"strings"
)

// dcgmiColumns gives the columns of dcgmi dmon the names that a query has for them.
var dcgmiColumns = [...]alias{
	{"GPUTL", "utilization.gpu"}, {"MCUTL", "utilization.memory"},
	{"ECUTL", "utilization.encoder"}, {"DCUTL", "utilization.decoder"},
	{"FBUSD", "memory.used"}, {"FBFRE", "memory.free"}, {"FBTTL", "memory.total"},
	{"POWER", "power.draw"}, {"PMLMT", "power.limit"}, {"EPLMT", "power.limit"},
	{"TMPTR", "temperature.gpu"}, {"MMTMP", "temperature.memory"},
	{"SMCLK", "clocks.sm"}, {"SMMAX", "clocks.max.sm"}, {"DVCCTR", "clocks_event_reasons.active"},
	{"GRACT", "gpm.gract [ratio]"}, {"SMACT", "gpm.smutil [ratio]"}, {"SMOCC", "gpm.smocc [ratio]"},
	{"TENSO", "gpm.mmaact [ratio]"}, {"DRAMA", "gpm.dram [ratio]"},
	{"FP64A", "gpm.fp64 [ratio]"}, {"FP32A", "gpm.fp32 [ratio]"}, {"FP16A", "gpm.fp16 [ratio]"},
	{"PCITX", "gpm.pcitx [B/s]"}, {"PCIRX", "gpm.pcirx [B/s]"},
	{"NVLTX", "gpm.nvltx [B/s]"}, {"NVLRX", "gpm.nvlrx [B/s]"},
	{"DVNAM", "name"},
}

// alias is another tool's name for a column, and nvidia-smi's.
type alias struct{ theirs, ours string }

// ourName returns "" for a column that is not read.
func ourName(aliases []alias, theirs string) string {
	for _, a := range aliases {
		if strings.EqualFold(a.theirs, theirs) {
			return a.ours
		}
	}
	return ""
}

// dcgmiTable is the columns that follow "Entity" in a header.
type dcgmiTable struct {
	names   []string
	middles []int // of their titles, counted from the start of "Entity"
}

// dcgmiForm reads dcgmi dmon. A row starts with an entity such as "GPU 0", and has no time.
func dcgmiForm(h header) (*layout, error) {
	if !strings.EqualFold(h.cells[0], "Entity") || h.separator != ' ' {
		return nil, nil
	}
	var table dcgmiTable
	text := strings.TrimLeft(h.text, "# ")
	end := len("Entity")
	for _, title := range h.cells[1:] {
		end += strings.Index(text[end:], title) + len(title)
		table.middles = append(table.middles, end-len(title)/2)
		table.names = append(table.names, ourName(dcgmiColumns[:], title))
	}
	l := newLayout(slices.Concat([]string{"index", "mig.instance"}, table.names), ' ')
	if !l.hasReading() {
		if !strings.HasPrefix(h.text, "#") {
			return nil, nil // a sentence
		}
		return nil, &refusal{"this dcgmi dmon log has no column for utilisation, memory, power or counters", recordHint}
	}
	if next := h.nextText(); strings.HasPrefix(strings.ToUpper(next), "ID") {
		l.units = next
	}
	l.cut = table.cut
	l.own = true
	l.warmsUp = true
	return l, nil
}

// cut passes over entities that are not cards or their MIG instances, such as switches. Nothing in
// a row says which card an instance is part of, so it gets no index.
func (t dcgmiTable) cut(cells [][]byte, text []byte) [][]byte {
	text = text[skipSpaces(text, 0):]
	entity := text[:wordEnd(text, 0)]
	start := skipSpaces(text, len(entity))
	at := wordEnd(text, start)
	switch id := text[start:at]; string(entity) {
	case "GPU":
		cells = append(cells, id, nil)
	case "GPU-I":
		cells = append(cells, nil, id)
	case "GPU-CI":
		cells = append(cells, nil, append([]byte{'c'}, id...))
	default:
		return cells
	}
	for start, end := nextValue(text, at); start < end; start, end = nextValue(text, end) {
		cells = append(cells, text[start:end])
	}
	if len(cells) != 2+len(t.names) {
		cells = t.align(cells[:2], text, at)
	}
	for i, value := range cells[2:] {
		isOverlong := len(value) > 0 && value[len(value)-1] == '.' // as in 12...
		repeatsCard := cells[1] != nil && strings.HasPrefix(t.names[i], "power.")
		if isOverlong || repeatsCard {
			cells[2+i] = []byte("N/A")
		}
	}
	return cells
}

// nextValue finds the next word. One that starts with a letter, as a card's name does, goes on
// over single spaces.
func nextValue(text []byte, at int) (start, end int) {
	const padding = "        "
	for at+len(padding) <= len(text) && string(text[at:at+len(padding)]) == padding {
		at += len(padding)
	}
	start = skipSpaces(text, at)
	end = wordEnd(text, start)
	isName := start < end && isLetter(text[start]) && string(text[start:end]) != "N/A"
	for isName && end+1 < len(text) && text[end+1] != ' ' {
		end = wordEnd(text, end+1)
	}
	return start, end
}

// align appends a cell for each column. A missing value leaves a blank, so each goes under the nearest title.
func (t dcgmiTable) align(cells [][]byte, text []byte, at int) [][]byte {
	values := make([][]byte, len(t.middles))
	column := 0
	for start, end := nextValue(text, at); start < end; start, end = nextValue(text, end) {
		for column+1 < len(values) && start+end > t.middles[column]+t.middles[column+1] {
			column++
		}
		values[column] = text[start:end]
	}
	return append(cells, values...)
}
