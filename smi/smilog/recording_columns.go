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
	name := f.String()
	if f >= smi.Engine {
		name = "gpm." + name
	}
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
	return len(fixed), len(header), true
}
