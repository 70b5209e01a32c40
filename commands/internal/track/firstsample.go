package track

import (
	"math"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// FirstSample is a card's whole log, divided by the first-sample rule. People compare these figures
// with their own scripts', so their definitions never change, and no conclusion rests on them.
type FirstSample struct {
	Init       Stats  `json:"init"`
	Overall    Stats  `json:"overall"`
	Production *Stats `json:"production"`

	IdleTail     Figure `json:"idle_tail_s"`
	Energy       Figure `json:"energy_j"`
	AvgPower     Figure `json:"avg_power_w"`
	Throttled    Figure `json:"throttled_s"`
	ThrottledPct Figure `json:"throttled_pct"`
}

// Stats describes a phase of the first-sample rule. Means are plain means of the samples.
type Stats struct {
	Samples           int                 `json:"samples"`
	Duration          Figure              `json:"duration_s"`
	MaxUsed           smi.Optional[int64] `json:"max_memory_used_bytes"`
	MinFree           smi.Optional[int64] `json:"min_memory_free_bytes"`
	AvgUtilization    Figure              `json:"avg_utilization_pct"`
	MaxUtilization    Figure              `json:"max_utilization_pct"`
	MedianUtilization Figure              `json:"median_utilization_pct"`
	P5Utilization     Figure              `json:"p5_utilization_pct"`
	P95Utilization    Figure              `json:"p95_utilization_pct"`
}

// InBytes converts a reading of memory.
func InBytes(mebibytes Figure) smi.Optional[int64] {
	return smi.Optional[int64]{Value: int64(math.Round(mebibytes.Value * (1 << 20))), Known: mebibytes.Known}
}

type firstSample struct {
	init, production *phase // nil until they have a sample
	productionAt     time.Duration
	previousUsed     float64

	wasBusy      bool
	lastActiveAt time.Duration

	meter              meter
	reasons, throttled int // samples
}

// add takes a sample that comes some observed seconds after the last, and returns their energy.
func (f *firstSample) add(s *smi.Sample, elapsed time.Duration, observed float64, untimed bool) (joules float64) {
	const busy = 30 // %
	utilization, _ := s.Get(smi.Utilization)
	if f.production == nil {
		f.lookForProduction(s, elapsed)
	}
	if f.production == nil {
		f.init.add(s)
	} else {
		f.production.add(s)
	}
	// After real work, a blip from a monitor or a desktop does not end the idle tail.
	f.wasBusy = f.wasBusy || f.production != nil && utilization >= busy
	if utilization >= Noise || utilization > 0 && !f.wasBusy {
		f.lastActiveAt = elapsed
	}
	return f.meter.add(s, observed, untimed)
}

// lookForProduction begins it when the card works and its memory has stopped jumping.
func (f *firstSample) lookForProduction(s *smi.Sample, elapsed time.Duration) {
	used, _ := s.Get(smi.MemoryUsed)
	settled := f.previousUsed <= 0 || 100*used <= 105*f.previousUsed
	f.previousUsed = used
	f.productionAt = elapsed
	switch {
	case settled && s.Reading(smi.Utilization).Value > 0:
		f.production = new(phase)
	case f.init == nil:
		f.init = new(phase)
	}
}

func (f *firstSample) addReasons(t smi.Throttling) {
	f.reasons++
	if t.PowerCap || t.Heat || t.Hardware {
		f.throttled++
	}
}

func (f *firstSample) finish(c *clock) (figures FirstSample) {
	duration := func(d time.Duration) Figure { return smi.SomeIf(c.started, seconds(d)) }
	var overall phase
	overall.merge(f.init)
	figures.Init = overall.stats(duration(f.productionAt))
	overall.merge(f.production)
	figures.Overall = overall.stats(duration(c.elapsed))
	if f.production != nil {
		figures.Production = new(f.production.stats(duration(c.elapsed - f.productionAt)))
		figures.IdleTail = duration(c.elapsed - f.lastActiveAt)
	}
	figures.AvgPower = f.meter.power.mean()
	figures.Energy = smi.SomeIf(f.meter.power.count > 1 && c.started, f.meter.joules)
	if f.reasons > 0 {
		share := float64(f.throttled) / float64(f.reasons)
		figures.ThrottledPct = smi.Some(100 * share)
		figures.Throttled = smi.SomeIf(c.started, share*seconds(c.elapsed-c.gapTime))
	}
	return figures
}

// phase gathers the samples of initialisation, or of production.
type phase struct {
	samples                       int
	mostUsed, leastFree, mostBusy Figure
	busySum                       float64
	percents                      [101]int // how often each whole utilisation occurred
}

func (p *phase) add(s *smi.Sample) {
	p.samples++
	raise(&p.mostUsed, s.Reading(smi.MemoryUsed))
	lower(&p.leastFree, s.Reading(smi.MemoryFree))
	if utilization := s.Reading(smi.Utilization); utilization.Known {
		raise(&p.mostBusy, utilization)
		p.busySum += utilization.Value
		p.percents[min(int(utilization.Value+0.5), 100)]++
	}
}

func raise(most *Figure, to Figure) {
	if to.Known && (!most.Known || to.Value > most.Value) {
		*most = to
	}
}

func lower(least *Figure, to Figure) {
	if to.Known && (!least.Known || to.Value < least.Value) {
		*least = to
	}
}

func (p *phase) merge(other *phase) {
	if other == nil {
		return
	}
	p.samples += other.samples
	raise(&p.mostUsed, other.mostUsed)
	lower(&p.leastFree, other.leastFree)
	raise(&p.mostBusy, other.mostBusy)
	p.busySum += other.busySum
	for i, n := range other.percents {
		p.percents[i] += n
	}
}

// readings counts the samples that had a utilisation.
func (p *phase) readings() (count int) {
	for _, n := range p.percents {
		count += n
	}
	return count
}

// nth returns the utilisation at a position in the sorted samples.
func (p *phase) nth(position int) float64 {
	for percent, n := range p.percents {
		position -= n
		if position < 0 {
			return float64(percent)
		}
	}
	return 0
}

// percentile interpolates between the two nearest samples, as NumPy and spreadsheets do.
func (p *phase) percentile(q float64) Figure {
	last := p.readings() - 1
	position, fraction := math.Modf(q * float64(last))
	low := p.nth(int(position))
	high := p.nth(min(int(position)+1, last))
	return smi.SomeIf(last >= 0, math.Round(100*(low+fraction*(high-low)))/100)
}

func (p *phase) stats(duration Figure) Stats {
	return Stats{
		Samples:           p.samples,
		Duration:          duration,
		MaxUsed:           InBytes(p.mostUsed),
		MinFree:           InBytes(p.leastFree),
		AvgUtilization:    smi.SomeIf(p.mostBusy.Known, p.busySum/float64(p.readings())),
		MaxUtilization:    p.mostBusy,
		MedianUtilization: p.percentile(0.5),
		P5Utilization:     p.percentile(0.05),
		P95Utilization:    p.percentile(0.95),
	}
}

// meter adds up a card's power readings into energy.
type meter struct {
	power  tally
	joules float64

	last   float64 // the latest reading
	missed int     // rows without one since
	since  float64 // the seconds since
}

// add returns the energy since the last reading. A few rows without one are bridged, since some
// logs give power less often than the rest.
func (m *meter) add(s *smi.Sample, step float64, untimed bool) (joules float64) {
	m.since += step
	watts, known := s.Get(smi.Power)
	if !known {
		m.missed++
		return 0
	}
	if m.missed >= gapFactor {
		m.since = step
	}
	if !untimed && m.power.count > 0 {
		joules = (watts + m.last) / 2 * m.since
	}
	m.joules += joules
	m.power.add(watts)
	m.last = watts
	m.missed = 0
	m.since = 0
	return joules
}
