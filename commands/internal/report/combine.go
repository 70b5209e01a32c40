package report

import (
	"github.com/gpu-toolbox/gpu/commands/internal/track"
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
	var used, free, means, highs, inits, peaks, energy spread
	var parts []*Card
	c := Combined{GPUCount: len(gpus)}
	metered := true
	for _, g := range gpus {
		parts = append(parts, g.parts...)
		inits.add(g.Init.Duration)
		peaks.add(smi.InUnits(g.Overall.MaxUsed, mebibyte))
		energy.add(g.Energy)
		metered = metered && (g.Energy.Known || g.Instance != "")
		if p := g.Production; p != nil {
			c.Producing++
			used.add(smi.InUnits(p.MaxUsed, mebibyte))
			free.add(smi.InUnits(p.MinFree, mebibyte))
			means.add(p.AvgUtilization)
			highs.add(p.MaxUtilization)
		}
	}
	most, least := used.highest(), free.lowest()
	c.MaxUsed = track.InBytes(most)
	c.MinFree = track.InBytes(least)
	c.UsedPct = smi.SomeIf(most.Known && least.Known && most.Value+least.Value > 0, 100*most.Value/(most.Value+least.Value))
	c.AvgUtilization = means.mean()
	c.MaxUtilization = highs.highest()
	c.Imbalance = means.width()
	c.MaxInit = inits.highest()
	c.Peak = track.InBytes(peaks.highest())
	c.Energy = smi.SomeIf(metered && len(energy) > 0, energy.total().Value)
	c.Verdicts = counterShares(parts)
	return c
}

// SignificantImbalance is where the gap between the busiest and the least busy card starts to matter.
const SignificantImbalance = 5 // points
