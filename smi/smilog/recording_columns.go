package smilog

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// fixedCells puts the fixed columns of format 1 in their order, for the header and for a row.
func fixedCells(stamp, index, uuid string, cell func(smi.Field) string) []string {
	leading := []smi.Field{smi.MemoryUsed, smi.MemoryFree, smi.Utilization}
	return slices.Concat([]string{stamp}, cellsOf(leading, cell), []string{index, uuid}, cellsOf(trailingFields(), cell))
}

func trailingFields() []smi.Field {
	return []smi.Field{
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

func fixedColumns() []string { return fixedCells("timestamp", "index", "uuid", columnName) }

func cellsOf(fields []smi.Field, cell func(smi.Field) string) []string {
	cells := make([]string, len(fields))
	for i, f := range fields {
		cells[i] = cell(f)
	}
	return cells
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
	if fixed := fixedColumns(); len(h.cells) < len(fixed) || !slices.Equal(h.cells[:len(fixed)], fixed) {
		return nil, nil
	}
	l := newLayout(h.cells, h.separator)
	l.own = true
	if at := slices.Index(h.cells, sightingsColumn); at >= 0 {
		l.fromSightings = len(h.cells) - at
	}
	return l, nil
}
