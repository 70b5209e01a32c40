package usage

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// tally adds up the samples of all hosts, in memory that grows with the users, cards and days only.
type tally struct {
	options Options
	hosts   map[string]*hostTally
	users   map[string]*totals
	days    map[int64]*dayTally // by the Unix time of their start
	lastDay *dayTally           // which the next sample is most likely on too

	logged Period // from the first sample to the last

	holders []Row // reused from card to card
	shares  []share
}

type dayTally struct {
	totals
	start, end time.Time
}

// stretch is a part of a sample's time that lies within the period and within one day.
type stretch struct {
	from, to time.Time
	day      *dayTally
}

func newTally(o Options) *tally {
	return &tally{options: o, hosts: map[string]*hostTally{}, users: map[string]*totals{}, days: map[int64]*dayTally{}}
}

func (t *tally) add(rows []Row) {
	name := rows[0].Host
	host := t.hosts[name]
	if host == nil {
		host = &hostTally{name: name, cards: map[int]*cardTally{}}
		host.timeline.count = func(s *sample, length time.Duration) { t.countSample(host, s, length) }
		t.hosts[name] = host
	}
	host.add(rows)
}

func (t *tally) countSample(host *hostTally, s *sample, length time.Duration) {
	t.logged.widen(s.time)
	if until := t.options.Until; !until.IsZero() && s.time.After(until) {
		host.next = cmp.Or(host.next, s.time)
		return
	}
	host.spells.begin(host.afterGap)
	host.afterGap = length == 0
	host.last = s.time
	host.step = cmp.Or(length, host.step)

	stretches := t.stretches(s.time, s.time.Add(length))
	slices.SortStableFunc(s.rows, func(a, b Row) int { return a.GPU - b.GPU })
	for rows := range groups(s.rows, sameCard) {
		card := host.card(&rows[0], t.options.Keep)
		if card.chosen {
			t.countCard(host, card, rows, stretches)
		}
	}
}

func sameCard(a, b *Row) bool { return a.GPU == b.GPU }

// stretches cuts a sample's time at the ends of the period and at midnight.
func (t *tally) stretches(from, to time.Time) (parts []stretch) {
	from, to, ok := t.options.clip(from, to)
	if !ok {
		return nil
	}
	for {
		day := t.dayOf(from)
		if !to.After(day.end) {
			return append(parts, stretch{from, to, day})
		}
		parts = append(parts, stretch{from, day.end, day})
		from = day.end
	}
}

func (t *tally) dayOf(at time.Time) *dayTally {
	if day := t.lastDay; day != nil && !at.Before(day.start) && at.Before(day.end) {
		return day
	}
	start, end := dayAround(at.In(t.options.Zone))
	if t.days[start.Unix()] == nil {
		t.days[start.Unix()] = &dayTally{start: start, end: end}
	}
	t.lastDay = t.days[start.Unix()]
	return t.lastDay
}

// countCard takes all the rows of one card in one sample. Without stretches, which is before the
// period, it only follows the idle spells.
func (t *tally) countCard(host *hostTally, card *cardTally, rows []Row, stretches []stretch) {
	card.inPeriod = card.inPeriod || len(stretches) > 0
	t.holders = t.holders[:0]
	for i := range rows {
		if rows[i].hasHolder() {
			t.holders = append(t.holders, rows[i])
		}
	}
	if len(t.holders) == 0 {
		if rows[0].observed() {
			countFree(card, &rows[0], stretches)
		}
		return
	}
	t.shares = divide(t.holders, t.shares[:0])
	for i := range t.holders {
		t.countHolder(host, card, &t.holders[i], t.shares[i], stretches)
	}
}

func countFree(card *cardTally, row *Row, stretches []stretch) {
	for _, s := range stretches {
		use := totals{free: s.to.Sub(s.from).Seconds()}
		use.meter(row.CardPower, use.free, share{time: 1, energy: 1})
		card.add(&use)
		s.day.add(&use)
	}
}

func (t *tally) countHolder(host *hostTally, card *cardTally, row *Row, part share, stretches []stretch) {
	var idleSince time.Time
	switch row.state() {
	case idle:
		idleSince = host.spells.extend(row)
	case working:
		host.spells.noteWork(row)
	}
	for _, s := range stretches {
		seconds := s.to.Sub(s.from).Seconds()
		use := totals{held: seconds * part.time}
		use.meter(row.CardPower, seconds, part)
		switch row.state() {
		case idle:
			from, to, _ := t.options.clip(idleSince, s.to)
			use.idle = use.held
			use.longestIdle = to.Sub(from).Seconds()
		case unjudged:
			use.unjudged = use.held
		}
		t.user(row.owner()).add(&use)
		card.add(&use)
		s.day.add(&use)
	}
}

func (t *tally) user(name string) *totals {
	user := t.users[name]
	if user == nil {
		user = new(totals)
		t.users[name] = user
	}
	return user
}

// owner is whom a holder's hours go to. It is the name, since one person's UID can differ by host.
func (r *Row) owner() string {
	switch {
	case r.User != "":
		return r.User
	case r.UID.Known:
		return strconv.Itoa(r.UID.Value)
	}
	return "(unknown)"
}
