// Package report says what some runs show: their figures, findings and comparison, and whether they
// pass a gate. All of it is a function of the runs that package phases has found.
package report

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Figure is a number that a log may not support.
type Figure = track.Figure

// Report is what a set of logs shows.
type Report struct {
	Runs     []*Run    `json:"runs"`
	Findings []Finding `json:"findings"` // worst first
	GPUs     []*GPU    `json:"gpus"`
	Combined Combined  `json:"combined"`

	Folded []Folded `json:"-"` // the findings again, with like ones in one line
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

	Run  smi.Optional[int] `json:"run"` // unknown for a card that no job used
	Work *Work             `json:"work"`
	Jobs []Job             `json:"jobs,omitempty"` // if there are any, Run and Work are of the longest

	*track.FirstSample
	Total          smi.Optional[int64] `json:"memory_total_bytes"`
	JobPeak        smi.Optional[int64] `json:"max_job_memory_bytes"`
	MaxTemperature Figure              `json:"max_temperature_c"`
	Verdicts       []verdict.Share     `json:"verdicts"` // over the work, where there are counters

	// Counted is false for a card that the recorded job did not use.
	Counted    bool     `json:"counted"`
	AlsoIn     []string `json:"also_recorded_in,omitempty"`
	OtherRanks []int    `json:"other_ranks,omitempty"` // that held memory on the card too

	Card      *phases.Card `json:"-"`
	ShortFile string       `json:"-"` // names its file among the others of the report

	parts []*Card
}

// Work is a card's part of its run's work.
type Work struct {
	Start          Figure  `json:"start_s"` // from the start of the run
	Duration       Figure  `json:"duration_s"`
	AvgUtilization float64 `json:"avg_utilization_pct"` // weighted by time
}

// Job is a card's part in one of the runs of a log that shows several.
type Job struct {
	Run      int                 `json:"run"`
	Work     *Work               `json:"work"`
	MaxUsed  smi.Optional[int64] `json:"max_memory_used_bytes"`
	AvgPower Figure              `json:"avg_power_w"`
}

// Build makes one report of all that was found.
func Build(found phases.Found, limits *verdict.Thresholds) Report {
	r := Report{Runs: []*Run{}, Findings: []Finding{}, GPUs: []*GPU{}}
	gpus := map[*phases.Card]*GPU{}
	for i, file := range card.ShortFiles(phases.Plain(found.Cards)) {
		g := newGPU(found.Cards[i], file)
		gpus[g.Card] = g
		r.GPUs = append(r.GPUs, g)
	}
	for position, model := range found.Runs {
		run := newRun(position, model, gpus, limits)
		r.Runs = append(r.Runs, run)
		r.Findings = append(r.Findings, run.findings...)
		r.Folded = append(r.Folded, run.Folded...)
	}
	for _, g := range r.GPUs {
		g.takeParts()
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return worseFirst(a.Severity, b.Severity) })
	slices.SortStableFunc(r.Folded, func(a, b Folded) int { return worseFirst(a.Severity, b.Severity) })
	r.Combined = combine(slices.DeleteFunc(slices.Clone(r.GPUs), func(g *GPU) bool { return !g.Counted }))
	return r
}

func newGPU(c *phases.Card, shortFile string) *GPU {
	g := &GPU{
		File:           c.File,
		Index:          c.Index,
		Rank:           c.Rank(),
		Host:           c.Host,
		UUID:           c.UUID,
		Name:           c.Name,
		Instance:       c.Instance,
		Samples:        c.Track.Samples(),
		Duration:       c.FirstSample.Overall.Duration,
		FirstSample:    &c.FirstSample,
		Total:          track.InBytes(c.Whole.High(smi.MemoryTotal)),
		JobPeak:        track.InBytes(c.Whole.High(smi.JobMemory)),
		MaxTemperature: c.Whole.High(smi.Temperature),
		Counted:        c.Counted,
		AlsoIn:         c.AlsoIn,
		Card:           c,
		ShortFile:      shortFile,
	}
	if len(c.Ranks) > 1 {
		g.OtherRanks = c.Ranks[1:]
	}
	return g
}

// takeParts sums up the card's parts in its runs.
func (g *GPU) takeParts() {
	g.Verdicts = counterShares(g.parts)
	longest := -1.0
	for _, c := range g.parts {
		if c.run.Model.IsPart {
			g.Jobs = append(g.Jobs, Job{c.run.position, c.Figures, c.Peak(), c.All.Mean(smi.Power)})
		}
		if c.Held.Seconds() > longest {
			longest = c.Held.Seconds()
			g.Run = smi.Some(c.run.position)
			g.Work = c.Figures
		}
	}
}

// spread gathers the known ones of some figures.
type spread []float64

func (s *spread) add(f Figure) {
	if f.Known {
		*s = append(*s, f.Value)
	}
}

func (s spread) of(pick func([]float64) float64) Figure {
	if len(s) == 0 {
		return Figure{}
	}
	return smi.Some(pick(s))
}

func (s spread) lowest() Figure  { return s.of(slices.Min[[]float64]) }
func (s spread) highest() Figure { return s.of(slices.Max[[]float64]) }
func (s spread) total() Figure   { return s.of(sum) }

func (s spread) mean() Figure {
	return s.of(func(all []float64) float64 { return sum(all) / float64(len(all)) })
}

func (s spread) width() Figure {
	return s.of(func(all []float64) float64 { return slices.Max(all) - slices.Min(all) })
}

func sum(all []float64) (total float64) {
	for _, v := range all {
		total += v
	}
	return total
}

// rounded takes the dust of many additions off a number.
func rounded(v float64) float64 { return math.Round(1e6*v) / 1e6 }

const mebibyte = 1 << 20
