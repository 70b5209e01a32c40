package reclaim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// addNamed adds the processes that the scope names, and the jobs under them.
func (p *planner) addNamed() {
	for _, pid := range p.scope.PIDs {
		p.addIfListed(pid)
		p.addUnlisted(pid)
	}
	for _, target := range Targets(p.actions) {
		p.addJobUnder(target.PID)
	}
	for _, s := range p.suspects {
		if s.Status != ledger.Cleared && (p.namesDead(s.LeftBy) || p.namesDead(s.Origin.Group)) {
			p.add(p.decideSuspect(s))
		}
	}
}

func (p *planner) addIfListed(id int) {
	for _, e := range p.Processes {
		if e.IsKnownAs(id) {
			p.addListed(e)
		}
	}
}

// namesDead reports whether a PID is named, and is that of a process that has died.
func (p *planner) namesDead(pid int) bool {
	at, planned := p.position[pid]
	return slices.Contains(p.scope.PIDs, pid) && (!planned || p.actions[at].IsDead())
}

// addUnlisted is for what the driver's list has not settled about a named PID.
func (p *planner) addUnlisted(pid int) {
	process, err := p.Host().ProcessOf(pid)
	switch {
	case errors.Is(err, procinfo.ErrGone), process.Exited(), p.has(pid), p.has(process.PID):
		return
	case err != nil:
		hidden := ledger.Owner{PID: pid, Standing: ledger.Hidden}
		p.add(newAction(hidden, NotPermitted, hiddenReason(p.Self)))
	case process.PID != pid:
		thread := p.Owner(process)
		thread.PID = pid
		p.add(newAction(thread, Skipped, fmt.Sprintf("it is a thread; its process is %d", process.PID)))
	default:
		p.add(p.decideNamed(p.Owner(process)))
	}
}

// decideNamed is for a living process that is not listed on the chosen cards.
func (p *planner) decideNamed(o ledger.Owner) Action {
	open, err := p.OpenCards(o.Process)
	holders := slices.DeleteFunc(p.Table().Descendants(o.PID, nil), func(q procinfo.Process) bool {
		chosen, _ := p.CardsOf(q)
		return len(chosen) == 0
	})
	switch {
	case errors.Is(err, procinfo.ErrHidden):
		return newAction(o, NotPermitted, closedFiles+whoCanEnd(p.Self, o.Name()))
	case p.Listed(o.PID):
		return newAction(o, Skipped, onOtherCard)
	case len(open.Chosen) > 0, open.Doubt != "" && len(open.Others) == 0:
		return p.decideUnlisted(o, "has the card open, and you named it")
	case len(p.ClaimedBy(o.PID)) > 0, p.IsWaiter(o.PID):
		return p.decideUnlisted(o, "claims a card or waits for one, and you named it")
	case p.isLauncher(o.Process, holders):
		return p.decideUnlisted(o, "the launcher of a job, and you named it")
	case len(holders) > 0:
		return newAction(o, Skipped, fmt.Sprintf("it is no launcher; to end a job that was typed at a prompt under it, use --pid %d", holders[0].PID))
	case open.Doubt != "":
		return newAction(o, Skipped, open.Doubt+"; name no card to end it")
	}
	action := newAction(o, Skipped, "holds none of the cards, and nor does anything under it")
	action.holdsNothing = true
	return action
}

// isLauncher reports whether a process has started one of these holders, other than through a shell
// at its prompt. Just after a restart no rank holds a card yet, but torchrun has given each a number.
func (p *planner) isLauncher(launcher procinfo.Process, holders []procinfo.Process) bool {
	if isAtPrompt(p.Ledger, launcher) {
		return false
	}
	job := p.jobUnder(launcher.PID)
	if slices.ContainsFunc(holders, func(holder procinfo.Process) bool { return slices.Contains(job, holder) }) {
		return true
	}
	starting := slices.DeleteFunc(job, func(q procinfo.Process) bool { return q.Parent != launcher.PID || p.isOnOtherCards(q) })
	return slices.ContainsFunc(p.Environments(starting), func(env ledger.Environment) bool { return env.Get("LOCAL_RANK") != "" })
}

const onOtherCard = "it is at work on another card, which you did not name"

// jobUnder leaves out what people run in terminals under the process, as they do under Jupyter.
func (p *planner) jobUnder(pid int) []procinfo.Process {
	return p.Table().Descendants(pid, func(q procinfo.Process) bool { return isAtPrompt(p.Ledger, q) })
}

// addJobUnder takes in what holds no card, since a fork server and its workers keep each other
// alive for ever. Whatever is left alone keeps its own descendants.
func (p *planner) addJobUnder(pid int) {
	for _, o := range p.Owners(p.jobUnder(pid)) {
		if at, planned := p.position[o.Process.Parent]; !planned || p.actions[at].Outcome != Planned {
			continue
		}
		p.addIfListed(o.PID)
		switch {
		case p.has(o.PID), o.IsDead():
		case p.isOnOtherCards(o.Process):
			p.add(newAction(o, Skipped, onOtherCard))
		default:
			p.add(p.decideUnlisted(o, fmt.Sprintf("descendant of %d, which you named", pid)))
		}
	}
}

func (p *planner) isOnOtherCards(q procinfo.Process) bool {
	chosen, others := p.CardsOf(q)
	return len(chosen) == 0 && len(others) > 0
}
