package recorder

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// contextMiB is less than any CUDA context takes, and more than an empty card shows.
	contextMiB = 200
	// ownWork is longer than the readings and the list of processes can be out of step.
	ownWork = 5 * time.Second
)

// watchdog gives the hang rule the readings that are the job's doing, and no others. What a
// neighbour's card does must neither end the job nor keep it alive.
//
// Where the job is listed on its cards, those are the ones. In a container it may never be. Until
// it is, every card counts on which nobody else has been listed.
type watchdog struct {
	interval, timeout time.Duration
	cards             []*phases.Card // that the rule has been given
	// unlistedIsJob says whether a process of another PID namespace could be the job's.
	unlistedIsJob bool

	jobSeen   bool
	watched   map[int]*track.Track // by index
	strangers map[int]bool         // by index: the cards that another has used before the job was seen
	present   bool                 // in the latest tick, the job was on some card
	everThere bool
	latest    *phases.Run // the job so far, or nil while a card is plainly at work or the job is on none

	absentFor time.Duration // since the job was last on a card, or might have been
	quietFor  time.Duration // since any card of the machine was active

	// Utilisation is of the whole card, so a job that is still loading seems to have worked if its neighbour has.
	neighbourRests map[int]bool // by index: the card rested while only others were on it
	besideWorker   bool
	activeAlone    time.Duration
}

func newWatchdog(interval, timeout time.Duration, unlistedIsJob bool) *watchdog {
	w := &watchdog{interval: interval, timeout: timeout, unlistedIsJob: unlistedIsJob, strangers: map[int]bool{}, neighbourRests: map[int]bool{}}
	w.forget()
	return w
}

// forget drops the work seen so far, which may have been someone else's.
func (w *watchdog) forget() {
	w.cards = nil
	w.latest = nil
	w.watched = map[int]*track.Track{}
}

// add takes a tick, with the PIDs that are known not to have run. While the job is on no card, no time
// passes for the tracks: the job is at work on the host, or the list of processes is missing.
func (w *watchdog) add(samples []smi.Sample, cards map[int]occupants) {
	w.learn(cards)
	w.present = false
	w.latest = nil
	w.absentFor += w.interval
	w.quietFor += w.interval
	for i := range samples {
		w.noteActivity(&samples[i], cards)
		if w.holds(&samples[i], cards) {
			w.present = true
			w.everThere = true
			w.watch(samples[i].Index.Value)
		}
	}
	if !w.present {
		return
	}
	w.absentFor = 0
	for i := range samples {
		if t := w.watched[samples[i].Index.Value]; t != nil {
			t.Add(w.jobsPart(&samples[i], cards))
		}
	}
	if !slices.ContainsFunc(w.cards, func(c *phases.Card) bool { return c.Track.Latest() == track.Working }) {
		w.latest = phases.Live(w.cards, true)[0]
	}
}

// noteActivity keeps count of whose the work on a card may have been.
func (w *watchdog) noteActivity(s *smi.Sample, cards map[int]occupants) {
	gpu := s.Index.Value
	on, known := cards[gpu]
	isActive := s.Reading(smi.Utilization).Value >= track.Noise
	if isActive {
		w.quietFor = 0
	}
	switch {
	case !known:
		w.absentFor = 0
	case len(on.job) == 0:
		w.neighbourRests[gpu] = on.hasNeighbour() && !isActive
	case isActive && on.hasNeighbour() && !w.neighbourRests[gpu]:
		w.besideWorker = true
	case isActive:
		w.activeAlone += w.interval
	}
}

// isAtWork reports a card of the job that has been active for most of the last few seconds.
func (w *watchdog) isAtWork() bool {
	return slices.ContainsFunc(w.cards, func(c *phases.Card) bool {
		recent := c.Track.Sum(c.Track.Last(max(ownWork.Seconds(), 2*w.interval.Seconds())))
		return recent.Active() > recent.Resting()
	})
}

// inDoubt reports that all the work on the job's cards may have been a neighbour's.
func (w *watchdog) inDoubt() bool { return w.besideWorker && w.activeAlone < ownWork }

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
	_, listed := cards[s.Index.Value]
	_, readable := s.Get(smi.MemoryUsed)
	if w.holds(s, cards) {
		return s
	}
	part := &smi.Sample{Time: s.Time, Identity: s.Identity}
	if listed && readable { // the job does nothing on the card, whoever else does
		part.Set(smi.Utilization, 0)
		part.Set(smi.MemoryUsed, s.Reading(smi.JobMemory).Value)
	}
	return part
}

// evidence is what the cards show at the latest tick.
func (w *watchdog) evidence(cards map[int]occupants) ranks.Cards {
	const enoughWork = 30 * time.Second
	shown := ranks.Cards{Of: ownCards(cards), Rest: map[int]bool{}, Absent: !w.present, StillFor: w.absentFor}
	shown.Quiet = w.latest != nil || w.absentFor > 0
	if w.latest == nil {
		return shown
	}
	for _, c := range w.cards {
		if state := c.Track.Latest(); state != track.Unobserved {
			shown.Rest[c.Index.Value] = !state.IsActive()
		}
		if c.Track.Latest().IsFlatOut() {
			shown.FlatOut = append(shown.FlatOut, c.Index.Value)
		}
	}
	worked := w.latest.Phase(phases.Work).Seconds() >= min(enoughWork, w.timeout/4).Seconds()
	shown.Begun = (worked || len(shown.FlatOut) > 0) && !w.inDoubt()
	shown.StillFor = time.Duration(w.latest.StillFor() * float64(time.Second))
	return shown
}
