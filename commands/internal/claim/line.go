package claim

import (
	"os"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// line is the tickets as one waiter sees them. Jobs that are nested in a claim have a line of their own.
type line struct {
	outer   []ticket // the claims that we are nested in, outermost first
	holders []ticket // all other claims
	waiters []ticket // in order of arrival, with ourselves
}

func (f Folder) line(me ticket) (line, error) {
	tickets, err := f.tickets()
	return lineOf(me, tickets), err
}

func lineOf(me ticket, tickets []ticket) line {
	others := slices.DeleteFunc(slices.Clone(tickets), func(t ticket) bool { return t.id == me.id })
	l := line{outer: outerClaims(me, others), waiters: []ticket{me}}
	for _, t := range others {
		if !t.Troubled.IsZero() && me.failed.After(t.Troubled) { // an outage that we shared costs nobody their place
			t.Troubled = me.failed
		}
		switch {
		case t.holds() && !slices.Contains(me.Within, t.id):
			l.holders = append(l.holders, t)
		case t.inLine() && innermost(outerClaims(t, others)).id == innermost(l.outer).id:
			l.waiters = append(l.waiters, t)
		}
	}
	slices.SortFunc(l.waiters, byArrival)
	return l
}

// outerClaims leaves out those that have ended, so that a waiter which outlives its parent joins the common line.
func outerClaims(of ticket, tickets []ticket) (outer []ticket) {
	for _, t := range tickets {
		if t.holds() && slices.Contains(of.Within, t.id) {
			outer = append(outer, t)
		}
	}
	return outer
}

func innermost(claims []ticket) ticket {
	if len(claims) == 0 {
		return ticket{}
	}
	return claims[len(claims)-1]
}

// enclosing returns the claims that this process runs within. The variable reaches a process that
// has left its parent, and ancestry one whose environment was cleared, as by sudo.
func enclosing(tickets []ticket) (ids []string) {
	ids = strings.FieldsFunc(os.Getenv(withinVariable), func(r rune) bool { return r == ',' })
	namespace := pidNamespace()
	ancestors := ledger.Ancestors(procinfo.System{}, os.Getppid())
	for _, t := range tickets {
		isAncestor := t.Namespace == namespace && slices.Contains(ancestors, t.PID)
		if t.holds() && isAncestor && !slices.Contains(ids, t.id) {
			ids = append(ids, t.id)
		}
	}
	return ids
}

func (l line) isWithinJob() bool { return len(l.outer) > 0 }

func (l line) holderOf(uuid string) (ticket, bool) {
	for _, t := range l.holders {
		if slices.Contains(t.Cards, uuid) {
			return t, true
		}
	}
	return ticket{}, false
}

// isOpen reports a card that one in this line could take now. Within a job, the processes on its
// cards are the job's own, and may be waiting for us.
func (l line) isOpen(card Card) bool {
	_, claimed := l.holderOf(card.UUID)
	return !claimed && !card.locked && card.Unfit == "" && (card.Busy == "" || l.isWithinJob())
}

// allot shares out the open cards in order of arrival, and returns them by ticket. A waiter that
// finds too few keeps those from all behind it, so that it cannot starve, but keeps no card that
// it has no use for.
func (l line) allot(cards []Card) map[string][]Card {
	open := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool { return !l.isOpen(card) })
	allotted := map[string][]Card{}
	for _, t := range l.waiters {
		var share []Card
		for _, uuid := range t.Candidates {
			if card, isOpen := cardWith(open, uuid); isOpen {
				share = append(share, card)
			}
		}
		if len(share) > t.Count {
			share = choose(share, t.Count)
		}
		allotted[t.id] = share
		open = slices.DeleteFunc(open, func(card Card) bool { return slices.Contains(share, card) })
	}
	return allotted
}

// choose prefers cards of one model, since a job runs at the pace of its slowest, and then empty ones.
func choose(cards []Card, count int) []Card {
	slices.SortStableFunc(cards, func(a, b Card) int { return a.load() - b.load() })
	for _, first := range cards {
		alike := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool { return card.Model != first.Model })
		if len(alike) >= count {
			return alike[:count]
		}
	}
	return cards[:count]
}

// called returns the waiters that should look for themselves: those that have their cards, and
// those that would keep others waiting for cards that have broken.
func (l line) called(cards []Card, allotted map[string][]Card) (ids []string) {
	for _, t := range l.waiters {
		if len(allotted[t.id]) == t.Count || !t.canBeMet(cards) {
			ids = append(ids, t.id)
		}
	}
	return ids
}

func (t ticket) canBeMet(cards []Card) bool {
	sound := 0
	for _, uuid := range t.Candidates {
		if card, there := cardWith(cards, uuid); there && card.Unfit == "" {
			sound++
		}
	}
	return sound >= t.Count
}

// lookoutFor returns the first waiter ahead that sees all of our cards, and so can query for us.
func (l line) lookoutFor(me ticket) (id string) {
	for _, t := range l.waiters {
		if byArrival(t, me) < 0 && len(without(me.Sees, t.Sees)) == 0 {
			return t.id
		}
	}
	return ""
}

// wantsUnclaimed reports whether a query could be of use to anyone.
func (l line) wantsUnclaimed() bool {
	return slices.ContainsFunc(l.waiters, func(t ticket) bool {
		return slices.ContainsFunc(t.Candidates, func(uuid string) bool {
			_, claimed := l.holderOf(uuid)
			return !claimed
		})
	})
}
