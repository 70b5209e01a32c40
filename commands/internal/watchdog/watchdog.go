// Package watchdog joins what the cards show of a job with what its processes show, to say whether it has
// hung. A [Dog] does so for the job of gpu record, and a [Patrol] has one for each job under a live screen.
package watchdog

import (
	"slices"
	"strings"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/commands/internal/phases"
	"github.com/gpu-toolbox/gpu/commands/internal/ranks"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/where"
	"github.com/gpu-toolbox/gpu/smi"
)

// Patience is how long a job must make no progress before it is said to have hung.
const Patience = phases.Patience * time.Second

const (
	// contextMiB is less than any CUDA context takes, and more than an empty card shows.
	contextMiB = 200
	// ownWork is longer than the readings and the list of processes can be out of step.
	ownWork = 5 * time.Second
)

// Dog gives the hang rule the readings that are the job's doing, and no others. What a
// neighbour's card does must neither end the job nor keep it alive.
//
// Where the job is listed on its cards, those are the ones. In a container it may never be. Until
// it is, every card counts on which nobody else has been listed.
type Dog struct {
	JobSeen   bool
	Present   bool // in the latest tick, the job was on some card
	EverThere bool
	Latest    *phases.Run   // the job so far, or nil while a card is plainly at work or the job is on none
	QuietFor  time.Duration // since any card of the machine was active

	interval, timeout time.Duration
	cards             []*phases.Card // that the rule has been given
	// unlistedIsJob says whether a process of another PID namespace could be the job's.
	unlistedIsJob bool

	holders   holders
	on        map[int]occupants    // by index, in the latest tick
	watched   map[int]*track.Track // by index
	strangers map[int]bool         // by index: the cards that another has used before the job was seen
	absentFor time.Duration        // since the job was last on a card, or might have been

	// Utilisation is of the whole card, so a job that is still loading seems to have worked if its neighbour has.
	neighbourRests map[int]bool // by index: the card rested while only others were on it
	besideWorker   bool
	activeAlone    time.Duration
}

// New returns a dog for the job whose processes are in a tree.
func New(tree *job.Tree, interval, timeout time.Duration, unlistedIsJob bool) *Dog {
	w := &Dog{interval: interval, timeout: timeout, unlistedIsJob: unlistedIsJob, strangers: map[int]bool{}, neighbourRests: map[int]bool{}}
	w.holders.tree = tree
	w.Forget()
	return w
}

// Take adds the job's memory to a tick's samples, and leaves only its processes in it once it has been seen.
func (w *Dog) Take(tick *smi.Tick, resolver hostcause.Resolver) {
	w.holders.resolver = resolver
	cards := w.holders.sort(tick.Processes)
	setJobMemory(tick.Samples, cards)
	w.add(tick.Samples, cards)
	if w.JobSeen {
		tick.Processes = jobProcesses(cards)
	}
}

// Account says how a job without progress stands. It needs the stacks, or else cards that stand as
// gpu analyze would call hung, and is empty without either.
func (w *Dog) Account(groups []where.Group) string {
	if len(groups) == 0 && w.Latest != nil && w.Latest.Hang != nil {
		return w.Latest.Hang.Describe()
	}
	return strings.TrimSuffix(where.Sentence(groups), ".")
}

// Forget drops the work seen so far, which may have been someone else's.
func (w *Dog) Forget() {
	w.cards = nil
	w.Latest = nil
	w.watched = map[int]*track.Track{}
}

// add lets no time pass for the tracks while the job is on no card: the job is at work on the host, or
// the list of processes is missing.
func (w *Dog) add(samples []smi.Sample, cards map[int]occupants) {
	w.on = cards
	w.learn(cards)
	w.Present = false
	w.Latest = nil
	w.absentFor += w.interval
	w.QuietFor += w.interval
	for i := range samples {
		w.noteActivity(&samples[i], cards)
		if w.holds(&samples[i], cards) {
			w.Present = true
			w.EverThere = true
			w.watch(samples[i].Index.Value)
		}
	}
	if !w.Present {
		return
	}
	w.absentFor = 0
	for i := range samples {
		if t := w.watched[samples[i].Index.Value]; t != nil {
			t.Add(w.jobsPart(&samples[i], cards))
		}
	}
	if !slices.ContainsFunc(w.cards, func(c *phases.Card) bool { return c.Track.Latest() == track.Working }) {
		w.Latest = phases.Live(w.cards, true)[0]
	}
}

// noteActivity keeps count of whose the work on a card may have been.
func (w *Dog) noteActivity(s *smi.Sample, cards map[int]occupants) {
	gpu := s.Index.Value
	on, known := cards[gpu]
	isActive := s.Reading(smi.Utilization).Value >= track.Noise
	if isActive {
		w.QuietFor = 0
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

// IsAtWork reports a card of the job that has been active for most of the last few seconds.
func (w *Dog) IsAtWork() bool {
	return slices.ContainsFunc(w.cards, func(c *phases.Card) bool {
		recent := c.Track.Sum(c.Track.Last(max(ownWork.Seconds(), 2*w.interval.Seconds())))
		return recent.Active() > recent.Resting()
	})
}

// InDoubt reports that all the work on the job's cards may have been a neighbour's.
func (w *Dog) InDoubt() bool { return w.besideWorker && w.activeAlone < ownWork }

// watch takes a card among the job's. The tracks must begin together, so they all begin again.
func (w *Dog) watch(index int) {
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

func (w *Dog) learn(cards map[int]occupants) {
	for gpu, on := range cards {
		switch {
		case w.JobSeen:
			return
		case len(on.job) > 0:
			w.JobSeen = true
			w.Forget()
		case on.others || on.unidentified && !w.unlistedIsJob:
			w.strangers[gpu] = true
			if w.watched[gpu] != nil {
				w.Forget()
			}
		}
	}
}

// holds reports whether the job is on a sample's card.
func (w *Dog) holds(s *smi.Sample, cards map[int]occupants) bool {
	on, known := cards[s.Index.Value]
	if w.JobSeen {
		return len(on.job) > 0
	}
	used, _ := s.Get(smi.MemoryUsed)
	return known && !w.strangers[s.Index.Value] && used >= contextMiB
}

// jobsPart returns what a watched card's sample says about the job.
func (w *Dog) jobsPart(s *smi.Sample, cards map[int]occupants) *smi.Sample {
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

// Evidence is what the cards show at the latest tick.
func (w *Dog) Evidence() ranks.Cards {
	const enoughWork = 30 * time.Second
	shown := ranks.Cards{Of: ownCards(w.on), Rest: map[int]bool{}, Absent: !w.Present, StillFor: w.absentFor}
	shown.Quiet = w.Latest != nil || w.absentFor > 0
	if w.Latest == nil {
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
	worked := w.Latest.Phase(phases.Work).Seconds() >= min(enoughWork, w.timeout/4).Seconds()
	shown.Begun = (worked || len(shown.FlatOut) > 0) && !w.InDoubt()
	shown.StillFor = time.Duration(w.Latest.StillFor() * float64(time.Second))
	return shown
}
