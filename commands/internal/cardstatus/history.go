package cardstatus

import (
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// history is a ring of samples, holding only the readings on display. NaN is unknown.
type history struct {
	columns  []Column
	capacity int
	values   []float32
	added    int
}

func (h *history) add(s *smi.Sample, withoutCounters bool) {
	if h.added < h.capacity {
		h.values = append(h.values, make([]float32, len(h.columns))...)
	}
	row := h.row(h.added)
	for i, column := range h.columns {
		v, known := s.Get(column.Field)
		if !known || withoutCounters && column.Field.IsCounter() {
			v = math.NaN()
		}
		row[i] = float32(v)
	}
	h.added++
}

func (h *history) row(number int) []float32 {
	start := number % h.capacity * len(h.columns)
	return h.values[start : start+len(h.columns)]
}

// last returns one column of the latest samples, oldest first.
func (h *history) last(column, samples int) []smi.Optional[float64] {
	series := make([]smi.Optional[float64], min(samples, h.added, h.capacity))
	for i := range series {
		v := float64(h.row(h.added - len(series) + i)[column])
		if !math.IsNaN(v) {
			series[i] = smi.Some(v)
		}
	}
	return series
}

func meanAndMax(series []smi.Optional[float64]) (average, highest smi.Optional[float64]) {
	var m mean
	for _, v := range series {
		if v.Known {
			m.add(v.Value)
			highest = smi.Some(max(highest.Value, v.Value))
		}
	}
	return m.rounded(), highest
}
