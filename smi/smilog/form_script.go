package smilog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// queryForm reads the CSV of nvidia-smi --query-gpu, to which a script may have added columns.
func queryForm(h header) (*layout, error) {
	if h.separator == ' ' || !slices.ContainsFunc(h.cells, isOwnReading) {
		return nil, nil
	}
	return translate(h, true)
}

// scriptForm reads a header in a script's own words, if rows follow that bear it out.
func scriptForm(h header) (*layout, error) {
	if !slices.ContainsFunc(h.cells, namesReading) || !isAboutGPUs(h.cells) {
		return nil, nil
	}
	if h.reshape == nil && !h.hasRows() {
		return nil, nil
	}
	return translate(h, false)
}

// isOwnReading reports whether the cell is nvidia-smi's name for a reading that the decoder takes.
func isOwnReading(cell string) bool {
	return strings.Contains(cell, ".") && len(fieldsOf(smi.NewDecoder([]string{cell}))) > 0
}

// endsInOwnName reports a cell such as "monitor> memory.used [MiB]".
func endsInOwnName(cell string) bool {
	name, _, _ := strings.Cut(cell, " [")
	name = name[strings.LastIndexAny(name, " :]>")+1:]
	return name == "index" || isOwnReading(name)
}

// isAboutGPUs keeps out the tables of other programs, which also have a Temp or a Power column.
// Where no column says GPU, it takes a reading other than a temperature, and either a time or a
// header that is mostly understood.
func isAboutGPUs(cells []string) bool {
	var hasReading, hasTime bool
	understood := 0
	for _, cell := range cells {
		if containsAny(strings.ToLower(cell), "gpu", "vram", "cuda", "nvidia") {
			return true
		}
		words := wordsOf(cell)
		reading := words.reading()
		hasReading = hasReading || reading != "" && !words.has(saysTemperature)
		hasTime = hasTime || words.label() == "timestamp"
		if reading != "" || words.label() != "" {
			understood++
		}
	}
	return hasReading && (hasTime || 2*understood > len(cells))
}

// withUnits moves the units of a second header row into the names.
func (h header) withUnits() header {
	if h.reshape != nil {
		return h
	}
	var units []string
	for text := range firstOf(h.following, 1) {
		units = filledCells(text, h.separator)
	}
	if len(units) > len(h.cells) || slices.ContainsFunc(units, func(unit string) bool { return leadingDigits(unit) > 0 }) {
		return h
	}
	h.cells = slices.Clone(h.cells)
	for i, unit := range units {
		unit = strings.Trim(unit, "[]()")
		words := wordsOf(unit)
		if words != 0 && words&^anyUnit == 0 && !strings.ContainsAny(h.cells[i], "[(") {
			h.cells[i] += " [" + unit + "]"
		}
	}
	return h
}

// translation gives the columns of a header the names that nvidia-smi has for them.
type translation struct {
	titles []string
	words  []headerWords
	rows   func() [][]string // read only if a name needs checking, so that a pipe is not kept waiting
	own    bool
	wide   bool // cards may give one reading under different names

	names     []string
	doubts    []string
	unitless  []unitlessColumn
	wrongUnit bool // a column is surely a card's, but its unit cannot be right
}

// translate returns no layout for a header without readings, and an error if that is worth explaining.
func translate(h header, own bool) (*layout, error) {
	h = h.withUnits()
	if err := refuseSideBySide(h); err != nil {
		return nil, err
	}
	t := &translation{titles: h.cells, own: own, wide: h.reshape != nil, names: make([]string, len(h.cells))}
	t.rows = sync.OnceValue(func() [][]string { return h.rows(sampleLines) })
	t.nameOwnColumns()
	t.nameReadings(true) // gpu_mem_used goes before a mem_used beside it, which is the host's
	t.nameReadings(false)
	t.dropCapacityShare()
	t.nameLabels(true) // gpu_id goes before an id beside it, which may be the row's or the job's
	t.nameLabels(false)
	t.nameLoneDate()
	t.checkRanks()

	l := newLayout(t.names, h.separator)
	isUsable := l.hasReading() || t.wrongUnit && t.has("timestamp")
	switch {
	case !isUsable && len(t.doubts) > 0:
		return nil, &refusal{t.doubts[0], t.fieldsHint()}
	case !isUsable:
		return nil, nil
	}
	l.setReshape(h.reshape)
	l.own = own
	l.titles = t.titles
	l.unitless = t.unitless
	l.remarks = append([]string{t.remark()}, t.doubts...)
	if at := slices.Index(t.names, "timestamp"); at >= 0 && t.words[at].has(inMillis) {
		l.times.unit = time.Millisecond
	}
	return l, nil
}

func (t *translation) has(name string) bool { return t.position(name) >= 0 }

