package smilog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// column is a column of a header that a script may have had a hand in.
type column struct {
	at    int
	title string
	words headerWords
	name  string // nvidia-smi's, without a unit; "" while it is not read
	unit  string // as a header has it
	doubt string // why it is not read, though its title is understood
}

// translation gives the columns of a header the names that nvidia-smi has for them.
type translation struct {
	columns []*column
	rows    func() [][]string // read only if a name needs checking, so that a pipe is not kept waiting
	own     bool              // nvidia-smi wrote some of the header
	wide    bool              // cards may give one reading under different titles
	unread  []string          // the titles of further columns

	wrongUnit bool // a column is surely a card's, but its unit cannot be right
}

func newTranslation(titles []string, rows func() [][]string) *translation {
	t := &translation{rows: sync.OnceValue(rows)}
	for i, title := range titles {
		t.columns = append(t.columns, &column{at: i, title: title, words: wordsOf(title)})
	}
	return t
}

// layout returns nil for a header without readings, and an error if that is worth explaining.
func (t *translation) layout(separator byte) (*layout, error) {
	t.nameOwnColumns()
	t.nameReadings(true) // gpu_mem_used goes before a mem_used beside it, which is the host's
	t.nameReadings(false)
	t.dropCapacityShare()
	t.nameLabels()
	t.nameCardColumn()

	var names, doubts []string
	for _, c := range t.columns {
		names = append(names, c.name+c.unit)
		if c.doubt != "" {
			doubts = append(doubts, "column "+quote(c.title)+" is not read: "+c.doubt)
		}
	}
	l := newLayout(names, separator)
	clock := t.named("timestamp")
	isUsable := l.hasReading() || t.wrongUnit && clock != nil
	switch {
	case !isUsable && len(doubts) > 0:
		return nil, &refusal{doubts[0], "in place of skip, name each reading with its unit, such as 'memory.used[GiB]': " + fieldsFlag(names)}
	case !isUsable:
		return nil, nil
	case !l.identifies && !t.own && !t.wide:
		if err := t.refuseShuffledRows(); err != nil {
			return nil, err
		}
	}
	l.own = t.own
	l.remarks = append(t.remarks(), doubts...)
	if clock != nil && clock.words.has(inMillis) {
		l.times.unit = time.Millisecond
	}
	return l, nil
}

// named returns the column that is read under nvidia-smi's name, or nil.
func (t *translation) named(name string) *column {
	return t.find(func(c *column) bool { return c.name == name })
}

func (t *translation) find(matches func(*column) bool) *column {
	if at := slices.IndexFunc(t.columns, matches); at >= 0 {
		return t.columns[at]
	}
	return nil
}

func (t *translation) cells(c *column) []string { return cellsAt(t.rows(), c.at) }

func (t *translation) nameOwnColumns() {
	for _, c := range t.columns {
		lower := strings.ToLower(c.title)
		name, _, _ := strings.Cut(lower, "[")
		name = strings.TrimSpace(name)
		first := t.find(func(other *column) bool { return other.title == c.title })
		switch {
		case first != c && namesReading(c.title):
			c.doubt = "it repeats the name of an earlier column, which is read in its place"
		case first != c && lower == "index":
			first.words = 0 // a table's own row numbers come first
		case isOwnReading(c.title):
			c.name, c.unit = name, lower[len(name):]
		case t.own && (lower == "timestamp" || lower == "name"):
			c.name = lower
		case c.words.reading() == "" && isOwnReading(name):
			c.doubt = "that is not a unit of this reading"
		}
	}
}

