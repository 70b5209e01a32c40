package smilog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/smi"
)

// dcgmiColumn is a column of dcgmi dmon. Scale turns its unit into the field's.
type dcgmiColumn struct {
	name  string
	field smi.Field
	scale float64
}

const (
	fromFraction = 100
	fromBytes    = 1.0 / (1 << 20)
)

var dcgmiColumns = [...]dcgmiColumn{
	{"gputl", smi.Utilization, 1}, {"mcutl", smi.MemoryUtilization, 1},
	{"fbusd", smi.MemoryUsed, 1}, {"fbfre", smi.MemoryFree, 1}, {"fbttl", smi.MemoryTotal, 1},
	{"power", smi.Power, 1}, {"pmlmt", smi.PowerLimit, 1}, {"eplmt", smi.PowerLimit, 1},
	{"tmptr", smi.Temperature, 1}, {"mmtmp", smi.MemoryTemperature, 1},
	{"smclk", smi.SMClock, 1}, {"smmax", smi.MaxSMClock, 1}, {"dvcctr", smi.ClockReasons, 1},
	{"gract", smi.Engine, fromFraction}, {"smact", smi.SMActive, fromFraction}, {"smocc", smi.Occupancy, fromFraction},
	{"tenso", smi.Tensor, fromFraction}, {"drama", smi.DRAM, fromFraction},
	{"fp64a", smi.FP64, fromFraction}, {"fp32a", smi.FP32, fromFraction}, {"fp16a", smi.FP16, fromFraction},
	{"pcitx", smi.PCIeTX, fromBytes}, {"pcirx", smi.PCIeRX, fromBytes},
	{"nvltx", smi.NVLinkTX, fromBytes}, {"nvlrx", smi.NVLinkRX, fromBytes},
}

// dcgmiTable is the columns that follow "Entity" in a header.
type dcgmiTable struct {
	scales  []float64
	middles []int // of their names, counted from the start of "Entity"
}

// dcgmiForm reads dcgmi dmon. A row starts with an entity such as "GPU 0". It has no time, unless
// a script has put one before it.
func dcgmiForm(h header) (*layout, error) {
	at := slices.Index(h.cells, "entity")
	if at < 0 || at > len([]string{"date", "time"}) || h.separator != ' ' {
		return nil, nil
	}
	lower := strings.ToLower(h.text)
	words, middles := wordsAndMiddles(lower[strings.Index(lower, "entity"):])
	table := dcgmiTable{middles: middles[1:]}
	names := []string{"timestamp", "index", "mig.instance"}
	for _, word := range words[1:] {
		name, scale := "", 1.0
		if i := slices.IndexFunc(dcgmiColumns[:], func(c dcgmiColumn) bool { return c.name == word }); i >= 0 {
			name, scale = dcgmiColumns[i].field.Column(), dcgmiColumns[i].scale
		}
		names = append(names, name)
		table.scales = append(table.scales, scale)
	}
	l := newLayout(names, ' ')
	if !l.hasReading() {
		if !strings.HasPrefix(h.text, "#") {
			return nil, nil // a sentence
		}
		return nil, &refusal{"this dcgmi dmon log has no column for utilisation, memory, power or counters", recordHint}
	}
	l.setReshape(table.reshape)
	l.own = true
	l.warmsUp = true
	return l, nil
}

// reshape passes over entities that are not cards or their MIG instances, such as switches.
func (t dcgmiTable) reshape(text string) [][]string {
	stamp, _, found := strings.Cut(text, "GPU")
	words, middles := wordsAndMiddles(text[len(stamp):])
	if !found || len(words) < 3 || leadingDigits(words[1]) != len(words[1]) {
		return nil
	}
	row := []string{strings.Trim(stamp, " \t[],"), "", ""}
	switch words[0] {
	case "GPU":
		row[1] = words[1]
	case "GPU-I":
		row[2] = words[1]
	case "GPU-CI":
		row[2] = "c" + words[1]
	default:
		return nil
	}
	values := t.align(words[2:], middles[2:])
	if 2*count(values, looksLikeValue) < count(values, func(cell string) bool { return cell != "" }) {
		return nil // the job's own "GPU 0 has 80 GB"
	}
	for i, cell := range values {
		row = append(row, dcgmiValue(cell, t.scales[i]))
	}
	return [][]string{row}
}

func dcgmiValue(cell string, scale float64) string {
	if strings.HasSuffix(cell, "...") {
		return "N/A" // it was too long for its column
	}
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil || scale == 1 {
		return cell
	}
	return strconv.FormatFloat(value*scale, 'f', 4, 64)
}

// align gives each column its cell. A missing value leaves a blank, and a card's name has spaces,
// so where the words are not as many as the columns, each goes under the nearest name.
func (t dcgmiTable) align(words []string, middles []int) []string {
	if len(words) == len(t.middles) {
		return words
	}
	cells := make([]string, len(t.middles))
	column := 0
	for i, word := range words {
		for column+1 < len(cells) && 2*middles[i] > t.middles[column]+t.middles[column+1] {
			column++
		}
		cells[column] = strings.TrimSpace(cells[column] + " " + word)
	}
	return cells
}

// wordsAndMiddles returns the words of a line, and the position of the middle of each.
func wordsAndMiddles(text string) (words []string, middles []int) {
	words = strings.Fields(text)
	at := 0
	for _, word := range words {
		at += strings.Index(text[at:], word)
		middles = append(middles, at+len(word)/2)
		at += len(word)
	}
	return words, middles
}
