package track

import (
	"math"

	"github.com/gpu-toolbox/gpu/smi"
)

// tally counts one signal's readings, none of which is negative.
type tally struct {
	count, sum float64
	// Such floats sort as their bits do, and integers compare without a branch. That matters on
	// every row, since noisy readings make branches hard to predict. The lowest is kept inverted, so
	// that the zero value is ready for use.
	highBits, lowBitsInverted uint64
}

func (t *tally) add(v float64) {
	const sign = 1 << 63 // of a negative zero
	bits := math.Float64bits(v) &^ sign
	t.highBits = max(t.highBits, bits)
	t.lowBitsInverted = max(t.lowBitsInverted, ^bits)
	t.count++
	t.sum += v
}

func (t *tally) merge(other *tally) {
	t.highBits = max(t.highBits, other.highBits)
	t.lowBitsInverted = max(t.lowBitsInverted, other.lowBitsInverted)
	t.count += other.count
	t.sum += other.sum
}

func (t *tally) mean() Figure { return smi.SomeIf(t.count > 0, t.sum/t.count) }
func (t *tally) high() Figure { return smi.SomeIf(t.count > 0, math.Float64frombits(t.highBits)) }
func (t *tally) low() Figure {
	return smi.SomeIf(t.count > 0, math.Float64frombits(^t.lowBitsInverted))
}

// openCell is a cell that still takes samples. Within it they count alike, which spares each row a
// multiplication and a copy: how long a sample stands is known only from the next.
type openCell struct {
	seconds        float64
	in             [stateCount]float64
	samples, rests int
	joules         float64
	tallies        []tally // by column
	sightings      smi.Sightings
}

// sight leaves room for a line that becomes hot only late in a long cell.
func (o *openCell) sight(more smi.Sightings) {
	if o.sightings = o.sightings.Add(more...); len(o.sightings) > 4*spotsPerCell {
		o.sightings = o.sightings.Commonest(spotsPerCell)
	}
}

// take empties another open cell into this one.
func (o *openCell) take(other *openCell) {
	o.seconds += other.seconds
	for state, seconds := range other.in {
		o.in[state] += seconds
	}
	o.samples += other.samples
	o.rests += other.rests
	o.joules += other.joules
	for i := range other.tallies {
		o.tallies[i].merge(&other.tallies[i])
	}
	o.sight(other.sightings)
	other.reset()
}

func (o *openCell) reset() {
	clear(o.tallies)
	*o = openCell{tallies: o.tallies}
}

// cell gives the readings the weight of some seconds.
func (o *openCell) cell(from, weight float64, c *columns) Cell {
	const leastWeight = 1e-4 // rows can share a timestamp, and must still have a mean
	each := max(weight/float64(o.samples), leastWeight)
	stats := make([]stat, len(o.tallies))
	for i := range o.tallies {
		t := &o.tallies[i]
		stats[i] = stat{sum: each * t.sum, weight: each * t.count, low: t.low().Value, high: t.high().Value}
	}
	return Cell{
		Window:  Window{from, from + o.seconds},
		In:      o.in,
		Samples: float64(o.samples),
		Rests:   float64(o.rests),
		Joules:  o.joules,
		columns: c,
		stats:   stats,

		Sightings: o.sightings.Commonest(spotsPerCell),
	}
}

// layout says where the readings of the latest sample go.
type layout struct {
	known smi.FieldSet
	slots []slot
	// reasons is the column of IdleClock, which those of the other clock reasons follow.
	reasons int
}

type slot struct {
	field  smi.Field
	column uint8
}

// busyColumn is the same in every track.
const busyColumn = 0

// learnLayout gives a column to each reading of a sample that has none yet.
func (t *Track) learnLayout(s *smi.Sample) {
	if t.columns == nil {
		t.columns = new(columns)
		t.columnOf(Busy)
	}
	l := layout{known: s.Known(), slots: t.layout.slots[:0]}
	for _, field := range l.known.Fields() {
		if field != smi.ClockReasons {
			l.slots = append(l.slots, slot{field, t.columnOf(field)})
			continue
		}
		for reason := IdleClock; reason <= HeldBySetting; reason++ {
			t.columnOf(reason)
		}
		l.reasons = int(t.columnOf(IdleClock))
	}
	t.layout = l
}

func (t *Track) columnOf(s Signal) uint8 {
	if t.columns[s] == 0 {
		t.streak.tallies = append(t.streak.tallies, tally{})
		t.mixed.tallies = append(t.mixed.tallies, tally{})
		t.columns[s] = uint8(len(t.streak.tallies))
	}
	return t.columns[s] - 1
}

// addReadings puts a sample into the streak.
func (t *Track) addReadings(s *smi.Sample, busy Figure) {
	tallies := t.streak.tallies
	for _, slot := range t.layout.slots {
		tallies[slot.column].add(s.Value(slot.field))
	}
	if busy.Known {
		tallies[busyColumn].add(busy.Value)
	}
	if len(s.Sightings) > 0 {
		t.streak.sight(s.Sightings)
	}
	if t.layout.reasons == 0 {
		return
	}
	// Idle cards report the power cap and a setting too, so those mean something only beside activity.
	active := t.state.IsActive()
	reasons, _ := s.Throttling()
	setting := smi.HeldBySetting(uint64(s.Value(smi.ClockReasons)), s.Reading(smi.SMClock).Value, s.Reading(smi.MaxSMClock).Value)
	for i, holds := range [...]bool{reasons.Idle, reasons.PowerCap && active, reasons.Heat, reasons.Hardware, setting && active} {
		share := 0.0
		if holds {
			share = 100
		}
		tallies[t.layout.reasons+i].add(share)
	}
	t.first.addReasons(reasons)
}
