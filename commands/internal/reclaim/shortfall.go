package reclaim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
)

// shortfall says why the kill did not do what was asked, or nothing if there is evidence that it did.
func (k Kill) shortfall(before Survey, result Result) string {
	var reasons []string
	switch {
	case len(k.Scope.PIDs) > 0:
		reasons = k.namedShortfall(before, result)
	case k.Scope.Job != "":
		reasons = k.jobShortfall(before, result)
	case k.Scope.AfterJob != "":
		reasons = k.afterJobShortfall(before, result.After)
	default:
		reasons = notFree(result.After.GPUs)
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

func notFree(gpus []ledger.GPU) (reasons []string) {
	for _, g := range gpus {
		if !g.Free {
			reasons = append(reasons, fmt.Sprintf("GPU %d is not free: %s", g.Index, g.Reason))
		}
	}
	return reasons
}

func isOver(a Action) bool { return a.Outcome.Ended() || a.Outcome == Gone }

// jobShortfall wants evidence that a Slurm job is off the cards, whatever else is on them.
func (k Kill) jobShortfall(before Survey, result Result) (reasons []string) {
	job := k.Scope.Job
	after := result.After
	for _, a := range result.Actions {
		if doubt := jobDoubt(job, a); doubt != "" {
			reasons = append(reasons, doubt)
		}
	}
	slurmSeen := slices.ContainsFunc(result.Actions, func(a Action) bool { return a.Job != "" })
	for _, g := range after.GPUs {
		outsideJob := func(o ledger.Owner) bool { return o.Job != job }
		var doubt string
		switch {
		case g.Free:
		case after.BlindSpot(g.Index) != "":
			doubt = after.BlindSpot(g.Index)
		case len(after.On(g.Index)) == 0 && !after.HasLeftovers(g): // it is empty, and needs a reset
		case !slurmSeen:
			doubt = g.Reason + ", and no holder in sight has a Slurm cgroup"
		default:
			doubt = k.leftoverDoubt(before, after, g, outsideJob)
		}
		if doubt != "" {
			reasons = append(reasons, fmt.Sprintf("cannot tell that job %s is off GPU %d: %s", job, g.Index, doubt))
		}
	}
	return reasons
}

// jobDoubt says why a process keeps us from saying that the job has gone.
func jobDoubt(job string, a Action) string {
	switch {
	case a.Outcome == Spared && !a.wasListed:
		return ""
	case a.Job == job && !isOver(a):
		return fmt.Sprintf("process %d of job %s still holds a GPU", a.PID, job)
	case a.Outcome == Spared:
		return ""
	case a.Standing == ledger.Hidden || a.Standing == ledger.Foreign:
		return fmt.Sprintf("cannot tell whether process %d is in job %s", a.PID, job)
	case a.Job != "" && !sameKindOfID(a.Job, job):
		return fmt.Sprintf("cannot tell whether process %d is in job %s: its cgroup names the job %s", a.PID, job, a.Job)
	}
	return ""
}

// leftoverDoubt returns nothing if the card has no leftover memory, or if a process that may stay
// accounts for it: a listed one by its managed memory, or an unlisted one by having the card open.
func (k Kill) leftoverDoubt(before, after Survey, g ledger.GPU, mayStay func(ledger.Owner) bool) string {
	if !after.HasLeftovers(g) {
		return ""
	}
	byListed := g.Unexplained() && slices.ContainsFunc(after.On(g.Index), func(e ledger.Entry) bool {
		return isLiving(e) && e.Spared == "" && mayStay(e.Owner)
	})
	bySuspect := slices.ContainsFunc(after.SuspectsOn(g.Index), func(s ledger.Suspect) bool {
		return s.Status != ledger.Cleared && mayStay(s.Owner)
	})
	inScope := func(o ledger.Owner) bool { return k.Scope.excludes(after.Ledger, o) == "" }
	switch {
	case after.Gap != "":
		return "it has leftover memory, and " + after.Gap
	case slices.ContainsFunc(after.Owners(after.Closed), inScope):
		return "it has leftover memory, and the open files of a process that could hold it are closed to you"
	case hasNewLeftovers(before.Ledger, after.Ledger, g):
		return "the memory of the ended processes has not come back"
	case !byListed && !bySuspect:
		return "it has leftover memory that no other job accounts for"
	}
	return ""
}

// afterJobShortfall wants each card to be free, or held only by other running jobs.
func (k Kill) afterJobShortfall(before, after Survey) (reasons []string) {
	for _, g := range after.GPUs {
		if why := k.heldOutsideOtherJobs(before, after, g); why != "" {
			reasons = append(reasons, fmt.Sprintf("GPU %d is not free: %s", g.Index, why))
		}
	}
	return reasons
}

func (k Kill) heldOutsideOtherJobs(before, after Survey, g ledger.GPU) string {
	switch {
	case g.Free:
		return ""
	case g.NeedsReset || len(after.On(g.Index)) == 0 && !after.HasLeftovers(g):
		return g.Reason
	case after.BlindSpot(g.Index) != "":
		return after.BlindSpot(g.Index)
	}
	inOtherJob := func(o ledger.Owner) bool { return k.Scope.otherJob(after.Ledger, o) != "" }
	const heldBy = "process %d of %s holds it, outside any running job"
	var spared []ledger.Entry
	for _, e := range after.On(g.Index) {
		switch {
		case e.IsDead() || inOtherJob(e.Owner):
		case e.Spared != "":
			spared = append(spared, e)
		default:
			return fmt.Sprintf(heldBy, e.PID, e.Name())
		}
	}
	for _, s := range after.SuspectsOn(g.Index) {
		if s.Status != ledger.Cleared && !inOtherJob(s.Owner) {
			return fmt.Sprintf(heldBy, s.PID, s.Name())
		}
	}
	if excess := ledger.SparedExcess(spared, 0); excess != "" {
		return excess
	}
	return k.leftoverDoubt(before, after, g, inOtherJob)
}
