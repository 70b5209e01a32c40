package smilog

import (
	"slices"
	"strings"
)

// headerWords is what the words of a column's name say, as a set.
type headerWords uint32

const (
	saysGPU headerWords = 1 << iota
	saysMemory
	saysUtil
	saysUsed
	saysFree
	saysTotal
	saysPower
	saysLimit
	saysTemperature
	saysClock
	saysTime
	saysDate
	saysIndex
	saysName
	saysUUID
	saysBus
	saysHost
	saysNothing

	inPercent
	inBytes
	inKiB
	inMiB
	inGiB
	inWatts
	inMilliwatts
	inCelsius
	inMHz
	inSeconds
	inMillis

	anySize  = inBytes | inKiB | inMiB | inGiB
	anyPower = inWatts | inMilliwatts
	anyUnit  = anySize | anyPower | inPercent | inCelsius | inMHz | inSeconds | inMillis
)

// vocabulary has only words that leave a column's meaning plain. A name with any other word is not
// read, so cpu_util, ram_used, max_memory and encoder_util are never taken for the card's readings.
var vocabulary = [...]struct {
	means headerWords
	words []string
}{
	{saysGPU, []string{"gpu", "device", "dev", "card", "nvidia", "cuda", "sm", "graphics", "gr"}},
	{saysGPU | saysMemory, []string{"vram", "fb", "vmem", "gmem"}},
	{saysMemory, []string{"mem", "memory"}},
	{saysUtil, []string{"util", "utilization", "utilisation", "load", "busy"}},
	{saysUsed, []string{"used", "usage", "use"}},
	{saysFree, []string{"free", "available", "avail"}},
	{saysTotal, []string{"total", "tot", "capacity"}},
	{saysPower, []string{"power", "pwr", "draw", "consumption"}},
	{saysLimit, []string{"limit", "cap"}},
	{saysTemperature, []string{"temp", "temperature"}},
	{saysClock, []string{"clock", "clocks", "clk", "freq", "frequency"}},
	{saysTime, []string{"time", "timestamp", "stamp", "ts", "t", "elapsed", "epoch", "unix", "iso", "utc", "wall", "relative", "rel"}},
	{saysDate, []string{"date"}},
	{saysIndex, []string{"index", "idx", "id", "no", "number"}},
	{saysName, []string{"name", "model"}},
	{saysUUID, []string{"uuid"}},
	{saysBus, []string{"pci", "bus"}},
	{saysHost, []string{"host", "node", "server", "machine", "pod", "ip"}},
	{saysNothing, []string{"in", "of", "current", "local", "rate", "core", "deg"}},

	{inPercent, []string{"percent", "percentage", "pct", "perc", "pc"}},
	{inBytes, []string{"b", "bytes"}},
	{inKiB, []string{"kb", "kib"}},
	{inMiB, []string{"mb", "mib"}},
	{inGiB, []string{"gb", "gib"}},
	{inWatts, []string{"w", "watt", "watts"}},
	{inMilliwatts, []string{"mw"}},
	{inCelsius, []string{"c", "celsius"}},
	{inMHz, []string{"mhz"}},
	{inSeconds, []string{"s", "sec", "secs", "seconds"}},
	{inMillis, []string{"ms"}},
}

// meaning gives nvidia-smi's name to a column whose words include all that it needs, and beyond
// those and "gpu" only what it allows. The first that fits counts.
type meaning struct {
	name          string
	needs, allows headerWords
}

var readingMeanings = [...]meaning{
	{"temperature.gpu", saysTemperature, inCelsius},
	{"temperature.memory", saysTemperature | saysMemory, inCelsius},
	{"power.draw", saysPower, saysUsed | anyPower},
	{"power.draw", inWatts, saysUsed},
	{"power.limit", saysPower | saysLimit, anyPower},
	{"clocks.current.sm", saysGPU | saysClock, inMHz},
	{"utilization.gpu", saysUtil, saysUsed | inPercent},
	{"utilization.gpu", saysGPU | saysUsed, inPercent},
	{"utilization.gpu", saysGPU | inPercent, 0},
	{"utilization.memory", saysUtil | saysMemory, inPercent},
	{"memory.used", saysMemory, saysUsed | anySize},
	{"memory.used", saysUsed | inMiB, 0},
	{"memory.used", saysUsed | inGiB, 0},
	{"memory.used", saysUsed | inBytes, 0},
	{"memory.used", saysGPU | inMiB, 0},
	{"memory.free", saysFree | saysMemory, anySize},
	{"memory.free", saysFree | inMiB, 0},
	{"memory.free", saysFree | inGiB, 0},
	{"memory.free", saysFree | inBytes, 0},
	{"memory.total", saysTotal | saysMemory, anySize},
	{"memory.total", saysTotal | inMiB, 0},
	{"memory.total", saysTotal | inGiB, 0},
	{"memory.total", saysTotal | inBytes, 0},
}

