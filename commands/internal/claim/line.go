package claim

import (
	"cmp"
	"os"
	"slices"
	"strings"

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
	others := slices.DeleteFunc(tickets, func(t ticket) bool { return t.id == me.id })
	l := line{outer: outerClaims(me, others), waiters: []ticket{me}}
	for _, t := range others {
		switch {
		case t.holds() && !slices.Contains(me.Within, t.id):
			l.holders = append(l.holders, t)
		case t.inLine() && innermost(outerClaims(t, others)) == innermost(l.outer):
			l.waiters = append(l.waiters, t)
		}
	}
	slices.SortFunc(l.waiters, byArrival)
	return l, err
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

func innermost(claims []ticket) string {
	if len(claims) == 0 {
		return ""
	}
	return claims[len(claims)-1].id
}

// enclosing returns the claims that this process runs within. The variable reaches a process that
// has left its parent, and ancestry one whose environment was cleared, as by sudo.
func enclosing(tickets []ticket) (ids []string) {
	ids = strings.FieldsFunc(os.Getenv(withinVariable), func(r rune) bool { return r == ',' })
	namespace := pidNamespace()
	var ancestors []int
	for pid := os.Getppid(); pid > 0 && !slices.Contains(ancestors, pid); {
		ancestors = append(ancestors, pid)
		p, _ := procinfo.System{}.Lookup(pid)
		pid = p.Parent
	}
	for _, t := range tickets {
		isAncestor := t.Namespace == namespace && slices.Contains(ancestors, t.PID)
		if t.holds() && isAncestor && !slices.Contains(ids, t.id) {
			ids = append(ids, t.id)
		}
	}
	return ids
}

// job returns the innermost claim of a running job that we are nested in.
func (l line) job() (ticket, bool) {
	for _, t := range slices.Backward(l.outer) {
		if t.Picked == "" {
			return t, true
		}
	}
	return ticket{}, false
}

// lockName is the name under which we can lock a card.
func (l line) lockName(uuid string) string {
	for _, t := range slices.Backward(l.outer) {
		if slices.Contains(t.Cards, uuid) {
			return lockName(uuid, t.id)
		}
	}
	return lockName(uuid, "")
}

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
	_, withinJob := l.job()
	return !claimed && !card.locked && card.Unfit == "" && (card.Busy == "" || withinJob)
}

// allot shares out the open cards in order of arrival, and returns them by ticket. A waiter that
// finds too few keeps those from all behind it, so that it cannot starve, but keeps no card that
// it has no use for.
func (l line) allot(cards []Card) map[string][]Card {
	open := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool { return !l.isOpen(card) })
	allotted := map[string][]Card{}
	for i, t := range l.waiters {
		var share []Card
		for _, uuid := range t.Candidates {
			if card, isOpen := cardWith(open, uuid); isOpen {
				share = append(share, card)
			}
		}
		if len(share) > t.Count {
			share = choose(share, t.Count, l.waiters[i+1:])
		}
		allotted[t.id] = share
		open = slices.DeleteFunc(open, func(card Card) bool { return slices.Contains(share, card) })
	}
	return allotted
}

// choose prefers cards of one model, since a job runs at the pace of its slowest. Then it prefers
// empty ones, and those that the waiters behind have least use for.
func choose(cards []Card, count int, behind []ticket) []Card {
	demand := map[string]int{}
	for _, t := range behind {
		for _, uuid := range t.Candidates {
			demand[uuid]++
		}
	}
	slices.SortStableFunc(cards, func(a, b Card) int {
		return cmp.Or(cmp.Compare(a.load(), b.load()), cmp.Compare(demand[a.UUID], demand[b.UUID]))
	})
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

// lookoutsFor returns those ahead of a waiter that see all of its cards. The first queries for it.
func (l line) lookoutsFor(me ticket) (ids []string) {
	for _, t := range l.waiters {
		if byArrival(t, me) < 0 && len(without(me.Sees, t.Sees)) == 0 {
			ids = append(ids, t.id)
		}
	}
	return ids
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

// members changes whenever a card or a place is taken or given back.
func (l line) members() (ids []string) {
	for _, t := range slices.Concat(l.outer, l.holders, l.waiters) {
		ids = append(append(ids, t.id), t.Cards...)
	}
	return ids
}
