package verdict

import (
	"fmt"
	"strconv"
	"strings"
)

// Thresholds are the limits that the rules compare with. All but Link are percentages.
type Thresholds struct {
	Idle    float64 // below it, engine and SMs show only housekeeping
	Tensor  float64 // from here the tensor cores lead; also the map's compute line
	DRAM    float64 // real kernels top out between 80 and 95, so this is already close
	SM      float64 // below it, NVIDIA's guidance calls the card poorly used
	Engine  float64 // below it, the card spends a telling part of its time with no kernel at all
	Link    float64 // MiB/s; far above the chatter of launches and monitoring
	Pipe    float64 // a plain pipe shares its cycles with loads and stores, so it saturates lower
	Latency float64 // with everything below it, resident warps can only be waiting
	Stall   float64 // a second with the engine below it is a gap in the work
}

// Defaults returns the starting points.
func Defaults() Thresholds {
	return Thresholds{Idle: 5, Tensor: 50, DRAM: 60, SM: 50, Engine: 85, Link: 1024, Pipe: 40, Latency: 30, Stall: 20}
}

// ThresholdNames lists what Set accepts, in the order of the fields.
func ThresholdNames() []string {
	return []string{"idle", "tensor", "dram", "sm", "engine", "link", "pipe", "latency", "stall"}
}

func (t *Thresholds) all() [9]*float64 {
	return [...]*float64{&t.Idle, &t.Tensor, &t.DRAM, &t.SM, &t.Engine, &t.Link, &t.Pipe, &t.Latency, &t.Stall}
}

// Set applies one name=value.
func (t *Thresholds) Set(setting string) error {
	name, text, _ := strings.Cut(setting, "=")
	for i, known := range ThresholdNames() {
		if name != known {
			continue
		}
		field, most := t.all()[i], 100.0
		if field == &t.Link {
			most = 1e9
		}
		v, err := strconv.ParseFloat(text, 64)
		if inRange := v >= 0 && v <= most; err != nil || !inRange {
			return fmt.Errorf("threshold %s takes a number from 0 to %.0f, not %q", name, most, text)
		}
		*field = v
		return nil
	}
	return fmt.Errorf("there is no threshold %q", name)
}

// scaled moves every threshold by a factor.
func (t Thresholds) scaled(factor float64) Thresholds {
	for _, field := range t.all() {
		*field *= factor
	}
	return t
}
