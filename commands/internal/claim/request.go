package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Request is a job's wish for cards.
type Request struct {
	Wait
	Folder Folder // prepared, or none
	Count  int
	Memory int64 // the least size of a card, in bytes
	Named  bool  // the user has said which cards may be used
	// StartsJob means that a pick in CUDA_VISIBLE_DEVICES is held for this very request.
	StartsJob bool

	// First reads all the machine's cards, and bars those that the job may not use. Look reads them again.
	First, Look func(context.Context) ([]Card, error)
	UserName    func(uid uint32) string

	tick time.Duration // a shorter one, for tests
}

// sift bars the cards that could never meet the request.
func (r Request) sift(cards []Card, l line) []Card {
	cards = slices.Clone(cards)
	computing := 0
	for i, card := range cards {
		if l.isWithinJob() && !slices.Contains(innermost(l.outer).Cards, card.UUID) {
			cards[i].Barred = "is outside the job that this runs in"
		} else if card.Barred == "" && !card.ForDisplay {
			computing++
		}
	}
	// Whoever names display cards that the job needs, or has no others, means them.
	takesDisplay := computing == 0 || r.Named && computing < r.Count
	for i, card := range cards {
		cards[i].Barred = cmp.Or(card.Barred, card.Unfit, sizeProblem(card, r.Memory))
		if cards[i].Barred == "" && card.ForDisplay && !takesDisplay {
			cards[i].Barred = ledger.IsDisplayCard
		}
	}
	return cards
}

// candidates returns the cards that are not barred, in order of preference, if there are enough.
func (r Request) candidates(cards []Card) ([]string, error) {
	var barred ledger.Reasons
	for _, card := range cards {
		barred.Add(card.Index, card.Barred)
	}
	usable := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool { return card.Barred != "" })
	slices.SortStableFunc(usable, func(a, b Card) int { return cmp.Compare(a.worth(), b.worth()) })
	switch {
	case r.Count > len(cards):
		return nil, errors.New(r.wanted(fmt.Sprint("this machine has ", len(cards))))
	case r.Count > len(usable):
		return nil, errors.New(r.wanted(barred.Join("; ")))
	}
	return uuidsOf(usable), nil
}

func (r Request) wanted(obstacle string) string {
	wish := words.Count(r.Count, "GPU")
	if r.Memory > 0 {
		wish += " of " + words.Size(r.Memory)
	}
	return wish + " wanted, but " + obstacle
}

// shortage says what stands between a waiter and its cards, and why it leaves others that are free.
func (w *waiter) shortage(me ticket, l line, cards []Card, allotted map[string][]Card) *Shortage {
	var reasons ledger.Reasons
	for _, first := range w.cards {
		card, there := cardWith(cards, first.UUID)
		holder, claimed := l.holderOf(card.UUID)
		keeper := slices.IndexFunc(l.waiters, func(t ticket) bool { return slices.Contains(allotted[t.id], card) })
		var why string
		switch {
		case first.Barred != "" && l.isOpen(card) && !l.isWithinJob():
			why = first.Barred
		case first.Barred != "":
		case !there:
			why = "cannot be read"
		case card.Unfit != "":
			why = card.Unfit
		case holder.holdsPick() && holder.isMine():
			why = "is held by your own --pick until " + holder.Lapses.Local().Format(time.TimeOnly)
		case claimed:
			why = "is claimed by " + w.UserName(holder.uid)
		case !l.isOpen(card):
			why = card.Busy
		case l.waiters[keeper].id != me.id:
			why = ledger.KeptFor(w.UserName(l.waiters[keeper].uid))
		}
		reasons.Add(first.Index, why)
	}
	reason := w.wanted(reasons.Join("; "))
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
