package summary

import (
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Combined is the first-sample figures over the counted cards that reached production. GPUCount,
// MaxInit, Peak and Energy take in all the counted cards.
type Combined struct {
	GPUCount       int                 `json:"gpu_count"`
	MaxUsed        smi.Optional[int64] `json:"max_memory_used_bytes"`
	MinFree        smi.Optional[int64] `json:"min_memory_free_bytes"`
	UsedPct        Figure              `json:"memory_used_pct"`
	AvgUtilization Figure              `json:"avg_utilization_pct"`
	MaxUtilization Figure              `json:"max_utilization_pct"`
	Imbalance      Figure              `json:"imbalance_pct"`
	MaxInit        Figure              `json:"max_init_s"`
	Peak           smi.Optional[int64] `json:"peak_memory_used_bytes"` // start-up included
	Energy         Figure              `json:"energy_j"`
	Verdicts       []verdict.Share     `json:"verdicts"`

	Producing int `json:"-"`
}

func combine(gpus []*GPU) Combined {
	var used, free, means, highs, inits, peaks stat
	c := Combined{GPUCount: len(gpus)}
	for _, g := range gpus {
		inits.addKnown(g.Init.Duration)
		peaks.addKnown(inMebibytes(g.Overall.MaxUsed))
		if p := g.Production; p != nil {
			c.Producing++
			used.addKnown(inMebibytes(p.MaxUsed))
			free.addKnown(inMebibytes(p.MinFree))
			means.addKnown(p.AvgUtilization)
			highs.addKnown(p.MaxUtilization)
		}
	}
	c.MaxUsed = inBytes(used.highest())
	c.MinFree = inBytes(free.lowest())
	c.UsedPct = figureIf(used.n > 0 && free.n > 0 && used.high()+free.low() > 0, 100*used.high()/(used.high()+free.low()))
	c.AvgUtilization = means.mean()
	c.MaxUtilization = highs.highest()
	c.Imbalance = means.spread()
	c.MaxInit = inits.highest()
	c.Peak = inBytes(peaks.highest())
	c.Energy = totalEnergy(gpus)
	c.Verdicts = counterShares(gpus...)
	return c
}

// totalEnergy is unknown unless every card has one, since a sum over some would pass for the whole.
// A MIG instance needs none, as its card's covers it.
func totalEnergy(gpus []*GPU) Figure {
	var energy stat
	for _, g := range gpus {
		if !g.Energy.Known && g.Instance == "" {
			return Figure{}
		}
		energy.addKnown(g.Energy)
	}
	return figureIf(energy.n > 0, energy.sum)
}

// workVerdicts tallies what limited the cards during their work.
func workVerdicts(gpus []*GPU) (verdict.Tally, verdict.Basis) {
	var totals verdict.Totals
	for _, g := range gpus {
		if w := g.facts.work; w != nil && len(g.stays) == 0 {
			totals.Merge(&w.verdicts)
		}
		for i := range g.stays {
			if w := g.stays[i].facts.work; w != nil {
				totals.Merge(&w.verdicts)
			}
		}
	}
	return totals.Tally()
}

// counterShares is empty for cards without counters.
func counterShares(gpus ...*GPU) []verdict.Share {
	tally, basis := workVerdicts(gpus)
	if basis != verdict.Counters {
		return []verdict.Share{}
	}
	return tally.Shares()
}
