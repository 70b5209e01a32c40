package smi

import (
	"cmp"
	"strconv"
)

// Field names one reading of a [Sample].
type Field uint8

// The readings that every card may give.
const (
	MemoryUsed        Field = iota // MiB
	MemoryFree                     // MiB
	MemoryTotal                    // MiB
	Utilization                    // % of the time with a kernel resident
	MemoryUtilization              // % of the time the memory controller was busy
	Power                          // W
	PowerLimit                     // W
	Temperature                    // °C
	MemoryTemperature              // °C
	SMClock                        // MHz
	ClockReasons                   // bit mask of the Reason constants
	JobMemory                      // MiB held by a recorded job; nvidia-smi never gives it
	MaxSMClock                     // MHz
	SampledPCIeRX                  // MiB/s over 20 ms, from dmon -s t, which needs no GPM
	SampledPCIeTX                  // MiB/s, likewise
	Encoder                        // % of the time the video encoder was busy
	Decoder                        // % of the time the video decoder was busy
)

// The GPM counters that have a name here. [Counter] gives the others.
const (
	Engine    = counterBase + 1   // % of the time with a kernel resident
	SMActive  = counterBase + 2   // %
	Occupancy = counterBase + 3   // %
	Tensor    = counterBase + 5   // %
	DRAM      = counterBase + 10  // % of peak bandwidth
	FP64      = counterBase + 11  // %
	FP32      = counterBase + 12  // %
	FP16      = counterBase + 13  // %
	PCIeTX    = counterBase + 20  // MiB/s
	PCIeRX    = counterBase + 21  // MiB/s
	NVLinkRX  = counterBase + 60  // MiB/s
	NVLinkTX  = counterBase + 61  // MiB/s
	CPULinkTX = counterBase + 100 // MiB/s to a Grace CPU
	CPULinkRX = counterBase + 101 // MiB/s from it
)

// What the host does for the processes on a card. These come from /proc, not from nvidia-smi.
const (
	HostMainCPU   = lastCounter + 1 + iota // % of a core used by the thread that drives the card
	HostWorkers                            // how many worker processes or threads it has
	HostWorkerCPU                          // % of a core used by all the workers together
	HostQueued                             // % of the time spent waiting for a core
	HostThrottled                          // % of the time stopped by the cgroup's CPU quota
	HostDiskWait                           // % of the time in uninterruptible waits
	HostReadRate                           // MiB/s read from storage
	HostFreeCores                          // idle cores that the processes may use
)

// The host memory of a recorded job as a whole, which is the same in the sample of each card.
const (
	JobHostMemory   = HostFreeCores + 1 + iota // MiB, without page cache, and with shared pages counted once
	HostMemoryLimit                            // MiB: that of its cgroup, or else all that the machine has
)

const (
	counterBase Field = 16 // a counter's field is this plus its GPM id
	lastCounter       = CPULinkRX
	fieldCount        = 128
)

// fieldInfo is one row of the table of fields.
type fieldInfo struct {
	name       string   // as nvidia-smi prints it in a header
	unit       string   // as nvidia-smi prints it
	label      string   // on the screen of gpu bound, where the name will not do
	key        string   // in its JSON and CSV, likewise
	otherNames []string // of the same reading in a query
	dmonNames  []string
}

