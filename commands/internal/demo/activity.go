package demo

import (
	"fmt"
	"strings"
	"time"
)

// isWorking leaves out the desktop and the notebook that its owner has forgotten.
func (p process) isWorking() bool {
	return p.kind == "C" && !strings.Contains(p.command, "ipykernel")
}

// pmon gives a card's whole load to the process that works on it, and dashes to the others.
func (c call) pmon() {
	const layout = " %8s %7d %10s %5s %6s %6s      -      -      -      -    %-15s\n"
	fmt.Fprintln(c.out, "#Time         gpu         pid   type     sm    mem    enc    dec    jpg    ofa    command ")
	fmt.Fprintln(c.out, "#HH:MM:SS     Idx           #    C/G      %      %      %      %      %      %    name ")
	c.repeat(time.Second, func(gpu, _ int) {
		now := time.Now().UTC().Format(time.TimeOnly)
		l := c.loadNow(gpu)
		if len(c.listed(gpu)) == 0 {
			fmt.Fprintf(c.out, layout, now, gpu, "-", "-", "-", "-", "-")
		}
		for _, p := range c.listed(gpu) {
			sm, memory := "-", "-"
			if p.isWorking() && l.engine > 0 {
				sm, memory = fmt.Sprint(l.engine), fmt.Sprint(l.dram)
			}
			fmt.Fprintf(c.out, layout, now, gpu, fmt.Sprint(p.pid), p.kind, sm, memory, p.name)
		}
	})
}

// remappedRows finds nothing to remap on any card.
func (c call) remappedRows() {
	fmt.Fprintln(c.out, "gpu_bus_id, remapped_rows.pending, remapped_rows.failure")
	c.repeat(0, func(gpu, _ int) {
		fmt.Fprintf(c.out, "%s, 0, 0\n", busID(gpu))
	})
}
