package claim

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Forever is the limit of a wait that has none.
const Forever = 100 * 365 * 24 * time.Hour

// Request is a job's wish for cards.
type Request struct {
	Folder Folder // prepared, or none
	Count  int
	Memory int64         // the least size of a card, in bytes
	Limit  time.Duration // for the wait; with 0 there is none

	// First reads all the machine's cards, and says which of them the job may use. Look then reads them again.
	First func(context.Context) (all, permitted []Card, err error)
	Look  func(context.Context) ([]Card, error)
	// Inherited is the job's CUDA_VISIBLE_DEVICES. If `free --pick` printed that for this user, the
	// cards are held for this very job.
	Inherited string
	// Announce is told what we wait for, at first and when queries begin to fail.
	Announce func(reason string)
	UserName func(uid uint32) string

	tick time.Duration // a shorter one, for tests
}

// Shortage is a request that has not been met.
type Shortage struct {
	Reason string
	Never  bool // waiting would not help

	unsound bool // some cards have broken during the wait, and too few are left
}

func (s *Shortage) Error() string { return s.Reason }

// within returns the claims whose cards the job may use.
func (r Request) within() ([]string, error) {
	tickets, err := r.Folder.tickets()
	ids := enclosing(tickets)
	for _, t := range tickets {
		if t.Picked != "" && t.Picked == r.Inherited && t.uid == uint32(os.Getuid()) {
			ids = append(ids, t.id)
		}
	}
	return ids, err
}

// candidates returns the cards that could ever meet the request, with those that draw a desktop last.
func (r Request) candidates(all, permitted []Card, l line) ([]Card, error) {
	job, withinJob := l.job()
	if withinJob {
		permitted = slices.DeleteFunc(slices.Clone(permitted), func(card Card) bool { return !slices.Contains(job.Cards, card.UUID) })
	}
	// Whoever permits only display cards means them.
	hasOthers := slices.ContainsFunc(permitted, func(card Card) bool { return !isForDisplay(card, all) })
	var (
		plain, withScreen []Card
		passedOver        reasons
	)
	for _, card := range permitted {
		switch tooSmall, obstruction := sizeProblem(card, r.Memory), r.Folder.obstruction(l.lockName(card.UUID)); {
		case card.Unfit != "":
			passedOver.add(card, card.Unfit)
		case hasOthers && isForDisplay(card, all):
			passedOver.add(card, "is a display card")
		case tooSmall != "":
			passedOver.add(card, tooSmall)
		case obstruction != "":
			passedOver.add(card, obstruction)
		case card.Screen:
			withScreen = append(withScreen, card)
		default:
			plain = append(plain, card)
		}
	}
	candidates := append(plain, withScreen...)
	if len(candidates) >= r.Count {
		return candidates, nil
	}
	reason := fmt.Sprintf("%s, but %d of this machine's %d can be used", r.wanted(), len(candidates), len(all))
	switch {
	case withinJob:
		reason += "; this runs within a job that has claimed " + named(all, job.Cards)
	case len(permitted) < len(all):
		reason += "; -i or CUDA_VISIBLE_DEVICES allows " + named(all, uuidsOf(permitted))
	}
	return nil, &Shortage{Reason: reason + passedOver.String(), Never: true}
}

func (r Request) wanted() string {
	if r.Memory > 0 {
		return fmt.Sprintf("%s of %s wanted", words.Count(r.Count, "GPU"), words.Size(r.Memory))
	}
	return words.Count(r.Count, "GPU") + " wanted"
}

func named(cards []Card, uuids []string) string {
	var indexes []int
	for _, card := range cards {
		if slices.Contains(uuids, card.UUID) {
			indexes = append(indexes, card.Index)
		}
	}
	if len(indexes) == 0 {
		return "none of them"
	}
	return words.Numbered("GPU", indexes)
}

// shortage says what stands between a waiter and its cards.
func (r Request) shortage(me ticket, l line, cards, share []Card) *Shortage {
	var passedOver reasons
	for _, card := range cards {
		holder, claimed := l.holderOf(card.UUID)
		switch {
		case !slices.Contains(me.Candidates, card.UUID), slices.Contains(share, card):
		case claimed:
			passedOver.add(card, "is claimed by "+r.UserName(holder.uid))
		case card.Unfit != "":
			passedOver.add(card, card.Unfit)
		case !l.isOpen(card):
			passedOver.add(card, card.Busy)
		default:
			passedOver.add(card, "is kept for a job that came first")
		}
	}
	reason := fmt.Sprintf("%s, and %d of %d free%s", r.wanted(), len(share), len(me.Candidates), &passedOver)
	ahead := 0
	for _, t := range l.waiters {
		if byArrival(t, me) < 0 && len(without(t.Candidates, me.Candidates)) < len(t.Candidates) {
			ahead++
		}
	}
	if ahead > 0 {
		reason += fmt.Sprintf("; %s ahead in the line", words.Count(ahead, "job"))
	}
	return &Shortage{Reason: reason, unsound: !me.canBeMet(cards)}
}
