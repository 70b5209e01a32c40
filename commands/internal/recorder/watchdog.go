package recorder

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hang"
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
	watch      hang.Watch
	sharing    sharing
	suspension suspension
	// unlistedIsJob says whether a process of another PID namespace could be the job's.
	unlistedIsJob bool

	jobSeen   bool
	watched   map[int]bool // by index: the cards that the rule has been given
	strangers map[int]bool // by index: the cards that another has used before the job was seen
	present   bool         // in the latest tick, the job was on some card
	everThere bool
}

func newWatchdog(interval time.Duration, unlistedIsJob bool) *watchdog {
	w := &watchdog{unlistedIsJob: unlistedIsJob, strangers: map[int]bool{}}
	w.sharing = sharing{interval: interval, cards: map[int]sharedCard{}}
	w.watch.Interval = interval
	w.forget()
	return w
}

// forget drops the work seen so far, which may have been someone else's.
func (w *watchdog) forget() {
	w.watch = hang.Watch{Interval: w.watch.Interval}
	w.watched = map[int]bool{}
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
			w.watched[samples[i].Index.Value] = true
		}
	}
	if !w.present {
		return
	}
	for i := range samples {
		if w.watched[samples[i].Index.Value] {
			w.watch.Add(w.jobsPart(&samples[i], cards))
		}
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
			if w.watched[gpu] {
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

func (w *watchdog) hung() (first []smi.Identity, hung bool) {
	if !w.present || w.suspension.within(hang.Patience*time.Second) {
		return nil, false
	}
	return w.watch.Hung()
}

func (w *watchdog) stuck(timeout time.Duration) bool {
	return w.present && !w.suspension.within(timeout) && w.watch.Stuck(timeout)
}
