package occupancy

import (
	"context"
	"sync"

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
	Claims func(*ledger.Ledger) ledger.Claims // nil to leave them out
}

// Survey is one look at the machine's processes and health.
type Survey struct {
	Ledger *ledger.Ledger
	// HealthErr says why some checks were not made. It is among the ledger's warnings too.
	HealthErr error
}

// Survey reads the machine once, without waiting for any measurement.
func (s Source) Survey(ctx context.Context) (Survey, error) {
	var (
		survey   Survey
		health   map[int]smi.Health
		checking sync.WaitGroup
	)
	// The driver is asked about the cards' health as soon as they are chosen, while /proc is read.
	chooseAndCheck := func(cards []smi.Card) ([]smi.Card, error) {
		chosen, err := s.Choose(cards)
		if err == nil {
			checking.Go(func() { health, survey.HealthErr = s.Client.Health(ctx, chosen) })
		}
		return chosen, err
	}
	l, err := ledger.ReadEvenIfLost(ctx, s.Client, s.Host, chooseAndCheck)
	checking.Wait()
	if err != nil {
		return Survey{}, err
	}
	l.ApplyHealth(health, survey.HealthErr)
	if s.Claims != nil {
		l.NoteClaims(s.Claims(l))
		l.HonourClaims()
	}
	survey.Ledger = l
	return survey, nil
}

// Status is the report of a single survey.
func (s Source) Status(survey Survey) Status {
	return ByCard(activity.Unwatched(survey.Ledger), s.Hostname)
}
