package smi

import (
	"fmt"
	"strings"
)

// Counter returns the field of a GPM metric id, and false for an id that NVIDIA has not assigned.
func Counter(id int) (Field, bool) {
	if id < 1 || id > maxCounterID || counterName(id) == "" {
		return 0, false
	}
	return counterBase + Field(id), true
}

// String returns the name that nvidia-smi gives the field in a header.
func (f Field) String() string {
	if f > JobMemory {
		return counterName(f.counterID())
	}
	return [...]string{
		"memory.used", "memory.free", "memory.total", "utilization.gpu", "utilization.memory",
		"power.draw", "power.limit", "temperature.gpu", "temperature.memory", "clocks.current.sm",
		"clocks_event_reasons.active", "job.memory.used",
	}[f]
}

// Unit returns the unit that nvidia-smi prints for the field, if any.
func (f Field) Unit() string {
	switch f {
	case MemoryUsed, MemoryFree, MemoryTotal, JobMemory:
		return "MiB"
	case Power, PowerLimit:
		return "W"
	case SMClock:
		return "MHz"
	case Temperature, MemoryTemperature, ClockReasons:
		return ""
	}
	if f == PCIeTX || f == PCIeRX || f >= NVLinkRX {
		return "MiB/s"
	}
	return "%"
}

func (f Field) counterID() int { return int(f) - int(counterBase) }

func counterName(id int) string {
	switch {
	case id < 0:
		return ""
	case id >= 30 && id <= 37:
		return fmt.Sprint("nvdec", id-30)
	case id >= 40 && id <= 47:
		return fmt.Sprint("nvjpg", id-40)
	case id >= 62:
		return fmt.Sprintf("nvl%d%cx", (id-62)/2, "rt"[id%2])
	}
	return [...]string{
		1: "gract", "smutil", "smocc", "intutil", "mmaact", "dfmat", "hmmat",
		9: "immat", "dram", "fp64", "fp32", "fp16",
		20: "pcitx", "pcirx", 50: "nvofa0", 60: "nvlrx", "nvltx",
	}[id]
}

// fieldNamed knows each field by its own name and by the other names that nvidia-smi has for it.
func fieldNamed(name string) (Field, bool) {
	switch name {
	case "power.draw.average", "power.draw.instant":
		return Power, true
	case "enforced.power.limit":
		return PowerLimit, true
	case "clocks.sm", "clocks.gr", "clocks.current.graphics":
		return SMClock, true
	case "clocks_throttle_reasons.active":
		return ClockReasons, true
	}
	for f := MemoryUsed; f <= JobMemory; f++ {
		if f.String() == name {
			return f, true
		}
	}
	counter, prefixed := strings.CutPrefix(name, "gpm.")
	for id := 1; prefixed && id <= maxCounterID; id++ {
		if counterName(id) == counter {
			return Counter(id)
		}
	}
	return 0, false
}

// reasonNamed gives the bit that a column of Active and Not Active stands for, or 0.
func reasonNamed(name string) uint8 {
	name = strings.Replace(name, "_throttle_", "_event_", 1)
	switch strings.TrimPrefix(name, "clocks_event_reasons") {
	case ".gpu_idle":
		return ReasonIdle
	case ".sw_power_cap":
		return ReasonPowerCap
	case ".hw_slowdown":
		return ReasonSlowdown
	case ".sw_thermal_slowdown":
		return ReasonThermal
	case ".hw_thermal_slowdown":
		return ReasonHardwareThermal
	case ".hw_power_brake_slowdown":
		return ReasonPowerBrake
	}
	return 0
}

// dmonName translates a dmon column into the name that a query gives the same reading.
func dmonName(name string) string {
	switch name {
	case "date":
		return name
	case "time":
		return "timestamp"
	case "gpu":
		return "index"
	case "gi_id":
		return "mig.instance"
	case "pwr":
		return Power.String()
	case "temp", "gtemp":
		return Temperature.String()
	case "mtemp":
		return MemoryTemperature.String()
	case "sm":
		return Utilization.String()
	case "mem":
		return MemoryUtilization.String()
	case "fb":
		return MemoryUsed.String()
	case "pclk":
		return SMClock.String()
	case "pviol":
		return "clocks_event_reasons.sw_power_cap"
	case "tviol":
		return "clocks_event_reasons.sw_thermal_slowdown"
	}
	var id int
	if _, err := fmt.Sscanf(name, "id=%d", &id); err == nil && id <= maxCounterID {
		name = counterName(id) // the library gave dmon no name for it
	}
	return "gpm." + name
}

// unitScale returns what to multiply a number in the given unit by to get the field's own unit.
// Scripts say MB and GB for nvidia-smi's MiB and GiB, as dmon itself does.
func unitScale(f Field, unit string) (float64, bool) {
	unit = strings.ToLower(unit)
	own := strings.ToLower(f.Unit())
	switch {
	case unit == "" || unit == own:
		return 1, true
	case own == "":
		return 1, unit == "c" || unit == "°c"
	}
	switch unit + " as " + own {
	case "mb as mib", "mb/s as mib/s":
		return 1, true
	case "gib as mib", "gb as mib":
		return 1 << 10, true
	case "kib as mib", "kb as mib":
		return 1.0 / (1 << 10), true
	case "b as mib", "bytes as mib":
		return 1.0 / (1 << 20), true
	case "mw as w":
		return 0.001, true
	}
	return 0, false
}
