package smi

import (
	"slices"
	"strings"
)

// linesPerProcess is the number of lines that every process has in the listing.
const linesPerProcess = 4

// listingParser reads `-q -d PIDS` a line at a time.
type listingParser struct {
	cards    []Card
	sections map[string]bool // the bus ids met so far
	gpu      int             // the card of this section, or -1
	process  Process         // the one being read
	step     int             // how many of its lines have been read
	listed   []Process
}

// parseListing reads `-q -d PIDS`, the cheapest call that includes graphics processes.
// Names are printed raw in it. Regular is false if a line is out of place, as happens when a
// name has a newline or a driver has a layout that we have not met.
func parseListing(out string, cards []Card) (listed []Process, regular bool) {
	parser := listingParser{cards: cards, sections: map[string]bool{}, gpu: -1}
	for line := range strings.Lines(out) {
		if !parser.read(strings.TrimRight(line, "\r\n")) {
			return nil, false
		}
	}
	return parser.listed, parser.step == 0 && len(parser.sections) > 0
}

// read takes in a line, and reports whether it is in its place.
func (l *listingParser) read(line string) bool {
	if bus, ok := strings.CutPrefix(line, "GPU "); ok {
		return l.startSection(bus)
	}
	key, value, _ := strings.Cut(line, ":")
	key = strings.TrimSpace(key)
	value = strings.TrimSpace(value)
	keys := [linesPerProcess]string{"Process ID", "Type", "Name", "Used GPU Memory"}
	switch {
	case key == keys[l.step]:
		return l.readProcessLine(key, value)
	case l.step != 0 || slices.Contains(keys[:], key):
		return false
	case key == "GPU instance ID":
		l.process.Instance = known(value)
	case key == "Compute instance ID" && l.process.Instance != "":
		l.process.Instance += "/" + value
	}
	return true
}

func (l *listingParser) startSection(bus string) bool {
	if l.sections[bus] || l.step != 0 {
		return false
	}
	l.sections[bus] = true
	l.gpu = indexOfBus(l.cards, bus)
	return true
}

func (l *listingParser) readProcessLine(key, value string) bool {
	l.step = (l.step + 1) % linesPerProcess
	switch key {
	case "Process ID":
		pid, ok := parsePID(value)
		l.process.PID = pid
		return ok
	case "Type":
		l.process.Type = value
	case "Name":
		l.process.Name = value
	default:
		l.process.GPU = l.gpu
		l.process.Memory = mebibytes(value)
		l.listed = append(l.listed, l.process)
		l.process = Process{}
		return l.gpu >= 0
	}
	return true
}

func indexOfBus(cards []Card, bus string) int {
	for _, card := range cards {
		if strings.EqualFold(card.BusID, bus) {
			return card.Index
		}
	}
	return -1
}

// doubtful reports whether a well-formed listing could hold rows that are really part of a name.
// A process that imitates rows cannot avoid its own memory line ending the last of them, so a
// compute process gives itself away. A graphics process does not, so graphics rows are taken on
// trust only while they are too small to hide anything.
func doubtful(listed, compute []Process) bool {
	const trustedGraphics = 128 << 20 // bytes on one card
	isCompute := map[processKey]bool{}
	isComputeSize := map[Optional[int64]]bool{}
	for _, p := range compute {
		isCompute[p.key()] = true
		isComputeSize[p.Memory] = true
	}
	seen := map[processKey]bool{}
	graphicsBytes := map[int]int64{}
	for _, p := range listed {
		if seen[p.key()] {
			return true
		}
		seen[p.key()] = true
		if isCompute[p.key()] {
			continue
		}
		graphicsBytes[p.GPU] += p.Memory.Value
		if p.Type != "G" || isComputeSize[p.Memory] || graphicsBytes[p.GPU] > trustedGraphics {
			return true
		}
	}
	return false
}
