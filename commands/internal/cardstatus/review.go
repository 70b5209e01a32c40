package cardstatus

import (
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// A log is idle as a whole from this percentage. Short of it, the work is what needs explaining.
	mostlyIdle = 80
	// A card that has no work for more seconds than this is between jobs or phases, not waiting.
	longestWait = 120
)

// Review gives each card of a saved log its share of time under each verdict. The statuses are in
// the order of the log's cards, and still need [Choose].
func Review(log *logs.Reader, o Options) []Status {
	var cards []*reviewedCard
	for log.Next() {
		for log.Card() >= len(cards) {
			cards = append(cards, newReviewedCard(o))
		}
		cards[log.Card()].add(log.Sample())
	}
	jobSeen := slices.ContainsFunc(cards, func(c *reviewedCard) bool { return c.usedByJob })
	statuses := make([]Status, len(cards))
	for i, c := range cards {
		c.splitter.Flush()
		statuses[i] = c.status(numbered(log.Identify(i)).Identity)
		statuses[i].File = log.Name
		statuses[i].NotUsedByJob = jobSeen && !c.usedByJob
	}
	markOutliers(statuses)
	return statuses
}

// Choose labels the reviewed cards so that they can be told apart, and returns the chosen ones.
func Choose(loaded logs.Loaded[[]Status], chosen func(smi.Identity) bool) []Status {
	statuses := []Status{}
	labels := labelsOf(loaded.Cards)
	for i, s := range slices.Concat(loaded.Results...) {
		if chosen(numbered(loaded.Cards[i]).Identity) {
			s.Label = labels[i]
			statuses = append(statuses, s)
		}
	}
	return statuses
}

// Identities returns what the cards of some logs can be named by.
func Identities(cards []logs.Card) []smi.Identity {
	identities := make([]smi.Identity, len(cards))
	for i, card := range cards {
		identities[i] = numbered(card).Identity
	}
	return identities
}

// numbered makes a lone card that nothing numbers GPU 0.
func numbered(card logs.Card) logs.Card {
	card.Index.Known = true
	return card
}

// labelsOf leaves out what the name of the file tells, since that is shown beside the label.
func labelsOf(cards []logs.Card) []string {
	cardsInFile := map[string]int{}
	for _, card := range cards {
		cardsInFile[card.File]++
	}
	shown := make([]logs.Card, len(cards))
	for i, card := range cards {
		shown[i] = numbered(card)
		if cardsInFile[card.File] == 1 {
			shown[i].Rank = smi.Optional[int]{}
		}
	}
	labels := logs.Labels(shown)
	for i, file := range logs.ShortFiles(shown) {
		labels[i] = strings.TrimSuffix(labels[i], " of "+file)
	}
	return labels
}

type reviewedCard struct {
	columns  []Column
	watch    verdict.Stopwatch
	splitter *verdict.Splitter
	queue    []timedSample // the samples that no span has covered yet

	totals    verdict.Totals
	byVerdict map[verdictKey]*verdictTotals
	flags     []verdict.Flag
	usedByJob bool

	// A pause becomes part of the work only when the work goes on after it.
	work, pause stretch
	lastWork    smi.Optional[float64]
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

// stretch is what a card and its host did over some time.
type stretch struct {
	readings verdict.Sum
	host     hostcause.Means
}

func (st *stretch) add(s *smi.Sample, basis verdict.Basis) {
	r := verdict.Read(s, basis)
	st.readings.Add(&r, 1)
	st.host.Add(s, 1)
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
	c.totals.Add(span)
	for _, flag := range span.Flags() {
		if !slices.Contains(c.flags, flag) {
			c.flags = append(c.flags, flag)
		}
	}
	totals := c.totalsOf(verdictKey{span.Basis, span.Verdict})
	totals.readings.Add(&span.Mean, span.Samples)
	for i := range span.Samples {
		row := &c.queue[i]
		judged := row.seconds >= span.Start && row.seconds <= span.End
		if judged {
			c.addColumns(totals, &row.Sample, span.Basis)
		}
		if judged && span.Verdict != verdict.Idle {
			c.addWork(row, span.Basis)
		} else {
			c.pause.add(&row.Sample, span.Basis)
		}
	}
	c.queue = slices.Delete(c.queue, 0, span.Samples)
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

func (c *reviewedCard) addWork(row *timedSample, basis verdict.Basis) {
	if c.lastWork.Known && row.seconds-c.lastWork.Value <= longestWait {
		c.work.readings.Merge(&c.pause.readings)
		c.work.host.Merge(&c.pause.host)
	}
	c.pause = stretch{}
	c.lastWork = smi.Some(row.seconds)
	c.work.add(&row.Sample, basis)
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

	usual := verdict.Span{Verdict: main, Mean: totals.readings.Mean(), Stalled: slices.Contains(c.flags, verdict.Stalled)}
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
	if main != verdict.Idle {
		d.Mean = c.work.readings.Mean()
	}
	s.explainTime(&d, &c.work.host, HostAsLogged)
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
