package smilog

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// unusedField stands in --fields for a column that is not read. So does any other unknown name.
const unusedField = "skip"

// assumeLayout gives a row that has no header one, from --fields or as the best-known layout.
func (p *parser) assumeLayout(text string) bool {
	if p.notes.processes || p.tables.choice == tablesOnly {
		return false
	}
	separator := rowSeparator(text)
	cells := filledCells(text, separator)
	var l *layout
	switch {
	case p.fields != nil && len(cells) == len(p.fields) && slices.ContainsFunc(cells, looksLikeValue):
		l = newLayout(p.fields, separator)
	case p.fields == nil && p.notes.skipped.count < sampleRows && isBestKnown(cells):
		l = p.bestKnown(text, cells, separator)
	}
	if l != nil {
		p.use(l)
	}
	return l != nil
}

func isBestKnown(cells []string) bool {
	if len(cells) != 4 || !holdsTimes(cells[:1], true) {
		return false
	}
	for i, want := range [...]string{"MiB", "MiB", "%"} {
		if _, unit, ok := number(cells[i+1]); (!ok || unit != want) && (i < 2 || !isUnknown(cells[i+1])) {
			return false
		}
	}
	return true
}

// bestKnown reads timestamp, MiB, MiB, % as used and free memory, unless one of the two stands
// still above the other as that moves, which only a card's total does.
func (p *parser) bestKnown(text string, cells []string, separator byte) *layout {
	const enough, moved = 10, 256 // rows; MiB
	rows := append(p.rowsAhead(cells, separator, sampleRows), cells)
	isTotal := func(still, other profile) bool {
		return len(rows) >= enough && still.min == still.max && still.max >= other.max && other.max-other.min >= moved
	}
	second, third := profileOf(column(rows, 1)), profileOf(column(rows, 2))
	names := []string{"timestamp", "memory.used", "memory.free", "utilization.gpu"}
	switch {
	case isTotal(second, third):
		p.notes.skipped.add(1, p.lines.number())
		p.notes.unread = append([]string{text}, p.lines.ahead(sampleRows)...)
		p.err = p.refuseRows()
		return nil
	case isTotal(third, second):
		names[2] = "memory.total"
	}
	l := newLayout(names, separator)
	l.remarks = []string{"no header: read as " + strings.Join(names, ", ") + "; use --fields if the columns are others"}
	return l
}

// refuseRows explains rows that could not be read.
func (p *parser) refuseRows() error {
	rows := commonRows(p.notes.unread)
	first := fmt.Sprintf("line %d: %s", p.notes.skipped.first, quote(p.notes.unread[0]))
	guess := guessFields(rows)
	if asked := strings.Split(p.notes.command, ","); len(asked) == len(guess) && strings.Trim(p.notes.command, "abcdefghijklmnopqrstuvwxyz._,") == "" && p.notes.command != "" {
		guess = asked
	}
	hint := "check this guess against the command that made the log, then add --fields " + strings.Join(guess, ",")
	switch l := p.layout; {
	case l != nil && l.header != "" && len(l.names) != len(guess):
		return fmt.Errorf("the header has %d columns but the rows have %d (%s)", len(l.names), len(guess), first)
	case l != nil && l.header != "":
		return fmt.Errorf("no row fits the header: a time or a value is unreadable (%s)", first)
	case p.fields != nil && len(p.fields) != len(guess):
		return &refusal{fmt.Sprintf("--fields names %d columns but the rows have %d (%s)", len(p.fields), len(guess), first), hint}
	case p.fields != nil:
		return &refusal{fmt.Sprintf("no row fits the columns that --fields names (%s)", first), hint}
	}
	return &refusal{fmt.Sprintf("the log has no header that says what its %d columns are (%s)", len(guess), first), hint}
}

// commonRows splits the lines, and keeps those of the most common width.
func commonRows(texts []string) [][]string {
	var rows [][]string
	var widths []int
	for _, text := range texts {
		cells := filledCells(text, rowSeparator(text))
		rows, widths = append(rows, cells), append(widths, len(cells))
	}
	width, _ := mode(widths)
	return slices.DeleteFunc(rows, func(row []string) bool { return len(row) != width })
}

