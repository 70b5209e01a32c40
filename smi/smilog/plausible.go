package smilog

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// What the values of a script's column must be like for its name to be believed.
const (
	mostWatts   = 5000    // several times what any card draws
	mostCelsius = 150     // a card shuts down at about 100
	leastMiB    = 300     // a smaller peak may be GiB or a percentage
	mostMiB     = 400_000 // a larger one may be KiB or bytes
	manyCards   = 16      // a longer count numbers the rows, not the cards
)

// cellsAt returns the cells of the rows at position i that hold something.
func cellsAt(rows [][]string, i int) []string {
	var cells []string
	for _, row := range rows {
		if i < len(row) && !isBlank(row[i]) {
			cells = append(cells, row[i])
		}
	}
	return cells
}

// profile sums up the numbers of a column.
type profile struct {
	count     int
	min, max  float64
	high      float64 // nine in ten are at most this
	unit      string  // of the last
	decimals  bool    // some value is written with decimals
	fractions bool    // some value is not a whole number
	falls     bool    // some value is below the one before
	repeats   bool    // some value is the same as the one before
}

func profileOf(cells []string) profile {
	var p profile
	var values []float64
	for _, cell := range cells {
		value, unit, ok := number(cell)
		if !ok {
			continue
		}
		p.unit = unit
		p.decimals = p.decimals || strings.ContainsAny(cell, ".,")
		p.fractions = p.fractions || value != math.Trunc(value)
		if last := len(values) - 1; last >= 0 {
			p.falls = p.falls || value < values[last]
			p.repeats = p.repeats || value == values[last]
		}
		values = append(values, value)
	}
	p.count = len(values)
	if p.count > 0 {
		slices.Sort(values)
		p.min = values[0]
		p.max = values[p.count-1]
		p.high = values[p.count*9/10]
	}
	return p
}

// checkValues says why the values of a column are not the named reading in nvidia-smi's unit, or "".
func (t *translation) checkValues(c *column, name string) string {
	values := profileOf(t.cells(c))
	isMilliwatts := c.words.has(inMilliwatts) || strings.EqualFold(values.unit, "mW")
	switch {
	case strings.HasPrefix(name, "power.") && !isMilliwatts && values.high > mostWatts:
		t.wrongUnit = c.words.has(saysGPU)
		return fmt.Sprintf("no card draws %.0f W, so it may be in milliwatts", values.high)
	case strings.HasPrefix(name, "temperature.") && values.high > mostCelsius:
		return fmt.Sprintf("no card runs at %.0f °C", values.high)
	case values.unit != "" || c.words.has(anyUnit) || values.count == 0:
		return ""
	case strings.HasPrefix(name, "utilization.") && values.max <= 1 && values.decimals:
		return "its values may be fractions of 1 or percentages"
	case strings.HasPrefix(name, "utilization.") && values.high >= leastMiB:
		return "its values are no percentages; if it is memory, say so in its name, as in memory_used_mb"
	case strings.HasPrefix(name, "memory.") && (values.max < leastMiB || values.max > mostMiB):
		return "it has no unit, and its first values do not show that it is in MiB; put the unit in its name, as in memory_used_mb"
	}
	return ""
}

// dropCapacityShare leaves out a "memory utilisation" that says how full the memory is. nvidia-smi's
// says how busy it is, always as a whole number.
func (t *translation) dropCapacityShare() {
	share := t.named("utilization.memory")
	if share == nil || t.own && isOwnReading(share.title) {
		return
	}
	if profileOf(t.cells(share)).fractions || t.followsUsedMemory(share) {
		share.name, share.unit = "", ""
		share.doubt = "it is the share of memory in use, not how busy the memory is"
	}
}

