// Package reclaim plans which processes to end, ends them, and checks that the memory came back.
package reclaim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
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
	Skipped         Outcome = "skipped" // not in scope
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
}

// Scope is whose processes may be ended.
type Scope struct {
	Me       uint32   // under sudo, the invoking user
	Users    []uint32 // in place of Me
	AllUsers bool
	Job      string // one Slurm job, whoever owns it
	Orphans  bool
}

// excludes gives the reason, with the flag that would change it, why a process is out of scope.
func (s Scope) excludes(o ledger.Owner) string {
	switch uid := o.UID.Value; {
	case s.Job != "" && o.Job != s.Job:
		return "not in job " + s.Job
	case s.AllUsers, slices.Contains(s.Users, uid), len(s.Users) == 0 && (s.Job != "" || uid == s.Me):
		return ""
	}
	return fmt.Sprintf("belongs to %s; --user %s or --all-users includes it", o.Name(), Quote(o.Name()))
}

// Quote makes a word safe to paste into a shell.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,@/=:+"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Plan decides about every process on the chosen cards, their descendants and the suspects.
// Those to be ended have the outcome [Planned].
func Plan(l *ledger.Ledger, search ledger.Search, scope Scope) []Action {
	plan := []Action{}
	for _, e := range l.Processes {
		at := indexOf(plan, e.PID)
		switch action := decide(l, e, scope); {
		case at < 0:
			plan = append(plan, action)
		case plan[at].Outcome == Spared: // graphics on one card, perhaps compute on the next
			plan[at] = action
		}
	}
	for _, target := range Targets(plan) {
		plan = append(plan, descendants(l, target, plan, scope)...)
	}
	for _, s := range search.Suspects {
		if indexOf(plan, s.PID) >= 0 {
			continue
		}
		action := Action{s.Owner, Skipped, scope.excludes(s.Owner)}
		switch {
		case s.Cleared != "":
			action.Outcome, action.Reason = Spared, s.Cleared
		case action.Reason != "":
		case !scope.Orphans:
			action.Reason = "holds the card's device file but is not listed; --orphans includes it"
		default:
			action.Outcome, action.Reason = Planned, "an orphan that holds the card's device file"
			if held, _ := l.Host().Devices(s.Process); len(held.Minors) > len(s.GPUs) {
				action.Reason += ", and other cards' too"
			}
		}
		plan = append(plan, action)
	}
	return plan
}

// Targets returns the part of a plan that is to be signalled.
func Targets(plan []Action) []Action {
	return slices.DeleteFunc(slices.Clone(plan), func(a Action) bool { return a.Outcome != Planned })
}

func indexOf(plan []Action, pid int) int {
	return slices.IndexFunc(plan, func(a Action) bool { return a.PID == pid })
}

func decide(l *ledger.Ledger, e ledger.Entry, scope Scope) Action {
	switch {
	case e.Spared != "":
		return Action{e.Owner, Spared, e.Spared}
	case e.Standing == ledger.Foreign:
		return Action{e.Owner, OtherNamespace, "in another PID namespace; end it from the host or from its own container"}
	case e.Standing == ledger.Hidden:
		return Action{e.Owner, NotPermitted, "hidden from you; its owner or root can end it"}
	case e.Standing == ledger.Exited:
		return Action{e.Owner, Gone, "has exited; a process that inherited its device files keeps the memory"}
	case scope.excludes(e.Owner) != "":
		return Action{e.Owner, Skipped, scope.excludes(e.Owner)}
	case e.Process.Exited():
		return Action{e.Owner, Zombie, zombieReason(l, e.Process)}
	}
	var notes []string
	for _, gpu := range l.Elsewhere(e.PID) {
		notes = append(notes, fmt.Sprintf("also on GPU %d, which you did not name", gpu))
	}
	if strings.Contains(e.Type, "M") {
		notes = append(notes, "an MPS client: ending it in mid-work can hang the others")
	}
	if e.Instance != "" {
		notes = append(notes, "in MIG instance "+e.Instance+"; naming a card takes in all its instances")
	}
	return Action{e.Owner, Planned, strings.Join(notes, "; ")}
}

// descendants picks the workers that would keep a target's memory. The rest of its tree, such as
// a shell, an MPI daemon or a job on another card, is left alone.
func descendants(l *ledger.Ledger, target Action, plan []Action, scope Scope) (actions []Action) {
	var holders []procinfo.Process
	for _, p := range l.Table().Descendants(target.PID, func(p procinfo.Process) bool { return l.Listed(p.PID) }) {
		if held, _ := l.Host().HoldsDevice(p); held && indexOf(plan, p.PID) < 0 {
			holders = append(holders, p)
		}
	}
	for _, o := range l.Owners(holders) {
		action := Action{o, Planned, fmt.Sprintf("descendant of %d with a device open", target.PID)}
		if reason := l.Protected(o); reason != "" {
			action.Outcome, action.Reason = Spared, reason
		} else if reason := scope.excludes(o); reason != "" {
			action.Outcome, action.Reason = Skipped, reason
		}
		actions = append(actions, action)
	}
	return actions
}

func zombieReason(l *ledger.Ledger, p procinfo.Process) string {
	return "already dead, and not yet reaped by its parent, " + nameOf(l, p.Parent)
}

func nameOf(l *ledger.Ledger, pid int) string {
	if p, err := l.Host().Lookup(pid); err == nil {
		return fmt.Sprintf("%d (%s)", pid, p.Name)
	}
	return fmt.Sprint(pid)
}
