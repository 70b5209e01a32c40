package board

import (
	"encoding/json"
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// history is a ring of samples, holding only the fields on display. NaN is unknown.
type history struct {
	fields   []smi.Field
	capacity int
	values   []float32
	added    int
}

func (h *history) add(s *smi.Sample, withoutCounters bool) {
	if h.added < h.capacity {
		h.values = append(h.values, make([]float32, len(h.fields))...)
	}
	row := h.values[h.added%h.capacity*len(h.fields):]
	for i, f := range h.fields {
		v, known := s.Get(f)
		if !known || withoutCounters && f >= smi.Engine {
			v = math.NaN()
		}
		row[i] = float32(v)
	}
	h.added++
}

// stats gives the mean and the maximum of one field over the last samples.
func (h *history) stats(field, last int) (mean, highest smi.Optional[float64]) {
	var sum, n, top float64
	for back := 1; back <= min(last, h.added, h.capacity); back++ {
		if v := float64(h.values[(h.added-back)%h.capacity*len(h.fields)+field]); !math.IsNaN(v) {
			sum, n, top = sum+v, n+1, max(top, v)
		}
	}
	if n == 0 {
		return mean, highest
	}
	return smi.Some(math.Round(100*sum/n) / 100), smi.Some(top)
}

// Metric is the mean of a reading over the time that the verdict covers, in the field's unit.
type Metric struct {
	Field smi.Field
	Mean  smi.Optional[float64]
}

// Key names the metric in JSON and CSV. Counters have dmon's names.
func (m Metric) Key() string {
	if m.Field >= smi.Engine {
		return m.Field.String()
	}
	return [...]string{
		smi.Utilization: "utilization_pct", smi.MemoryUtilization: "memory_utilization_pct",
		smi.Power: "power_w", smi.PowerLimit: "power_limit_w",
		smi.Temperature: "temperature_c", smi.MemoryTemperature: "memory_temperature_c",
		smi.MemoryUsed: "memory_used_bytes", smi.MemoryTotal: "memory_total_bytes",
	}[m.Field]
}

// Value is the mean in the unit that the key names.
func (m Metric) Value() smi.Optional[float64] {
	if m.Field.Unit() == "MiB" {
		m.Mean.Value = math.Round(m.Mean.Value * (1 << 20))
	}
	return m.Mean
}

// Metrics is an object in JSON.
type Metrics []Metric

// MarshalJSON implements [json.Marshaler].
func (metrics Metrics) MarshalJSON() ([]byte, error) {
	object := make(map[string]smi.Optional[float64], len(metrics))
	for _, m := range metrics {
		object[m.Key()] = m.Value()
	}
	return json.Marshal(object)
}
