package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A claimer's ticket names a card a moment after it has locked it, so a lock is tried a few times.
const (
	lockTries = 5
	lockPause = 10 * time.Millisecond
)

// waiter is a request on its way through the line.
type waiter struct {
	Request
	claim *Claim

	queued  bool
	cards   []Card // as we joined the line, with why we may not use some
	looked  time.Time
	backOff time.Duration
	lookout string // the waiter that queries for us
}

// Take waits its turn and claims the cards. Its errors are those of [Wait.Run].
func (r Request) Take(ctx context.Context) (*Claim, error) {
	r.tick = cmp.Or(r.tick, tick)
	w := &waiter{Request: r, claim: newClaim(r.Folder)}
	try := func(ctx context.Context) error {
		err := w.try(ctx)
		if shortage, short := errors.AsType[*Shortage](err); err != nil && ctx.Err() == nil {
			w.noteTrouble(!short || shortage.unsound)
		}
		return err
	}
	if err := r.Run(ctx, try, w.rest); err != nil {
		w.claim.Release()
		return nil, err
	}
	return w.claim, nil
}

// try looks at the cards, and takes them if it is our turn.
func (w *waiter) try(ctx context.Context) error {
	w.looked = time.Now()
	look := w.Look
	if !w.queued {
		look = w.join
	}
	cards, err := look(ctx)
	if err != nil {
		return err
	}
	for refusals := map[string]int{}; ; {
		me := w.claim.current()
		l, err := w.Folder.line(me)
		if err != nil {
			return err
		}
		allotted := l.allot(cards)
		if me.Lookout {
			_ = w.claim.update(func(t *ticket) { t.Called = without(l.called(cards, allotted), []string{me.id}) })
		}
		share := allotted[me.id]
		if len(share) < w.Count {
			return w.shortage(me, l, cards, allotted)
		}
		job := innermost(l.outer).id
		refused, err := w.claim.lock(uuidsOf(share), job)
		if err == nil {
			var sure bool
			if cards, sure, err = w.confirm(ctx, share); sure || err != nil {
				return err
			}
			continue
		}
		if refusals[refused]++; refusals[refused] >= lockTries {
			at := slices.IndexFunc(cards, func(card Card) bool { return card.UUID == refused })
			cards[at].locked = true
			cards[at].Busy = fmt.Sprintf("cannot be claimed at %s: %v", w.Folder.path(lockName(refused, job)), err)
		}
		time.Sleep(lockPause)
	}
}

// join takes the first look, and a place in the line.
func (w *waiter) join(ctx context.Context) ([]Card, error) {
	cards, err := w.First(ctx)
	if err != nil {
		return nil, err
	}
	tickets, err := w.Folder.tickets()
	if err != nil {
		return nil, err
	}
	me := w.claim.current()
	me.Within = enclosing(tickets)
	w.cards = w.sift(cards, lineOf(me, tickets))
	candidates, err := w.candidates(w.cards)
	if err != nil {
		mayRecover := slices.ContainsFunc(cards, func(card Card) bool { return card.mayRecover })
		never := !mayRecover || time.Since(me.Arrived) > longestTrouble
		return nil, &Shortage{Reason: err.Error(), never: never, unsound: true}
	}
	pick := lastPick(tickets)
	inherits := w.StartsJob && pick.holdsPick()
	err = w.claim.update(func(t *ticket) {
		t.Within = me.Within
		t.Count = w.Count
		t.Candidates = candidates
		t.Sees = uuidsOf(cards)
		t.Picked = pick.Picked
		t.PickedFrom = pick.PickedFrom
		if inherits { // we take its place, and so its cards
			t.Arrived = pick.Arrived
		}
	})
	if err != nil {
		return nil, err
	}
	w.queued = true
	if inherits {
		w.Folder.endHold(ctx, pick)
	}
	return cards, nil
}

// confirm makes sure of cards that we have locked, and gives them back if it cannot. A job may have
// begun on one since we looked, and a nested job keeps its card when its parent's lock has gone.
func (w *waiter) confirm(ctx context.Context, share []Card) (cards []Card, sure bool, err error) {
	slices.SortFunc(share, func(a, b Card) int { return a.Index - b.Index })
	defer func() {
		if !sure {
			w.claim.giveBack(uuidsOf(share)...)
		}
	}()
	err = w.claim.update(func(t *ticket) {
		t.Cards = uuidsOf(share)
		t.Since = time.Now()
	})
	if err != nil {
		return nil, false, err
	}
	if cards, err = w.Look(ctx); err != nil {
		return nil, false, err
	}
	l, err := w.Folder.line(w.claim.current())
	if err != nil {
		return nil, false, err
	}
	for i := range share {
		now, there := cardWith(cards, share[i].UUID)
		if !there || !l.isOpen(now) {
			return cards, false, nil
		}
		share[i] = now
	}
	w.claim.cards = share
	return cards, true, nil
}
