package occupancy

import (
	"context"
	"errors"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

// Source is the machine that a status is read from.
type Source struct {
	Client   *smi.Client
	Host     ledger.Host
	Hostname string
	// Choose must accept cards that cannot be read, since their faults are part of the answer.
	Choose ledger.Chooser
}

// Survey is one look at the machine's processes and health.
type Survey struct {
	Ledger *ledger.Ledger
	Health map[int]smi.Health
	// HealthErr says why some checks were not made. It is among the ledger's warnings too.
	HealthErr error
}

// Survey reads the machine once, without waiting for any measurement.
func (s Source) Survey(ctx context.Context) (Survey, error) {
	l, err := ledger.Read(ctx, s.Client, s.Host, s.Choose)
	if failure, ok := errors.AsType[*smi.Error](err); ok && failure.Kind == smi.CardLost {
		l, err = s.readBroken(ctx, err)
	}
	if err != nil {
		return Survey{}, err
	}
	health, healthErr := l.CheckHealth(ctx)
	return Survey{Ledger: l, Health: health, HealthErr: healthErr}, nil
}

// readBroken accounts for a machine on which no card works. For any other it returns the cause.
func (s Source) readBroken(ctx context.Context, cause error) (*ledger.Ledger, error) {
	cards, _ := s.Client.Cards(ctx)
	if len(cards) == 0 || slices.ContainsFunc(cards, func(card smi.Card) bool { return card.Fault == "" }) {
		return nil, cause
	}
	chosen, err := s.Choose(cards)
	if err != nil {
		return nil, err
	}
	return ledger.OfBroken(s.Client, s.Host, chosen), nil
}

// Status is the report of a single survey.
func (s Source) Status(survey Survey) Status {
	return ByCard(activity.Unwatched(survey.Ledger), survey.Health, s.Hostname)
}
