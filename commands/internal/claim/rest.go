package claim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// One waiter, the lookout, queries for all. The others read only its ticket, in which it calls them.
// So a card that comes free is taken within five ticks and three queries.
const (
	// tick is how often a lookout reads the tickets.
	tick = 250 * time.Millisecond
	// followerTicks is how many of those the others sleep, since their waking is most of the cost.
	followerTicks = 2
	// lookTicks is how many pass between a lookout's queries, each of which starts nvidia-smi five times.
	lookTicks = 3
	// troubledShare is added for each ticket during a long failure, in which every waiter ends up querying for itself.
	troubledShare = 100 * time.Millisecond
)

// rest returns once another look is worth its cost, or ctx has ended.
func (w *waiter) rest(ctx context.Context) {
	for {
		step := w.tick
		if w.lookout != "" {
			step *= followerTicks
		}
		if !pause.For(ctx, untilNext(step)) || w.isDue() {
			return
		}
	}
}

func (w *waiter) isDue() bool {
	me := w.claim.current()
	rested := time.Since(w.looked) > lookTicks*w.tick-w.tick/2+w.backOff
	if !me.Troubled.IsZero() {
		return rested
	}
	lookout, _ := w.Folder.ticket(w.lookout)
	if slices.Contains(lookout.Called, me.id) {
		w.lookout = "" // it may have left the line, and its call stays in its ticket
		return true
	}
	if lookout.Lookout && lookout.inLine() {
		return false
	}
	l, err := w.Folder.line(me)
	if err != nil {
		return rested // the look will say what is wrong
	}
	w.lookout = l.lookoutFor(me)
	isLookout := w.lookout == ""
	useful := isLookout && l.wantsUnclaimed()
	_ = w.claim.update(func(t *ticket) {
		t.Lookout = isLookout
		if !useful {
			t.Called = nil
		}
	})
	return useful && rested
}

// noteTrouble tells the others whether we can go on.
func (w *waiter) noteTrouble(troubled bool) {
	_ = w.claim.update(func(t *ticket) {
		if !troubled {
			t.Troubled = time.Time{}
			return
		}
		t.failed = time.Now()
		t.Troubled = cmp.Or(t.Troubled, t.failed)
	})
	w.backOff = 0
	if troubled && !w.claim.current().inLine() {
		tickets, _ := w.Folder.tickets()
		w.backOff = time.Duration(len(tickets)) * troubledShare
	}
}
