package summary

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

func newRun(position int, recordings []*recording, cards []*GPU) *Run {
	r := &Run{logs: recordings}
	r.describe()
	someWork := slices.ContainsFunc(cards, func(g *GPU) bool { return g.Counted && g.facts.work != nil })
	ranksOwn := onlyCardsOfRanks(recordings)
	for _, g := range cards {
		if g.facts.timed {
			g.Offset = g.facts.start.Sub(r.Start).Seconds()
		}
		if !r.Duration.Known {
			r.length = max(r.length, g.facts.length)
		}
		if ranksOwn[g] || g.isInUse(someWork) {
			g.Run = smi.Some(position)
			r.Cards = append(r.Cards, g)
		} else {
			r.Others = append(r.Others, g)
		}
	}
	r.GPUCount = len(r.Cards)
	r.peers = groupPeers(r.Cards, r.interval)
	r.decideOutcome()
	for _, g := range cards {
		g.publishWork()
		g.publishStay()
	}
	r.measureWork()
	r.measureMemory()
	r.Energy = totalEnergy(r.Cards)
	r.Time = r.splitTime()
	return r
}

// describe takes from the logs what they say of the run.
func (r *Run) describe() {
	first := r.logs[0]
	end := first.end
	var files, hosts []string
	for _, l := range r.logs {
		files = append(files, l.file)
		for _, g := range l.gpus {
			if g.Host != "" {
				hosts = append(hosts, g.Host)
			}
		}
		r.Job = cmp.Or(r.Job, nonEmpty(l.Job))
		r.Program = cmp.Or(r.Program, nonEmpty(l.Program))
		r.interval = max(r.interval, l.interval)
		if l.end.After(end) {
			end = l.end
		}
	}
	r.Files = distinct(files)
	r.Hosts = distinct(hosts)
	if first.timed {
		r.Start = first.start.In(time.FixedZone("", int(first.UTCOffset.Seconds())))
		r.Started = r.clockAt(0)
		r.length = seconds(end.Sub(first.start))
		r.Duration = smi.Some(r.length)
		r.LogOffset = first.offset
	}
}

func nonEmpty(text string) smi.Optional[string] {
	return smi.Optional[string]{Value: text, Known: text != ""}
}

// since returns the seconds from the start of the run to a time.
func (r *Run) since(t time.Time) float64 { return t.Sub(r.Start).Seconds() }

// clockAt returns the date and time at some seconds into the run, or "" if the log has no whole dates.
func (r *Run) clockAt(at float64) string {
	if r.Start.Year() <= madeUpYear {
		return ""
	}
	return r.Start.Add(duration(at)).Format(time.DateTime)
}

// leadIn is the time from the start of the job to the card's first sample, where the log tells it.
// It is negative for a later job in a log of the machine.
func (g *GPU) leadIn() float64 {
	if _, known := g.log.Event(smilog.EventStarted); !known && g.whole == nil {
		return 0
	}
	return seconds(g.facts.start.Sub(g.log.start))
}

func (g *GPU) publishWork() {
	g.Verdicts = counterShares(g)
	if w := g.facts.work; w != nil {
		g.Work = &Work{
			Start:          figureIf(g.facts.timed, rounded(g.leadIn()+w.start)),
			Duration:       figureIf(g.facts.timed, rounded(w.end-w.start)),
			AvgUtilization: w.utilization(),
		}
	}
}

func (r *Run) measureWork() {
	var working, all, starts stat
	var mostWaiting *work // among the cards whose host was seen
	for _, g := range r.Cards {
		w := g.facts.work
		if w == nil {
			all.addKnown(figureIf(g.facts.observed > 0, 0))
			continue
		}
		working.add(w.utilization())
		all.add(w.utilization())
		starts.addKnown(g.Work.Start)
		if w.host != nil && (mostWaiting == nil || w.utilization() < mostWaiting.utilization()) {
			mostWaiting = w
		}
	}
	if working.n > 0 {
		r.AvgUtilization = all.mean()
		r.Imbalance = all.spread()
	}
	r.MaxSpeedup = verdict.MaxSpeedup(working.mean())
	r.StartUp = starts.highest()
	if mostWaiting != nil {
		r.Finding = *mostWaiting.host
		r.CauseIsFinding = mostWaiting.isLow()
	}
	tally, basis := workVerdicts(r.Cards)
	r.Verdicts = tally.Shares()
	if len(r.Verdicts) > 0 {
		r.Basis = basis
	}
}

func (r *Run) measureMemory() {
	for _, g := range r.Cards {
		if peak := g.Overall.MaxUsed; peak.Known && (!r.Peak.Known || peak.Value > r.Peak.Value) {
			r.Peak = peak
			r.Capacity = smi.Optional[int64]{Value: g.Capacity(), Known: g.Capacity() > 0}
		}
	}
}

// slack is how far apart the logs of a run may begin or end without anything being missed.
func (r *Run) slack() float64 {
	const slowQuery = 2 // seconds
	return 1.5*r.interval + slowQuery
}

// isTooShort reports a run whose samples are too few, or too far apart, to say anything of it.
func (r *Run) isTooShort() bool {
	enough := func(g *GPU) bool { return g.hasEvidence() }
	return !slices.ContainsFunc(r.Cards, enough) && !slices.ContainsFunc(r.Others, enough)
}

func (g *GPU) hasEvidence() bool {
	return g.facts.health.readable >= leastSamples && g.facts.interval <= sparseInterval
}
