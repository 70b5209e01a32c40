package smilog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

const maxCards = 1024

// Card is one card of a log. Cards that were told apart by their order have that position as Index;
// a lone card that the log does not name has none.
type Card struct {
	smi.Identity
	Rank smi.Optional[int] // only gpu record notes it
}

// cardSet numbers the cards in order of appearance.
type cardSet struct {
	cards []Card
	keys  []smi.Identity // what the rows said, without what # lines added
	ticks []int
	last  int
}

// find returns the position of the card, adding it if it is new. Rec may be nil.
func (c *cardSet) find(id *smi.Identity, rec *Recording) (int, error) {
	// Cards take turns, so the one after the last is nearly always right.
	turn := c.last + 1
	if turn >= len(c.keys) {
		turn = 0
	}
	for range c.keys {
		if sameCard(&c.keys[turn], id, len(c.keys) == 1) {
			c.last = turn
			c.learn(id)
			return turn, nil
		}
		if turn++; turn == len(c.keys) {
			turn = 0
		}
	}
	if len(c.keys) == maxCards {
		return 0, fmt.Errorf("the log names more than %d cards, so a column is not what its header says", maxCards)
	}
	card := Card{Identity: *id}
	card.Name = clean([]byte(card.Name))
	if rec != nil {
		card.Host, card.Rank = rec.Host, rec.Rank
		if at := slices.IndexFunc(rec.Cards, func(listed smi.Identity) bool { return sameCard(&listed, id, false) }); at >= 0 {
			card.Name, card.BusID = rec.Cards[at].Name, rec.Cards[at].BusID
		}
	}
	c.last = len(c.keys)
	c.cards, c.keys, c.ticks = append(c.cards, card), append(c.keys, *id), append(c.ticks, 0)
	return c.last, nil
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

// learn adds to the last card what only this row says of it.
func (c *cardSet) learn(id *smi.Identity) {
	key := &c.keys[c.last]
	if (key.Index.Known || !id.Index.Known) && (key.UUID != "" || id.UUID == "") &&
		(key.BusID != "" || id.BusID == "") && (key.Name != "" || id.Name == "") {
		return
	}
	for _, to := range [...]*smi.Identity{key, &c.cards[c.last].Identity} {
		to.Index, to.UUID, to.BusID = cmp.Or(to.Index, id.Index), cmp.Or(to.UUID, id.UUID), cmp.Or(to.BusID, id.BusID)
		to.Name = cmp.Or(to.Name, clean([]byte(id.Name)))
	}
}

// tick counts a card's rows from 0.
func (c *cardSet) tick(card int) int {
	c.ticks[card]++
	return c.ticks[card] - 1
}
