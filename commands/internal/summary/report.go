// Package summary turns logs into the report of `gpu analyze` and `gpu record`.
//
// [Digest] reduces each card of a log to a [GPU], in one pass and in memory that does not grow with
// the log's length. [Build] groups the cards into runs, and judges each run.
package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Figure is a number that a log may not support.
type Figure = smi.Optional[float64]

// Report is what a set of logs shows.
type Report struct {
	Runs     []*Run    `json:"runs"`
	Findings []Finding `json:"findings"` // worst first
	GPUs     []*GPU    `json:"gpus"`
	Combined Combined  `json:"combined"`

	Folded []Folded `json:"-"` // the findings again, with like ones in one line
}

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Hung      Outcome = "hung"
	Unknown   Outcome = "unknown"
)

// Run is one attempt of one job.
type Run struct {
	Headline string               `json:"headline"`
	Files    []string             `json:"files"`
	Job      smi.Optional[string] `json:"job"`
	Program  smi.Optional[string] `json:"program"`
	Hosts    []string             `json:"hosts"`
	GPUCount int                  `json:"gpu_count"`
	// Started is the date and time as the log shows them, if it does.
	Started string `json:"started,omitempty"`
	// LogOffset is where the run begins in a log that shows one job after another.
	LogOffset Figure `json:"log_offset_s,omitzero"`

	Outcome    Outcome           `json:"outcome"`
	ExitStatus smi.Optional[int] `json:"exit_status"`
	ExitSignal string            `json:"exit_signal,omitempty"` // that the status stands for
	Duration   Figure            `json:"duration_s"`
	StartUp    Figure            `json:"startup_s"` // until the last card began to work
	Time       *TimeSplit        `json:"time_s"`    // nil if the logs have no times

	AvgUtilization Figure              `json:"avg_utilization_pct"` // over the work; a card without any counts as 0
	Imbalance      Figure              `json:"imbalance_pct"`
	MaxSpeedup     Figure              `json:"max_speedup"`
	Peak           smi.Optional[int64] `json:"peak_memory_used_bytes"` // on the fullest card
	Capacity       smi.Optional[int64] `json:"memory_capacity_bytes"`  // of that card
	Energy         Figure              `json:"energy_j"`

	Verdicts []verdict.Share `json:"verdicts"` // over the work
	Basis    verdict.Basis   `json:"verdict_basis,omitempty"`
	hostcause.Finding
	// CauseIsFinding means that a finding gives the host's evidence already.
	CauseIsFinding bool `json:"-"`

	// Start is zero if the logs have no times, and in 1970 if they have no dates. It is in the
	// zone that the log shows.
	Start time.Time `json:"-"`
	Cards []*GPU    `json:"-"` // the job's own
	// Others are in the run's logs, but the job did not use them.
	Others []*GPU `json:"-"`

	logs     []*recording
	peers    [][]*GPU // the working cards, in groups that each look like one job
	hang     *hangReport
	interval float64 // between samples, in the log that has the longest
	length   float64 // seconds, or samples if the logs have no times
}

// Hang returns when the run hung and until when, in seconds from its start.
func (r *Run) Hang() (since, until float64, hung bool) {
	if r.hang == nil {
		return 0, 0, false
	}
	return r.hang.since, r.hang.until, true
}

// HungCards returns the cards that stood still in the run's hang.
func (r *Run) HungCards() []*GPU {
	return slices.DeleteFunc(slices.Clone(r.Cards), func(g *GPU) bool { return r.hang == nil || !r.hang.cards[g] })
}

// TimeSplit says where a mean card's seconds went. They sum to the run's duration.
type TimeSplit struct {
	StartUp    float64 `json:"startup"`
	Working    float64 `json:"working"` // with a kernel resident
	Waiting    float64 `json:"waiting"` // without one, during the work or on a card that never worked
	Hung       float64 `json:"hung"`
	Tail       float64 `json:"tail"` // idle after the work, or between two jobs
	Unobserved float64 `json:"unobserved"`
}

