package reclaim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// shortfall says why the kill did not do what was asked, or nothing if there is evidence that it did.
// A plain kill asks for free cards. Any other asks that some processes are off them, whatever else is on them.
func (k Kill) shortfall(before Survey, result Result) string {
	reasons := notFree(result.After.GPUs)
	if k.Scope.NamesProcesses() || k.Scope.Orphans {
		reasons = aftermath{k.Scope, before, result.After, result.Actions}.doubts()
	}
	restart := slices.IndexFunc(result.Actions, func(a Action) bool { return a.Outcome == Respawned })
	if len(reasons) == 0 && restart >= 0 {
		return fmt.Sprintf("the job was started again as process %d", result.Actions[restart].PID)
	}
	return joinReasons(reasons)
}

// joinReasons keeps the message short when hundreds of workers each have one.
func joinReasons(reasons []string) string {
	const most = 16
	if len(reasons) > most {
		reasons = append(reasons[:most:most], fmt.Sprintf("and %d more", len(reasons)-most))
	}
	return strings.Join(reasons, "; ")
}

// NotFree says why the chosen cards are not all free, or nothing if they are.
func NotFree(l *ledger.Ledger) string { return joinReasons(notFree(l.GPUs)) }

func notFree(gpus []ledger.GPU) (reasons []string) {
	for _, g := range gpus {
		if !g.Free {
			reasons = append(reasons, fmt.Sprintf("GPU %d is not free: %s", g.Index, g.Reason))
		}
	}
	return reasons
}

// aftermath is what there is to judge a kill by.
type aftermath struct {
	scope         Scope
	before, after Survey
	actions       []Action
}

