package ledger

import (
	"context"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// Cards returns the chosen cards as the driver describes them.
func (l *Ledger) Cards() []smi.Card {
	return slices.DeleteFunc(slices.Clone(l.cards), func(card smi.Card) bool {
		return !slices.ContainsFunc(l.GPUs, func(g GPU) bool { return g.Index == card.Index })
	})
}

// CheckHealth asks the driver about the chosen cards' faults, gives them by index, and applies them.
// An error means that some checks were not made, and is among the warnings too.
func (l *Ledger) CheckHealth(ctx context.Context) (map[int]smi.Health, error) {
	health, err := l.client.Health(ctx, l.Cards())
	l.ApplyHealth(health, err)
	return health, err
}

// ApplyHealth takes in the results of [smi.Client.Health]. A card that is lost or needs a reset
// is no place to start a job, so it stops being free.
func (l *Ledger) ApplyHealth(health map[int]smi.Health, err error) {
	if err != nil {
		l.warnf("the cards' health could not be checked: %v", err)
	}
	for i := range l.GPUs {
		g := &l.GPUs[i]
		g.Health = health[g.Index]
		faults := g.Health.Faults
		switch {
		case g.Unreadable:
			continue // its reason already quotes the driver
		case slices.Contains(faults, smi.FaultLost):
			g.Free = false
			g.Reason = "it is lost"
		case slices.Contains(faults, smi.FaultNeedsReset):
			g.markNeedsReset(g.Health.ResetEvidence)
		}
	}
}

// OfBroken is the ledger of cards of which none can be read, and which [Read] therefore refuses.
// It has no processes, and cannot look for any.
func OfBroken(client *smi.Client, host Host, cards []smi.Card) *Ledger {
	l := &Ledger{Self: host.Self(), host: host, client: client, cards: cards}
	for _, card := range cards {
		l.GPUs = append(l.GPUs, l.account(card))
	}
	return l
}
