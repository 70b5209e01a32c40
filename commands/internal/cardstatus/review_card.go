package cardstatus

import (
	"maps"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// A log is idle as a whole from this percentage. Short of it, the work is what needs explaining.
const mostlyIdle = 80

// reviewedCard gathers what one card of a saved log showed.
type reviewedCard struct {
	columns  []Column
	watch    verdict.Stopwatch
	splitter *verdict.Splitter
	queue    []timedSample // the samples that no span has covered yet

	totals     verdict.Totals
	byVerdict  map[verdictKey]*verdictTotals
	flags      []verdict.Flag
	usedByJob  bool
	work       workTracker
	stallsFrom float64 // until this time, a stall may be one of the start-up
}

type timedSample struct {
	smi.Sample
	seconds float64
}

type verdictKey struct {
	basis   verdict.Basis
	verdict verdict.Verdict
}

// verdictTotals is what a card showed under one verdict, on one basis.
type verdictTotals struct {
	readings verdict.Sum
	columns  []mean
}

func newReviewedCard(o Options) *reviewedCard {
	c := &reviewedCard{columns: o.columns(), byVerdict: map[verdictKey]*verdictTotals{}}
	c.splitter = verdict.NewSplitter(o.Thresholds, c.addSpan)
	return c
}

func (c *reviewedCard) add(s *smi.Sample) {
	c.usedByJob = c.usedByJob || s.Reading(smi.JobMemory).Value > 0
	seconds := c.watch.Seconds(s)
	c.queue = append(c.queue, timedSample{*s, seconds})
	if !c.splitter.Add(s, seconds) {
		c.queue = c.queue[:len(c.queue)-1]
	}
}

func (c *reviewedCard) addSpan(span *verdict.Span) {
	rows := c.queue[:span.Samples]
	if span.Verdict != verdict.Idle && c.work.wasStartUp(&rows[0]) {
		c.forgetStartUp(span.Start)
	}
	c.totals.Add(span)
	c.addFlags(span)
	totals := c.totalsOf(verdictKey{span.Basis, span.Verdict})
	totals.readings.Add(&span.Mean, span.Samples)
	for i := range rows {
		row := &rows[i]
		judged := row.seconds >= span.Start && row.seconds <= span.End
		if judged {
			c.addColumns(totals, &row.Sample, span.Basis)
		}
		if judged && span.Verdict != verdict.Idle {
			c.work.addWork(row, span.Basis)
		} else {
			c.work.addPause(row, span.Basis)
		}
	}
	c.queue = slices.Delete(c.queue, 0, span.Samples)
}

// forgetStartUp counts all the time so far as idle.
func (c *reviewedCard) forgetStartUp(now float64) {
	c.work.restart()
	c.totals.CountAsIdle()
	maps.DeleteFunc(c.byVerdict, func(key verdictKey, _ *verdictTotals) bool { return key.verdict != verdict.Idle })
	c.flags = slices.DeleteFunc(c.flags, func(f verdict.Flag) bool { return f == verdict.Stalled })
	c.stallsFrom = now + verdict.TrailSeconds
}

func (c *reviewedCard) addFlags(span *verdict.Span) {
	for _, flag := range span.Flags() {
		ofStartUp := flag == verdict.Stalled && span.End < c.stallsFrom
		if !ofStartUp && !slices.Contains(c.flags, flag) {
			c.flags = append(c.flags, flag)
		}
	}
}

func (c *reviewedCard) totalsOf(key verdictKey) *verdictTotals {
	if c.byVerdict[key] == nil {
		c.byVerdict[key] = &verdictTotals{columns: make([]mean, len(c.columns))}
	}
	return c.byVerdict[key]
}

func (c *reviewedCard) addColumns(totals *verdictTotals, s *smi.Sample, basis verdict.Basis) {
	for i, column := range c.columns {
		v, known := s.Get(column.Field)
		if known && (basis == verdict.Counters || !column.Field.IsCounter()) {
			totals.columns[i].add(v)
		}
	}
}

// status has the readings of the time under the card's own verdict, and the waiting of all its work.
func (c *reviewedCard) status(id smi.Identity) Status {
	tally, basis := c.totals.Tally()
	shares := tally.Shares()
	main := mainVerdict(shares)
	totals := c.byVerdict[verdictKey{basis, main}]
	if totals == nil { // all its idle time had counters, which the coarse answer has taken over
		totals = c.totalsOf(verdictKey{verdict.Counters, main})
	}

	stalled := main != verdict.Idle && slices.Contains(c.flags, verdict.Stalled)
	usual := verdict.Span{Verdict: main, Mean: totals.readings.Mean(), Stalled: stalled}
	d := verdict.Diagnosis{Verdict: main, Basis: basis, Mean: usual.Mean, Flags: usual.Flags()}
	s := newStatus(id, "", &d)
	s.Flags = append([]verdict.Flag{}, c.flags...)
	s.Shares = shares
	for i, column := range c.columns {
		s.Metrics = append(s.Metrics, Metric{column, totals.columns[i].rounded()})
	}
	if basis == verdict.Coarse && c.splitter.Stuck() {
		s.markStuck()
	}
	if main == verdict.Idle {
		s.explainTime(&d, &c.work.pause.host, HostAsLogged)
		return s
	}
	d.Mean = c.work.done.readings.Mean()
	s.explainTime(&d, &c.work.done.host, HostAsLogged)
	return s
}

func mainVerdict(shares []verdict.Share) verdict.Verdict {
	switch {
	case len(shares) == 0:
		return verdict.Unknown
	case shares[0].Verdict == verdict.Idle && shares[0].Percent < mostlyIdle:
		return shares[1].Verdict
	}
	return shares[0].Verdict
}
