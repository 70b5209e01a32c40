package cardstatus

import (
	"cmp"
	"iter"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/smi"
)

// Round is the answers after one more sample of each card of a log. It ends where a card comes again.
type Round struct {
	Time time.Time // in the log's own zone, or zero
	// Statuses are of the cards that it has a sample of or, for a screen, of all so far.
	Statuses []Status
	Last     bool
}

// replay is a log on its way into a monitor.
type replay struct {
	*Monitor
	log    *logs.Reader
	chosen func(smi.Identity) bool
	logged []*monitoredCard // by their position in the log; nil for one that is not chosen
}

// loggedRow is a sample of the card at a position in the log.
type loggedRow struct {
	card   int
	sample smi.Sample
}

// Replay takes the chosen cards of a log a round at a time.
func (m *Monitor) Replay(log *logs.Reader, chosen func(smi.Identity) bool) iter.Seq[Round] {
	return func(yield func(Round) bool) {
		r := replay{Monitor: m, log: log, chosen: chosen}
		var rows []loggedRow
		inRound := map[int]bool{}
		for more := true; more; {
			more = log.Next()
			if !more || inRound[log.Card()] {
				round := r.take(rows)
				round.Last = !more
				if len(round.Statuses) > 0 && !yield(round) {
					return
				}
				rows = rows[:0]
				clear(inRound)
			}
			if more {
				inRound[log.Card()] = true
				rows = append(rows, loggedRow{log.Card(), *log.Sample()})
			}
		}
	}
}

func (r *replay) take(rows []loggedRow) (round Round) {
	var cards []*monitoredCard
	for i := range rows {
		row := &rows[i]
		if row.card >= len(r.logged) {
			r.meetCards()
		}
		if c := r.logged[row.card]; c != nil {
			c.add(&row.sample)
			cards = append(cards, c)
			round.Time = cmp.Or(round.Time, row.sample.Time)
		}
	}
	if parts := r.log.Parts(); len(parts) > 0 {
		round.Time = round.Time.In(parts[len(parts)-1].Zone())
	}
	if r.Detailed {
		cards = r.cards
	}
	round.Statuses = r.statusesOf(cards)
	return round
}

// meetCards waits for the end of a card's first round, since its number can depend on the others. It
// labels the new cards among themselves and the log's first, which shows whether their host needs naming.
func (r *replay) meetCards() {
	var cards []card.Card
	if len(r.logged) > 0 {
		cards = append(cards, r.log.Identify(0))
	}
	firstNew := len(cards)
	for position := len(r.logged); position < len(r.log.Cards()); position++ {
		cards = append(cards, r.log.Identify(position))
	}
	labels := card.Labels(cards)
	for i := firstNew; i < len(cards); i++ {
		var c *monitoredCard
		if r.chosen(cards[i].Identity) {
			c = r.expect(cards[i].Identity, labels[i])
		}
		r.logged = append(r.logged, c)
	}
}
