package smilog

import "strings"

// sense is what the words of a column name say, as a set.
type sense uint32

const (
	saysGPU sense = 1 << iota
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
	saysNumbered // gpu0, gpu1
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

	anySize = inBytes | inKiB | inMiB | inGiB
	anyUnit = anySize | inPercent | inWatts | inMilliwatts | inCelsius | inMHz | inSeconds | inMillis
)

// wordSense knows only words that leave a column's meaning plain. So cpu_util, ram_used,
// max_memory and encoder_util are never taken for a reading of the card.
func wordSense(word string) sense {
	switch word {
	case "gpu", "device", "card", "nvidia", "cuda", "sm", "graphics", "gr":
		return saysGPU
	case "vram", "fb", "vmem", "gmem":
		return saysGPU | saysMemory
	case "mem", "memory":
		return saysMemory
	case "util", "utilization", "utilisation", "load", "busy":
		return saysUtil
	case "used", "usage", "use":
		return saysUsed
	case "free", "available", "avail":
		return saysFree
	case "total", "tot", "capacity":
		return saysTotal
	case "power", "pwr", "draw", "consumption":
		return saysPower
	case "limit", "cap":
		return saysLimit
	case "temp", "temperature":
		return saysTemperature
	case "clock", "clocks", "clk", "freq", "frequency":
		return saysClock
	case "time", "timestamp", "stamp", "ts", "t", "elapsed", "epoch", "unix", "iso", "utc", "wall":
		return saysTime
	case "date":
		return saysDate
	case "index", "idx", "id", "no", "number":
		return saysIndex
	case "name", "model":
		return saysName
	case "uuid":
		return saysUUID
	case "pci", "bus":
		return saysBus
	case "host", "node":
		return saysHost
	case "in", "of", "current", "local", "rate", "core", "deg":
		return saysNothing
	}
	return unitSense(word)
}

func unitSense(word string) sense {
	switch word {
	case "percent", "percentage", "pct", "perc":
		return inPercent
	case "b", "bytes":
		return inBytes
	case "kb", "kib":
		return inKiB
	case "mb", "mib":
		return inMiB
	case "gb", "gib":
		return inGiB
	case "w", "watt", "watts":
		return inWatts
	case "mw":
		return inMilliwatts
	case "c", "celsius":
		return inCelsius
	case "mhz":
		return inMHz
	case "s", "sec", "secs", "seconds":
		return inSeconds
	case "ms":
		return inMillis
	}
	return 0
}

// senseOf returns 0 for a name with any word that is not known.
func senseOf(name string) sense {
	const longest = 48
	if len(name) > longest {
		return 0
	}
	name = strings.NewReplacer("%", " percent ", "°", " ", "\xb0", " ", "℃", " c").Replace(name)
	var all sense
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(" _-.()[]/", r) }) {
		s := compoundSense(word)
		if s == 0 {
			return 0
		}
		all |= s
	}
	return all &^ saysNothing
}

// compoundSense reads words that are run together, as in gpu0MemUsedMB.
func compoundSense(word string) sense {
	if n := leadingDigits(word); n > 0 && n <= 2 {
		if n == len(word) {
			return saysNumbered
		}
		if rest := compoundSense(word[n:]); rest != 0 && isLetter(word[n]) {
			return rest | saysNumbered
		}
	}
	if s := wordSense(word); s != 0 {
		return s
	}
	for n := len(word) - 1; n >= len("gpu"); n-- {
		if first := wordSense(word[:n]); first != 0 {
			if rest := compoundSense(word[n:]); rest != 0 {
				return first | rest
			}
		}
	}
	return 0
}

// reading returns nvidia-smi's name for the reading, or "" if the words do not name one.
func (s sense) reading() string {
	only := func(allowed sense) bool { return s&^(allowed|saysGPU|saysNumbered) == 0 }
	has := func(words sense) bool { return s&words != 0 }
	switch {
	case has(saysTemperature) && only(saysTemperature|inCelsius):
		return "temperature.gpu"
	case has(saysTemperature) && only(saysTemperature|saysMemory|inCelsius):
		return "temperature.memory"
	case has(saysPower|inWatts) && only(saysPower|saysUsed|inWatts|inMilliwatts):
		return "power.draw"
	case has(saysPower) && only(saysPower|saysLimit|inWatts|inMilliwatts):
		return "power.limit"
	case has(saysGPU) && has(saysClock) && only(saysClock|inMHz):
		return "clocks.current.sm"
	case (has(saysUtil) || has(saysGPU) && has(saysUsed|inPercent)) && only(saysUtil|saysUsed|inPercent):
		return "utilization.gpu"
	case has(saysUtil) && only(saysUtil|saysMemory|inPercent):
		return "utilization.memory"
	case !has(saysMemory | anySize):
		return ""
	case has(saysMemory|saysUsed) && only(saysMemory|saysUsed|anySize):
		return "memory.used"
	case has(saysFree) && only(saysMemory|saysFree|anySize):
		return "memory.free"
	case has(saysTotal) && only(saysMemory|saysTotal|anySize):
		return "memory.total"
	}
	return ""
}

// label returns nvidia-smi's name for a column that says when or which card, or "".
func (s sense) label() string {
	switch s &^ (saysGPU | saysIndex) {
	case 0:
		if s != 0 {
			return "index"
		}
	case saysName:
		return "name"
	case saysUUID:
		return "uuid"
	case saysBus:
		return "pci.bus_id"
	case saysHost, saysHost | saysName:
		return "host"
	case saysDate:
		return "date"
	}
	if s&(saysTime|inSeconds) != 0 && s&^(saysTime|saysDate|inSeconds|inMillis) == 0 {
		return "timestamp"
	}
	return ""
}

// unit returns the unit as a header has it, or "" where the reading's own is meant or none is named.
func (s sense) unit() string {
	switch s & (anySize | inMilliwatts) {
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

func namesReading(cell string) bool { return senseOf(cell).reading() != "" }
