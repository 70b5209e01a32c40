package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// claimState says that a claim is not being used. It is empty for one that is, or may be.
func claimState(claim *ledger.Claim) string {
	switch {
	case claim.Suspended:
		return "suspended"
	case claim.IdleFor.Value > 0:
		return "idle " + words.Duration(claim.IdleFor.Value)
	}
	return ""
}

// claimsLine names each claimer's cards. Those that stand idle come first, since the line may be cut.
func claimsLine(s Style, cards []occupancy.Card) []string {
	claimed := slices.DeleteFunc(slices.Clone(cards), func(c occupancy.Card) bool { return c.Claim == nil })
	var idle, working []string
	for _, alike := range groupBy(claimed, func(c occupancy.Card) [2]string { return [2]string{c.Claim.Name(), claimState(c.Claim)} }) {
		claim := alike[0].Claim
		part := fmt.Sprintf("GPU %s by %s", words.Ranges(each(alike, func(c occupancy.Card) int { return c.Index })), claim.Name())
		if state := claimState(claim); state == "" {
			working = append(working, part)
		} else {
			idle = append(idle, part+" ("+state+")")
		}
	}
	return listLine(s, "Claimed: ", append(idle, working...))
}

// waitingLine names the waiters in order. A user's neighbouring trials are counted as one entry.
func waitingLine(s Style, waiters []ledger.Waiter, now time.Time) []string {
	var parts []string
	for len(waiters) > 0 {
		first := waiters[0]
		jobs := slices.IndexFunc(waiters, func(w ledger.Waiter) bool {
			return w.User != first.User || w.Count != first.Count || w.Suspended != first.Suspended
		})
		if jobs < 0 {
			jobs = len(waiters)
		}
		waiters = waiters[jobs:]
		wish := words.Count(first.Count, "GPU")
		if jobs > 1 {
			wish = fmt.Sprintf("%d jobs of %s", jobs, wish)
		}
		state := ago(first.Since.Value, now)
		if first.Suspended {
			state = "suspended"
		}
		parts = append(parts, fmt.Sprintf("%s for %s (%s)", first.Name(), wish, state))
	}
	return listLine(s, "Waiting: ", parts)
}

func ago(then, now time.Time) string {
	return words.Duration(max(0, now.Sub(then).Round(time.Second).Seconds()))
}

// listLine has as many parts as fit, and counts the rest. Without parts there is no line.
func listLine(s Style, label string, parts []string) []string {
	if len(parts) == 0 {
		return nil
	}
	return []string{s.fit(label+fitParts(parts, ", ", s.Width-len(label)), s.Width)}
}

// claimSentence tells all about a claim.
func claimSentence(claim *ledger.Claim, now time.Time) string {
	sentence := "Claimed by " + claim.Name()
	if claim.PID.Known {
		sentence += fmt.Sprintf(" (process %d)", claim.PID.Value)
	}
	sentence += " " + ago(claim.Since.Value, now) + " ago"
	if claim.Picked {
		return sentence + ", with --pick."
	}
	if state := claimState(claim); state != "" {
		sentence += "; " + state
	}
	return sentence + "."
}
