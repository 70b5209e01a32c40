package phases

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/smi/smilog"
)

const (
	// leastStandstill is in seconds. In 529 logs of vLLM on eight H100s, some cards stayed at 100% and the
	// rest at 0% for this long in four, all of them hung.
	leastStandstill = 25
	// Patience is the seconds that a standstill must last to be a hang once a job has worked for long,
	// since ranks also wait like that for one that saves a checkpoint.
	Patience = 120
	// PyTorch gives up on a collective after this many seconds.
	collectiveTimeout = 600
	// Memory that rises by more MiB than this is still being loaded.
	loading = 64
	// Power within this share of another reading is the same. A spinning H100 drifted from 310 to 355 W.
	samePower = 0.15
)

// Standstill is a time in which some cards stayed fully busy and nothing moved: either they showed
// no sign of work, or the job's other cards rested meanwhile.
type Standstill struct {
	track.Window
	Waiting []*Member // fully busy
	Resting []*Member // those that the others probably waited for

	// Groups is where the job's processes stood, in a hang that their stacks show. Then no card need be busy.
	Groups  []where.Group
	Certain bool // the hang was read, rather than inferred
}

// Describe says what the cards did.
func (s *Standstill) Describe() string {
	switch {
	case len(s.Waiting) == 0:
		return "the cards did no work"
	case len(s.Resting) == 0:
		return Name(s.Waiting) + " showed about 100% utilisation with no sign of real work"
	}
	return Name(s.Waiting) + " stayed at about 100% utilisation while " + Name(s.Resting) + " did nothing"
}

// Name names some members in a sentence.
func Name(members []*Member) string {
	labels := make([]card.Label, len(members))
	for i, m := range members {
		labels[i] = m.Label
	}
	return card.Name(labels...)
}

// pattern is a candidate for a standstill.
type pattern struct {
	track.Window
	seconds float64 // in the window, without its interruptions
	resting string  // a letter a member; empty for a pattern that rests on spinning alone
}

const restingCard, busyCard = 'r', 'b'

func (r *Run) findStandstills(least float64) (found []Standstill) {
	for _, p := range r.findPatterns() {
		if p.seconds < max(least, fewSamples*r.Interval) {
			continue
		}
		s := Standstill{Window: p.Window}
		var resting []*Member
		for _, m := range r.Members {
			if sum := m.Track.Sum(p.Window); sum.State().IsActive() {
				s.Waiting = append(s.Waiting, m)
			} else {
				resting = append(resting, m)
			}
		}
		if len(s.Waiting) == 0 {
			continue
		}
		s.Resting = slices.DeleteFunc(slices.Clone(resting), func(m *Member) bool { return !r.isAwaited(m, &s) })
		switch last := len(found) - 1; {
		case p.resting != "" && !r.isCredible(&s, len(resting)):
		case last >= 0 && s.From <= found[last].To+max(sustained, r.Slack()):
			found[last].To = max(found[last].To, s.To) // as when the ranks of a hung job die one by one
		default:
			found = append(found, s)
		}
	}
	return found
}

// findPatterns looks for times in which no card works or loads, and most of the busy ones spin or
// the same ones rest. A brief interruption does not end one.
func (r *Run) findPatterns() (patterns []*pattern) {
	latest := map[string]*pattern{}
	extend := func(resting string, w track.Window) {
		p := latest[resting]
		if p == nil || w.From-p.To > min(p.seconds/4, max(sustained, fewSamples*r.Interval)) {
			p = &pattern{Window: w, resting: resting}
			latest[resting] = p
			patterns = append(patterns, p)
		}
		p.To = w.To
		p.seconds += w.Seconds()
	}
	letters := make([]byte, len(r.Members))
	fullest := make([]float64, len(r.Members))
	for w, cells := range r.moments() {
		var busy, spinning int
		moves := false
		for i, cell := range cells {
			state := cell.State()
			used := cell.High(smi.MemoryUsed).Value
			moves = moves || state == track.Working || fullest[i] > 0 && used > fullest[i]+loading
			fullest[i] = max(fullest[i], used)
			letters[i] = restingCard
			if state.IsFlatOut() {
				letters[i] = busyCard
				busy++
			}
			if state == track.Spinning {
				spinning++
			}
		}
		if !moves && 2*spinning > busy {
			extend("", w)
		}
		if !moves && busy > 0 && busy < len(cells) {
			extend(string(letters), w)
		}
	}
	return patterns
}

// leadUp is the time just before a standstill.
func (r *Run) leadUp(s *Standstill) track.Window {
	return track.Window{From: s.From - max(sustained, fewSamples*r.Interval), To: s.From}
}

// isAwaited reports whether the busy cards could be waiting for one that rests: it holds as much as
// they do, or it stopped just then.
func (r *Run) isAwaited(m *Member, s *Standstill) bool {
	return r.holdsLikeTheBusy(m, s) || r.stoppedAt(m, s)
}

func (r *Run) holdsLikeTheBusy(m *Member, s *Standstill) bool {
	own, theirs := m.Track.Sum(s.Window), s.Waiting[0].Track.Sum(s.Window)
	used := own.Mean(smi.MemoryUsed)
	return used.Known && own.State() == track.Holding && holdAlike(used.Value, theirs.Mean(smi.MemoryUsed).Value)
}

