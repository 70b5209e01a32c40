package smilog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	maxCards   = 1024
	warmUpRows = 2 // the most that [smi.Sample.DropWarmUp] affects
)

// Card is one card of a log. Cards that were told apart by their order have that position as Index;
// a lone card that the log does not name has none.
type Card struct {
	smi.Identity
	Rank smi.Optional[int] // from gpu record, or from a launcher's label before each line
}

// knownCard is a card as its rows name it, without what # lines or labels add.
type knownCard struct {
	id       smi.Identity
	turn     int // in its stream
	position int // in Reader.Cards
	rows     int // but for routine ones
}

// cardSet is the cards of one stream.
type cardSet struct {
	known []*knownCard
	last  int // the turn of the last row's
}

// place works out which card a row is of.
func (r *Reader) place(row *row) error {
	s, id := row.stream, &row.sample.Identity
	if row.layout != r.remarked {
		r.remarked = row.layout
		r.parser.remark(row.layout.remarks...)
	}
	isSettled := !isNameless(id) || id.Instance != "" // the next row that says the same is of the same card
	if !row.layout.identifies {
		isSettled = !r.numberUnnamed(row)
	}
	card := s.cards.find(id)
	if card == nil {
		if len(r.cards) == maxCards {
			return fmt.Errorf("the log names more than %d cards, so a column is not what its header says", maxCards)
		}
		card = &knownCard{id: *id, turn: len(s.cards.known), position: len(r.cards)}
		s.cards.known = append(s.cards.known, card)
		r.cards = append(r.cards, newCard(id, s.label, row.recorded))
	}
	complete(&card.id, id)
	complete(&r.cards[card.position].Identity, id)
	if row.layout.warmsUp {
		row.sample.DropWarmUp(card.rows)
	}
	card.rows++
	s.cards.last = card.turn
	r.card = card.position
	if isSettled && card.rows >= warmUpRows {
		r.parser.makeRoutine(card)
	}
	return nil
}

// find returns the card that a row is of, or nil for a new one.
func (c *cardSet) find(id *smi.Identity) *knownCard {
	// Cards take turns, so the one after the last is nearly always right.
	turn := c.last
	for range c.known {
		turn++
		if turn >= len(c.known) {
			turn = 0
		}
		if sameCard(&c.known[turn].id, id, len(c.known) == 1) {
			return c.known[turn]
		}
	}
	return nil
}

// numberLoneCard makes a card that had no name the first, when others turn out to follow it.
func (c *cardSet) numberLoneCard() {
	if len(c.known) == 1 && isNameless(&c.known[0].id) {
		c.known[0].id.Index = smi.Some(0)
	}
}

// sameCard goes by the strongest name that both have, since a header may change and a lost card
// has no UUID. A row without any name is of whichever card's turn it is.
func sameCard(known, id *smi.Identity, alone bool) bool {
	switch {
	case known.Host != id.Host || known.Instance != id.Instance:
		return false
	case known.UUID != "" && id.UUID != "":
		return known.UUID == id.UUID
	case known.BusID != "" && id.BusID != "":
		return known.BusID == id.BusID
	case known.Index.Known && id.Index.Known:
		return known.Index.Value == id.Index.Value
	}
	return isNameless(id) || alone && isNameless(known)
}

func isNameless(id *smi.Identity) bool { return !id.Index.Known && id.UUID == "" && id.BusID == "" }

// newCard adds to a row's identity what its stream and its recording, which may be nil, know.
func newCard(id *smi.Identity, from label, recording *Recording) Card {
	card := Card{Identity: *id, Rank: from.rank}
	card.Name = clean([]byte(card.Name))
	card.Host = cmp.Or(card.Host, from.host)
	if recording == nil {
		return card
	}
	card.Host = recording.Host
	card.Rank = recording.Rank
	at := slices.IndexFunc(recording.Cards, func(listed smi.Identity) bool { return sameCard(&listed, id, false) })
	if at >= 0 {
		card.Name = recording.Cards[at].Name
		card.BusID = recording.Cards[at].BusID
	}
	return card
}

// complete fills in the parts that known lacks.
func complete(known, id *smi.Identity) {
	if !known.Index.Known {
		known.Index = id.Index
	}
	if known.UUID == "" {
		known.UUID = id.UUID
	}
	if known.BusID == "" {
		known.BusID = id.BusID
	}
	if known.Name == "" && id.Name != "" {
		known.Name = clean([]byte(id.Name))
	}
}
