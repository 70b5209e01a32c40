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

// CheckHealth asks the driver about the chosen cards' faults. A check that fails is among the warnings.
func (l *Ledger) CheckHealth(ctx context.Context) { l.ApplyHealth(l.client.Health(ctx, l.Cards())) }

// ApplyHealth takes in the results of [smi.Client.Health]. A card on which no job can be
// expected to start stops being free.
func (l *Ledger) ApplyHealth(health map[int]smi.Health, err error) {
	if err != nil {
		l.warnf("the cards' health could not be checked: %v", err)
	}
	for i := range l.GPUs {
		g := &l.GPUs[i]
		g.Health = health[g.Index]
		switch why := g.whyUnusable(); {
		case g.Unreadable: // its reason already quotes the driver
		case why != "":
			g.Free = false
			g.Reason = why
			g.NeedsReset = g.NeedsReset || slices.Contains(g.Health.Faults, smi.FaultNeedsReset)
		}
	}
}

// IsUnusable reports whether the card has a fault with which no job can be expected to start.
func (g GPU) IsUnusable() bool { return g.NeedsReset || g.whyUnusable() != "" }

func (g GPU) whyUnusable() string {
	switch faults := g.Health.Faults; {
	case slices.Contains(faults, smi.FaultLost):
		return "it is lost"
	case slices.Contains(faults, smi.FaultNeedsReset):
		return "it needs a reset (" + g.Health.ResetEvidence + ")"
	case slices.Contains(faults, smi.FaultReadingsFail):
		return "its readings fail (" + g.Health.ReadingError + ")"
	case slices.Contains(faults, smi.FaultFabric):
		return "its NVLink fabric is not ready"
	}
	return ""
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
