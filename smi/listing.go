package smi

import (
	"slices"
	"strings"
)

// parseListing reads `-q -d PIDS`, the cheapest call that includes graphics processes.
// Names are printed raw in it. Regular is false if a line is out of place, as happens when a
// name has a newline or a driver has a layout that we have not met.
func parseListing(out string, cards []Card) (listed []Process, regular bool) {
	steps := [...]string{"Process ID", "Type", "Name", "Used GPU Memory"}
	var (
		p        Process
		step     int
		gpu      = -1
		sections = map[string]bool{}
	)
	for line := range strings.Lines(out) {
		if bus, ok := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "GPU "); ok {
			if sections[bus] || step != 0 {
				return nil, false
			}
			sections[bus], gpu = true, indexOfBus(cards, bus)
			continue
		}
		key, value, _ := strings.Cut(line, ":")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case key == steps[step]:
		case step != 0 || slices.Contains(steps[:], key):
			return nil, false
		case key == "GPU instance ID":
			p.Instance = known(value)
			continue
		case key == "Compute instance ID" && p.Instance != "":
			p.Instance += "/" + value
			continue
		default:
			continue
		}
		switch step++; key {
		case "Process ID":
			if p.PID, regular = parsePID(value); !regular {
				return nil, false
			}
		case "Type":
			p.Type = value
		case "Name":
			p.Name = value
		default:
			if p.GPU, p.Memory = gpu, mebibytes(value); gpu < 0 {
				return nil, false
			}
			listed = append(listed, p)
			p, step = Process{}, 0
		}
	}
	return listed, step == 0 && len(sections) > 0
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
	isCompute, sizes := map[processKey]bool{}, map[Optional[int64]]bool{}
	for _, p := range compute {
		isCompute[p.key()], sizes[p.Memory] = true, true
	}
	seen, graphics := map[processKey]bool{}, map[int]int64{}
	for _, p := range listed {
		if seen[p.key()] {
			return true
		}
		if seen[p.key()] = true; isCompute[p.key()] {
			continue
		}
		if graphics[p.GPU] += p.Memory.Value; p.Type != "G" || sizes[p.Memory] || graphics[p.GPU] > trustedGraphics {
			return true
		}
	}
	return false
}
