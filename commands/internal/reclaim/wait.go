package reclaim

import (
	"context"
	"fmt"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Goal is how many of the chosen cards must be free. Zero means all of them.
type Goal int

// Pick returns the UUIDs of as many free cards as the goal asks for, or none if there are too few.
func (goal Goal) Pick(l *ledger.Ledger) []string {
	uuids := usableCards(l)
	if len(uuids) < int(goal) {
		return nil
	}
	return uuids[:goal]
}

func usableCards(l *ledger.Ledger) (uuids []string) {
	for _, g := range l.GPUs {
		if g.Free && whyNotPicked(g) == "" {
			uuids = append(uuids, g.UUID)
		}
	}
	return uuids
}

// whyNotPicked says why a free card is no place to start a job, if it is not.
func whyNotPicked(g ledger.GPU) string {
	if g.UUID == "" {
		return "has no UUID"
	}
	return g.Obstacle()
}

// Unmet says why the goal is not met, or nothing if it is.
func (goal Goal) Unmet(l *ledger.Ledger) string {
	if goal == 0 {
		return joinReasons(notFree(l.GPUs))
	}
	if goal.Pick(l) != nil {
		return ""
	}
	reason := fmt.Sprintf("%s wanted, and %d of %d free", words.Count(int(goal), "GPU"), len(usableCards(l)), len(l.GPUs))
	for _, g := range l.GPUs {
		if why := whyNotPicked(g); g.Free && why != "" {
			reason += fmt.Sprintf("; GPU %d %s, so it is not picked", g.Index, why)
		}
	}
	return reason
}

// Wait is one run of `gpu free --wait`.
type Wait struct {
	Goal  Goal
	Limit time.Duration // 0 for none
	Read  Reader
	// Announce is called once, with the reason, if there is anything to wait for.
	Announce func(reason string)
}

// Run returns the last reading, once the goal is met, the limit has passed, or there are too
// few cards for it ever to be met.
func (w Wait) Run(ctx context.Context) (*ledger.Ledger, error) {
	started := time.Now()
	for first := true; ; first = false {
		l, err := w.Read(ctx)
		if err != nil {
			return nil, err
		}
		delay := waitPoll
		if w.Limit > 0 {
			delay = min(delay, w.Limit-time.Since(started))
		}
		unmet := w.Goal.Unmet(l)
		if unmet == "" || delay <= 0 || int(w.Goal) > len(l.GPUs) {
			return l, nil
		}
		if first {
			w.Announce(unmet)
		}
		if !pause.For(ctx, delay) {
			return nil, ctx.Err()
		}
	}
}