// guessFields names the columns by their values, for a person to check.
func guessFields(rows [][]string) []string {
	var fields []string
	for i := range rows[0] {
		choices := guessField(column(rows, i), i, fields)
		at := slices.IndexFunc(choices, func(name string) bool { return !slices.Contains(fields, name) })
		if at < 0 {
			fields = append(fields, unusedField)
		} else {
			fields = append(fields, choices[at])
		}
	}
	// A total is the largest size, and never moves.
	var sizes []int
	for i, name := range fields {
		if strings.HasPrefix(name, "memory.") {
			sizes = append(sizes, i)
		}
	}
	for k, i := range sizes {
		v := profileOf(column(rows, i))
		below := func(j int) bool { o := profileOf(column(rows, j)); return o.max <= v.max && o.min < o.max }
		if others := slices.Delete(slices.Clone(sizes), k, k+1); v.min == v.max && len(others) > 0 && below(others[0]) {
			fields[i] = "memory.total"
			for n, j := range others {
				fields[j] = [...]string{"memory.used", "memory.free"}[n]
			}
			break
		}
	}
	return fields
}

// guessField returns what a column may be, the likeliest first.
func guessField(cells []string, position int, before []string) []string {
	if len(cells) == 0 {
		return nil
	}
	sizes, shares := []string{"memory.used", "memory.free", "memory.total"}, []string{"utilization.gpu", "utilization.memory"}
	switch first, v := cells[0], profileOf(cells); {
	case strings.HasPrefix(first, "GPU-"):
		return []string{"uuid"}
	case strings.HasPrefix(first, "0000") && strings.Contains(first, ":"):
		return []string{"pci.bus_id"}
	case len(first) == len("20060102") && leadingDigits(first) == len(first) && position == 0:
		return []string{"date"}
	case (strings.Contains(first, ":") || v.min > 1e9) && holdsTimes(cells, false):
		return []string{"timestamp"}
	case hasShape(first, "P0"):
		return []string{"pstate"}
	case v.count == 0 && isLetter(first[0]):
		return []string{"name"}
	case v.count == 0:
		return nil
	case v.unit == "MiB":
		return sizes
	case v.unit == "%":
		return shares
	case v.unit == "W" || v.unit == "" && v.fractions:
		return []string{"power.draw", "power.limit"}
	case v.unit == "MHz" || v.unit == "" && v.count >= 10 && v.min >= 135 && v.max <= 3200 && v.clockSteps:
		return []string{"clocks.sm"}
	case v.unit != "":
		return nil
	case v.max > 100:
		return sizes
	case v.max < 16 && v.cycles && position <= 2 && !slices.Contains(before, "utilization.gpu"):
		return []string{"index"}
	case v.min >= 15 && v.max < 96:
		return []string{"temperature.gpu", "utilization.gpu"}
	}
	return shares
}

// profile sums up the numbers of a column.
type profile struct {
	count      int
	min, max   float64
	unit       string
	fractions  bool // some value is written with decimals
	rising     bool // each value is above the one before
	cycles     bool // it counts up from 0 again and again, as an index does
	clockSteps bool // all are multiples of 15, as SM clocks are
}

func profileOf(cells []string) profile {
	p := profile{rising: true, cycles: true, clockSteps: true}
	var last float64
	for _, cell := range cells {
		v, unit, ok := number(cell)
		if !ok {
			continue
		}
		if p.count++; p.count == 1 {
			p.min, p.max, p.unit = v, v, unit
		} else {
			p.rising = p.rising && v > last
			p.cycles = p.cycles && (v == last+1 || v == 0)
		}
		p.min, p.max, last = min(p.min, v), max(p.max, v), v
		p.fractions = p.fractions || strings.ContainsAny(cell, ".,")
		p.clockSteps = p.clockSteps && math.Mod(v, 15) == 0
	}
	return p
}
