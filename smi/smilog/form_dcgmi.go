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
	{"ecutl", smi.Encoder, 1}, {"dcutl", smi.Decoder, 1},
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
	columns []dcgmiColumn // the zero value for one that holds no reading
	middles []int         // of their names, counted from the start of "Entity"
}

// dcgmiForm reads dcgmi dmon. A row starts with an entity such as "GPU 0", and has no time.
func dcgmiForm(h header) (*layout, error) {
	if h.cells[0] != "entity" || h.separator != ' ' {
		return nil, nil
	}
	words, middles := wordsAndMiddles(strings.ToLower(strings.TrimLeft(h.text, "# ")))
	table := dcgmiTable{middles: middles[1:]}
	names := []string{"index", "mig.instance"}
	for _, word := range words[1:] {
		column, name := dcgmiColumnNamed(word)
		table.columns = append(table.columns, column)
		names = append(names, name)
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
	if stamp := stampOfRows(h); stamp != "" {
		return l.behind(stamp), nil
	}
	return l, nil
}

// dcgmiColumnNamed also returns nvidia-smi's name for the column, or "".
func dcgmiColumnNamed(word string) (dcgmiColumn, string) {
	for _, column := range dcgmiColumns {
		if column.name == word {
			return column, column.field.Column()
		}
	}
	if word == "dvnam" {
		return dcgmiColumn{}, "name"
	}
	return dcgmiColumn{}, ""
}

// stampOfRows finds a time that a script has put before the rows, but not before their header.
func stampOfRows(h header) stampShape {
	const nearby = 8 // lines
	for text := range firstOf(h.following, nearby) {
		if stamp, _, found := strings.Cut(text, "GPU"); found {
			return shapeOf(stamp)
		}
	}
	return ""
}

// reshape passes over entities that are not cards or their MIG instances, such as switches. Nothing
// in a row says which card an instance is part of, so it gets no index.
func (t dcgmiTable) reshape(text string) [][]string {
	words, middles := wordsAndMiddles(text)
	if len(words) < 3 || leadingDigits(words[1]) != len(words[1]) {
		return nil
	}
	var index, instance string
	switch words[0] {
	case "GPU":
		index = words[1]
	case "GPU-I":
		instance = words[1]
	case "GPU-CI":
		instance = "c" + words[1]
	default:
		return nil
	}
	values := t.align(joinName(text, words[2:], middles[2:]))
	if 2*count(values, looksLikeValue) < count(values, func(cell string) bool { return cell != "" }) {
		return nil // the job's own "GPU 0 has 80 GB"
	}
	row := []string{index, instance}
	for i, cell := range values {
		column := t.columns[i]
		if instance != "" && (column.field == smi.Power || column.field == smi.PowerLimit) {
			cell = "N/A" // it repeats the whole card's
		}
		row = append(row, dcgmiValue(cell, column.scale))
	}
	return [][]string{row}
}

func dcgmiValue(cell string, scale float64) string {
	if strings.HasSuffix(cell, "...") {
		return "N/A" // it was too long for its column
	}
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil || scale == 1 || scale == 0 {
		return cell
	}
	return strconv.FormatFloat(value*scale, 'f', 4, 64)
}

// align gives each column its cell. A missing value leaves a blank, so where the cells are not as
// many as the columns, each goes under the nearest name.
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

// joinName makes one cell of a card's name: a word that is no value, and those that follow it after
// single spaces.
func joinName(text string, words []string, middles []int) ([]string, []int) {
	for i := 0; i+1 < len(words); {
		if !isLetter(words[i][0]) || looksLikeValue(words[i]) || !strings.Contains(text, words[i]+" "+words[i+1]) {
			i++
			continue
		}
		words[i] += " " + words[i+1]
		words = slices.Delete(words, i+1, i+2)
		middles = slices.Delete(middles, i+1, i+2)
	}
	return words, middles
}
