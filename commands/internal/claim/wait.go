package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// lastLook is the time for the look at the limit, which makes the reason for giving up current.
	lastLook = time.Second

	// A claimer's ticket names a card a moment after it has locked it, so a lock is tried a few times.
	lockTries = 5
	lockPause = 10 * time.Millisecond
)

// MayPass reports a failure of a first query that is worth waiting out. A missing driver is not,
// while one that goes missing after it has answered is being reloaded.
func MayPass(err error) bool { return smi.IsKind(err, smi.Failed) || smi.IsKind(err, smi.NoAnswer) }

// waiter is a request on its way through the line.
type waiter struct {
	Request
	claim *Claim

	queued  bool
	looked  time.Time
	members []string // of the line at that time
	backOff time.Duration

	lookouts []string        // the waiter that queries for us, and its successors
	news     <-chan struct{} // closed when its ticket changes
	called   bool            // by that ticket, when we last read it
}

// Take waits its turn and claims the cards. If it gives up, the error is a [Shortage] or the last failure.
func (r Request) Take(ctx context.Context) (*Claim, error) {
	w := &waiter{Request: r, claim: newClaim(r.Folder)}
	err := w.wait(ctx)
	if err != nil {
		w.claim.Release()
		return nil, err
	}
	return w.claim, nil
}

func (w *waiter) wait(ctx context.Context) error {
	waiting, stopWaiting := context.WithTimeout(ctx, w.Limit)
	defer stopWaiting()
	looking, stopLooking := context.WithTimeout(ctx, w.Limit+lastLook)
	defer stopLooking()
	var wasFailing bool
	// However slow nvidia-smi is, the first look is finished.
	err := w.try(ctx)
	for first := true; err != nil; first = false {
		if !w.queued && !MayPass(err) || waiting.Err() != nil {
			return err
		}
		shortage, isShortage := errors.AsType[*Shortage](err)
		if first || wasFailing == isShortage {
			w.Announce(err.Error())
		}
		wasFailing = !isShortage
		w.noteTrouble(!isShortage || shortage.unsound)
		w.rest(waiting)
		if next := w.try(looking); next == nil || looking.Err() == nil {
			err = next
		}
	}
	return nil
}

// try looks at the cards, and takes them if it is our turn.
func (w *waiter) try(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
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
		w.members = l.members()
		allotted := l.allot(cards)
		if me.Lookout {
			_ = w.claim.update(func(t *ticket) { t.Called = without(l.called(cards, allotted), []string{me.id}) })
		}
		share := allotted[me.id]
		if len(share) < w.Count {
			return w.shortage(me, l, cards, share)
		}
		refused, err := w.claim.lock(uuidsOf(share), l.lockName)
		if err == nil {
			var sure bool
			if cards, sure, err = w.confirm(ctx, share); sure || err != nil {
				return err
			}
			continue
		}
		obstruction := w.Folder.obstruction(l.lockName(refused))
		if !errors.Is(err, errTaken) && obstruction == "" {
			return folderError{w.Folder, err}
		}
		if refusals[refused]++; refusals[refused] >= lockTries {
			at := slices.IndexFunc(cards, func(card Card) bool { return card.UUID == refused })
			cards[at].locked = true
			cards[at].Busy = cmp.Or(obstruction, "is locked by a process that does not say whose it is")
		}
		time.Sleep(lockPause)
	}
}

// join takes the first look, and a place in the line.
func (w *waiter) join(ctx context.Context) ([]Card, error) {
	all, permitted, err := w.First(ctx)
	if err != nil {
		return nil, err
	}
	me := w.claim.current()
	if me.Within, err = w.within(); err != nil {
		return nil, err
	}
	l, err := w.Folder.line(me)
	if err != nil {
		return nil, err
	}
	candidates, err := w.candidates(all, permitted, l)
	if err != nil {
		return nil, err
	}
	err = w.claim.update(func(t *ticket) {
		t.Within = me.Within
		t.Count = w.Count
		t.Candidates = uuidsOf(candidates)
		t.Sees = uuidsOf(all)
	})
	w.queued = err == nil
	return all, err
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
	_, w.claim.withinJob = l.job()
	return cards, true, nil
}
