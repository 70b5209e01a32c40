package usage

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// toleratedDisorder is the share of samples that a clock which was set back may cost. More
	// means that the file was sorted or joined wrongly.
	toleratedDisorder = 0.1
	// toleratedReturns is how often a card may come back to its place after another was there.
	// Swapping cards does that once or twice, and two machines of one name do it all the time.
	toleratedReturns = 4
)

// hostTally is what is known of one host so far.
type hostTally struct {
	name     string
	timeline timeline
	cards    map[int]*cardTally
	spells   spells
	last     time.Time     // of its latest sample up to the end of the period
	next     time.Time     // of its first sample after that
	step     time.Duration // the latest that was no gap
	afterGap bool

	// The UUID that GPU 0 has and the one that it had before, and how often the two changed places.
	uuid, formerUUID string
	returns          int
}

type cardTally struct {
	smi.Identity
	totals
	chosen   bool // by Options.Keep
	inPeriod bool // chosen, and logged within the period
}

func (h *hostTally) add(sample []Row) {
	for i := range sample {
		if sample[i].GPU == 0 {
			h.noteFirstCard(sample[i].UUID)
		}
	}
	h.timeline.add(sample)
}

func (h *hostTally) noteFirstCard(uuid string) {
	if uuid == "" || uuid == h.uuid {
		return
	}
	if uuid == h.formerUUID {
		h.returns++
	}
	h.formerUUID = h.uuid
	h.uuid = uuid
}

// card goes by the index, so that a card and its replacement count as one.
func (h *hostTally) card(row *Row, keep func(smi.Identity) bool) *cardTally {
	card := h.cards[row.GPU]
	if card != nil && (row.UUID == card.UUID || row.UUID == "") {
		return card
	}
	if card == nil {
		card = new(cardTally)
		h.cards[row.GPU] = card
	}
	card.Identity = smi.Identity{Index: smi.Some(row.GPU), UUID: row.UUID}
	card.chosen = keep == nil || keep(card.Identity)
	return card
}

// finish counts the last samples, and notes what makes the host's hours doubtful.
func (h *hostTally) finish(notes *logs.Notes) {
	h.timeline.finish()
	if h.returns > toleratedReturns {
		notes.Errors = append(notes.Errors, &readError{
			message: fmt.Sprintf("two machines seem to be named %s, so their hours are mixed up: GPU 0 is by turns %s and %s",
				h.name, h.formerUUID, h.uuid),
			hint: "report on their logs one at a time, or change the host column in one of them",
		})
	}
	if h.timeline.misplaced == 0 {
		return
	}
	message := fmt.Sprintf("%s: left out %d of %s, which are not in the order of time",
		h.name, h.timeline.misplaced, words.Count(h.timeline.samples, "sample"))
	if float64(h.timeline.misplaced) <= toleratedDisorder*float64(h.timeline.samples) {
		notes.Warnings = append(notes.Warnings, message)
		return
	}
	notes.Errors = append(notes.Errors, &readError{message, "sort the log by time, oldest first, or name its parts as separate files"})
}

// isLogging reports whether the host's last sample still speaks for a time.
func (h *hostTally) isLogging(at time.Time) bool {
	step := max(h.step, time.Minute) // a host's clock may be that far from ours
	return at.Sub(h.last).Seconds() <= gapSteps*step.Seconds()
}

func (h *hostTally) identities() (cards []smi.Identity) {
	for _, index := range slices.Sorted(maps.Keys(h.cards)) {
		cards = append(cards, h.cards[index].Identity)
	}
	return cards
}

// kept returns the cards to report on, by index.
func (h *hostTally) kept() (cards []*cardTally) {
	for _, index := range slices.Sorted(maps.Keys(h.cards)) {
		if card := h.cards[index]; card.inPeriod {
			cards = append(cards, card)
		}
	}
	return cards
}

// spanGap keeps a host in the report if the whole period lies in a gap of its log.
func (h *hostTally) spanGap() {
	if h.last.IsZero() || h.next.IsZero() || len(h.kept()) > 0 {
		return
	}
	for _, card := range h.cards {
		card.inPeriod = card.chosen
	}
}
