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

// ApplyHealth takes in the results of [smi.Client.Health]. A card on which no job can be
// expected to start stops being free.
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
		case slices.Contains(faults, smi.FaultReadingsFail):
			g.Free = false
			g.Reason = "its readings fail (" + g.Health.ReadingError + ")"
		case slices.Contains(faults, smi.FaultFabric):
			g.Free = false
			g.Reason = "its NVLink fabric is not ready"
		}
	}
}

// ReadEvenIfLost is [Read] for those who report on faults. Where no card works, which Read refuses,
// it gives a ledger that has no processes and cannot look for any.
func ReadEvenIfLost(ctx context.Context, client *smi.Client, host Host, choose Chooser) (*Ledger, error) {
	l, cause := Read(ctx, client, host, choose)
	if !smi.IsKind(cause, smi.CardLost) {
		return l, cause
	}
	cards, _ := client.Cards(ctx)
	if len(cards) == 0 || len(smi.Working(cards)) > 0 {
		return nil, cause
	}
	chosen, err := choose(cards)
	if err != nil {
		return nil, err
	}
	l = &Ledger{Self: host.Self(), host: host, client: client, cards: chosen}
	for _, card := range chosen {
		l.GPUs = append(l.GPUs, l.account(card))
	}
	return l, nil
}
