package cardstatus

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Options is what is measured, and how it is judged.
type Options struct {
	Counters   []smi.Field
	SpareIDs   map[smi.Field]int // the GPM ids of the counters that have no field of their own
	Thresholds verdict.Thresholds
	History    int // samples in the averages and maxima
}

// ChooseCounters sets the counters from GPM ids.
func (o *Options) ChooseCounters(ids []int) error {
	spare := smi.SpareCounters()
	o.Counters = nil
	o.SpareIDs = map[smi.Field]int{}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		if id < 1 {
			return fmt.Errorf("there is no GPM metric %d", id)
		}
		f, hasField := smi.Counter(id)
		if !hasField {
			if len(o.SpareIDs) == len(spare) {
				return fmt.Errorf("at most %d GPM metrics that gpu has no name for can be shown at once", len(spare))
			}
			f = spare[len(o.SpareIDs)]
			o.SpareIDs[f] = id
		}
		o.Counters = append(o.Counters, f)
	}
	return nil
}

// Column is one reading in the reports.
type Column struct {
	Field smi.Field
	Key   string // in JSON and CSV
	Label string // on the screen
}

// columns lists the readings in the order of the CSV, to which new ones are added at the end.
func (o *Options) columns() []Column {
	fields := slices.Concat(
		[]smi.Field{
			smi.Utilization, smi.MemoryUtilization, smi.Power, smi.PowerLimit,
			smi.Temperature, smi.MemoryTemperature, smi.MemoryUsed, smi.MemoryTotal,
		},
		o.Counters,
		[]smi.Field{smi.SMClock, smi.MaxSMClock, smi.SampledPCIeRX, smi.SampledPCIeTX},
	)
	columns := make([]Column, len(fields))
	for i, f := range fields {
		columns[i] = Column{Field: f, Key: f.Key(), Label: f.Label()}
		if id, lent := o.SpareIDs[f]; lent {
			columns[i].Key = fmt.Sprint("gpm_", id)
			columns[i].Label = fmt.Sprint("id ", id)
		}
	}
	return columns
}

// Metric is the mean of a reading over the time that the verdict covers, in the field's unit.
type Metric struct {
	Column
	Mean smi.Optional[float64]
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
		object[m.Key] = m.Value()
	}
	return json.Marshal(object)
}
