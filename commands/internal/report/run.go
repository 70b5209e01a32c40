package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// Run is the figures of one attempt of one job.
type Run struct {
	Headline Headline             `json:"headline"`
	Files    []string             `json:"files"`
	Job      smi.Optional[string] `json:"job"`
	Program  smi.Optional[string] `json:"program"`
	Hosts    []string             `json:"hosts"`
	GPUCount int                  `json:"gpu_count"`
	// Started is the date and time as the log shows them, if it does.
	Started string `json:"started,omitempty"`
	// LogOffset is where the run begins in a log that shows more.
	LogOffset Figure `json:"log_offset_s,omitzero"`

	Outcome    Outcome           `json:"outcome"`
	ExitStatus smi.Optional[int] `json:"exit_status"`
	ExitSignal string            `json:"exit_signal,omitempty"` // that the status stands for
	Duration   Figure            `json:"duration_s"`
	StartUp    Figure            `json:"startup_s"`
	Time       *TimeSplit        `json:"time_s"` // nil if the logs have no times, or no utilisation
	Fate

	AvgUtilization Figure              `json:"avg_utilization_pct"` // over the work; a card without any counts as 0
	Imbalance      Figure              `json:"imbalance_pct"`
	MaxSpeedup     Figure              `json:"max_speedup"`
	Peak           smi.Optional[int64] `json:"peak_memory_used_bytes"` // on the fullest card
	Capacity       smi.Optional[int64] `json:"memory_capacity_bytes"`  // of that card
	HostPeak       smi.Optional[int64] `json:"peak_host_memory_bytes"` // on the host that had most
	HostLimit      smi.Optional[int64] `json:"host_memory_limit_bytes"`
	Energy         Figure              `json:"energy_j"`

	Verdicts []verdict.Share `json:"verdicts"` // over the work
	Basis    verdict.Basis   `json:"verdict_basis,omitempty"`
	hostcause.Finding

	Model  *phases.Run `json:"-"`
	Cards  []*Card     `json:"-"` // the job's own
	Others []*Card     `json:"-"` // in the run's logs, but in no job
	Folded []Folded    `json:"-"`

	position   int
	hasPeers   bool
	longestLog float64
	limits     *verdict.Thresholds
	findings   []Finding
}

// Card is the figures of a card in one run.
type Card struct {
	*phases.Member
	GPU     *GPU
	All     track.Cell // its time in the run
	InUse   track.Cell // the part of that in which the job had it
	Figures *Work      // nil if it did no work

	run   *Run
	tally verdict.Tally // over its work; empty where the log has no more than utilisation
	basis verdict.Basis
	host  hostcause.Finding
}

// Peak is the most memory that was in use on the card.
func (c *Card) Peak() smi.Optional[int64] { return track.InBytes(c.InUse.High(smi.MemoryUsed)) }

// Slices returns the verdicts over the card's work, where its log has the readings for any.
func (c *Card) Slices() []verdict.Slice {
	w := c.Work
	if w == nil || !w.HasCounters() && !w.Mean(smi.MemoryUtilization).Known && !w.Mean(smi.PowerLimit).Known {
		return nil
	}
	var all []verdict.Slice
	for _, spell := range c.Spells {
		all = append(all, verdict.Divide(c.Track, spell.Window, c.run.limits)...)
	}
	return all
}

// betweenSpells is the seconds of the card's work that went to restarts.
func (c *Card) betweenSpells() (seconds float64) {
	for i, spell := range c.Spells[1:] {
		seconds += spell.From - c.Spells[i].To
	}
	return seconds
}

func (c *Card) utilization() float64 { return c.Work.Mean(track.Busy).Value }

// NameCards names some cards in a sentence.
func NameCards(cards ...*Card) string {
	labels := make([]card.Label, len(cards))
	for i, c := range cards {
		labels[i] = c.Label
	}
	return card.Name(labels...)
}

func newRun(position int, model *phases.Run, gpus map[*phases.Card]*GPU, limits *verdict.Thresholds) *Run {
	r := &Run{Model: model, GPUCount: len(model.Members), position: position, hasPeers: model.HasPeers(), limits: limits}
	for _, m := range model.Members {
		c := r.newCard(m, gpus[m.Card])
		c.GPU.parts = append(c.GPU.parts, c)
		r.Cards = append(r.Cards, c)
	}
	for _, other := range model.Others {
		r.Others = append(r.Others, r.newCard(&phases.Member{Card: other, Held: other.Whole.Window}, gpus[other]))
	}
	r.describe()
	r.decideOutcome()
	r.tellFate()
	r.measureWork()
	r.measureMemory()
	r.measureHostMemory()
	r.Energy = r.energy(model.Window)
	r.Time = r.splitTime()
	r.findings = r.find()
	r.Folded = fold(r.findings)
	r.Headline = r.headline()
	return r
}

