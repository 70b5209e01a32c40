package smilog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// translation gives the columns of a header the names that nvidia-smi has for them.
type translation struct {
	cells  []string
	rows   [][]string // some rows, to check the names against
	senses []sense
	names  []string
	doubts []string
	own    bool
}

// translate returns a nil layout for a header without readings, with an error if it is worth explaining.
func translate(cells []string, rows [][]string, separator byte, own bool) (*layout, error) {
	t := &translation{cells: cells, rows: rows, names: make([]string, len(cells)), own: own}
	for i, cell := range cells {
		t.senses = append(t.senses, senseOf(cell))
		if isOwnReading(cell) {
			t.names[i] = cell
		} else if name, _, _ := strings.Cut(cell, "["); t.senses[i].reading() == "" && isOwnReading(name) {
			t.doubts = append(t.doubts, "column "+quote(cell)+" is not read: that is not a unit of this reading")
		}
	}
	if err := t.refuseWide(); err != nil {
		return nil, err
	}
	t.nameReadings(true) // gpu_mem_used goes before a mem_used beside it, which is the host's
	t.nameReadings(false)
	t.nameLabels()

	l := newLayout(t.names, separator)
	if !hasReading(l.decoder) {
		if len(t.doubts) > 0 {
			return nil, &refusal{t.doubts[0], t.fieldsHint()}
		}
		return nil, nil
	}
	l.own, l.remarks = own, append([]string{t.remark()}, t.doubts...)
	if at := slices.Index(t.names, "timestamp"); at >= 0 {
		l.millis = t.senses[at]&inMillis != 0
	}
	return l, nil
}

func (t *translation) has(name string) bool {
	return slices.ContainsFunc(t.names, func(n string) bool { return n == name || strings.HasPrefix(strings.ToLower(n)+" ", name+" ") })
}

// refuseWide refuses gpu0_util, gpu1_util: a row is one card.
func (t *translation) refuseWide() error {
	for i, s := range t.senses {
		if first := slices.Index(t.senses, s); s&saysNumbered != 0 && s.reading() != "" && t.cells[first] != t.cells[i] {
			t.nameReadings(false)
			t.nameLabels()
			return &refusal{
				fmt.Sprintf("the log has columns for several GPUs (%s, %s), and only a row for each is read", quote(t.cells[first]), quote(t.cells[i])),
				"read one GPU at a time; for the first, add --fields " + t.fields(),
			}
		}
	}
	return nil
}

func (t *translation) nameReadings(gpuOnly bool) {
	firstGPU := slices.IndexFunc(t.senses, func(s sense) bool { return s&saysGPU != 0 })
	watchesHost := containsAny(strings.ToLower(strings.Join(t.cells, ",")), "cpu", "system", "disk")
	for i, s := range t.senses {
		name := s.reading()
		switch {
		case name == "" || t.names[i] != "" || t.has(name):
		case s&saysGPU == 0 && (gpuOnly || watchesHost && (firstGPU < 0 || i < firstGPU)):
		default:
			doubt := t.doubt(i, name)
			if doubt == "" {
				t.names[i] = name + s.unit()
			} else if doubt = "column " + quote(t.cells[i]) + " is not read: " + doubt; !slices.Contains(t.doubts, doubt) {
				t.doubts = append(t.doubts, doubt)
			}
		}
	}
}

// doubt says why the values of column i do not prove it to be the reading in nvidia-smi's unit.
func (t *translation) doubt(i int, name string) string {
	s, v := t.senses[i], profileOf(column(t.rows, i))
	switch {
	case v.unit != "" || s&anyUnit != 0 || v.count == 0:
	case strings.HasPrefix(name, "utilization.") && v.max <= 1 && v.fractions:
		return "its values may be fractions of 1 or percentages"
	case strings.HasPrefix(name, "power.") && v.max > 5000:
		return "it has no unit, and its values are not watts"
	case strings.HasPrefix(name, "memory."):
		// Too large for GiB or a percentage, too small for KiB or bytes.
		const least, most = 300, 400_000
		largest := v.max
		for j, other := range t.senses {
			if other&anyUnit == 0 && other&saysGPU == s&saysGPU && s&(saysUsed|saysFree) != 0 && other.reading() == "memory.total" {
				largest = max(largest, profileOf(column(t.rows, j)).max)
			}
		}
		if largest < least || largest > most {
			return "it has no unit, and its values do not show that it is in MiB"
		}
	}
	return ""
}

