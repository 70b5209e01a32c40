package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// signalNames has each signal's name for people, and the GPM ids of those that are counters.
var signalNames = [signalCount]struct{ label, ids string }{
	Engine:           {"kernel time", "1"},
	SM:               {"SMs", "2"},
	TensorPipe:       {"tensor", "5"},
	FP64Pipe:         {"FP64", "11"},
	FP32Pipe:         {"FP32", "12"},
	FP16Pipe:         {"FP16", "13"},
	DRAM:             {"DRAM", "10"},
	CPULink:          {"CPU link", "100,101"},
	NVLink:           {"NVLink", "60,61"},
	PCIe:             {"PCIe", "20,21"},
	Utilization:      {label: "utilisation"},
	MemoryController: {label: "memory controller"},
	Video:            {label: "video engine"},
}

// describe gives a known signal with its name.
func (r *Readings) describe(s Signal) string {
	switch {
	case s >= CPULink && s <= PCIe:
		return signalNames[s].label + " " + words.Rate(r.value(s))
	case s == Watts && r.PowerShare().Known:
		return fmt.Sprintf("power %.0f%% of its limit", r.PowerShare().Value)
	case s == Watts:
		return fmt.Sprintf("power %.0f W", r.value(s))
	case s == Clock && r.has(MaxClock):
		return fmt.Sprintf("clock %.0f of %.0f MHz", r.value(s), r.value(MaxClock))
	case s == Clock:
		return fmt.Sprintf("clock %.0f MHz", r.value(s))
	}
	return fmt.Sprintf("%s %.0f%%", signalNames[s].label, r.value(s))
}

func (r *Readings) describeKnown(signals ...Signal) string {
	var parts []string
	for _, s := range signals {
		if r.has(s) {
			parts = append(parts, r.describe(s))
		}
	}
	return strings.Join(parts, ", ")
}

// Evidence gives the readings that decided the verdict, the most telling first.
func (d *Diagnosis) Evidence() string {
	r := &d.Mean
	signals := d.tellingSignals()
	if link := r.busiestLink(); d.Verdict == Communication {
		signals = append([]Signal{link}, signals...)
	} else if r.reaches(link, d.limits.Link) {
		signals = append(signals, link)
	}
	if d.Verdict != Idle && (r.slowdown() < 1 || d.Has(Thermal) || d.Has(ClockSetting)) {
		signals = append(signals, Clock)
	}
	if evidence := r.describeKnown(signals...); evidence != "" {
		return evidence
	}
	return "no readings"
}

func (d *Diagnosis) tellingSignals() []Signal {
	r := &d.Mean
	kernel := r.kernelSignal()
	if d.isVideo() {
		return []Signal{Video, Watts}
	}
	if d.Basis == Coarse {
		return []Signal{Utilization, MemoryController, Watts}
	}
	memory := DRAM
	if !r.has(DRAM) {
		memory = MemoryController
	}
	switch d.Verdict {
	case Tensor:
		return []Signal{TensorPipe, memory, SM}
	case Memory:
		return []Signal{memory, r.busiestPipe(), SM}
	case FP32, FP64, FP16:
		return []Signal{r.busiest(FP64Pipe, FP16Pipe), TensorPipe, memory, SM}
	case Idle, Starved, Communication, Underfilled:
		if !r.has(SM) {
			return []Signal{kernel, Watts}
		}
		return []Signal{kernel, SM}
	case Latency:
		return []Signal{SM, r.busiestPipe(), memory}
	}
	if !r.has(SM) {
		return []Signal{kernel, r.busiestPipe(), memory, Watts}
	}
	return []Signal{SM, r.busiestPipe(), memory, Watts}
}

// activeUnits names what the active SMs work on, the busiest first.
func (d *Diagnosis) activeUnits() []string {
	const worthNaming = 5 // %
	r := &d.Mean
	units := []Signal{TensorPipe, FP64Pipe, FP32Pipe, FP16Pipe, DRAM}
	slices.SortStableFunc(units, func(a, b Signal) int { return cmp.Compare(r.value(b), r.value(a)) })
	var names []string
	for _, unit := range units {
		if r.reaches(unit, worthNaming) {
			names = append(names, signalNames[unit].label)
		}
	}
	return names
}

// Missing names what the rules would have used and did not have. Counters come with their GPM ids.
func (d *Diagnosis) Missing() []string {
	if d.Basis == Coarse {
		return append([]string{"GPM counters"}, d.missingPlain()...)
	}
	missing := []string{}
	for _, s := range []Signal{Engine, SM, TensorPipe, FP64Pipe, FP32Pipe, FP16Pipe, DRAM, PCIe, NVLink} {
		if !d.Mean.has(s) && (s != Engine || !d.Mean.has(Utilization)) {
			missing = append(missing, fmt.Sprintf("%s (%s)", signalNames[s].label, signalNames[s].ids))
		}
	}
	return missing
}

// missingPlain gives the --query-gpu fields that a coarse answer lacks.
func (d *Diagnosis) missingPlain() (fields []string) {
	for _, wanted := range []struct {
		signal Signal
		field  string
	}{
		{Utilization, "utilization.gpu"},
		{MemoryController, "utilization.memory"},
		{Watts, "power.draw"},
		{WattLimit, "power.limit"},
	} {
		if !d.Mean.has(wanted.signal) {
			fields = append(fields, wanted.field)
		}
	}
	return fields
}
