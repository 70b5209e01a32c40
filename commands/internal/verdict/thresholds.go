package verdict

import (
	"fmt"
	"strconv"
	"strings"
)

// Thresholds are the limits that a user can tune. All but Link are percentages.
type Thresholds struct {
	Idle    float64 // below it, kernels and SMs show only housekeeping
	Tensor  float64 // from here the tensor cores lead; also the map's compute line
	DRAM    float64 // real kernels top out between 80 and 95, so this is already close
	SM      float64 // below it, NVIDIA's guidance calls the card poorly used
	Engine  float64 // with kernels for less of the time, a poorly used card is waiting for work
	Link    float64 // MiB/s; far above the chatter of launches and monitoring
	Pipe    float64 // a plain pipe shares its cycles with loads and stores, so it saturates lower
	Latency float64 // with everything below it, resident warps can only be waiting
	Stall   float64 // a second with kernels for less of it is a gap in the work
	Fed     float64 // with kernels for less of the time, waiting is the limit however full they are

	// The last three are efforts: power above rest, as a share of the way from rest to the limit.
	// On an H100 effort follows SM activity. A V100 with full SMs can show as little as 43.
	Hard  float64 // only well-filled SMs draw this much
	Light float64 // below it, the SMs are not doing much on any card that has been measured
	Rest  float64 // as far as an idle card with a context can be above the estimate of rest
}

// Defaults returns the starting points.
func Defaults() Thresholds {
	return Thresholds{
		Idle: 5, Tensor: 50, DRAM: 60, SM: 50, Engine: 85, Link: 1024, Pipe: 40, Latency: 30, Stall: 20, Fed: 75,
		Hard: 66, Light: 33, Rest: 20,
	}
}

// The limits that are not tuned. They are percentages unless they say otherwise.
const (
	// On H100 and V100, memory-controller activity runs this many times DRAM activity.
	controllerPerDRAM = 1.29
	// Readings drift by about this part of themselves, so a verdict this near a threshold is a toss-up.
	margin = 0.06
	// Below this the memory controller reads 0, which hardly any kernel that computes does.
	silentController = 1
	// Empty SMs leave the memory controller below this: a spinning kernel read 0, and a copy at 55 GiB/s 2.
	quietController = 3
	// It takes many SMs to keep the memory controller this busy.
	workingController = 30
	// This many times the link threshold, 8 GiB/s, is a large part of what PCIe can carry.
	heavyTraffic = 8
	// From this SM activity NVIDIA's guidance calls a card well used.
	wellUsed = 80
	// A card with kernels for this much of the time has next to nothing to gain from its host.
	wellFed = 95
	// Kernels that leave the SMs empty for this much of the time outweigh any pipe below its threshold.
	muchEmpty = 40
	// OftenThrottled is how much of the time a clock reason must hold. One second in five is noise, and
	// the hardware reason blinks when clocks change.
	OftenThrottled = 25
)

// MemoryController is the memory-controller activity that stands for the DRAM threshold.
func (t *Thresholds) MemoryController() float64 { return min(t.DRAM*controllerPerDRAM, 100) }

type namedThreshold struct {
	name  string
	value *float64
}

func (t *Thresholds) named() []namedThreshold {
	return []namedThreshold{
		{"idle", &t.Idle}, {"tensor", &t.Tensor}, {"dram", &t.DRAM}, {"sm", &t.SM}, {"engine", &t.Engine},
		{"link", &t.Link}, {"pipe", &t.Pipe}, {"latency", &t.Latency}, {"stall", &t.Stall}, {"fed", &t.Fed},
		{"hard", &t.Hard}, {"light", &t.Light}, {"rest", &t.Rest},
	}
}

// ThresholdNames lists what Set accepts.
func ThresholdNames() []string {
	var names []string
	for _, threshold := range new(Thresholds).named() {
		names = append(names, threshold.name)
	}
	return names
}

// Set applies one name=value.
func (t *Thresholds) Set(setting string) error {
	name, text, _ := strings.Cut(setting, "=")
	for _, threshold := range t.named() {
		if threshold.name != name {
			continue
		}
		most := 100.0
		if threshold.value == &t.Link {
			most = 1e9
		}
		value, err := strconv.ParseFloat(text, 64)
		inRange := value >= 0 && value <= most // which NaN is not
		if err != nil || !inRange {
			return fmt.Errorf("threshold %s takes a number from 0 to %.0f, not %q", name, most, text)
		}
		*threshold.value = value
		return nil
	}
	return fmt.Errorf("there is no threshold %q", name)
}

// scaled moves every threshold by a factor.
func (t Thresholds) scaled(factor float64) *Thresholds {
	for _, threshold := range t.named() {
		*threshold.value *= factor
	}
	return &t
}
