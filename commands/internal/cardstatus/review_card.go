package cardstatus

import (
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/summary"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

// reviewedCard gathers what one card of a saved log showed.
type reviewedCard struct {
	columns    []Column
	thresholds verdict.Thresholds
	watch      verdict.Stopwatch
	splitter   *verdict.Splitter
	queue      []timedSample // the samples that no span has covered yet

	samples   int
	locator   summary.WorkLocator
	timeline  timeline
	byVerdict map[verdictKey]*verdictTotals
	flags     []verdict.Flag
	lastStall float64 // seconds
	usedByJob bool
}

type timedSample struct {
	smi.Sample
	number  int // among the card's samples, from 0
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
	c := &reviewedCard{columns: o.columns(), thresholds: o.Thresholds, byVerdict: map[verdictKey]*verdictTotals{}}
	c.splitter = verdict.NewSplitter(o.Thresholds, c.addSpan)
	return c
}

func (c *reviewedCard) add(s *smi.Sample) {
	c.usedByJob = c.usedByJob || s.Reading(smi.JobMemory).Value > 0
	c.locator.Add(s)
	seconds := c.watch.Seconds(s)
	c.queue = append(c.queue, timedSample{*s, c.samples, seconds})
	c.samples++
	if !c.splitter.Add(s, seconds) {
		c.queue = c.queue[:len(c.queue)-1]
	}
}

func (c *reviewedCard) addSpan(span *verdict.Span) {
	rows := c.queue[:span.Samples]
	c.timeline.add(span, rows)
	c.addFlags(span)
	totals := c.totalsOf(verdictKey{span.Basis, span.Verdict})
	totals.readings.Add(&span.Mean, span.Samples)
	for i := range rows {
		if span.Judged(rows[i].seconds) {
			c.addColumns(totals, &rows[i].Sample, span.Basis)
		}
	}
	c.queue = slices.Delete(c.queue, 0, span.Samples)
}

func (c *reviewedCard) addFlags(span *verdict.Span) {
	if span.Stalled {
		c.lastStall = span.End
	}
	for _, flag := range span.Flags() {
		if !slices.Contains(c.flags, flag) {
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
	run := c.timeline.divide(c.locator.Locate())
	_, basis := run.whole.Tally()
	main := run.mainVerdict(&c.thresholds)
	totals := c.byVerdict[verdictKey{basis, main}]
	if totals == nil { // all its idle time had counters, which the coarse answer has taken over
		totals = c.totalsOf(verdictKey{verdict.Counters, main})
	}
	// The flag looks back over the trail, so for that long it may be of the start-up's bursts.
	if run.busyStartUp && c.lastStall < run.work.start+verdict.TrailSeconds {
		c.flags = slices.DeleteFunc(c.flags, func(f verdict.Flag) bool { return f == verdict.Stalled })
	}
	d := c.diagnose(main, basis, totals.readings.Mean(), run.overall())

	s := newStatus(id, "", &d)
	s.Flags = append([]verdict.Flag{}, c.flags...)
	s.Shares = run.shares()
	for i, column := range c.columns {
		s.Metrics = append(s.Metrics, Metric{column, totals.columns[i].rounded()})
	}
	if basis == verdict.Coarse && c.splitter.Stuck() {
		s.markStuck()
	}
	s.explainTime(&run.work.host, HostAsLogged)
	return s
}

// diagnose takes the means of the time under the main verdict, and of all the work.
func (c *reviewedCard) diagnose(main verdict.Verdict, basis verdict.Basis, usual, overall verdict.Readings) verdict.Diagnosis {
	span := verdict.Span{Verdict: main, Mean: usual, Stalled: main != verdict.Idle && slices.Contains(c.flags, verdict.Stalled)}
	d := verdict.Diagnosis{Verdict: main, Basis: basis, Mean: usual, Flags: span.Flags()}
	if main == verdict.Idle {
		return d
	}
	d.Overall = &overall
	// Bursts that cannot be judged still show, with the pauses between them, that the card waits.
	if busy := d.BusyShare(); main == verdict.Unknown && busy.Known && busy.Value < c.thresholds.Fed {
		d.Verdict = verdict.Starved
		d.Mean = overall
	}
	return d
}
