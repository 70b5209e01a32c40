package claim

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// Read returns the claims on a ledger's cards, and who waits for them.
func (f Folder) Read(l *ledger.Ledger) ledger.Claims {
	tickets, err := f.tickets()
	claims := ledger.Claims{ByUUID: map[string]ledger.Claim{}, Err: err}
	if len(tickets) == 0 {
		return claims
	}
	own := enclosing(tickets)
	allotted := lineOf(ticket{}, tickets).allot(CardsOf(l))
	for _, g := range l.GPUs {
		holds := func(t ticket) bool { return slices.Contains(t.Cards, g.UUID) }
		// The oldest is the claim that any others are nested in.
		if at := slices.IndexFunc(tickets, holds); at >= 0 {
			claim := tickets[at].describe(g)
			claim.Encloses = !slices.ContainsFunc(tickets, func(t ticket) bool { return holds(t) && !slices.Contains(own, t.id) })
			claims.ByUUID[g.UUID] = claim
		}
	}
	for _, t := range tickets {
		waiter := ledger.Waiter{Count: t.Count}
		for _, g := range l.GPUs {
			if slices.Contains(t.Candidates, g.UUID) {
				waiter.GPUs = append(waiter.GPUs, g.Index)
			}
		}
		if !t.holds() && t.Count > 0 && len(waiter.GPUs) > 0 {
			waiter.Party = t.party(t.Arrived)
			waiter.Kept = uuidsOf(allotted[t.id])
			claims.Waiting = append(claims.Waiting, waiter)
		}
	}
	return claims
}

func (t ticket) party(since time.Time) ledger.Party {
	pid := smi.Optional[int]{Value: t.PID, Known: t.Namespace == pidNamespace()}
	return ledger.Party{UID: smi.Some(t.uid), PID: pid, Since: smi.Some(since.Truncate(time.Second).Local()), Suspended: t.suspended}
}

func (t ticket) describe(g ledger.GPU) ledger.Claim {
	claim := ledger.Claim{Party: t.party(t.Since), Picked: t.holdsPick()}
	idleSince, watched := t.Idle[g.UUID]
	if !t.Lapses.IsZero() {
		idleSince, watched = t.Lapses.Add(-HoldLimit), g.Free
	}
	switch {
	case !watched || t.suspended:
	case idleSince.IsZero():
		claim.IdleFor = smi.Some(0.0)
	default:
		claim.IdleFor = smi.Some(max(0, math.Round(time.Since(idleSince).Seconds())))
	}
	return claim
}
