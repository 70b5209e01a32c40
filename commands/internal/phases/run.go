package phases

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

// Sparse is the seconds between samples from which whole jobs can come and go unseen.
const Sparse = 20 * 60

// Kind is what a run did in a phase.
type Kind int

// The kinds, in the order in which they come.
const (
	StartUp Kind = iota
	Work
	Wait // it had its cards, and they did no work
	Hung
	Tail
)

// Run is one attempt of one job. Its window and all that it holds are on one axis.
type Run struct {
	track.Window
	Logs     []*Log
	Timed    bool    // otherwise its seconds are samples
	Interval float64 // between samples, in the log that has the longest
	IsPart   bool    // the logs show more than this run
	// Declared means that the logs say that the cards are one job's. Otherwise that is inferred.
	Declared bool

	Members []*Member
	Others  []*Card // in the logs, and in no run; the first run of the logs has them

	Phases      []track.Window // by kind; they tile the window, and hold for all of its cards
	Standstills []Standstill   // in order
	Hang        *Standstill
	Story
}

// Member is a card's part in a run.
type Member struct {
	*Card
	Held      track.Window // from when the job took the card until it left
	HeldFor   float64      // the seconds of that in which it was on the card
	SeenTaken bool         // the log shows the card before that

	// Work is its part of the run's work, or nil if it did none. Its readings are those of the Spells,
	// one in each attempt, and leave out the time between them.
	Work   *track.Cell
	Spells []*track.Cell
}

// LongestSpell is the work to look at for what goes on over time. The member must have worked.
func (m *Member) LongestSpell() *track.Cell {
	return slices.MaxFunc(m.Spells, func(a, b *track.Cell) int { return cmp.Compare(a.Seconds(), b.Seconds()) })
}

func (a *attempt) newRun(w track.Window, members []*Member) *Run {
	r := &Run{Window: w, Logs: a.logs, Timed: a.logs[0].timed, Interval: a.interval(), Declared: a.isOneJob(), Members: members}
	r.readStory()
	r.divide()
	return r
}

// Live finds the runs on some cards as far as their tracks have come, which must have begun together.
// It needs only the cards' tracks and labels. OneJob says that all of them are known to be one job's.
func Live(cards []*Card, oneJob bool) []*Run {
	l := &Log{Cards: cards, timed: true}
	var members []*Member
	for _, c := range cards {
		c.Log = l
		c.Whole = c.Track.Whole()
		l.Span.To = max(l.Span.To, c.Whole.To)
		l.interval = max(l.interval, c.Track.Interval())
		members = append(members, &Member{Card: c, Held: c.Whole.Window})
	}
	l.Span.From = cards[0].Whole.From
	l.FollowsJob = oneJob
	a := attempt{logs: []*Log{l}}
	if oneJob {
		return []*Run{a.newRun(l.Span, members)}
	}
	return a.runsOfMachine(cards, l.Span)
}

// StandstillNow returns the standstill that lasts to the end of the tracks, if there is one.
func (r *Run) StandstillNow() *Standstill {
	if n := len(r.Standstills); n > 0 && r.Standstills[n-1].To >= r.Logs[0].Span.To-r.Slack() {
		return &r.Standstills[n-1]
	}
	return nil
}

// divide finds the phases.
func (r *Run) divide() {
	var spells []track.Window
	if len(r.Members) > 0 && r.Interval <= Sparse {
		r.Standstills = r.findStandstills(leastStandstill)
		spells = r.findSpells()
	}
	held := r.Held()
	work := track.Window{From: held.From, To: held.From}
	worked := len(spells) > 0
	if worked {
		work = spells[0].With(spells[len(spells)-1])
	}
	r.Hang = r.findHang(work, worked)
	// A brief burst after a longer load was a warm-up: a vLLM that hung at its start had 12 s of it, after 83.
	worked = worked && (r.Hang == nil || r.Hang.From-work.From >= min(sustained, work.From-r.From))

	switch {
	case r.Hang != nil && worked:
		work = work.Within(track.Window{From: r.From, To: r.Hang.From})
		r.setPhases(work.From, work.To, r.Hang.From, r.Hang.To)
	case r.Hang != nil:
		r.setPhases(r.Hang.From, r.Hang.From, r.Hang.From, r.Hang.To)
	case worked:
		stood := work.To
		for _, s := range r.Standstills {
			stood = max(stood, s.To)
		}
		r.setPhases(work.From, work.To, stood, stood)
	case len(r.Members) > 0 && !r.Members[0].Whole.High(smi.MemoryUsed).Known && len(r.Standstills) == 0:
		r.setPhases(r.From, r.From, r.From, r.From) // nothing shows that a job was there
	default:
		r.setPhases(held.From, held.From, held.To, held.To)
	}
	for _, m := range r.Members {
		for _, spell := range spells {
			m.addSpell(m.partOf(spell.Within(r.Phase(Work))))
		}
	}
}

// findSpells finds the work of each attempt, since each starts up anew.
func (r *Run) findSpells() (spells []track.Window) {
	for _, w := range r.attempts() {
		attempt := Run{Window: w, Interval: r.Interval, Members: r.Members, Standstills: r.Standstills}
		if work, found := attempt.findWork(); found {
			spells = append(spells, work)
		}
	}
	return spells
}