// Work is the part of a card's log from its first sustained activity to its last.
type Work struct {
	Start          Figure  `json:"start_s"` // from the start of the card's log
	Duration       Figure  `json:"duration_s"`
	AvgUtilization float64 `json:"avg_utilization_pct"` // weighted by time
}

// Job is a card's part in one of the runs of a log that shows one job after another.
type Job struct {
	Run      int                 `json:"run"`
	Work     *Work               `json:"work"` // its start is from that of the run
	MaxUsed  smi.Optional[int64] `json:"max_memory_used_bytes"`
	AvgPower Figure              `json:"avg_power_w"`
}

// GPU is one card of one log, or of one part of a log that was appended to.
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

	Run  smi.Optional[int] `json:"run"` // unknown for a card that the job did not use
	Work *Work             `json:"work"`
	Jobs []Job             `json:"jobs,omitempty"` // if there are any, Run and Work are of the longest

	// These three follow the first-sample rule.
	Init       Stats  `json:"init"`
	Overall    Stats  `json:"overall"`
	Production *Stats `json:"production"`

	Total          smi.Optional[int64] `json:"memory_total_bytes"`
	JobPeak        smi.Optional[int64] `json:"max_job_memory_bytes"`
	IdleTail       Figure              `json:"idle_tail_s"`
	Energy         Figure              `json:"energy_j"`
	AvgPower       Figure              `json:"avg_power_w"`
	MaxTemperature Figure              `json:"max_temperature_c"`
	Throttled      Figure              `json:"throttled_s"`
	ThrottledPct   Figure              `json:"throttled_pct"`
	Verdicts       []verdict.Share     `json:"verdicts"` // over the work, where there are counters

	// Counted is false for a card that the recorded job did not use.
	Counted bool     `json:"counted"`
	AlsoIn  []string `json:"also_recorded_in,omitempty"`
	// OtherRanks held memory on the card too.
	OtherRanks []int `json:"other_ranks,omitempty"`

	Timeline  []Point `json:"-"`
	Offset    float64 `json:"-"` // seconds from the start of the run to the card's first sample
	Label     string  `json:"-"` // names the card among the others of its run
	ShortFile string  `json:"-"` // names its file among the others of the report

	busID string
	log   *recording
	facts facts
	stays []stay // none if the card had one job at most
	whole *GPU   // the card, if this is only one job's stay on it
}

// Whole returns the card with the figures of its whole log. A run's card may have only one job's.
func (g *GPU) Whole() *GPU { return cmp.Or(g.whole, g) }

// Identity returns what the card can be named by.
func (g *GPU) Identity() smi.Identity {
	return smi.Identity{Index: g.Index, UUID: g.UUID, BusID: g.busID, Name: g.Name, Host: g.Host, Instance: g.Instance}
}

// Length is where the timeline ends: in seconds, or in samples if the log has no times.
func (g *GPU) Length() float64 { return g.facts.length }

// WorkAt is where the work begins on the timeline, or 0 if there is none.
func (g *GPU) WorkAt() float64 {
	if g.facts.work == nil {
		return 0
	}
	return g.facts.work.start
}

// Capacity is the memory that a job could have had, or 0 if the log does not tell. Used plus free
// comes first, since the total takes in what the driver reserves.
func (g *GPU) Capacity() int64 {
	if o := g.Whole().Overall; o.MaxUsed.Known && o.MinFree.Known {
		return o.MaxUsed.Value + o.MinFree.Value
	}
	return g.Total.Value
}

func (g *GPU) usedByJob() bool { return g.JobPeak.Value > 0 }

// begin is when the card's part in the run begins, from the start of the run.
func (g *GPU) begin() float64 { return g.Offset + g.facts.from }

// end is when the card's log ends, from the start of the run.
func (g *GPU) end() float64 { return g.Offset + g.facts.length }

// figureIf returns an unknown figure with a zero value unless the condition holds.
func figureIf(known bool, v float64) Figure {
	if !known {
		return Figure{}
	}
	return smi.Some(v)
}