func (t *translation) nameLabels() {
	for i, cell := range t.cells {
		if name := strings.ToLower(cell); t.own && (name == "timestamp" || name == "index" || name == "name") {
			t.names[i] = name
		}
	}
	for i, s := range t.senses {
		if t.names[i] != "" {
			continue
		}
		name, cells := s.label(), column(t.rows, i)
		switch {
		case name == "index":
			name = t.cardColumn(s, cells)
		case name == "timestamp" && !t.has(name) && !holdsTimes(cells, strings.EqualFold(t.cells[i], "epoch")):
			if name = ""; !strings.EqualFold(t.cells[i], "epoch") {
				t.doubts = append(t.doubts, fmt.Sprintf("column %s is not read: %s is not a time that runs on", quote(t.cells[i]), quote(cells[0])))
			}
		}
		if !t.has(name) {
			t.names[i] = name
		}
	}
	if at := slices.Index(t.names, "date"); at >= 0 && !t.has("timestamp") && strings.Contains(strings.Join(column(t.rows, at), ""), ":") {
		t.names[at] = "timestamp"
	}
}

// cardColumn tells what a column called gpu or id holds.
func (t *translation) cardColumn(s sense, cells []string) string {
	const manyCards = 16
	v := profileOf(cells)
	switch {
	case len(cells) == 0:
		return "index"
	case strings.HasPrefix(cells[0], "GPU-") || hasShape(cells[0], "GPU0") || hasShape(cells[0], "GPU 0") || hasShape(cells[0], "cuda:0"):
		return "uuid"
	case v.count == 0:
		return "name"
	case v.fractions || v.unit != "":
		return ""
	case v.rising && (v.count > manyCards || s&saysGPU == 0 && v.count > 1 && v.min > 0):
		return "" // it numbers the rows
	case s == saysGPU && v.max >= manyCards && !t.has("utilization.gpu"):
		return ""
	}
	return "index"
}

// holdsTimes tells a clock from the duration of a step, or the number of a training epoch.
func holdsTimes(cells []string, unixOnly bool) bool {
	var c clock
	var last int64
	unread, back := 0, 0
	for i, cell := range cells {
		t, ok := c.parse(nil, []byte(strings.ReplaceAll(cell, ",", ".")))
		if !ok || unixOnly && t.Year() < 2000 {
			unread++
		} else if i > 0 && t.UnixMilli() < last && !strings.ContainsAny(cell, ":/-") {
			back++
		}
		last = t.UnixMilli()
	}
	return unread*2 <= len(cells) && back*4 <= len(cells)
}

// remark says how the columns that are not nvidia-smi's own were read.
func (t *translation) remark() string {
	var parts []string
	for i, name := range t.names {
		if cell := strings.ToLower(t.cells[i]); name != "" && cell != strings.ToLower(name) && cell != "gpu_"+strings.TrimPrefix(name, "pci.") {
			parts = append(parts, quote(t.cells[i])+" as "+name)
		}
	}
	if parts == nil {
		return ""
	}
	return "the header has its own column names: read " + strings.Join(parts, ", ")
}

func (t *translation) fieldsHint() string {
	for i, s := range t.senses {
		t.names[i] = cmp.Or(t.names[i], s.reading())
	}
	return "name the columns, with a unit such as memory.used[GiB] where it is not nvidia-smi's: --fields " + t.fields()
}

func (t *translation) fields() string {
	fields := make([]string, len(t.names))
	for i, name := range t.names {
		fields[i] = cmp.Or(strings.ReplaceAll(strings.TrimSuffix(name, " [MiB]"), " ", ""), unusedField)
	}
	list := strings.Join(fields, ",")
	if strings.Contains(list, "[") {
		return "'" + list + "'"
	}
	return list
}
