package claim

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// One waiter, the lookout, queries for all. The others sleep until it rewrites its ticket to call
// them, or ends. So a card that comes free is taken within a lookPause and three queries.
const (
	// tick is how often a lookout reads the tickets.
	tick = 250 * time.Millisecond
	// lookPause is how often it queries, which starts nvidia-smi five times.
	lookPause = 3 * tick
	// troubledShare is added for each ticket during a long failure, in which every waiter ends up querying for itself.
	troubledShare = 100 * time.Millisecond
)

// rest returns once another look is worth its cost, or ctx has ended.
func (w *waiter) rest(ctx context.Context) {
	for {
		sleep := cmp.Or(w.tick, tick)
		if w.news != nil {
			sleep = untilBeat() // to see that the lookout still runs
		}
		hasNews := false
		select {
		case <-ctx.Done():
			return
		case <-w.news:
			w.news = nil
			hasNews = true
		case <-time.After(sleep):
		}
		if w.isDue(hasNews) {
			return
		}
	}
}

func (w *waiter) isDue(hasNews bool) bool {
	me := w.claim.current()
	rested := time.Since(w.looked) > lookPause-tick/2+w.backOff
	if !me.Troubled.IsZero() {
		w.news = nil
		return rested
	}
	// When a lookout leaves, the next is known without all the waiters reading all the tickets.
	for ; len(w.lookouts) > 0; w.follow(w.lookouts[1:]) {
		if w.news == nil {
			w.news = w.Folder.onChange(w.lookouts[0])
		}
		lookout, there := w.Folder.ticket(w.lookouts[0])
		wasCalled := w.called
		w.called = slices.Contains(lookout.Called, me.id)
		if w.called && (rested || !wasCalled) {
			return true
		}
		if !there || !lookout.inLine() {
			continue
		}
		if lookout.Lookout || hasNews { // or it has had time to take over, and follows another
			return false
		}
		break
	}

	l, err := w.Folder.line(me)
	if err != nil {
		return rested // the look will say what is wrong
	}
	w.follow(l.lookoutsFor(me))
	isLookout := len(w.lookouts) == 0
	useful := isLookout && l.wantsUnclaimed()
	_ = w.claim.update(func(t *ticket) {
		t.Lookout = isLookout
		if !useful {
			t.Called = nil
		}
	})
	return useful && (rested || !slices.Equal(l.members(), w.members))
}

func (w *waiter) follow(lookouts []string) {
	if len(lookouts) == 0 || len(w.lookouts) == 0 || lookouts[0] != w.lookouts[0] {
		w.news = nil
	}
	w.lookouts = lookouts
}

// noteTrouble tells the others whether we can go on.
func (w *waiter) noteTrouble(troubled bool) {
	_ = w.claim.update(func(t *ticket) {
		if !troubled {
			t.Troubled = time.Time{}
		} else if t.Troubled.IsZero() {
			t.Troubled = time.Now()
		}
	})
	w.backOff = 0
	if troubled && !w.claim.current().inLine() {
		tickets, _ := w.Folder.tickets()
		w.backOff = time.Duration(len(tickets)) * troubledShare
	}
}
