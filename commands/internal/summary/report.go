// Package summary turns logs into the report of `gpu analyze` and `gpu record`: phases, statistics
// and findings, in one pass and in memory that does not grow with a log's length.
package summary

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Figure is a number that a log may not support.
type Figure = smi.Optional[float64]

// Report is the figures of a set of logs.
type Report struct {
	GPUs     []*GPU    `json:"gpus"`
	Combined Combined  `json:"combined"`
	Findings []Finding `json:"findings"`
}

// Stats describes a stretch of one card's samples. Means are plain means of the samples.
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

// GPU is one card of one log.
type GPU struct {
	File     string            `json:"file"`
	Index    smi.Optional[int] `json:"index"`
	Rank     smi.Optional[int] `json:"rank"`
	Host     string            `json:"host,omitempty"`
	UUID     string            `json:"uuid,omitempty"`
	Name     string            `json:"name,omitempty"`
	Instance string            `json:"mig_instance,omitempty"`
	Samples  int               `json:"samples"`
	Duration Figure            `json:"duration_s"`

	Init       Stats  `json:"init"`
	Overall    Stats  `json:"overall"`
	Production *Stats `json:"production"`

	Total        smi.Optional[int64] `json:"memory_total_bytes"`
	JobPeak      smi.Optional[int64] `json:"max_job_memory_bytes"`
	IdleTail     Figure              `json:"idle_tail_s"`
	Energy       Figure              `json:"energy_j"`
	AvgPower     Figure              `json:"avg_power_w"`
	Throttled    Figure              `json:"throttled_s"`
	ThrottledPct Figure              `json:"throttled_pct"`
	Verdicts     []verdict.Share     `json:"verdicts"`

	// Counted is false for a card that the recorded job did not use.
	Counted bool     `json:"counted"`
	AlsoIn  []string `json:"also_recorded_in,omitempty"`

	Timeline  []Point `json:"-"`
	Label     string  `json:"-"` // names the card among the others of its report
	ShortFile string  `json:"-"` // likewise its file

	busID      string
	start, end time.Time
	run        int  // logs that overlap in time share one
	recorded   bool // by gpu record
	followsJob bool
	signs      signs
}

// Identity returns what the card can be named by.
func (g *GPU) Identity() smi.Identity {
	return smi.Identity{Index: g.Index, UUID: g.UUID, BusID: g.busID}
}

// ProductionAt is where production begins on the timeline.
func (g *GPU) ProductionAt() float64 {
	if g.Duration.Known {
		return g.Init.Duration.Value
	}
	return float64(g.Init.Samples)
}

// Length is where the timeline ends.
func (g *GPU) Length() float64 {
	if g.Duration.Known {
		return g.Duration.Value
	}
	return float64(g.Samples - 1)
}

// Combined is the figures over the counted cards that reached production. GPUCount, MaxInit,
// Peak and Energy take in all the counted cards.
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

// SignificantImbalance is where the gap between the busiest and the least busy card starts to matter.
const SignificantImbalance = 5 // points