// position finds a column by nvidia-smi's name, whatever its unit.
func (t *translation) position(name string) int {
	return slices.IndexFunc(t.names, func(given string) bool {
		given, _, _ = strings.Cut(given, "[")
		return strings.EqualFold(strings.TrimSpace(given), name)
	})
}

func notRead(title, reason string) string {
	return "column " + quote(title) + " is not read: " + reason
}

func (t *translation) doubt(i int, reason string) {
	doubt := notRead(t.titles[i], reason)
	if !slices.Contains(t.doubts, doubt) {
		t.doubts = append(t.doubts, doubt)
	}
}

func (t *translation) nameOwnColumns() {
	for i, title := range t.titles {
		t.words = append(t.words, wordsOf(title))
		name, _, hasUnit := strings.Cut(title, "[")
		unnumbered, _, _ := cutCardNumber(title)
		switch lower := strings.ToLower(title); {
		case namesReading(title) && slices.Contains(t.titles[:i], title):
			t.doubt(i, "it repeats the name of an earlier column, which is read in its place")
			t.words[i] = 0
		case isOwnReading(title):
			t.names[i] = title
		case lower == "index" && slices.Contains(t.titles[i+1:], title):
			t.words[i] = 0 // a table's own row numbers come first
		case i == 0 && t.own && endsInOwnName(title) && t.words[i] == 0:
			t.doubt(i, "other text stands before its name, and so probably before each row")
		case t.own && (lower == "timestamp" || lower == "index" || lower == "name"), t.wide && lower == "index":
			t.names[i] = lower
		case hasUnit && t.words[i].reading() == "" && isOwnReading(name):
			t.doubt(i, "that is not a unit of this reading")
		case wordsOf(unnumbered).isGPUReading():
			t.doubt(i, "its number may or may not be a card's; name the columns of cards as in gpu0_util,gpu1_util")
		}
	}
}

// nameReadings names the columns that say GPU, or else the rest. In a file that also watches the
// host, those of the rest that come before the first GPU column are the host's.
func (t *translation) nameReadings(gpuOnly bool) {
	firstGPU := slices.IndexFunc(t.words, func(w headerWords) bool { return w.has(saysGPU) })
	watchesHost := containsAny(strings.ToLower(strings.Join(t.titles, ",")), "cpu", "system", "disk")
	for i, words := range t.words {
		name := t.readingOf(i)
		mayBeHosts := gpuOnly || watchesHost && (firstGPU < 0 || i < firstGPU)
		isTaken := t.names[i] != "" || t.has(name) && !t.wide
		if name == "" || isTaken || !words.has(saysGPU) && mayBeHosts {
			continue
		}
		if better := slices.IndexFunc(t.words, words.isVaguerThan); better >= 0 {
			t.doubt(i, quote(t.titles[better])+" says more exactly what it holds")
		} else if reason := t.checkValues(i, name); reason != "" {
			t.doubt(i, reason)
		} else {
			t.names[i] = name + words.unit()
		}
	}
}

// nameLabels names the columns that say GPU, or else the rest.
func (t *translation) nameLabels(saysGPUOnly bool) {
	for i, words := range t.words {
		if t.names[i] != "" || words.has(saysGPU) != saysGPUOnly {
			continue
		}
		name := words.label()
		switch {
		case name == "index":
			name = t.cardColumn(i)
		case name == "timestamp" && !t.has(name) && !t.checkTimes(i):
			name = ""
		}
		if !t.has(name) {
			t.names[i] = name
		}
	}
}

// nameLoneDate takes a date column for the time, if it has the clock too.
func (t *translation) nameLoneDate() {
	date := t.position("date")
	if date >= 0 && !t.has("timestamp") && strings.Contains(strings.Join(column(t.rows(), date), ""), ":") {
		t.names[date] = "timestamp"
	}
}

// remark says how the columns that are not nvidia-smi's own were read.
func (t *translation) remark() string {
	var parts []string
	for i, name := range t.names {
		title := t.titles[i]
		isOwn := strings.EqualFold(title, name) || strings.EqualFold(title, "gpu_"+strings.TrimPrefix(name, "pci."))
		if name != "" && !isOwn {
			parts = append(parts, quote(title)+" as "+name)
		}
	}
	if parts == nil {
		return ""
	}
	return "the header has its own column names: read " + strings.Join(parts, ", ")
}

// fieldsHint names what the header proves. A column whose unit is in doubt is left to the user.
func (t *translation) fieldsHint() string {
	fields := make([]string, len(t.names))
	for i, name := range t.names {
		fields[i] = cmp.Or(strings.ReplaceAll(name, " ", ""), unusedField)
	}
	return "in place of skip, name each reading with its unit, such as 'memory.used[GiB]': --fields " + joinFields(fields)
}
