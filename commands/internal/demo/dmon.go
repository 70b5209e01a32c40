package demo

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// dmon prints the power and PCIe groups and any GPM counters, and returns the exit status.
func (c call) dmon() int {
	const (
		highestID      = 97
		rowsPerHeading = 44
	)
	names := "# gpu    pwr  gtemp  mtemp  rxpci  txpci "
	units := "# Idx      W      C      C   MB/s   MB/s "
	var ids []int
	for _, text := range strings.FieldsFunc(c.option("--gpm-metrics"), func(r rune) bool { return r == ',' }) {
		id, _ := strconv.Atoi(text)
		if id > highestID {
			fmt.Fprintf(c.out, "Metric value too high: %d\nCould not parse GPM metrics\nFailed to process command line \n", id)
			return 255
		}
		name, unit := counterHeading(id)
		names += fmt.Sprintf("%10s ", name)
		units += fmt.Sprintf("%10s ", unit)
		ids = append(ids, id)
	}

	period := time.Second
	if c.option("-c") == "1" {
		period = 0
	}
	rows := 0
	c.repeat(period, func(gpu, round int) {
		if rows%rowsPerHeading == 0 {
			fmt.Fprintf(c.out, "%s\n%s\n", names, units)
		}
		rows++
		fmt.Fprintln(c.out, c.dmonRow(gpu, round, ids))
	})
	return 0
}

func counterHeading(id int) (name, unit string) {
	if f, ok := smi.Counter(id); ok {
		return f.String(), "GPM:" + f.Unit()
	}
	return fmt.Sprint("id=", id), "GPM"
}

func (c call) dmonRow(gpu, round int, ids []int) string {
	l := c.loadNow(gpu)
	watts := int(l.power * c.cards[gpu].powerLimit)
	row := fmt.Sprintf("%5d %6d %6d %6d %6.0f %6.0f ", gpu, watts, temperature(l), temperature(l)+6, l.counter(smi.PCIeRX), l.counter(smi.PCIeTX))
	for _, id := range ids {
		f, assigned := smi.Counter(id)
		if round == 0 || l.noCounters || !assigned {
			row += fmt.Sprintf("%10s ", "-")
		} else {
			row += fmt.Sprintf("%10.0f ", l.counter(f))
		}
	}
	return row
}
