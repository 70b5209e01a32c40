package hang

import (
	"math"
	"slices"
)

// Patience is how many seconds a job must have stood still before it is said to have hung.
const Patience = 120

const (
	leastSamples = 3
	// A pause must outlast by this factor those that the card came back from, such as checkpoints.
	pauseMargin = 1.5
	// Real work lasts this share of the patience, or this many seconds. Loading weights takes less.
	workShare, workSeconds = 0.25, 30
	// A spin as long as NCCL's time-out is no compiling, so a few steps before it are work enough.
	longSpin, briefWorkSeconds = 600, 10
)

// Hang is a job that stands still.
type Hang struct {
	Since    float64 // when the last card stopped working
	Waited   float64 // for how long a card stayed at about 100%
	First    []int   // the positions of the cards that stopped first; none if they stopped together
	Waiting  int     // the number of cards that stay at about 100%
	Spinning bool    // power or memory activity shows that those do nothing
	Over     bool    // the cards went to rest some time before the log ended
}

func (s *Status) hasWorked(patience float64) bool {
	return s.Worked > 0 && s.Worked >= min(workShare*patience, workSeconds)
}

func (s *Status) waited() float64 {
	if s.State == Pinned {
		return s.Lasted
	}
	return s.Spun
}

// Stuck reports whether the card has worked, and has then spun or rested for so many seconds.
func (s *Status) Stuck(patience float64) bool {
	return s.hasWorked(patience) && s.State.stuck() && s.Lasted >= patience && s.Samples >= leastSamples
}

// Find looks for a hang among the cards of one job, whose times are on one axis. Interval is the
// usual time between samples.
func Find(cards []Status, interval, patience float64) (Hang, bool) {
	j := job{cards: cards, interval: interval, patience: patience}
	for _, card := range cards {
		j.end = max(j.end, card.Until)
	}
	if !j.sort() || len(j.spinning) == 0 && !j.pinnedWait() {
		return Hang{}, false
	}
	h := Hang{Waiting: len(j.spinning) + len(j.pinned), Spinning: len(j.spinning) > 0}
	pause := 0.0
	for _, i := range j.all() {
		h.Since = max(h.Since, j.stopOf(i))
		pause = max(pause, cards[i].LongestPause)
	}
	observed := 0.0
	for _, i := range slices.Concat(j.spinning, j.pinned) {
		observed = max(observed, cards[i].Lasted)
		h.Waited = max(h.Waited, cards[i].waited())
	}
	if min(j.end-h.Since, observed) < max(patience, pauseMargin*pause) {
		return Hang{}, false
	}
	h.First = j.first()
	h.Over = h.Spinning && !slices.ContainsFunc(j.spinning, func(i int) bool {
		return cards[i].Lasted-cards[i].Spun <= leastSamples*interval || cards[i].State == Spinning
	})
	return h, true
}

// job is the cards that have worked, sorted by how they ended.
type job struct {
	cards                     []Status
	interval, patience, end   float64
	spinning, pinned, stopped []int
}

// sort returns false if some card is still at work.
func (j *job) sort() bool {
	spunLong := slices.ContainsFunc(j.cards, func(card Status) bool { return card.Spun >= longSpin })
	for i, card := range j.cards {
		workedBriefly := spunLong && card.State.stuck() && card.Worked >= briefWorkSeconds
		switch {
		case !card.hasWorked(j.patience) && !workedBriefly:
		case j.isGone(i):
			j.stopped = append(j.stopped, i)
		case card.State == Working || card.Samples < leastSamples:
			return false
		case card.State == Pinned:
			j.pinned = append(j.pinned, i)
		case card.Spun >= max(j.patience-j.interval, j.patience/2) || card.Spun > card.Lasted/2:
			j.spinning = append(j.spinning, i)
		default:
			j.stopped = append(j.stopped, i)
		}
	}
	return true
}

func (j *job) all() []int { return slices.Concat(j.spinning, j.pinned, j.stopped) }

// isGone reports a card whose readings ended well before the others'.
func (j *job) isGone(i int) bool {
	return j.end-j.cards[i].Until > max(leastSamples*j.interval, j.patience/2)
}

func (j *job) stopOf(i int) float64 {
	card := j.cards[i]
	if j.isGone(i) && !card.State.stuck() {
		return card.Until
	}
	return card.Since
}

// pinnedWait decides from utilisation alone that the pinned cards wait for one that stopped. They
// must have become pinned when it stopped, or else it must still hold its memory.
func (j *job) pinnedWait() bool {
	if len(j.pinned) == 0 || len(j.stopped) == 0 {
		return false
	}
	stop := math.Inf(1)
	holds := false
	for _, i := range j.stopped {
		stop = min(stop, j.stopOf(i))
		holds = holds || !j.isGone(i) && !j.cards[i].Released
	}
	slack := max(2*j.interval, j.patience/2)
	for _, i := range j.pinned {
		since := j.cards[i].Since
		if since > stop+slack || since < stop-slack && !holds {
			return false
		}
	}
	return true
}

// first prefers a card that went quiet to one that waits for it, since sampling can put either a
// sample ahead.
func (j *job) first() []int {
	// Cards that stop together can cross the line between pinned and spinning at different times.
	candidates := slices.Concat(j.spinning, j.pinned)
	latest := j.earliest(j.spinning) + j.interval/2 + powerLag
	if len(j.spinning) == 0 || j.earliest(j.stopped) <= j.earliest(j.spinning)+1.5*j.interval {
		candidates = j.stopped
		latest = j.earliest(j.stopped) + j.interval/2
	}
	var first []int
	for _, i := range candidates {
		if j.stopOf(i)-j.cards[i].leadIn <= latest {
			first = append(first, i)
		}
	}
	if len(first) == len(j.all()) {
		return nil
	}
	return first
}

func (j *job) earliest(positions []int) float64 {
	earliest := math.Inf(1)
	for _, i := range positions {
		earliest = min(earliest, j.stopOf(i))
	}
	return earliest
}
