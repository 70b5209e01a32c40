package smi

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ProcessActivity is what one process did on one card in the last second.
type ProcessActivity struct {
	GPU int
	PID int
	// Utilization is the percentage of the time in which it had a kernel resident. It is unknown
	// both for a process that did nothing and where the driver cannot tell.
	Utilization Optional[float64]
	// Worked means that it used any engine, which may be a video engine alone.
	Worked bool
}

// WatchProcesses streams each process's activity, once a second, until ctx ends or pmon fails.
// Cards that do not allow it send nothing, and nor do processes whose name the driver cannot read.
func (c *Client) WatchProcesses(ctx context.Context, cards []Card, handle func(ProcessActivity)) error {
	if len(cards) == 0 {
		return nil
	}
	// The time column only makes rows long. A process's name is printed raw and can start a line
	// of its own, but it is cut to 15 bytes, which is too few for a whole row.
	args := append([]string{"pmon", "-s", "u", "-o", "T"}, only(cards)...)
	var header pmonHeader
	return c.stream(ctx, args, time.Second+c.timeout(), func(line []byte) bool {
		if header == nil {
			header = parsePmonHeader(string(line))
			return false
		}
		if row, ok := header.parseRow(string(line)); ok {
			handle(row)
		}
		return true // any other line may be part of a name, so it must not be read as a complaint
	})
}

// pmonHeader names the columns before the command. They differ between drivers.
type pmonHeader []string

// parsePmonHeader returns nil for a line that is not the header.
func parsePmonHeader(line string) pmonHeader {
	names := strings.Fields(strings.TrimPrefix(line, "#"))
	end := slices.Index(names, "command")
	if end < 0 || !slices.Contains(names, "pid") {
		return nil
	}
	return names[:end]
}

// parseRow returns false for anything but a process's row.
func (h pmonHeader) parseRow(line string) (row ProcessActivity, ok bool) {
	cells := strings.Fields(line)
	if len(cells) < len(h) {
		return row, false
	}
	for i, name := range h {
		number, err := strconv.Atoi(cells[i])
		isNumber := err == nil
		switch name {
		case "Time":
			_, err := time.Parse(time.TimeOnly, cells[i])
			ok = err == nil
		case "gpu":
			row.GPU = number
			ok = ok && isNumber
		case "pid":
			row.PID = number
			ok = ok && isNumber
		case "sm":
			row.Utilization = Optional[float64]{Value: float64(number), Known: isNumber}
			row.Worked = row.Worked || number > 0
		case "mem", "enc", "dec", "jpg", "ofa":
			row.Worked = row.Worked || number > 0
		}
	}
	return row, ok
}