func (m aftermath) doubts() (reasons []string) {
	for _, a := range m.actions {
		reasons = append(reasons, m.processDoubt(a))
	}
	for _, g := range m.after.GPUs {
		if doubt := m.cardDoubt(g); doubt != "" {
			reasons = append(reasons, fmt.Sprintf("GPU %d: %s", g.Index, doubt))
		}
	}
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// processDoubt returns nothing for a process that has gone, or may stay.
func (m aftermath) processDoubt(a Action) string {
	job := m.scope.Job
	wasLeft := a.Outcome == Skipped || a.Outcome == Spared
	switch {
	case a.Outcome.Ended(), a.Outcome == Gone, a.Outcome == Respawned, a.holdsNothing:
	case a.IsDead() && job == "": // its card says whether its memory is back
	case slices.Contains(m.scope.PIDs, a.PID), len(m.scope.PIDs) > 0 && a.wasListed, !wasLeft && !a.wasListed:
		return fmt.Sprintf("process %d was not ended: %s", a.PID, a.Reason)
	case job == "", a.Outcome == Spared && !a.wasListed:
	case m.scope.inNamedJob(m.before.Ledger, a.Owner):
		return fmt.Sprintf("process %d of job %s still holds a GPU", a.PID, job)
	case a.Outcome == Spared:
	case a.Standing != ledger.Local, a.Job != "" && !m.scope.canCompare(m.scope.jobOf(m.before.Ledger, a.Owner)):
		return fmt.Sprintf("cannot tell whether process %d is in job %s", a.PID, job)
	}
	return ""
}

func (m aftermath) cardDoubt(g ledger.GPU) string {
	blindSpot := m.after.BlindSpot(g.Index)
	switch {
	case g.Free:
		return ""
	case blindSpot != "":
		return blindSpot
	case hasNewLeftovers(m.before.Ledger, g):
		return "the memory of the ended processes has not come back"
	case len(m.scope.PIDs) > 0:
		return m.namedDoubt(g)
	case m.scope.AfterJob != "":
		return m.afterJobDoubt(g)
	case m.scope.Job != "":
		return m.jobDoubt(g)
	}
	return m.orphanDoubt(g)
}

// namedDoubt says why a named process, or what it has left, may be on a card after all.
func (m aftermath) namedDoubt(g ledger.GPU) string {
	position := positions(m.actions)
	for _, pid := range m.scope.PIDs {
		knownAs := func(e ledger.Entry) bool { return e.IsKnownAs(pid) }
		at, found := position[pid]
		switch {
		case slices.ContainsFunc(m.after.On(g.Index), knownAs):
			return fmt.Sprintf("the driver still lists process %d", pid)
		case found && m.actions[at].holdsNothing && !m.after.Self.DeviceNodes && g.HasLeftovers():
			return fmt.Sprintf("cannot tell whether process %d holds it, since the driver's list is incomplete", pid)
		case !found && g.Unexplained() && !slices.ContainsFunc(m.before.Processes, knownAs):
			return fmt.Sprintf("there is no process %d here, but it may have left the unattributed memory", pid)
		}
	}
	return ""
}

// wavering is less than the smallest CUDA context, and leaves room for the driver's own share to change.
const wavering = 64 << 20

// orphanDoubt wants memory back for each suspect in scope. CUDA opens every card, so any of its cards will do.
func (m aftermath) orphanDoubt(g ledger.GPU) string {
	self := m.after.Self.UID
	seesItsScope := self != 0 && !m.scope.AllUsers && len(m.scope.Users) <= 1 && m.scope.includesUser(self)
	if g.HasLeftovers() && m.after.Gap != "" && !seesItsScope {
		return "it has leftover memory, and " + m.after.Gap
	}
	cameBack := func(gpu int) bool {
		was, _ := m.before.GPU(gpu)
		now, _ := m.after.GPU(gpu)
		return !now.HasLeftovers() || was.Leftover-now.Leftover > wavering
	}
	for _, s := range m.before.SuspectsOn(g.Index) {
		parentIsListed := slices.ContainsFunc(m.after.On(g.Index), func(e ledger.Entry) bool { return e.PID == s.LeftBy })
		switch {
		case s.Status == ledger.Cleared, !m.scope.includesUser(s.UID.Value):
		case s.Status == ledger.Doubtful && !slices.ContainsFunc(s.GPUs, cameBack):
			return fmt.Sprintf("it has leftover memory, and process %d is doubtful", s.PID)
		case s.Status == ledger.Orphan && (parentIsListed || !slices.ContainsFunc(s.GPUs, cameBack)):
			return "the memory of the orphans has not come back"
		}
	}
	return ""
}

func (m aftermath) jobDoubt(g ledger.GPU) string {
	isHeld := len(m.after.On(g.Index)) > 0 || g.HasLeftovers()
	if isHeld && !slices.ContainsFunc(m.actions, func(a Action) bool { return a.Job != "" }) {
		return g.Reason + ", and no holder in sight has a Slurm cgroup"
	}
	return m.leftoverDoubt(g, func(p ledger.Owner) bool { return !m.scope.inNamedJob(m.after.Ledger, p) })
}

// afterJobDoubt wants the card to be held only by other running jobs.
func (m aftermath) afterJobDoubt(g ledger.GPU) string {
	listed := m.after.On(g.Index)
	if g.IsUnusable() || len(listed) == 0 && !g.HasLeftovers() {
		return g.Reason
	}
	const heldBy = "process %d of %s holds it, outside any running job"
	inOtherJob := func(p ledger.Owner) bool { return m.scope.otherJob(m.after.Ledger, p) != "" }
	listed = slices.DeleteFunc(listed, func(e ledger.Entry) bool { return e.IsDead() || e.ContextOnly || inOtherJob(e.Owner) })
	for _, e := range listed {
		if e.Spared == "" {
			return fmt.Sprintf(heldBy, e.PID, e.Name())
		}
	}
	for _, s := range m.after.SuspectsOn(g.Index) {
		if s.Status != ledger.Cleared && !inOtherJob(s.Owner) {
			return fmt.Sprintf(heldBy, s.PID, s.Name())
		}
	}
	return cmp.Or(ledger.SparedExcess(listed, 0), m.leftoverDoubt(g, inOtherJob))
}

// leftoverDoubt returns nothing if the card has no leftover memory, or if a process that may stay
// accounts for it: a listed one by its managed memory, or an unlisted one by having the card open.
func (m aftermath) leftoverDoubt(g ledger.GPU, mayStay func(ledger.Owner) bool) string {
	after := m.after
	byListed := g.Unexplained() && slices.ContainsFunc(after.On(g.Index), func(e ledger.Entry) bool {
		return e.IsLiving() && e.Spared == "" && mayStay(e.Owner)
	})
	bySuspect := slices.ContainsFunc(after.SuspectsOn(g.Index), func(s ledger.Suspect) bool {
		return s.Status != ledger.Cleared && mayStay(s.Owner)
	})
	inScope := func(p ledger.Owner) bool { return m.scope.excludes(after.Ledger, p) == "" }
	switch {
	case !g.HasLeftovers():
	case after.Gap != "":
		return "it has leftover memory, and " + after.Gap
	case slices.ContainsFunc(after.Owners(after.Closed), inScope):
		return "it has leftover memory, and the open files of a process that could hold it are closed to you"
	case !byListed && !bySuspect:
		return "it has leftover memory that no other job accounts for"
	}
	return ""
}