func (r *Run) newCard(m *phases.Member, g *GPU) *Card {
	c := &Card{Member: m, GPU: g, All: m.Whole, InUse: m.Whole, run: r}
	// Cards that come late to one of several runs may have been another's until then.
	switch {
	case !r.Model.IsPart, m.HeldFor == 0:
	case r.Model.Window == r.Model.Held():
		c.All = m.Track.Sum(m.Held)
	default:
		c.All = m.Track.Sum(r.Model.Window)
	}
	if m.HeldFor > 0 {
		c.InUse = m.Track.Sum(m.Held)
	}
	if m.Work == nil {
		return c
	}
	c.Figures = &Work{
		Start:          r.seconds(m.Work.From - r.Model.From),
		Duration:       r.seconds(m.Work.Seconds() - c.betweenSpells()),
		AvgUtilization: c.utilization(),
	}
	c.tally = verdict.TallyOf(c.Slices())
	c.basis = verdict.BasisOf(m.Track, m.Work, r.limits)
	if m.Work.Mean(smi.HostMainCPU).Known {
		c.host = hostcause.Judge(m.Track, m.LongestSpell().Window, "")
	}
	return c
}

// seconds is unknown for a run whose logs have no times.
func (r *Run) seconds(length float64) Figure { return smi.SomeIf(r.Model.Timed, rounded(length)) }

// describe takes from the logs what they say of the run.
func (r *Run) describe() {
	r.Hosts = []string{}
	for _, l := range r.Model.Logs {
		r.Files = append(r.Files, l.File)
		for _, c := range l.Cards {
			if c.Host != "" {
				r.Hosts = append(r.Hosts, c.Host)
			}
		}
		r.longestLog = max(r.longestLog, l.Span.Seconds())
		r.Job = cmp.Or(r.Job, nonEmpty(l.Job))
		r.Program = cmp.Or(r.Program, nonEmpty(l.Program))
	}
	slices.Sort(r.Files)
	slices.Sort(r.Hosts)
	r.Files = slices.Compact(r.Files)
	r.Hosts = slices.Compact(r.Hosts)
	r.Started = r.clockAt(r.Model.From)
	r.Duration = r.seconds(r.Model.Seconds())
	if r.Model.IsPart {
		r.LogOffset = r.seconds(r.Model.From)
	}
}

func nonEmpty(text string) smi.Optional[string] {
	return smi.Optional[string]{Value: text, Known: text != ""}
}

// clockAt returns the date and time of a point of the run, or "" if the log has no whole dates.
func (r *Run) clockAt(at float64) string {
	if !r.Model.HasDate() {
		return ""
	}
	return r.Model.TimeAt(at).Format(time.DateTime)
}

func (r *Run) measureWork() {
	var working, all spread
	var mostWaiting *Card // among the cards whose host was seen
	for _, c := range r.Cards {
		if c.Work == nil {
			all.add(smi.SomeIf(c.All.Mean(track.Busy).Known, 0.0))
			continue
		}
		working.add(smi.Some(c.utilization()))
		all.add(smi.Some(c.utilization()))
		if c.host.Evidence != nil && (mostWaiting == nil || c.utilization() < mostWaiting.utilization()) {
			mostWaiting = c
		}
	}
	if len(working) > 0 {
		r.AvgUtilization = smi.Some(rounded(all.mean().Value))
		r.Imbalance = smi.Some(rounded(all.width().Value))
		r.StartUp = r.seconds(r.Model.Phase(phases.StartUp).Seconds())
	}
	r.MaxSpeedup = verdict.MaxSpeedup(working.mean())
	if mostWaiting != nil {
		r.Finding = mostWaiting.host
	}
	r.Verdicts, r.Basis = workShares(r.Cards)
}

func (r *Run) measureMemory() {
	for _, c := range r.Cards {
		if peak := c.Peak(); peak.Known && (!r.Peak.Known || peak.Value > r.Peak.Value) {
			r.Peak = peak
			r.Capacity = track.InBytes(smi.SomeIf(c.Capacity() > 0, c.Capacity()))
		}
	}
}

// energy is unknown unless every card has one, since a sum over some would pass for the whole.
// A MIG instance needs none, as its card's covers it.
func (r *Run) energy(w track.Window) Figure {
	var joules spread
	for _, c := range r.Cards {
		if !c.FirstSample.Energy.Known && c.Instance == "" {
			return Figure{}
		}
		joules.add(smi.SomeIf(c.FirstSample.Energy.Known, rounded(c.Track.Sum(w.Within(c.All.Window)).Joules)))
	}
	return joules.total()
}

// workShares says what limited some cards during their work. It rests on counters if all of them had those.
func workShares(cards []*Card) ([]verdict.Share, verdict.Basis) {
	all := verdict.Tally{}
	var basis verdict.Basis
	for _, c := range cards {
		for v, seconds := range c.tally {
			all[v] += seconds
		}
		if len(c.tally) > 0 && basis != verdict.Coarse {
			basis = c.basis
		}
	}
	return all.Shares(), basis
}

// counterShares is empty for cards without counters.
func counterShares(cards []*Card) []verdict.Share {
	if shares, basis := workShares(cards); basis == verdict.Counters {
		return shares
	}
	return []verdict.Share{}
}