// followsUsedMemory reports whether a column is nearly always used memory as a percentage of the total.
func (t *translation) followsUsedMemory(share *column) bool {
	const rounding = 1.5 // points
	valueOf := func(row []string, name string) float64 {
		var value float64
		if c := t.named(name); c != nil {
			value, _, _ = number(row[c.at])
		}
		return value
	}
	compared, agreed := 0, 0
	for _, row := range t.rows() {
		used, total := valueOf(row, "memory.used"), valueOf(row, "memory.total")
		if free := valueOf(row, "memory.free"); total == 0 && free > 0 {
			total = used + free
		}
		value, _, ok := number(row[share.at])
		if !ok || total == 0 || 100*used/total < 2*rounding {
			continue // an empty card is at 0 either way
		}
		compared++
		if math.Abs(value-100*used/total) <= rounding {
			agreed++
		}
	}
	return compared > 0 && 10*agreed >= 9*compared
}

// cardColumn tells what a column called gpu, id or index holds, or returns "".
func (t *translation) cardColumn(c *column) string {
	cells := t.cells(c)
	values := profileOf(cells)
	countsUp := values.count > 1 && !values.falls && !values.repeats
	numbersRows := countsUp && (values.count > manyCards || !c.words.has(saysGPU) && (values.min > 0 || t.takesTime()))
	switch {
	case len(cells) == 0:
		return "index"
	case isCardLabel(cells[0]):
		return "uuid"
	case values.count == 0:
		return "name"
	case values.decimals || values.unit != "" || numbersRows:
		return ""
	case c.words == saysGPU && values.max >= manyCards && t.named("utilization.gpu") == nil:
		return "" // it may be the utilisation
	}
	return "index"
}

// takesTime reports whether the rows have different times, and so are not one round of the cards.
func (t *translation) takesTime() bool {
	clock := t.named("timestamp")
	return clock != nil && len(slices.Compact(t.cells(clock))) > 1
}

func isCardLabel(cell string) bool {
	cell = strings.ToLower(cell)
	return strings.HasPrefix(cell, "gpu-") || startsLike(cell, "gpu0") || startsLike(cell, "gpu 0") || startsLike(cell, "cuda:0")
}

// checkTimes tells a clock from the duration of a step, or the number of a training epoch.
func (t *translation) checkTimes(c *column) bool {
	const enough = 200 // rows
	cells := t.cells(c)
	cells = cells[:min(len(cells), enough)]
	isEpoch := strings.EqualFold(c.title, "epoch")
	parser := timeParser{unit: time.Second}
	if isEpoch {
		parser.unit = 0
	}
	var last time.Time
	unread, stepsBack := 0, 0
	for _, cell := range cells {
		at, ok := parser.parse(cell)
		if !ok {
			unread++
		} else if isTimeNumber(plainTime(cell)) && at.Before(last) {
			stepsBack++
		}
		last = at
	}
	runsOn := 2*unread <= len(cells) && 4*stepsBack <= len(cells)
	if !runsOn && !isEpoch {
		c.doubt = quote(cells[0]) + " is not a time that runs on"
	}
	return runsOn
}

// refuseShuffledRows looks for an unread column that names the rows of each time, such as a
// container's, and whose names keep changing places.
func (t *translation) refuseShuffledRows() error {
	clock := t.named("timestamp")
	for _, c := range t.columns {
		if clock == nil || c.name != "" {
			continue
		}
		rounds := cutWhere(t.rows(), func(before, row *[]string) bool { return (*before)[clock.at] != (*row)[clock.at] })
		shuffled := 0
		var before []string
		for _, round := range rounds {
			names := cellsAt(round, c.at)
			sorted := slices.Compact(slices.Sorted(slices.Values(names)))
			areNames := strings.EqualFold(c.title, "pid") || !slices.ContainsFunc(names, looksLikeValue)
			if areNames && !slices.Equal(names, before) && slices.Equal(sorted, slices.Sorted(slices.Values(before))) {
				shuffled++
			}
			before = names
		}
		if shuffled >= 2 && 5*shuffled >= len(rounds) {
			return &refusal{
				fmt.Sprintf("no column names the GPU, and the rows of a round come in no fixed order (see column %s), "+
					"so their position does not name it either", quote(c.title)),
				"log one row for each GPU, with its index or UUID",
			}
		}
	}
	return nil
}
