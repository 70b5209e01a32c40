package smilog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-toolbox/gpu/smi"
)

// wandbColumn matches "my-run - system/gpu.0.gpu" of a chart's export, and "system.gpu.0.gpu" of
// the API's. The gpu.process twins repeat the same readings for the cards that the run used. Where
// several nodes share a run, they add "/l:" and their label.
var wandbColumn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:(.*) - )?system[/.]gpu\.(process\.)?(\d{1,3})\.(\w+)(?:/l:(.+))?$`)
})

// wandbMetrics leaves out memoryAllocated and powerPercent, which are shares of an unknown whole.
var wandbMetrics = [...]alias{
	{"gpu", "utilization.gpu"}, {"memory", "utilization.memory"}, {"memoryAllocatedBytes", "memory.used [B]"},
	{"memoryUsed", "memory.used"}, {"memoryFree", "memory.free"}, {"memoryTotal", "memory.total"},
	{"powerWatts", "power.draw"}, {"enforcedPowerLimitWatts", "power.limit"},
	{"temp", "temperature.gpu"}, {"smClock", "clocks.sm"},
	{"smActive", "gpm.smutil"}, {"smOccupancy", "gpm.smocc"}, {"dramActive", "gpm.dram"},
	{"pipeTensorActive", "gpm.mmaact"}, {"pipeFp64Active", "gpm.fp64"},
	{"pipeFp32Active", "gpm.fp32"}, {"pipeFp16Active", "gpm.fp16"},
}

// wandbTimes are the columns that give the time, the best first.
var wandbTimes = [...]string{"_timestamp", "wall time", "relative time (wall)", "relative time (process)", "_runtime"}

// twinMark sets the title of a gpu.process column apart from that of the card's own.
const twinMark = "process."

// wandbForm reads the system metrics of Weights & Biases.
func wandbForm(h header) (*layout, error) {
	if !strings.Contains(strings.ToLower(h.text), "system") {
		return nil, nil
	}
	columns, runs, unread := wandbColumns(h.cells)
	if len(runs) == 0 && unread == "" {
		return nil, nil
	}
	if len(runs) == 0 {
		return nil, &refusal{
			"this Weights & Biases export has no GPU reading in a unit that can be read, only " + quote(unread),
			"export the chart of GPU utilisation, of memory allocated in bytes, or of power usage in watts",
		}
	}
	var remarks []string
	if markRatios(columns, h.rows(sampleLines)) {
		remarks = append(remarks, "the counters of the Weights & Biases export stay between 0 and 1, as DCGM's do: read as fractions of 1")
	}
	if at := wandbTimeColumn(h.cells); at >= 0 {
		columns[at].title = "timestamp"
	} else {
		remarks = append(remarks, "the Weights & Biases export has no time column that is known, so there are no durations; "+
			"export it with Relative Time on the x axis")
	}
	if len(runs) > 1 {
		remarks = append(remarks, fmt.Sprintf("the export holds %d Weights & Biases runs, which are read as different hosts; "+
			"unless they are the nodes of one job, export one run at a time", len(runs)))
	}
	w := narrow(columns)
	for i := range w.cards {
		card := &w.cards[i]
		findTwins(card, columns)
		if len(runs) == 1 {
			card.id.Host = strings.TrimPrefix(strings.TrimPrefix(card.id.Host, runs[0]), "/")
		}
	}
	var names []string
	for _, title := range w.titles {
		names = append(names, strings.TrimPrefix(title, twinMark))
	}
	l := newLayout(names, h.separator)
	w.widen(l)
	l.fields = append(l.fields, smi.JobMemory)
	l.remarks = remarks
	return l, nil
}

// wandbTimeColumn returns -1 if there is none.
func wandbTimeColumn(cells []string) int {
	for _, title := range wandbTimes {
		if at := slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(cell, title) }); at >= 0 {
			return at
		}
	}
	return -1
}

// wandbColumns also returns the runs that have a reading, and a card's column that is not read.
func wandbColumns(cells []string) (columns []wideColumn, runs []string, unread string) {
	columns = make([]wideColumn, len(cells))
	uses := map[string]int{}
	for i, cell := range cells {
		match := wandbColumn().FindStringSubmatch(cell)
		if match == nil {
			continue
		}
		run, twin, index, name, node := match[1], match[2], match[3], ourName(wandbMetrics[:], match[4]), match[5]
		if isBand := strings.Contains(match[4]+node, "__M"); isBand || name == "" && twin == "" { // __MIN and __MAX
			unread, _, _ = strings.Cut(cell, "__M")
			continue
		}
		uses[cell]++
		if uses[cell] > 1 { // runs need not have different names
			run = strings.TrimSpace(fmt.Sprintf("%s (%d)", run, uses[cell]))
		}
		card := smi.Identity{Host: run, Index: optionalInt(index)}
		if node != "" {
			card.Host += "/" + node
		}
		columns[i] = wideColumn{title: strings.ToLower(twin) + name, card: &card}
		if name == "" {
			unread = cell
		} else if !slices.Contains(runs, run) {
			runs = append(runs, run)
		}
	}
	return columns, runs, unread
}

// findTwins notes the gpu.process columns of a card. A node that has none says nothing of the job.
func findTwins(card *wideCard, columns []wideColumn) {
	for i, c := range columns {
		if !strings.HasPrefix(c.title, twinMark) || c.card.Host != card.id.Host {
			continue
		}
		card.tellsJob = true
		if *c.card == card.id {
			card.job = append(card.job, i)
		}
	}
}

// markRatios gives the counters that run from 0 to 1 that unit, and reports whether there are any.
// W&B's own collector, which gives memory in bytes, has percentages. From DCGM's exporter it passes
// ratios on under the same names.
func markRatios(columns []wideColumn, rows [][]string) (found bool) {
	isCounter := func(c wideColumn) bool { return strings.Contains(c.title, "gpm.") }
	inPercent := map[string]bool{} // by node
	for i, c := range columns {
		if strings.HasSuffix(c.title, "[B]") || isCounter(c) && profileOf(cellsAt(rows, i)).max > 1 {
			inPercent[c.card.Host] = true
		}
	}
	for i, c := range columns {
		if isCounter(c) && !inPercent[c.card.Host] {
			columns[i].title += " [ratio]"
			found = true
		}
	}
	return found
}
