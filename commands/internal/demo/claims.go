package demo

import (
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// Claims has alice's job started by `gpu run`, and bob waiting for two of her cards.
func (m *Machine) Claims(l *ledger.Ledger) ledger.Claims {
	party := func(uid uint32, pid int, age time.Duration) ledger.Party {
		return ledger.Party{UID: smi.Some(uid), PID: smi.Some(pid), Since: smi.Some(m.started.Add(-age).Truncate(time.Second))}
	}
	claims := ledger.Claims{ByUUID: map[string]ledger.Claim{}}
	waiter := ledger.Waiter{Party: party(bob, 59120, 75*time.Minute), Count: 2}
	for gpu := 2; gpu <= 5; gpu++ {
		claims.ByUUID[uuid(gpu)] = ledger.Claim{Party: party(alice, 48090, 6*time.Hour), IdleFor: smi.Some(0.0)}
		if _, chosen := l.GPU(gpu); chosen && gpu != 5 {
			waiter.GPUs = append(waiter.GPUs, gpu)
		}
	}
	if len(waiter.GPUs) > 0 {
		claims.Waiting = []ledger.Waiter{waiter}
	}
	return claims
}