// nameReadings names the columns that say GPU, or else the rest. In a file that also watches the
// host, those of the rest that come before the first GPU column are the host's.
func (t *translation) nameReadings(gpuOnly bool) {
	firstGPU := t.find(func(c *column) bool { return c.words.has(saysGPU) })
	ofHost := t.find(func(c *column) bool { return containsAny(strings.ToLower(c.title), "cpu", "system", "disk") })
	for _, c := range t.columns {
		mayBeHosts := gpuOnly || ofHost != nil && (firstGPU == nil || c.at < firstGPU.at)
		if c.name != "" || c.doubt != "" || !c.words.has(saysGPU) && mayBeHosts {
			continue
		}
		name := c.words.reading()
		if name == "" || t.named(name) != nil && !t.wide {
			continue
		}
		if better := t.find(func(other *column) bool { return c.words.isVaguerThan(other.words) }); better != nil {
			c.doubt = quote(better.title) + " says more exactly what it holds"
		} else if c.doubt = t.checkValues(c, name); c.doubt == "" {
			c.name, c.unit = name, c.words.unit()
		}
	}
}

// nameLabels names the columns that say when a row was taken, or what its card is called. The first
// for each name counts, and a date is the time if it has the clock too.
func (t *translation) nameLabels() {
	for _, c := range t.columns {
		name := c.words.label()
		if c.name != "" || name == "" || name == "index" || t.named(name) != nil && !c.words.has(saysGPU) {
			continue
		}
		if name == "timestamp" && (t.named(name) != nil || !t.checkTimes(c)) {
			continue
		}
		if vaguer := t.named(name); vaguer != nil && !vaguer.words.has(saysGPU) {
			vaguer.name = "" // gpu_name goes before a name beside it, which may be the job's
		}
		if t.named(name) == nil {
			c.name = name
		}
	}
	date := t.named("date")
	if date != nil && t.named("timestamp") == nil && strings.Contains(strings.Join(t.cells(date), ""), ":") {
		date.name = "timestamp"
	}
}

// nameCardColumn picks among columns such as gpu, id and index. One whose numbers come round again
// goes first, since `nvidia-smi -i N` under CUDA_VISIBLE_DEVICES calls every card 0. Next comes one
// that says GPU, since the other may number the rows or the job.
func (t *translation) nameCardColumn() {
	candidates := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.name != "" || c.words.label() != "index" })
	if len(candidates) == 1 && t.own && strings.EqualFold(candidates[0].title, "index") {
		candidates[0].name = "index"
		return
	}
	slices.SortStableFunc(candidates, func(a, b *column) int {
		return cmp.Or(
			trueFirst(profileOf(t.cells(a)).falls, profileOf(t.cells(b)).falls),
			trueFirst(a.words.has(saysGPU), b.words.has(saysGPU)),
		)
	})
	for _, c := range candidates {
		if name := t.cardColumn(c); t.named(name) == nil {
			c.name = name
		}
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// remarks say how the columns that are not nvidia-smi's own were read, and which were not.
func (t *translation) remarks() (remarks []string) {
	var read []string
	unread := t.unread
	for _, c := range t.columns {
		isOwn := strings.EqualFold(c.title, c.name+c.unit) || strings.EqualFold(c.title, "gpu_"+strings.TrimPrefix(c.name, "pci."))
		switch {
		case c.name != "" && !isOwn:
			read = append(read, quote(c.title)+" as "+c.name+c.unit)
		case c.name == "" && c.doubt == "" && (!t.own || !mayBeOwnName(c)):
			unread = append(unread, c.title)
		}
	}
	if read != nil {
		remarks = append(remarks, "the header has its own column names: read "+strings.Join(read, ", "))
	}
	if unread = slices.DeleteFunc(unread, func(title string) bool { return title == "" }); len(unread) > 0 {
		remarks = append(remarks, "columns that are not read: "+quoteSome(unread, 8))
	}
	return remarks
}

// mayBeOwnName reports a title such as pstate or "fan.speed [%]". A query has many that are of no use here.
func mayBeOwnName(c *column) bool {
	name, _, _ := strings.Cut(c.title, " [")
	return !strings.ContainsAny(name, " (") && (c.words == 0 || strings.Contains(name, "."))
}
