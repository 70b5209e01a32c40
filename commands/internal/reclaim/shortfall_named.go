package reclaim

import (
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// namedShortfall wants evidence that the named processes are off the cards, whatever else is on them.
func (k Kill) namedShortfall(before Survey, result Result) (reasons []string) {
	after := result.After
	for _, pid := range k.Scope.PIDs {
		if reason := stillOnACard(pid, before, result); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	for _, g := range after.GPUs {
		blindSpot := after.BlindSpot(g.Index)
		switch {
		case hasNewLeftovers(before.Ledger, after.Ledger, g):
			reasons = append(reasons, fmt.Sprintf("GPU %d has not got the memory back", g.Index))
		case blindSpot != "" && before.BlindSpot(g.Index) == "":
			reasons = append(reasons, fmt.Sprintf("cannot tell what is on GPU %d now: %s", g.Index, blindSpot))
		}
	}
	return reasons
}

// stillOnACard says why a named process, or what it left, may be on a card after all.
func stillOnACard(pid int, before Survey, result Result) string {
	after := result.After
	knownAs := func(e ledger.Entry) bool { return e.IsKnownAs(pid) }
	var action Action
	at := slices.IndexFunc(result.Actions, func(a Action) bool { return a.PID == pid })
	if at >= 0 {
		action = result.Actions[at]
	}
	hasDied := at < 0 || isOver(action) || action.IsDead()
	switch {
	case !hasDied && !action.holdsNothing:
		return fmt.Sprintf("process %d was not ended: %s", pid, action.Reason)
	case slices.ContainsFunc(after.Processes, knownAs):
		return fmt.Sprintf("the driver still lists process %d", pid)
	case action.holdsNothing && !after.Self.DeviceNodes && slices.ContainsFunc(after.GPUs, hasUnknownHolder(after)):
		return fmt.Sprintf("cannot tell whether process %d holds a card: the driver's list is incomplete", pid)
	case action.Outcome.Ended() || action.holdsNothing || slices.ContainsFunc(before.Processes, knownAs):
		return ""
	}
	for _, g := range after.GPUs {
		if g.Unexplained() {
			return fmt.Sprintf("there is no process %d here, but it may have left the unattributed memory on GPU %d", pid, g.Index)
		}
	}
	return ""
}

func hasUnknownHolder(survey Survey) func(ledger.GPU) bool {
	return func(g ledger.GPU) bool { return survey.BlindSpot(g.Index) != "" || survey.HasLeftovers(g) }
}
