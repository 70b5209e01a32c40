package hang

import (
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// Watch follows the cards of a running job. It is for one goroutine at a time.
type Watch struct {
	Interval time.Duration // between samples

	began     time.Time
	cards     []Card
	names     []smi.Identity
	positions map[smi.Optional[int]]int // by index
	latest    float64
}

// Add takes a sample of one of the job's cards.
func (w *Watch) Add(s *smi.Sample) {
	if w.positions == nil {
		w.positions = map[smi.Optional[int]]int{}
		w.began = s.Time
	}
	position, met := w.positions[s.Index]
	if !met {
		position = len(w.cards)
		w.positions[s.Index] = position
		w.cards = append(w.cards, Card{})
		w.names = append(w.names, s.Identity)
	}
	card := &w.cards[position]
	w.latest = s.Time.Sub(w.began).Seconds()
	step := w.latest - card.Until
	if step < 0 || step > w.longestStep() {
		step = 0 // nothing is known of that time
	}
	card.Add(s, w.latest, step)
}

func (w *Watch) longestStep() float64 {
	const slowQuery = 2 // seconds
	return 2*w.Interval.Seconds() + slowQuery
}

// Hung reports whether the job seems to have hung for [Patience], and which cards stopped first.
func (w *Watch) Hung() (first []smi.Identity, hung bool) {
	statuses := make([]Status, len(w.cards))
	for i := range w.cards {
		statuses[i] = w.cards[i].Status
	}
	h, hung := Find(statuses, w.Interval.Seconds(), Patience)
	for _, position := range h.First {
		first = append(first, w.names[position])
	}
	return first, hung
}

// Stuck reports whether the job has worked, and all its cards have since spun or rested for this
// long. Time without readings does not count, and a card that cannot be read now may be working.
func (w *Watch) Stuck(timeout time.Duration) bool {
	worked := false
	for i := range w.cards {
		card := &w.cards[i]
		current := card.lastKnown && w.latest-card.Until <= w.longestStep()
		if !current || !card.State.stuck() || card.Lasted < timeout.Seconds() {
			return false
		}
		worked = worked || card.Stuck(timeout.Seconds())
	}
	return worked
}
