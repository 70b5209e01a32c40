package reclaim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// addNamed adds the processes that the scope names, if they hold one of the chosen cards.
func (p *planner) addNamed() {
	for _, e := range p.Processes {
		if !slices.ContainsFunc(p.scope.PIDs, e.IsKnownAs) {
			continue
		}
		p.addListed(e)
		if e.IsDead() {
			p.addHeirsOf(e)
		}
	}
	for _, pid := range p.scope.PIDs {
		p.addUnlisted(pid)
	}
}

// addUnlisted is for what the driver's list has not settled about a named PID.
func (p *planner) addUnlisted(pid int) {
	process, err := p.Host().ProcessOf(pid)
	switch {
	case errors.Is(err, procinfo.ErrGone), process.Exited():
		p.addGroupOf(pid)
	case p.has(pid), p.has(process.PID):
		return
	case err != nil:
		hidden := ledger.Owner{PID: pid, Standing: ledger.Hidden}
		p.add(newAction(hidden, NotPermitted, hiddenReason(p.Self)))
	case process.PID != pid:
		thread := p.Owners([]procinfo.Process{process})[0]
		thread.PID = pid
		p.add(newAction(thread, Skipped, fmt.Sprintf("it is a thread; its process is %d", process.PID)))
	default:
		p.add(p.decideNamed(process))
	}
}

// addGroupOf adds the suspects that a dead process has left in its process group.
func (p *planner) addGroupOf(pid int) {
	for _, s := range p.suspects {
		if s.Origin.Group == pid {
			p.addLeftBy(pid, s)
		}
	}
}

// addHeirsOf finds the workers of a dead listed process that led no process group, as under a
// script. They are known only if the card has one dead process, and the forks of one program.
func (p *planner) addHeirsOf(dead ledger.Entry) {
	g, _ := p.GPU(dead.GPU)
	isOtherDead := func(e ledger.Entry) bool { return e.IsDead() && e.PID != dead.PID }
	if g.Unexplained() || slices.ContainsFunc(p.On(dead.GPU), isOtherDead) {
		return
	}
	forks := slices.DeleteFunc(slices.Clone(p.suspects), func(s ledger.Suspect) bool {
		return s.Status == ledger.Cleared || !s.Origin.Forked || !slices.Contains(s.GPUs, dead.GPU)
	})
	if slices.ContainsFunc(forks, func(s ledger.Suspect) bool { return s.Origin.Image != forks[0].Origin.Image }) {
		return
	}
	for _, s := range forks {
		p.addLeftBy(dead.PID, s)
	}
}

func (p *planner) addLeftBy(pid int, s ledger.Suspect) {
	switch {
	case slices.Contains(p.scope.PIDs, s.PID):
		return // it is decided in its own right
	case s.Status == ledger.Orphan:
		p.add(p.decideUnlisted(s.Owner, fmt.Sprintf("an orphan of process %d", pid)))
	case s.Status == ledger.Doubtful:
		p.add(doubtful(s.Owner, s.Reason))
	}
}

// decideNamed is for a living process that is not listed on the chosen cards.
func (p *planner) decideNamed(process procinfo.Process) Action {
	owner := p.Owners([]procinfo.Process{process})[0]
	open, err := p.OpenCards(process)
	switch {
	case errors.Is(err, procinfo.ErrHidden):
		return newAction(owner, NotPermitted, closedFiles+whoCanEnd(p.Self, owner.Name()))
	case p.Listed(process.PID):
		return newAction(owner, Skipped, "it is at work on another card, which you did not name")
	case len(open.Chosen) > 0, open.Doubt != "" && len(open.Others) == 0:
		return p.decideUnlisted(owner, "has the card open, and you named it"+p.jobsBelow(process.PID))
	case open.Doubt != "":
		return newAction(owner, Skipped, open.Doubt+"; name no card to end it")
	}
	if below := p.holdersBelow(process.PID); len(below) > 0 {
		return newAction(owner, Skipped, "it holds no card itself; to end the job that it has started, use --pid "+commaList(below))
	}
	action := newAction(owner, Skipped, "holds none of the cards")
	action.holdsNothing = true
	return action
}

// holdersBelow returns the descendants of a process that are listed on a chosen card, or have one open.
func (p *planner) holdersBelow(pid int) (pids []int) {
	for _, descendant := range p.Table().Descendants(pid, nil) {
		listedOn, _ := p.ListedOn(descendant.PID)
		open, _ := p.OpenCards(descendant)
		if len(listedOn) > 0 || len(open.Chosen) > 0 && !p.Listed(descendant.PID) {
			pids = append(pids, descendant.PID)
		}
	}
	return pids
}

// jobsBelow warns that ending a launcher leaves its ranks at work.
func (p *planner) jobsBelow(pid int) string {
	jobs := slices.DeleteFunc(p.holdersBelow(pid), func(below int) bool { return !p.Listed(below) || slices.Contains(p.scope.PIDs, below) })
	if len(jobs) == 0 {
		return ""
	}
	return "; to end the jobs that it has started too, use --pid " + commaList(jobs)
}
