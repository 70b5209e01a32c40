package smilog

import (
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// The columns of format 1 are the timestamp, the leading fields, index, uuid and the trailing fields.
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

// addedFields came after the first release. They follow the columns of --fields, so that no column
// of that release has moved.
func addedFields() []smi.Field {
	return []smi.Field{
		smi.SampledPCIeRX, smi.SampledPCIeTX,
		smi.HostMainCPU, smi.HostWorkers, smi.HostWorkerCPU, smi.HostQueued, smi.HostThrottled,
		smi.HostDiskWait, smi.HostReadRate, smi.HostFreeCores,
		smi.MaxSMClock, smi.CPULinkTX, smi.CPULinkRX,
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

// extraColumns reports whether a header is gpu record's. If it is, header[from:to] are the columns
// that --fields asked for, and every other column is a reading under its own name.
func extraColumns(header []string) (from, to int, ok bool) {
	if len(header) == 0 || header[0] != "timestamp" {
		return 0, 0, false
	}
	fixed := fixedColumns()
	if len(header) < len(fixed) || !slices.Equal(header[:len(fixed)], fixed) {
		return 0, 0, false
	}
	from = len(fixed)
	asked := slices.Index(header[from:], columnName(addedFields()[0]))
	if asked < 0 {
		return from, len(header), true
	}
	return from, from + asked, true
}
