package summary

import (
	"math"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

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

// phases divides a card's samples by the first-sample rule. People compare these figures with their
// own scripts', so their definitions never change.
type phases struct {
	init, production phase
	producing        bool
	productionAt     time.Duration
	previousUsed     float64

	wasBusy      bool
	lastActiveAt time.Duration
}

func (p *phases) add(r *row, elapsed time.Duration) {
	if !p.producing {
		// Production begins when the card works and its memory has stopped jumping.
		settled := p.previousUsed <= 0 || 100*r.used.Value <= 105*p.previousUsed
		p.producing = r.utilization.Value > 0 && settled
		p.previousUsed = r.used.Value
		p.productionAt = elapsed
	}
	if !p.producing {
		p.init.add(r)
		return
	}
	p.production.add(r)
	// After real work, a blip from a monitor or a desktop does not end the idle tail.
	p.wasBusy = p.wasBusy || r.utilization.Value >= busyUtilization
	if r.utilization.Value >= noiseUtilization || r.utilization.Value > 0 && !p.wasBusy {
		p.lastActiveAt = elapsed
	}
}

// firstProductionSample returns -1 if production has not begun.
func (p *phases) firstProductionSample() int {
	if !p.producing {
		return -1
	}
	return p.init.samples
}

func (p *phases) finish(g *GPU, c *clock) {
	duration := func(d time.Duration) Figure { return figureIf(c.started, seconds(d)) }
	g.Init = p.init.stats(duration(p.productionAt))
	overall := p.init
	overall.merge(&p.production)
	g.Overall = overall.stats(duration(c.elapsed))
	if p.producing {
		g.Production = new(p.production.stats(duration(c.elapsed - p.productionAt)))
		g.IdleTail = duration(c.elapsed - p.lastActiveAt)
	}
}

// phase gathers the samples of initialisation, or of production.
type phase struct {
	samples                 int
	used, free, utilization stat
	percents                [101]int // how often each whole utilisation occurred
}

func (p *phase) add(r *row) {
	p.samples++
	p.used.addKnown(r.used)
	p.free.addKnown(r.free)
	if r.utilization.Known {
		p.utilization.add(r.utilization.Value)
		p.percents[int(r.utilization.Value+0.5)]++
	}
}

func (p *phase) merge(other *phase) {
	p.samples += other.samples
	p.used.merge(&other.used)
	p.free.merge(&other.free)
	p.utilization.merge(&other.utilization)
	for i, n := range other.percents {
		p.percents[i] += n
	}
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
	last := p.utilization.n - 1
	position, fraction := math.Modf(q * float64(last))
	low := p.nth(int(position))
	high := p.nth(min(int(position)+1, last))
	return figureIf(last >= 0, math.Round(100*(low+fraction*(high-low)))/100)
}

func (p *phase) stats(duration Figure) Stats {
	return Stats{
		Samples:           p.samples,
		Duration:          duration,
		MaxUsed:           inBytes(p.used.highest()),
		MinFree:           inBytes(p.free.lowest()),
		AvgUtilization:    p.utilization.mean(),
		MaxUtilization:    p.utilization.highest(),
		MedianUtilization: p.percentile(0.5),
		P5Utilization:     p.percentile(0.05),
		P95Utilization:    p.percentile(0.95),
	}
}
