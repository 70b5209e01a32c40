package cardstatus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/logs"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/smi"
)

// Round is one sample of each chosen card of a log. It ends where a card comes again.
type Round struct {
	Number int       // from 1
	Time   time.Time // in the log's own zone, or zero
	Demo   bool
	// The last round has the log's warnings, which are complete only then.
	Last     bool
	Warnings []string

	rows []replayedRow
}

type replayedRow struct {
	card   *replayedCard
	sample smi.Sample
}

type replayedCard struct {
	id       smi.Identity
	label    card.Label
	chosen   bool
	position int // among the chosen cards
}

// Replay plays a log a round at a time.
type Replay struct {
	Chosen   func(smi.Identity) bool
	Interval time.Duration // between rounds; with none it goes as fast as they are taken
	Paused   atomic.Bool

	cards  []*replayedCard // by their position in the log
	shown  int
	rounds int
}

// loggedRow is a sample of the card at a position in the log.
type loggedRow struct {
	card   int
	sample smi.Sample
}

// Play sends the log's rounds until it ends, ctx ends or send returns false.
func (r *Replay) Play(ctx context.Context, log *logs.Reader, send func(Round) bool) {
	var rows []loggedRow
	inRound := map[int]bool{}
	for log.Next() {
		if inRound[log.Card()] {
			round := r.round(log, rows)
			if len(round.rows) > 0 && (!send(round) || !r.wait(ctx)) {
				return
			}
			rows = rows[:0]
			inRound = map[int]bool{}
		}
		inRound[log.Card()] = true
		rows = append(rows, loggedRow{log.Card(), *log.Sample()})
	}
	last := r.round(log, rows)
	last.Last = true
	last.Warnings = log.Warnings()
	send(last)
}

func (r *Replay) wait(ctx context.Context) bool {
	const pausedPoll = 100 * time.Millisecond
	if r.Interval > 0 && !pause.For(ctx, r.Interval) {
		return false
	}
	for r.Paused.Load() {
		if !pause.For(ctx, pausedPoll) {
			return false
		}
	}
	return true
}

func (r *Replay) round(log *logs.Reader, rows []loggedRow) Round {
	round := Round{Demo: log.Demo()}
	for i := range rows {
		if c := r.card(log, rows[i].card); c.chosen {
			round.rows = append(round.rows, replayedRow{c, rows[i].sample})
		}
	}
	if len(round.rows) == 0 {
		return round
	}
	r.rounds++
	round.Number = r.rounds
	round.Time = round.rows[0].sample.Time
	if parts := log.Parts(); len(parts) > 0 {
		round.Time = round.Time.In(parts[len(parts)-1].Zone())
	}
	return round
}

// card identifies a card at the end of its first round, since its number can depend on the others.
func (r *Replay) card(log *logs.Reader, position int) *replayedCard {
	if position >= len(r.cards) {
		r.meetCards(log)
	}
	c := r.cards[position]
	if c.chosen && c.position < 0 {
		c.position = r.shown
		r.shown++
	}
	return c
}

// meetCards labels the new cards among themselves and the log's first, which shows whether their
// host needs naming.
func (r *Replay) meetCards(log *logs.Reader) {
	var cards []card.Card
	if len(r.cards) > 0 {
		cards = append(cards, log.Identify(0))
	}
	firstNew := len(cards)
	for position := len(r.cards); position < len(log.Cards()); position++ {
		cards = append(cards, log.Identify(position))
	}
	labels := card.Labels(cards)
	for i := firstNew; i < len(cards); i++ {
		id := cards[i].Identity
		r.cards = append(r.cards, &replayedCard{id: id, label: labels[i], chosen: r.Chosen(id), position: -1})
	}
}

// AddRound takes a round of a replay.
func (m *Monitor) AddRound(round Round) {
	for i := range round.rows {
		row := &round.rows[i]
		if row.card.position == m.Len() {
			m.Expect(row.card.id, row.card.label)
		}
		m.Add(row.card.position, &row.sample)
	}
}

// StatusesIn gives the answers of the cards that a round has a sample of.
func (m *Monitor) StatusesIn(round Round) []Status {
	cards := make([]*monitoredCard, len(round.rows))
	for i := range round.rows {
		cards[i] = m.cards[round.rows[i].card.position]
	}
	return m.statusesOf(cards)
}
