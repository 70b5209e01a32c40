package reclaim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// Suggestion is a command that would free a card, and what it would end.
type Suggestion struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// Caller is who the suggestions are for.
type Caller struct {
	UID     uint32 // under sudo, the invoking user
	Program string // how to run gpu
	OS      string // as runtime.GOOS names it
	// Avoids has the cards that the caller has not been given, and has not named.
	Avoids []int
}

// Suggest gives the commands that would free the cards: for the caller's processes, and then for
// other users'. It leaves out the running jobs on a card that has orphans, where ending those may be enough.
func Suggest(survey Survey, caller Caller) (suggestions []Suggestion) {
	avoids := func(gpu int) bool { return slices.Contains(caller.Avoids, gpu) }
	suggestions = suggestForWaiters(survey.Ledger, caller) // first, or they take the cards that come free
	var hasOrphans []int
	for _, mine := range []bool{true, false} {
		concerns := func(o ledger.Owner) bool { return (o.UID.Value == caller.UID) == mine }
		var orphans, jobs holders
		for _, s := range survey.Suspects {
			gpus := slices.DeleteFunc(slices.Clone(s.GPUs), avoids)
			if s.Status == ledger.Orphan && concerns(s.Owner) && len(gpus) > 0 {
				orphans.add(s.Owner, gpus...)
			}
		}
		hasOrphans = append(hasOrphans, orphans.gpus...)
		for _, e := range survey.Processes {
			holdsCard := e.IsLiving() && e.Spared == "" && !e.ContextOnly && !avoids(e.GPU)
			if holdsCard && concerns(e.Owner) && !slices.Contains(hasOrphans, e.GPU) {
				jobs.add(e.Owner, e.GPU)
			}
		}
		if len(orphans.pids) > 0 {
			suggestions = append(suggestions, caller.suggestion(mine, "orphan", "--orphans ", orphans))
		}
		if len(jobs.pids) > 0 {
			suggestions = append(suggestions, caller.suggestion(mine, "running process", "", jobs))
		}
	}
	return append(suggestions, SuggestForClaims(survey.Ledger, caller)...)
}

func suggestForWaiters(l *ledger.Ledger, caller Caller) []Suggestion {
	var pids []string
	for _, w := range l.Waiting {
		if w.PID.Known && w.UID.Known && w.UID.Value == caller.UID {
			pids = append(pids, strconv.Itoa(w.PID.Value))
		}
	}
	if len(pids) == 0 {
		return nil
	}
	return []Suggestion{{"To cancel your " + words.Count(len(pids), "waiting job"), caller.Program + " free --kill --pid " + strings.Join(pids, ",")}}
}

// SuggestForClaims gives the commands that would end the claims which have no process on any of their cards.
func SuggestForClaims(l *ledger.Ledger, caller Caller) (suggestions []Suggestion) {
	for _, g := range l.GPUs {
		if g.Claim == nil || !g.Claim.PID.Known {
			continue
		}
		claimed := l.ClaimedBy(g.Claim.PID.Value)
		inUse := slices.ContainsFunc(claimed, func(g ledger.GPU) bool {
			isIdle := g.Claim.Suspended || g.Claim.IdleFor.Value > 0
			return !isIdle || !g.Free && !g.OnlyClaimed
		})
		if claimed[0].Index == g.Index && !inUse {
			claimer := holders{pids: []int{g.Claim.PID.Value}, users: []string{g.Claim.Name()}}
			suggestions = append(suggestions, caller.suggestion(g.Claim.UID.Value == caller.UID, "idle claim", fmt.Sprint("--pid ", claimer.pids[0]), claimer))
		}
	}
	return suggestions
}

// holders is the processes that one command would end.
type holders struct {
	pids, gpus []int
	users      []string
}

func (h *holders) add(o ledger.Owner, gpus ...int) {
	h.pids = append(h.pids, o.PID)
	h.gpus = distinct(append(h.gpus, gpus...))
	h.users = append(h.users, o.Name())
}

func (c Caller) suggestion(mine bool, noun, flag string, h holders) Suggestion {
	arguments := flag + words.Ranges(h.gpus)
	count := len(distinct(h.pids))
	what := words.Count(count, noun)
	if mine && count == 1 {
		what = noun
	}
	if mine {
		return Suggestion{"To end your " + what, c.Program + " free --kill " + arguments}
	}
	s := Suggestion{
		Purpose: "To end " + what + " of other users",
		Command: fmt.Sprintf("%s free --kill --user %s %s", c.Program, Quote(strings.Join(distinct(h.users), ",")), arguments),
	}
	switch {
	case c.OS == "windows":
		s.Purpose += ", as an administrator"
	case c.UID != 0:
		s.Command = "sudo " + s.Command
	}
	return s
}

func distinct[T int | string](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
