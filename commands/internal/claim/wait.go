package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// Forever is the limit of a wait that has none.
	Forever = 100 * 365 * 24 * time.Hour
	// lastLook is the time for the look at the limit, which makes the reason for giving up current.
	lastLook = time.Second
	// firstLook is the time that even a short wait gives to a driver without persistence mode.
	firstLook = 5 * time.Second
)

// Shortage is a wish for cards that has not been met.
type Shortage struct {
	Reason string

	never   bool // waiting would not help
	unsound bool // too few cards work
}

func (s *Shortage) Error() string { return s.Reason }

// Wait tries until there are cards.
type Wait struct {
	Limit time.Duration // with 0 it tries once
	// Announce is told what we wait for, and told again when a query or a card fails or recovers.
	Announce func(reason string)
}

// Run returns nil once try does. If it gives up, the error is a [Shortage] or the last failure.
func (w Wait) Run(ctx context.Context, try func(context.Context) error, rest func(context.Context)) error {
	if w.Limit == 0 {
		return try(ctx)
	}
	waiting, stopWaiting := context.WithTimeout(ctx, w.Limit)
	defer stopWaiting()
	looking, stopLooking := context.WithTimeout(ctx, max(w.Limit+lastLook, firstLook))
	defer stopLooking()
	type state struct{ short, unsound bool }
	var (
		told     smi.Optional[state]
		answered bool
		last     error = &smi.Error{Kind: smi.NoAnswer, Message: "nvidia-smi did not answer"}
	)
	for {
		err := try(looking)
		shortage, short := errors.AsType[*Shortage](err)
		answered = answered || short
		// A driver that is missing at first will not come, while one that goes later is being reloaded.
		mayPass := answered || smi.IsKind(err, smi.Failed) || smi.IsKind(err, smi.NoAnswer)
		switch {
		case err == nil:
			return nil
		case looking.Err() != nil:
			return fmt.Errorf("gave up waiting: %w", last)
		case !mayPass, short && shortage.never:
			return err
		case waiting.Err() != nil:
			return fmt.Errorf("gave up waiting: %w", err)
		}
		if now := smi.Some(state{short, short && shortage.unsound}); now != told {
			w.Announce(err.Error())
			told = now
		}
		last = err
		rest(waiting)
	}
}
