package usage

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
)

// mostStepsBack is more than any clock causes. Each costs memory, so a log that is newest first must end somewhere.
const mostStepsBack = 2000

// card is one GPU, under whatever hosts and numbers it was logged.
type card struct {
	uuid string
	timeline
	sample []Row // the rows of one time, while they come in
}

// place is where a card was logged.
type place struct {
	host  string
	index int
}

// cards sorts rows by card, in memory that grows with the cards, users, days and gaps only.
type cards struct {
	calendar calendar
	all      []*card
	byUUID   map[string]*card
	byPlace  map[place]*card // the one that was there last
	refused  error
}

func (cs *cards) add(row *Row) {
	c := cs.cardOf(row)
	if c.stepsBack > mostStepsBack {
		cs.refused = &readError{
			message: fmt.Sprintf("the samples of %s are not in the order of time", row.Host),
			hint:    "sort the log by time, oldest first",
		}
		return
	}
	if len(c.sample) > 0 && !row.Time.Equal(c.sample[0].Time) {
		c.add(c.sample)
		c.sample = c.sample[:0]
	}
	// A second writer in the same second repeats the holders, and in a container it has other names for them.
	repeats := func(other Row) bool { return other.Host != row.Host || other.PID == row.PID && other.User == row.User }
	if !slices.ContainsFunc(c.sample, repeats) {
		c.sample = append(c.sample, *row)
	}
}

// cardOf goes by the UUID. A row without one, as that of a lost card, goes by its place.
func (cs *cards) cardOf(row *Row) *card {
	at := place{row.Host, row.GPU}
	c := cs.byPlace[at]
	switch {
	case c != nil && (row.UUID == c.uuid || row.UUID == ""):
		return c
	case cs.byUUID[strings.ToLower(row.UUID)] != nil:
		c = cs.byUUID[strings.ToLower(row.UUID)]
	case c == nil || c.uuid != "":
		c = &card{timeline: timeline{calendar: &cs.calendar}}
		cs.all = append(cs.all, c)
	}
	if c.uuid == "" && row.UUID != "" {
		c.uuid = row.UUID
		cs.byUUID[strings.ToLower(row.UUID)] = c
	}
	cs.byPlace[at] = c
	return c
}

// finish completes the cards, and returns each host's by index and time.
func (cs *cards) finish(now time.Time) (hosts map[string][]*card, span Period) {
	for _, c := range cs.all {
		c.add(c.sample)
		c.joinRuns()
		c.dropStrays(now)
		span.widen(c.span())
	}
	slices.SortStableFunc(cs.all, func(a, b *card) int {
		return cmp.Or(a.place().index-b.place().index, a.span().Since.Compare(b.span().Since))
	})
	hosts = map[string][]*card{}
	for _, c := range cs.all {
		hosts[c.place().host] = append(hosts[c.place().host], c)
	}
	return hosts, span
}

// span runs from the card's first sample to its last.
func (c *card) span() Period { return Period{c.runs[0].from, c.runs[len(c.runs)-1].to} }

// lastRun returns the last run that begins before the period ends, or else the first.
func (c *card) lastRun() *run {
	after := sort.Search(len(c.runs), func(i int) bool { return c.calendar.endsBefore(c.runs[i].from) })
	return c.runs[max(after-1, 0)]
}

// place is where the card is at the end of the period.
func (c *card) place() place {
	last := &c.lastRun().last
	return place{last.Host, last.GPU}
}

// replaces reports a card that took another's place, so that the two were never there together.
func (c *card) replaces(other *card) bool {
	return c.place() == other.place() && c.span().Since.After(other.span().Until)
}
