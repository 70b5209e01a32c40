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
	if f == "" || !hasFlock {
		return claims
	}
	var own []string
	if len(tickets) > 0 {
		own = enclosing(tickets)
	}
	for _, g := range l.GPUs {
		holds := func(t ticket) bool { return slices.Contains(t.Cards, g.UUID) }
		// The oldest is the claim that any others are nested in.
		if at := slices.IndexFunc(tickets, holds); at >= 0 {
			claim := f.describe(tickets[at], g)
			claim.Encloses = !slices.ContainsFunc(tickets, func(t ticket) bool { return holds(t) && !slices.Contains(own, t.id) })
			claims.ByUUID[g.UUID] = claim
		} else if pid, found := f.lockerOf(lockName(g.UUID, "")); found { // as with flock(1)
			p, err := l.Host().Lookup(pid)
			claims.ByUUID[g.UUID] = ledger.Claim{Party: ledger.Party{PID: smi.Some(pid), UID: smi.Optional[uint32]{Value: p.UID, Known: err == nil}}}
		}
	}
	for _, t := range tickets {
		var gpus []int
		for _, g := range l.GPUs {
			if slices.Contains(t.Candidates, g.UUID) {
				gpus = append(gpus, g.Index)
			}
		}
		if !t.holds() && len(gpus) > 0 {
			claims.Waiting = append(claims.Waiting, ledger.Waiter{Party: f.party(t, t.Arrived), Count: t.Count, GPUs: gpus})
		}
	}
	return claims
}

func (f Folder) party(t ticket, since time.Time) ledger.Party {
	p := ledger.Party{UID: smi.Some(t.uid), PID: smi.Some(t.PID), Since: smi.Some(since.Truncate(time.Second).Local()), Suspended: t.suspended}
	if t.Namespace != pidNamespace() {
		p.PID.Value, p.PID.Known = f.lockerOf(ticketPrefix + t.id)
	}
	return p
}

func (f Folder) describe(t ticket, g ledger.GPU) ledger.Claim {
	claim := ledger.Claim{Party: f.party(t, t.Since), Picked: t.Picked != ""}
	idleSince, watched := t.Idle[g.UUID]
	if claim.Picked && g.Free {
		idleSince, watched = t.Since, true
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