func (r *Run) stoppedAt(m *Member, s *Standstill) bool {
	own, theirs := m.Track.Sum(r.leadUp(s)), s.Waiting[0].Track.Sum(r.leadUp(s))
	return own.Active() > 0 && theirs.Active() > 0
}

// isCredible tells waiting ranks from cards that just work on at 100% beside idle ones, such as the
// one card that a program uses after it has taken memory on all, or the last trial of a sweep.
func (r *Run) isCredible(s *Standstill, resting int) bool {
	holds := slices.ContainsFunc(s.Resting, func(m *Member) bool { return r.holdsLikeTheBusy(m, s) })
	stopped := slices.ContainsFunc(s.Resting, func(m *Member) bool { return r.stoppedAt(m, s) })
	now, before := s.Waiting[0].Track.Sum(s.Window), s.Waiting[0].Track.Sum(r.leadUp(s))
	watts := now.Mean(smi.Power)
	switch {
	case watts.Known && (!isSettled(s) || stopped && drawsAsBefore(&before, watts.Value)):
		return false
	case !stopped:
		return holds && len(s.Waiting) > resting
	case !watts.Known && len(s.Waiting) < resting:
		return false // so does one rank that evaluates while the others sleep
	case holds:
		return true
	}
	// A job of its own ends by giving its memory back, and a card that goes on as it did shows nothing.
	gaveBack := now.Mean(smi.MemoryUsed).Known && !r.Declared
	return !gaveBack && (watts.Known || !before.State().IsFlatOut())
}

// drawsAsBefore reports a card whose power is that of the work that it did with the others.
func drawsAsBefore(before *track.Cell, watts float64) bool {
	const working = 80 // %
	return before.Mean(track.Busy).Value >= working && math.Abs(watts/before.Mean(smi.Power).Value-1) <= samePower
}

// isSettled reports whether a card's power is level once the work before the standstill has died away.
func isSettled(s *Standstill) bool {
	later := s.Waiting[0].Track.Sum(track.Window{From: s.Part(0, 4).To, To: s.To})
	return later.High(smi.Power).Value <= (1+samePower)*later.Mean(smi.Power).Value
}

// findHang returns the standstill that the job never came back from, if there is one.
func (r *Run) findHang(work track.Window, worked bool) *Standstill {
	if hang := r.hangOfStacks(work); hang != nil {
		return hang
	}
	_, timedOutAt, timedOut := r.Event(smilog.EventHangTimeout)
	var last *Standstill
	longestSurvived := 0.0
	for _, s := range r.Standstills {
		if worked && s.From < work.To-r.Slack() {
			longestSurvived = max(longestSurvived, s.Seconds())
		} else {
			last = new(s)
		}
	}
	end := r.Held().To
	patience := float64(Patience)
	if end < r.Logs[0].Span.To-r.Slack() && !r.Failed() {
		patience = collectiveTimeout // it may have left by itself, after a last checkpoint
	}
	switch {
	case timedOut:
		// A timeout can be shorter than a standstill has to be.
		if brief := r.findStandstills(0); last == nil && len(brief) > 0 && brief[len(brief)-1].To >= timedOutAt-r.Slack() {
			last = &brief[len(brief)-1]
		}
		last = cmp.Or(last, &Standstill{Window: track.Window{From: min(work.To, timedOutAt)}})
		last.To = r.To
		return last
	case last == nil, r.Succeeded():
		return nil
	case last.Seconds() < max(min(patience, work.Seconds()/2), 1.5*longestSurvived):
		return nil
	case end-last.To > last.Seconds() && last.Seconds() < collectiveTimeout:
		return nil // it went on to something else, as a server does once it has loaded
	case !worked && len(last.Resting) == 0 && !r.Failed():
		return nil // with no work to compare it with, a spin may be very small kernels
	}
	last.To = max(last.To, end)
	if r.HasCommand() && r.To-last.To <= r.Slack() {
		last.To = r.To
	}
	return last
}

// StillFor is the observed seconds since any card last worked or took more memory. It is 0 while a
// card cannot be read, since that card may be working.
func (r *Run) StillFor() (seconds float64) {
	levels := r.levels(r.findStandstills(0), track.State.IsFlatOut)
	for i, l := range slices.Backward(levels) {
		switch {
		case l.most >= leastBusy, i > 0 && l.used > levels[i-1].used+loading:
			return seconds
		case l.observed == len(r.Members) && (seconds > 0 || l.To >= r.To-r.Interval/2):
			seconds += l.Seconds()
		case seconds == 0:
			return 0
		}
	}
	return seconds
}

// SpunKernelSeconds is the part of a card's kernels that only waited: in the run's standstills, or in
// long spins of its own.
func (r *Run) SpunKernelSeconds(m *Member) float64 {
	var together, alone float64
	for _, s := range r.Standstills {
		sum := m.Track.Sum(s.Window)
		together += sum.KernelSeconds()
	}
	for _, spin := range m.Track.Stretches(m.Held, func(c *track.Cell) bool { return c.State() == track.Spinning }) {
		if spin.Seconds() >= leastStandstill {
			alone += spin.KernelSeconds()
		}
	}
	return max(together, alone)
}
