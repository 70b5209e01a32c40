package reclaim

import (
	"context"
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/claim"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// Wait is one run of `gpu free --wait`.
type Wait struct {
	Limit time.Duration
	Read  Reader
	// Announce is told what we wait for, at first and when queries begin to fail.
	Announce func(reason string)
}

// Run returns once all the chosen cards are free. At the limit it returns an error, with the last
// reading if that one succeeded.
func (w Wait) Run(ctx context.Context) (*ledger.Ledger, error) {
	limited, cancel := context.WithTimeout(ctx, w.Limit)
	defer cancel()
	var answered, failing bool
	for first := true; ; first = false {
		l, err := w.Read(ctx)
		var reason string
		switch {
		case err == nil:
			answered = true
			if reason = joinReasons(notFree(l.GPUs)); reason == "" {
				return l, nil
			}
		case answered || claim.MayPass(err):
			reason = err.Error()
		default:
			return nil, err
		}
		switch {
		case limited.Err() != nil && err != nil:
			return nil, err
		case limited.Err() != nil:
			return l, fmt.Errorf("gave up waiting: %s", reason)
		case first || failing != (err != nil):
			w.Announce(reason)
		}
		failing = err != nil
		pause.For(limited, waitPoll)
	}
}
