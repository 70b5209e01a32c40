package smilog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpu-toolbox/gpu/smi"
)

// wandbColumn matches "my-run - system/gpu.0.gpu" of a chart's export, and "system.gpu.0.gpu" of
// the API's. The gpu.process twins repeat the same readings for the cards that the run used. Where
// several nodes share a run, all but the first add "/l:" and their label.
var wandbColumn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:(.*) - )?system[/.]gpu\.(?:process\.)?(\d{1,3})\.(\w+)(?:/l:(.+))?$`)
})

// wandbMetrics leaves out the __MIN and __MAX bands of a chart, and memoryAllocated and
// powerPercent, which are shares of an unknown whole. Unit is given where it is not the field's.
var wandbMetrics = [...]struct {
	name  string
	field smi.Field
	unit  string
}{
	{"gpu", smi.Utilization, ""}, {"memory", smi.MemoryUtilization, ""}, {"memoryAllocatedBytes", smi.MemoryUsed, " [B]"},
	{"powerWatts", smi.Power, ""}, {"enforcedPowerLimitWatts", smi.PowerLimit, ""},
	{"temp", smi.Temperature, ""}, {"smClock", smi.SMClock, ""},
	{"smActive", smi.SMActive, ""}, {"smOccupancy", smi.Occupancy, ""}, {"dramActive", smi.DRAM, ""},
	{"pipeTensorActive", smi.Tensor, ""}, {"pipeFp64Active", smi.FP64, ""},
	{"pipeFp32Active", smi.FP32, ""}, {"pipeFp16Active", smi.FP16, ""},
}

// wandbMetric returns nvidia-smi's name for a metric, or "".
func wandbMetric(name string) string {
	for _, metric := range wandbMetrics {
		if strings.EqualFold(metric.name, name) {
			return metric.field.Column() + metric.unit
		}
	}
	return ""
}

// wandbTimes are the columns that give the time, the best first.
var wandbTimes = [...]string{"_timestamp", "wall time", "relative time (wall)", "relative time (process)", "_runtime"}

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
	if at := wandbTimeColumn(h.cells); at >= 0 {
		columns[at].name = "timestamp"
	} else {
		remarks = append(remarks, "the Weights & Biases export has no time column that is known, so there are no durations; "+
			"export it with Relative Time on the x axis")
	}
	if len(runs) > 1 {
		remarks = append(remarks, fmt.Sprintf("the export holds %d Weights & Biases runs, which are read as different hosts; "+
			"unless they are the nodes of one job, export one run at a time", len(runs)))
	} else {
		for _, c := range columns {
			if c.card != nil {
				c.card.host = strings.TrimPrefix(strings.TrimPrefix(c.card.host, runs[0]), "/")
			}
		}
	}
	h = narrow(h, columns)
	l := newLayout(h.cells, h.separator)
	l.setReshape(h.reshape)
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
		run, name, node := match[1], wandbMetric(match[3]), match[4]
		if name == "" || strings.Contains(node, "__M") {
			unread, _, _ = strings.Cut(cell, "__M")
			continue
		}
		uses[cell]++
		if uses[cell] > 1 { // runs need not have different names
			run = strings.TrimSpace(fmt.Sprintf("%s (%d)", run, uses[cell]))
		}
		host := run
		if node != "" {
			host += "/" + node
		}
		index, _ := strconv.Atoi(match[2])
		columns[i] = wideColumn{name: name, card: &wideCard{host: host, index: index}}
		if !slices.Contains(runs, run) {
			runs = append(runs, run)
		}
	}
	return columns, runs, unread
}
