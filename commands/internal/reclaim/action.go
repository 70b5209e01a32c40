// Package reclaim plans which processes to end, ends them, and checks that the memory came back.
package reclaim

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// Outcome is what became of a process.
type Outcome string

// The outcomes.
const (
	Planned         Outcome = "would_kill"
	Terminated      Outcome = "terminated" // by SIGTERM
	Killed          Outcome = "killed"     // by SIGKILL
	Gone            Outcome = "gone"       // before any signal
	Spared          Outcome = "spared"
	Skipped         Outcome = "skipped" // not in scope, or not proven to be an orphan
	NotPermitted    Outcome = "not_permitted"
	Uninterruptible Outcome = "uninterruptible"
	Zombie          Outcome = "zombie"
	OtherNamespace  Outcome = "other_namespace"
	Respawned       Outcome = "respawned"
	Survived        Outcome = "survived"
)

// Ended reports whether our signal ended the process.
func (o Outcome) Ended() bool { return o == Terminated || o == Killed }

// Action is the plan for one process, and later its result.
type Action struct {
	ledger.Owner
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
	Cleared bool    `json:"-"` // a suspect that has nothing to do with the kill

	wasListed    bool // the driver listed it, so it is a job and not a worker or an orphan
	holdsNothing bool // it has no share of the cards, so it may stay
}

func newAction(o ledger.Owner, outcome Outcome, reason string) Action {
	return Action{Owner: o, Outcome: outcome, Reason: reason}
}

func (a *Action) set(outcome Outcome, reason string) {
	a.Outcome = outcome
	a.Reason = reason
}

// Targets returns the part of a plan that is to be signalled.
func Targets(plan []Action) []Action {
	return slices.DeleteFunc(slices.Clone(plan), func(a Action) bool { return a.Outcome != Planned })
}

// positions returns where each PID stands in a plan.
func positions(plan []Action) map[int]int {
	at := make(map[int]int, len(plan))
	for i, a := range plan {
		at[a.PID] = i
	}
	return at
}

// Reader measures the chosen cards afresh.
type Reader func(context.Context) (*ledger.Ledger, error)

// Survey is one look at the chosen cards: what the driver lists, and who else has them open.
type Survey struct {
	*ledger.Ledger
	ledger.Search
}

// NewSurvey completes a ledger with the search for unlisted holders.
func NewSurvey(l *ledger.Ledger) Survey { return Survey{l, l.FindSuspects()} }

// nameOf gives a PID with the name of its program.
func nameOf(l *ledger.Ledger, pid int) string {
	if p, err := l.Host().Lookup(pid); err == nil {
		return fmt.Sprintf("%d (%s)", pid, p.Name)
	}
	return fmt.Sprint(pid)
}