// labelMeanings are of the columns that say when, or which card.
var labelMeanings = [...]meaning{
	{"index", saysIndex, 0},
	{"index", saysGPU, 0},
	{"name", saysName, saysIndex},
	{"uuid", saysUUID, saysIndex},
	{"pci.bus_id", saysBus, saysIndex},
	{"host", saysHost, saysName | saysIndex},
	{"date", saysDate, 0},
	{"timestamp", saysTime, saysDate | inSeconds | inMillis},
	{"timestamp", inSeconds, 0},
}

// reading returns nvidia-smi's name for the reading, or "" if the words do not name one.
func (w headerWords) reading() string { return w.nameIn(readingMeanings[:]) }

func (w headerWords) isGPUReading() bool { return w.has(saysGPU) && w.reading() != "" }

// isVaguerThan reports whether the other name has the same reading, and all these words and more.
func (w headerWords) isVaguerThan(other headerWords) bool {
	said, otherSaid := w&^anyUnit, other&^anyUnit
	return said != otherSaid && said&otherSaid == said && w.reading() == other.reading()
}

// label returns nvidia-smi's name for a column that says when or which card, or "".
func (w headerWords) label() string { return w.nameIn(labelMeanings[:]) }

func (w headerWords) nameIn(meanings []meaning) string {
	for _, m := range meanings {
		if w&m.needs == m.needs && w&^(m.needs|m.allows|saysGPU) == 0 {
			return m.name
		}
	}
	return ""
}

// has reports whether w says any of the others.
func (w headerWords) has(others headerWords) bool { return w&others != 0 }

// unit returns the unit as a header has it, or "" where the reading's own is meant or none is named.
func (w headerWords) unit() string {
	switch w & (anySize | inMilliwatts) {
	case inBytes:
		return " [B]"
	case inKiB:
		return " [KiB]"
	case inMiB:
		return " [MiB]"
	case inGiB:
		return " [GiB]"
	case inMilliwatts:
		return " [mW]"
	}
	return ""
}

// wordsOf returns 0 for a name with any word that is not in the vocabulary.
func wordsOf(name string) headerWords {
	const longest = 48
	if len(name) > longest {
		return 0
	}
	var all headerWords
	for _, word := range splitWords(name) {
		means := compoundWord(word)
		if means == 0 {
			return 0
		}
		all |= means
	}
	return all &^ saysNothing
}

// splitWords returns the words of a name in lower case.
func splitWords(name string) []string {
	name = strings.ReplaceAll(name, "%", " percent ")
	name = strings.ReplaceAll(name, "℃", " c")
	// A degree sign that was saved in another encoding arrives as U+FFFD.
	isBreak := func(r rune) bool { return strings.ContainsRune(" _-.:#()[]/°\ufffd", r) }
	return strings.FieldsFunc(strings.ToLower(name), isBreak)
}

// compoundWord also reads words that are run together, as in gpuMemUsedMB.
func compoundWord(word string) headerWords {
	if means := singleWord(word); means != 0 {
		return means
	}
	for n := len(word) - 1; n >= len("gpu"); n-- {
		first := singleWord(word[:n])
		if first == 0 {
			continue
		}
		if rest := compoundWord(word[n:]); rest != 0 {
			return first | rest
		}
	}
	return 0
}

func singleWord(word string) headerWords {
	for _, entry := range vocabulary {
		if slices.Contains(entry.words, word) {
			return entry.means
		}
	}
	return 0
}

func namesReading(cell string) bool { return wordsOf(cell).reading() != "" || isOwnReading(cell) }