func (m *Member) addSpell(spell *track.Cell) {
	if spell == nil {
		return
	}
	if m.Work == nil {
		m.Work = new(track.Cell)
	}
	m.Work.Absorb(spell)
	m.Spells = append(m.Spells, spell)
}

// partOf returns the card's part of the run's work, or nil if it had none. That is all of it, unless
// the card began or stopped well apart from the others.
func (m *Member) partOf(work track.Window) *track.Cell {
	work = work.Within(m.Held)
	apart := max(launch, fewSamples*m.Track.Interval())
	active := m.Track.Stretches(work, func(c *track.Cell) bool { return c.Mean(track.Busy).Value >= leastBusy })
	if len(active) == 0 || work.Seconds() == 0 {
		return nil
	}
	trimmed := work
	if first := active[0].From; first-work.From > apart {
		trimmed.From = first
	}
	if last := active[len(active)-1].To; work.To-last > apart {
		trimmed.To = last
	}
	own := m.Track.Sum(trimmed)
	if own.Active() < own.Resting() {
		own = m.Track.Sum(work) // it rests so often that its first and last activity mean nothing
	}
	faint := own.Mean(track.Busy).Value < leastBusy && own.KernelSeconds() < longWarmUp
	brief := own.KernelSeconds() < leastKernelSeconds && own.Seconds() < m.Held.Seconds()/2
	if faint || brief {
		return nil
	}
	return &own
}

// setPhases takes the ends of all but the last kind.
func (r *Run) setPhases(ends ...float64) {
	from := r.From
	for _, to := range append(ends, r.To) {
		w := track.Window{From: from, To: to}.Within(r.Window)
		r.Phases = append(r.Phases, w)
		from = w.To
	}
}

// Phase returns the window of a kind, which may have no length.
func (r *Run) Phase(k Kind) track.Window { return r.Phases[k] }

// Held is the time for which the job had any card.
func (r *Run) Held() track.Window {
	if len(r.Members) == 0 {
		return track.Window{From: r.From, To: r.From}
	}
	held := r.Members[0].Held
	for _, m := range r.Members {
		held = held.With(m.Held)
	}
	return held
}

// Workers are the members that worked.
func (r *Run) Workers() []*Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m *Member) bool { return m.Work == nil })
}

func (r *Run) didSomething() bool {
	return len(r.Workers()) > 0 && r.Seconds() >= fewSamples*r.Interval || len(r.Standstills) > 0
}

// HasPeers reports whether the working cards may be compared: the logs call them one job's ranks, or
// they began to work together and hold about the same memory. Without memory, they must be seen to begin.
func (r *Run) HasPeers() bool {
	workers := r.Workers()
	if len(workers) < 2 {
		return false
	}
	if r.Declared && (len(r.Logs) == 1 || r.Logs[0].Job != "" || r.Logs[0].OfRank().Known) {
		return true
	}
	first := workers[0].Work
	differs := func(m *Member) bool {
		return math.Abs(m.Work.From-first.From) > launch ||
			!holdAlike(first.High(smi.MemoryUsed).Value, m.Work.High(smi.MemoryUsed).Value)
	}
	before := workers[0].Track.Sum(r.Phase(StartUp))
	return (first.High(smi.MemoryUsed).Known || before.Resting() > 0) && !slices.ContainsFunc(workers, differs)
}

// HasCommand reports whether the run begins and ends with its job, rather than with a logger.
func (r *Run) HasCommand() bool { return slices.ContainsFunc(r.Logs, (*Log).hasCommand) }

// Succeeded reports whether every command that the logs followed exited with 0.
func (r *Run) Succeeded() bool {
	succeeded := false
	for _, l := range r.Logs {
		if l.Exit.Value != 0 || l.Recorded && l.Unfinished {
			return false
		}
		succeeded = succeeded || l.Exit.Known
	}
	return succeeded
}

// Failed reports whether some command exited with another status than 0.
func (r *Run) Failed() bool {
	return slices.ContainsFunc(r.Logs, func(l *Log) bool { return l.Exit.Value != 0 })
}

// Event returns the first event of a kind in any of the logs, and when it was on the run's axis.
func (r *Run) Event(kind smilog.EventKind) (event smilog.Event, at float64, found bool) {
	for _, l := range r.Logs {
		if e, ok := l.Event(kind); ok && (!found || l.At(e.Time) < at) {
			event, at, found = e, l.At(e.Time), true
		}
	}
	return event, at, found
}

// TimeAt returns the time of a point on the run's axis, in the zone that the log shows. It is zero
// if the logs have no times.
func (r *Run) TimeAt(at float64) time.Time {
	if !r.Timed {
		return time.Time{}
	}
	first := r.Logs[0]
	t := first.start.Add(time.Duration(at * 1e9).Round(time.Microsecond))
	return t.In(time.FixedZone("", int(first.UTCOffset.Seconds())))
}

// Start is the time at which the run began.
func (r *Run) Start() time.Time { return r.TimeAt(r.From) }

// HasDate reports whether the logs give the day and the year.
func (r *Run) HasDate() bool {
	const firstRealYear = 1980 // the reader makes up an earlier one
	return r.Start().Year() >= firstRealYear
}

// Slack is how far apart the logs of a run may begin or end without anything being missed.
func (r *Run) Slack() float64 {
	const slowQuery = 2 // seconds
	return 1.5*r.Interval + slowQuery
}
