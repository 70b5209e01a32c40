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
	var header pmonHeader
	return c.stream(ctx, pmonArgs(cards), time.Second+c.timeout(), func(line []byte) bool {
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

// ProcessActivities is one round of [Client.WatchProcesses]. It is empty if pmon fails.
func (c *Client) ProcessActivities(ctx context.Context, cards []Card) (rows []ProcessActivity) {
	out, _ := c.query(ctx, append(pmonArgs(cards), "-c", "1")...)
	var header pmonHeader
	for line := range strings.Lines(out) {
		if header == nil {
			header = parsePmonHeader(line)
		} else if row, ok := header.parseRow(line); ok {
			rows = append(rows, row)
		}
	}
	return rows
}

// Utilizations gives, by index, the utilisation in percent of those cards that tell it.
func (c *Client) Utilizations(ctx context.Context, cards []Card) map[int]int {
	cells, _ := c.queryCells(ctx, "--query-gpu=pci.bus_id", []string{"utilization.gpu"}, cards)
	percents := map[int]int{}
	for _, cell := range cells {
		if percent, err := strconv.Atoi(strings.TrimSuffix(cell.text, " %")); err == nil {
			percents[cell.gpu] = percent
		}
	}
	return percents
}

// pmonArgs has the time column only to make rows long. A process's name is printed raw and can start
// a line of its own, but it is cut to 15 bytes, which is too few for a whole row.
func pmonArgs(cards []Card) []string {
	return append([]string{"pmon", "-s", "u", "-o", "T"}, only(cards)...)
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
