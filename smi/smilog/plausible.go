package smilog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// What the values of a script's column must be like for its name to be believed.
const (
	mostWatts   = 5000    // several times what any card draws
	mostCelsius = 150     // a card shuts down at about 100
	leastMiB    = 300     // a smaller peak may be GiB or a percentage
	mostMiB     = 400_000 // a larger one may be KiB or bytes
	manyCards   = 16      // a longer count numbers the rows, not the cards
)

// checkValues says why the values of column i are not the named reading in nvidia-smi's unit, or "".
func (t *translation) checkValues(i int, name string) string {
	words, values := t.words[i], profileOf(column(t.rows(), i))
	hasUnit := values.unit != "" || words.has(anyUnit)
	isMilliwatts := words.has(inMilliwatts) || strings.EqualFold(values.unit, "mW")
	switch {
	case strings.HasPrefix(name, "power.") && !isMilliwatts && values.high > mostWatts:
		t.wrongUnit = words.has(saysGPU)
		return "no card draws " + withCommas(firstAbove(column(t.rows(), i), mostWatts)) + " W, so it may be in milliwatts"
	case strings.HasPrefix(name, "temperature.") && values.high > mostCelsius:
		return fmt.Sprintf("no card runs at %.0f °C", values.high)
	case hasUnit:
		return ""
	case values.count == 0:
	case strings.HasPrefix(name, "utilization.") && values.max <= 1 && values.decimals:
		return "its values may be fractions of 1 or percentages"
	case strings.HasPrefix(name, "memory."):
		if peak := max(values.max, t.totalBeside(i)); peak < leastMiB || peak > mostMiB {
			return "it has no unit, and its first values do not show that it is in MiB; put the unit in its name, as in memory_used_mb"
		}
	}
	if strings.HasPrefix(name, "memory.") || strings.HasPrefix(name, "utilization.") && values.max <= 1 {
		t.unitless = append(t.unitless, unitlessColumn{t.titles[i], fieldsOf(smi.NewDecoder([]string{name}))[0]})
	}
	return ""
}

// readingOf returns nvidia-smi's name for column i. Only its values show whether gpu_used is a
// percentage or memory.
func (t *translation) readingOf(i int) string {
	if t.words[i] == saysGPU|saysUsed && profileOf(column(t.rows(), i)).high >= leastMiB {
		return "memory.used"
	}
	return t.words[i].reading()
}

// totalBeside returns the total memory that goes with column i, which shows the unit of both, or 0.
func (t *translation) totalBeside(i int) float64 {
	words := t.words[i]
	for j, other := range t.words {
		isAlike := !other.has(anyUnit) && other.has(saysGPU) == words.has(saysGPU)
		if isAlike && words.has(saysUsed|saysFree) && other.reading() == "memory.total" {
			return profileOf(column(t.rows(), j)).max
		}
	}
	return 0
}

// dropCapacityShare leaves out a "memory utilisation" that says how full the memory is. nvidia-smi's
// says how busy it is, always as a whole number.
func (t *translation) dropCapacityShare() {
	share := t.position("utilization.memory")
	if share < 0 || t.own && isOwnReading(t.titles[share]) {
		return
	}
	if profileOf(column(t.rows(), share)).fractions || t.followsUsedMemory(share) {
		t.names[share] = ""
		t.doubt(share, "it is the share of memory in use, not how busy the memory is")
	}
}

// followsUsedMemory reports whether a column is nearly always used memory as a percentage of the total.
func (t *translation) followsUsedMemory(share int) bool {
	const rounding = 1.5 // points
	valueOf := func(row []string, name string) float64 {
		for i, words := range t.words {
			if words.reading() == name && (t.names[i] != "" || !t.has(name)) {
				value, _, _ := number(row[i])
				return value
			}
		}
		return 0
	}
	compared, agreed := 0, 0
	for _, row := range t.rows() {
		used, total := valueOf(row, "memory.used"), valueOf(row, "memory.total")
		if free := valueOf(row, "memory.free"); total == 0 && free > 0 {
			total = used + free
		}
		value, _, ok := number(row[share])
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

// cardColumn tells what a column called gpu or id holds.
func (t *translation) cardColumn(i int) string {
	cells := column(t.rows(), i)
	words, values := t.words[i], profileOf(cells)
	numbersRows := values.count > manyCards || !words.has(saysGPU) && values.count > 1 && (values.min > 0 || t.rowsAreApart())
	switch {
	case len(cells) == 0:
		return "index"
	case isCardLabel(cells[0]):
		return "uuid"
	case values.count == 0:
		return "name"
	case values.decimals || values.unit != "" || values.rising && numbersRows:
		return ""
	case words == saysGPU && values.max >= manyCards && !t.has("utilization.gpu"):
		return "" // it may be the utilisation
	}
	return "index"
}

// checkRanks warns if several ranks give one card number. Only their host could tell whether that is one card.
func (t *translation) checkRanks() {
	rank := slices.IndexFunc(t.titles, func(title string) bool { return strings.EqualFold(title, "rank") })
	index := t.position("index")
	if rank < 0 || index < 0 || t.has("host") || t.has("uuid") {
		return
	}
	rankOf := map[string]string{}
	for _, row := range t.rows() {
		if earlier, met := rankOf[row[index]]; met && earlier != row[rank] {
			t.doubt(rank, "cards that have the same number under different ranks are merged; log their host or UUID")
			return
		}
		rankOf[row[index]] = row[rank]
	}
}

// rowsAreApart reports whether the rows are too far apart in time to be one round of the cards.
func (t *translation) rowsAreApart() bool {
	parser := timeParser{unit: time.Second}
	for i, words := range t.words {
		cells := column(t.rows(), i)
		if !words.has(saysTime|saysDate|inSeconds) || len(cells) < 2 {
			continue
		}
		first, isTime := parser.parse(plainTime(cells[0]))
		last, _ := parser.parse(plainTime(cells[len(cells)-1]))
		if isTime && last.Sub(first) > max(time.Second, maxCardGap*time.Duration(len(cells))) {
			return true
		}
	}
	return false
}

func isCardLabel(cell string) bool {
	cell = strings.ToLower(cell)
	return strings.HasPrefix(cell, "gpu-") || hasShape(cell, "gpu0") || hasShape(cell, "gpu 0") || hasShape(cell, "cuda:0")
}

// checkTimes tells a clock from the duration of a step, or the number of a training epoch.
func (t *translation) checkTimes(i int) bool {
	const enough = 200 // rows
	cells := column(t.rows(), i)
	cells = cells[:min(len(cells), enough)]
	isEpoch := strings.EqualFold(t.titles[i], "epoch")
	parser := timeParser{unit: time.Second}
	if isEpoch {
		parser.unit = 0
	}
	var last time.Time
	unread, stepsBack := 0, 0
	for _, cell := range cells {
		cell = plainTime(cell)
		at, ok := parser.parse(cell)
		if !ok {
			unread++
		} else if isTimeNumber(cell) && at.Before(last) {
			stepsBack++
		}
		last = at
	}
	runsOn := 2*unread <= len(cells) && 4*stepsBack <= len(cells)
	if !runsOn && !isEpoch {
		t.doubt(i, quote(cells[0])+" is not a time that runs on")
	}
	return runsOn
}

func firstAbove(cells []string, limit float64) float64 {
	for _, cell := range cells {
		if value, _, _ := number(cell); value > limit {
			return value
		}
	}
	return limit
}

// withCommas writes 7000 as 7,000.
func withCommas(value float64) string {
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