// fieldTable describes every field but the counters of numbered units, which follow a pattern.
var fieldTable = [fieldCount]fieldInfo{
	MemoryUsed:        {name: "memory.used", unit: "MiB", label: "memory", key: "memory_used_bytes", dmonNames: []string{"fb"}},
	MemoryFree:        {name: "memory.free", unit: "MiB"},
	MemoryTotal:       {name: "memory.total", unit: "MiB", label: "total memory", key: "memory_total_bytes"},
	Utilization:       {name: "utilization.gpu", unit: "%", label: "util", key: "utilization_pct", dmonNames: []string{"sm"}},
	MemoryUtilization: {name: "utilization.memory", unit: "%", label: "mem ctl", key: "memory_utilization_pct", dmonNames: []string{"mem"}},
	Power: {
		name: "power.draw", unit: "W", label: "power", key: "power_w",
		otherNames: []string{"power.draw.average", "power.draw.instant"}, dmonNames: []string{"pwr"},
	},
	PowerLimit: {
		name: "power.limit", unit: "W", label: "power limit", key: "power_limit_w",
		otherNames: []string{"enforced.power.limit"},
	},
	Temperature:       {name: "temperature.gpu", label: "temperature", key: "temperature_c", dmonNames: []string{"temp", "gtemp"}},
	MemoryTemperature: {name: "temperature.memory", label: "memory temperature", key: "memory_temperature_c", dmonNames: []string{"mtemp"}},
	SMClock: {
		name: "clocks.current.sm", unit: "MHz", label: "clock", key: "sm_clock_mhz",
		otherNames: []string{"clocks.sm", "clocks.gr", "clocks.current.graphics"}, dmonNames: []string{"pclk"},
	},
	ClockReasons: {name: "clocks_event_reasons.active", otherNames: []string{"clocks_throttle_reasons.active"}},
	JobMemory:    {name: "job.memory.used", unit: "MiB"},
	MaxSMClock: {
		name: "clocks.max.sm", unit: "MHz", label: "top clock", key: "max_sm_clock_mhz",
		otherNames: []string{"clocks.max.graphics", "clocks.max.gr"},
	},
	SampledPCIeRX: {name: "pcie.rx", unit: "MiB/s", label: "PCIe in", key: "rxpci", dmonNames: []string{"rxpci"}},
	SampledPCIeTX: {name: "pcie.tx", unit: "MiB/s", label: "PCIe out", key: "txpci", dmonNames: []string{"txpci"}},
	Encoder:       {name: "utilization.encoder", unit: "%", dmonNames: []string{"enc"}},
	Decoder:       {name: "utilization.decoder", unit: "%", dmonNames: []string{"dec"}},

	Engine:           {name: "gract", unit: "%", label: "kernel"},
	SMActive:         {name: "smutil", unit: "%", label: "SMs"},
	Occupancy:        {name: "smocc", unit: "%", label: "occup."},
	counterBase + 4:  {name: "intutil", unit: "%"},
	Tensor:           {name: "mmaact", unit: "%", label: "tensor"},
	counterBase + 6:  {name: "dfmat", unit: "%"},
	counterBase + 7:  {name: "hmmat", unit: "%"},
	counterBase + 9:  {name: "immat", unit: "%"},
	DRAM:             {name: "dram", unit: "%", label: "DRAM"},
	FP64:             {name: "fp64", unit: "%", label: "FP64"},
	FP32:             {name: "fp32", unit: "%", label: "FP32"},
	FP16:             {name: "fp16", unit: "%", label: "FP16"},
	PCIeTX:           {name: "pcitx", unit: "MiB/s"},
	PCIeRX:           {name: "pcirx", unit: "MiB/s"},
	counterBase + 50: {name: "nvofa0", unit: "%"},
	NVLinkRX:         {name: "nvlrx", unit: "MiB/s"},
	NVLinkTX:         {name: "nvltx", unit: "MiB/s"},
	// These two names are ours: no driver that has the counters has been seen.
	CPULinkTX: {name: "c2ctx", unit: "MiB/s"},
	CPULinkRX: {name: "c2crx", unit: "MiB/s"},

	HostMainCPU:   {name: "host.main.cpu", unit: "%"},
	HostWorkers:   {name: "host.workers"},
	HostWorkerCPU: {name: "host.workers.cpu", unit: "%"},
	HostQueued:    {name: "host.queued", unit: "%"},
	HostThrottled: {name: "host.throttled", unit: "%"},
	HostDiskWait:  {name: "host.disk.wait", unit: "%"},
	HostReadRate:  {name: "host.disk.read", unit: "MiB/s"},
	HostFreeCores: {name: "host.cores.free"},

	JobHostMemory:   {name: "host.memory.used", unit: "MiB"},
	HostMemoryLimit: {name: "host.memory.limit", unit: "MiB"},
}

// info returns the field's row, which is empty for a number that is no field.
func (f Field) info() fieldInfo {
	if f >= fieldCount {
		return fieldInfo{}
	}
	if fieldTable[f].name != "" || !f.IsCounter() {
		return fieldTable[f]
	}
	switch id := f.counterID(); {
	case id >= 30 && id <= 37:
		return fieldInfo{name: "nvdec" + strconv.Itoa(id-30), unit: "%"}
	case id >= 40 && id <= 47:
		return fieldInfo{name: "nvjpg" + strconv.Itoa(id-40), unit: "%"}
	case id >= 62 && id <= 97:
		link := strconv.Itoa((id - 62) / 2)
		direction := [...]string{"rx", "tx"}[id%2]
		return fieldInfo{name: "nvl" + link + direction, unit: "MiB/s"}
	}
	return fieldInfo{}
}

// String returns the name that nvidia-smi gives the field in a header.
func (f Field) String() string {
	if f.isSpare() {
		return "spare" + strconv.Itoa(int(f))
	}
	return f.info().name
}

// Unit returns the unit that nvidia-smi prints for the field, if any.
func (f Field) Unit() string {
	if f < fieldCount && fieldTable[f].name != "" {
		return fieldTable[f].unit // without copying the row, since this is asked for cell by cell
	}
	return f.info().unit
}

// isWhole reports whether nvidia-smi gives the field in thousands, and never with decimals.
func (f Field) isWhole() bool { return f.Unit() == "MiB" || f.Unit() == "MHz" }

// Label returns a short name for people.
func (f Field) Label() string { return cmp.Or(f.info().label, f.String()) }

// Key returns the field's name in JSON and CSV reports. Those give a size in bytes, not in MiB.
func (f Field) Key() string { return cmp.Or(f.info().key, f.String()) }

// IsCounter reports whether the field is a GPM counter.
func (f Field) IsCounter() bool { return f > counterBase && f <= lastCounter }

// counterID returns the GPM id of a counter that is not a spare one.
func (f Field) counterID() int { return int(f) - int(counterBase) }

func (f Field) isSpare() bool { return f.IsCounter() && f.info().name == "" }

// Counter returns the field of a GPM metric id, and false for an id that has no field of its own.
func Counter(id int) (Field, bool) {
	if id < 1 || id > lastCounter.counterID() {
		return 0, false
	}
	f := counterBase + Field(id)
	if f.isSpare() {
		return 0, false
	}
	return f, true
}

// SpareCounters returns the counter fields that stand for no GPM id. Drivers know more ids than
// a Field can number, so a stream lends one of these to each id for which [Counter] has no field.
func SpareCounters() []Field {
	var spare []Field
	for f := Engine; f <= lastCounter; f++ {
		if f.isSpare() {
			spare = append(spare, f)
		}
	}
	return spare
}
