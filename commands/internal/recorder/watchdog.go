package recorder

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// contextMiB is less than any CUDA context takes, and more than an empty card shows.
const contextMiB = 200

// watchdog gives the hang rule the readings that are the job's doing, and no others. What a
// neighbour's card does must neither end the job nor keep it alive.
//
// Where the job is listed on its cards, those are the ones. In a container it may never be. Until
// it is, every card counts on which nobody else has been listed.
type watchdog struct {
	interval   time.Duration
	cards      []*phases.Card // that the rule has been given
	sharing    sharing
	suspension suspension
	// unlistedIsJob says whether a process of another PID namespace could be the job's.
	unlistedIsJob bool

	jobSeen   bool
	watched   map[int]*track.Track // by index
	strangers map[int]bool         // by index: the cards that another has used before the job was seen
	present   bool                 // in the latest tick, the job was on some card
	everThere bool
}

func newWatchdog(interval time.Duration, unlistedIsJob bool) *watchdog {
	w := &watchdog{interval: interval, unlistedIsJob: unlistedIsJob, strangers: map[int]bool{}}
	w.sharing = sharing{interval: interval, cards: map[int]sharedCard{}}
	w.forget()
	return w
}

// forget drops the work seen so far, which may have been someone else's.
func (w *watchdog) forget() {
	w.cards = nil
	w.watched = map[int]*track.Track{}
}

// add takes a tick. While the job is on no card, no time passes for the rule: the job is at work on
// the host, or the list of processes is missing.
func (w *watchdog) add(samples []smi.Sample, cards map[int]occupants) {
	w.learn(cards)
	w.present = false
	for i := range samples {
		w.sharing.add(&samples[i], cards)
		if w.holds(&samples[i], cards) {
			w.present = true
			w.everThere = true
			w.watch(samples[i].Index.Value)
		}
	}
	if !w.present {
		return
	}
	for i := range samples {
		if t := w.watched[samples[i].Index.Value]; t != nil {
			t.Add(w.jobsPart(&samples[i], cards))
		}
	}
}

// watch takes a card among the job's. The tracks must begin together, so they all begin again.
func (w *watchdog) watch(index int) {
	const trackBytes = 256 << 10
	if w.watched[index] != nil {
		return
	}
	w.cards = append(w.cards, &phases.Card{Card: card.Card{Identity: smi.Identity{Index: smi.Some(index)}}, Label: card.Numbered(index)})
	for _, c := range w.cards {
		c.Track = track.New(track.Options{Bytes: trackBytes, Paced: true})
		w.watched[c.Index.Value] = c.Track
	}
}

func (w *watchdog) learn(cards map[int]occupants) {
	for gpu, on := range cards {
		switch {
		case w.jobSeen:
			return
		case len(on.job) > 0:
			w.jobSeen = true
			w.forget()
		case on.others || on.unidentified && !w.unlistedIsJob:
			w.strangers[gpu] = true
			if w.watched[gpu] != nil {
				w.forget()
			}
		}
	}
}

// holds reports whether the job is on a sample's card.
func (w *watchdog) holds(s *smi.Sample, cards map[int]occupants) bool {
	on, known := cards[s.Index.Value]
	if w.jobSeen {
		return len(on.job) > 0
	}
	used, _ := s.Get(smi.MemoryUsed)
	return known && !w.strangers[s.Index.Value] && used >= contextMiB
}

// jobsPart returns what a watched card's sample says about the job.
func (w *watchdog) jobsPart(s *smi.Sample, cards map[int]occupants) *smi.Sample {
	if w.holds(s, cards) {
		return s
	}
	part := &smi.Sample{Time: s.Time, Identity: s.Identity}
	_, listed := cards[s.Index.Value]
	_, readable := s.Get(smi.MemoryUsed)
	if listed && readable { // the job has left the card, whoever uses it now
		part.Set(smi.Utilization, 0)
		part.Set(smi.MemoryUsed, 0)
	}
	return part
}

// run is the job so far, or nil while a card is plainly at work or the job may be at work elsewhere.
func (w *watchdog) run() *phases.Run {
	works := func(c *phases.Card) bool { return c.Track.Latest() == track.Working }
	if !w.present || slices.ContainsFunc(w.cards, works) {
		return nil
	}
	return phases.Live(w.cards, true)[0]
}

// hang returns the hang that gpu analyze would find, once it has lasted for a while.
func (w *watchdog) hang(run *phases.Run) *phases.Standstill {
	if run == nil || run.Hang == nil || run.Hang.Seconds() < phases.Patience || w.suspension.within(phases.Patience*time.Second) {
		return nil
	}
	return run.Hang
}

// stuck leaves alone a job whose cards have only ever rested, since loading can take any length of time.
func (w *watchdog) stuck(run *phases.Run, timeout time.Duration) bool {
	if run == nil || w.suspension.within(timeout) {
		return false
	}
	spins := slices.ContainsFunc(w.cards, func(c *phases.Card) bool { return c.Track.Latest().IsFlatOut() })
	worked := run.Phase(phases.Work).Seconds() >= min(30, timeout.Seconds()/4)
	return (spins || worked) && run.StillFor() >= timeout.Seconds()
}
