package demo

import (
	"context"
	"fmt"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// call is one command line of nvidia-smi.
type call struct {
	*Machine
	ctx  context.Context
	args []string
	out  io.Writer
	gpus []int
}

// NvidiaSMI answers the calls that package smi makes, in the words of driver 550.
func (m *Machine) NvidiaSMI(ctx context.Context, args []string, out io.Writer) int {
	c := call{Machine: m, ctx: ctx, args: args, out: out}
	for gpu := range m.cards {
		if only := c.option("-i"); only == "" || slices.Contains(strings.Split(only, ","), strconv.Itoa(gpu)) {
			c.gpus = append(c.gpus, gpu)
		}
	}
	switch verb, fields, _ := strings.Cut(args[0], "="); {
	case verb == "--query-gpu":
		return c.queryGPUs(strings.Split(fields, ","))
	case verb == "--query-compute-apps":
		c.queryProcesses()
	case verb == "--query-remapped-rows":
		c.remappedRows()
	case verb == "pmon":
		c.pmon()
	case verb == "dmon":
		return c.dmon()
	case verb == "-q" && slices.Contains(args, "-x"):
		c.report()
	case verb == "-q": // without this listing, package smi takes the processes from the XML
	default:
		fmt.Fprintf(out, "ERROR: Option %s is not recognized.\n", verb)
		return 255
	}
	return 0
}

func (c call) option(name string) string {
	if at := slices.Index(c.args, name); at >= 0 && at+1 < len(c.args) {
		return c.args[at+1]
	}
	return ""
}

// repeat prints a round for each card, once or every period.
func (c call) repeat(period time.Duration, row func(gpu, round int)) {
	for round := 0; ; round++ {
		for _, gpu := range c.gpus {
			row(gpu, round)
		}
		if period == 0 || !pause.For(c.ctx, period) {
			return
		}
	}
}

func (c call) period() time.Duration {
	millis, _ := strconv.Atoi(c.option("-lms"))
	return time.Duration(millis) * time.Millisecond
}

func (c call) loadNow(gpu int) load { return c.loadAt(gpu, int(time.Since(c.started).Seconds())) }

func (c call) listed(gpu int) []process {
	return slices.DeleteFunc(c.living(), func(p process) bool { return p.gpu != gpu || p.gpuMiB == 0 })
}

func uuid(gpu int) string  { return fmt.Sprintf("GPU-de300000-0000-4000-8000-%012d", gpu) }
func busID(gpu int) string { return fmt.Sprintf("00000000:%02X:00.0", 0x10+gpu) }

func temperature(l load) int { return 30 + int(42*l.power) }

// cell returns a field's header and value. The header is empty for a field that is not simulated.
func (c call) cell(field string, gpu int, l load) (header, value string) {
	card, used := c.cards[gpu], c.usedMiB(gpu)
	plain := func(v string) (string, string) { return field, v }
	measured := func(v, unit string) (string, string) { return field + " [" + unit + "]", v + " " + unit }
	switch field {
	case "timestamp":
		return plain(time.Now().UTC().Format("2006/01/02 15:04:05.000"))
	case "index":
		return plain(strconv.Itoa(gpu))
	case "uuid":
		return plain(uuid(gpu))
	case "pci.bus_id":
		return plain(busID(gpu))
	case "name":
		return plain(card.name)
	case "driver_version":
		return plain(driver)
	case "count":
		return plain(strconv.Itoa(len(c.cards)))
	case "mig.mode.current":
		return plain("Disabled")
	case "compute_mode":
		return plain("Default")
	case "pstate":
		return plain("P0")
	case "ecc.errors.uncorrected.volatile.total":
		return plain(strconv.Itoa(card.eccErrors))
	case "retired_pages.pending", "fabric.state", "fabric.status":
		return plain("[N/A]")
	case "reset_status.reset_required", "reset_status.drain_and_reset_recommended":
		return plain("No")
	case "temperature.gpu":
		return plain(strconv.Itoa(temperature(l)))
	case "temperature.memory":
		return plain(strconv.Itoa(temperature(l) + 6))
	case "memory.total":
		return measured(strconv.Itoa(card.total), "MiB")
	case "memory.used":
		return measured(strconv.Itoa(used), "MiB")
	case "memory.free":
		return measured(strconv.Itoa(card.total-card.reserved-used), "MiB")
	case "utilization.gpu":
		return measured(fmt.Sprint(l.engine), "%")
	case "utilization.memory":
		return measured(fmt.Sprint(l.dram), "%")
	case "power.draw":
		return measured(fmt.Sprintf("%.2f", l.power*card.powerLimit), "W")
	case "enforced.power.limit":
		return measured(fmt.Sprintf("%.2f", card.powerLimit), "W")
	case "clocks.sm":
		return "clocks.current.sm [MHz]", fmt.Sprint(card.clock, " MHz")
	case "clocks.max.sm":
		return measured(strconv.Itoa(card.clock), "MHz")
	case "clocks_throttle_reasons.active":
		return "clocks_event_reasons.active", fmt.Sprintf("0x%016X", l.reasons)
	}
	return "", ""
}

func (c call) queryGPUs(fields []string) int {
	cells := make([]string, len(fields))
	for i, field := range fields {
		cells[i], _ = c.cell(field, 0, load{})
		if cells[i] == "" {
			fmt.Fprintf(c.out, "Field %q is not a valid field to query.\n\n", field)
			return 2
		}
	}
	fmt.Fprintln(c.out, strings.Join(cells, ", "))
	c.repeat(c.period(), func(gpu, _ int) {
		l := c.loadNow(gpu)
		for i, field := range fields {
			_, cells[i] = c.cell(field, gpu, l)
		}
		fmt.Fprintln(c.out, strings.Join(cells, ", "))
	})
	return 0
}

func (c call) queryProcesses() {
	fmt.Fprintln(c.out, "gpu_uuid, pid, used_gpu_memory [MiB]")
	c.repeat(c.period(), func(gpu, _ int) {
		for _, p := range c.listed(gpu) {
			if p.kind == "C" {
				fmt.Fprintf(c.out, "%s, %d, %d MiB\n", uuid(gpu), p.pid, p.gpuMiB)
			}
		}
	})
}

// report has only the elements of `-q -x` that are read.
func (c call) report() {
	fmt.Fprint(c.out, "<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n")
	c.repeat(0, func(gpu, _ int) {
		fmt.Fprintf(c.out, "<gpu id=%q>\n<minor_number>%d</minor_number>\n<processes>\n", busID(gpu), gpu)
		for _, p := range c.listed(gpu) {
			fmt.Fprintf(c.out, "<process_info>\n<pid>%d</pid>\n<type>%s</type>\n<process_name>%s</process_name>\n"+
				"<used_memory>%d MiB</used_memory>\n</process_info>\n", p.pid, p.kind, html.EscapeString(p.name), p.gpuMiB)
		}
		fmt.Fprint(c.out, "</processes>\n</gpu>\n")
	})
	fmt.Fprintln(c.out, "</nvidia_smi_log>")
}
