package usage

import "time"

// run is samples of one card that follow each other without a gap, with their totals. Each sample
// stands for the time until the next.
type run struct {
	calendar   *calendar
	from, to   time.Time       // of its first and last sample
	steps      []time.Duration // the latest
	samples    int
	part       int // of the log that it began in
	outOfOrder bool
	totals     map[userDay]*totals

	// These are as of its last sample up to the end of the period, if it has one.
	last    Row // for the card's own cells
	holders []holder
	spare   []holder // storage for the next

	// idleAtFirst says until when each holder stayed idle who was so in the first sample.
	idleAtFirst map[process]time.Time
}

// userDay has no user for the time of a free card.
type userDay struct {
	user string
	day  int64 // the Unix time of its start
}

// holder is a row of the latest sample.
type holder struct {
	Row
	share
	idleSince time.Time // zero unless it is idle
}

func (h *holder) isIdle() bool { return !h.idleSince.IsZero() }

// process tells a holder from a later one with the same PID, as far as the log can.
type process struct {
	pid           int
	user, program string
}

func (r *Row) process() process { return process{r.PID.Value, r.owner(), r.Program} }

func newRun(c *calendar, rows []Row) *run {
	r := &run{calendar: c, from: rows[0].Time, part: rows[0].part}
	r.last = Row{Host: rows[0].Host, GPU: rows[0].GPU} // a card has a name even if it is first logged after the period
	r.totals = map[userDay]*totals{}
	r.idleAtFirst = map[process]time.Time{}
	r.take(rows)
	return r
}

func (r *run) extend(rows []Row) {
	r.chargeUntil(rows[0].Time)
	r.take(rows)
}

func (r *run) take(rows []Row) {
	r.to = rows[0].Time
	r.samples++
	if r.calendar.endsBefore(r.to) {
		return
	}
	r.last = rows[0]
	holders := r.spare[:0]
	for i := range rows {
		if rows[i].hasHolder() {
			holders = append(holders, holder{Row: rows[i], idleSince: r.idleSince(&rows[i], r.to)})
		}
	}
	divide(holders)
	r.holders, r.spare = holders, r.holders
}

// isCurrent reports whether a sample still speaks for a later time.
func (r *run) isCurrent(sample, at time.Time) bool {
	step := time.Minute // a host's clock may be that far from ours
	for _, s := range r.steps {
		step = max(step, s)
	}
	return at.Sub(sample).Seconds() <= gapSteps*step.Seconds()
}

// idleSince is for a holder in the sample that comes next, at that time.
func (r *run) idleSince(row *Row, at time.Time) time.Time {
	if row.state() != idle {
		return time.Time{}
	}
	for i := range r.holders {
		if h := &r.holders[i]; h.isIdle() && h.process() == row.process() {
			return h.idleSince
		}
	}
	return at
}

// chargeUntil counts the last sample for the time until the next.
func (r *run) chargeUntil(next time.Time) {
	r.steps = withStep(r.steps, next.Sub(r.to))
	for s := range r.calendar.stretches(r.to, next) {
		if len(r.holders) == 0 && r.last.observed() {
			use := r.totalsOf("", s)
			use.free += s.seconds()
			use.meter(r.last.CardPower, s.seconds(), share{time: 1, energy: 1})
		}
		for i := range r.holders {
			r.totalsOf(r.holders[i].owner(), s).addHolder(&r.holders[i], s.seconds())
		}
	}
	for i := range r.holders {
		r.noteSpell(&r.holders[i], r.to, next)
	}
}

// noteSpell notes, on each day between two times, for how long a holder had been idle by then.
func (r *run) noteSpell(h *holder, from, to time.Time) {
	if !h.isIdle() {
		return
	}
	if h.idleSince.Equal(r.from) {
		r.idleAtFirst[h.process()] = to
	}
	for s := range r.calendar.stretches(from, to) {
		start, end, _ := r.calendar.clip(h.idleSince, s.to)
		use := r.totalsOf(h.owner(), s)
		use.longestIdle = max(use.longestIdle, end.Sub(start).Seconds())
	}
}

func (r *run) totalsOf(user string, s stretch) *totals { return entry(r.totals, userDay{user, s.day}) }

// absorb appends the next run. Spells of idleness go on across the joint.
func (r *run) absorb(next *run) {
	r.chargeUntil(next.from)
	for i := range r.holders {
		h := &r.holders[i]
		r.noteSpell(h, next.from, next.idleAtFirst[h.process()]) // for one who did not stay idle, that is no time
	}
	for i := range next.holders {
		if h := &next.holders[i]; h.idleSince.Equal(next.from) {
			h.idleSince = r.idleSince(&h.Row, next.from)
		}
	}
	for key, more := range next.totals {
		entry(r.totals, key).add(more)
	}
	for _, step := range next.steps {
		r.steps = withStep(r.steps, step)
	}
	r.to = next.to
	r.samples += next.samples
	r.outOfOrder = r.outOfOrder || next.outOfOrder
	if !next.last.Time.IsZero() {
		r.last = next.last
		r.holders = next.holders
	}
}
