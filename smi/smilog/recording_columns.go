package smilog

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// The fixed columns of format 1 are the timestamp, the leading fields, index, uuid and the trailing fields.
const fixedWidth = 27

func leadingFields() [3]smi.Field {
	return [...]smi.Field{smi.MemoryUsed, smi.MemoryFree, smi.Utilization}
}

func trailingFields() [21]smi.Field {
	return [...]smi.Field{
		smi.MemoryTotal, smi.MemoryUtilization, smi.Power, smi.PowerLimit, smi.Temperature, smi.MemoryTemperature,
		smi.SMClock, smi.ClockReasons, smi.JobMemory,
		smi.Engine, smi.SMActive, smi.Occupancy, smi.Tensor, smi.DRAM, smi.FP64, smi.FP32, smi.FP16,
		smi.PCIeTX, smi.PCIeRX, smi.NVLinkRX, smi.NVLinkTX,
	}
}

// addedFields follow the columns of --fields, whose places format 1 fixes. A log may lack any of them.
func addedFields() []smi.Field {
	return []smi.Field{
		smi.SampledPCIeRX, smi.SampledPCIeTX,
		smi.HostMainCPU, smi.HostWorkers, smi.HostWorkerCPU, smi.HostQueued, smi.HostThrottled,
		smi.HostDiskWait, smi.HostReadRate, smi.HostFreeCores,
		smi.MaxSMClock, smi.CPULinkTX, smi.CPULinkRX,
		smi.JobHostMemory, smi.HostMemoryLimit,
	}
}

func fixedColumns() []string {
	names := []string{"timestamp"}
	for _, f := range leadingFields() {
		names = append(names, columnName(f))
	}
	names = append(names, "index", "uuid")
	for _, f := range trailingFields() {
		names = append(names, columnName(f))
	}
	return names
}

func columnName(f smi.Field) string {
	name := f.Column()
	if unit := f.Unit(); unit != "" {
		name += " [" + unit + "]"
	}
	return name
}

// recordForm reads the header that gpu record writes.
func recordForm(h header) (*layout, error) {
	if len(h.cells) < fixedWidth || !slices.Equal(h.cells[:fixedWidth], fixedColumns()) {
		return nil, nil
	}
	l := newLayout(h.cells, h.separator)
	l.own = true
	if at := slices.Index(h.cells, sightingsColumn); at >= 0 {
		l.fromSightings = len(h.cells) - at
	}
	return l, nil
}
