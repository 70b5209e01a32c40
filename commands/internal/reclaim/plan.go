package reclaim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// planner builds a plan, in which each PID has one action.
type planner struct {
	*ledger.Ledger
	suspects []ledger.Suspect
	scope    Scope

	actions  []Action
	position map[int]int
}

// Plan decides about every process on the chosen cards, their workers and the suspects, or only
// about the processes that the scope names. Those to be ended have the outcome [Planned].
func Plan(survey Survey, scope Scope) []Action {
	p := &planner{Ledger: survey.Ledger, suspects: survey.Suspects, scope: scope, position: map[int]int{}}
	if len(scope.PIDs) > 0 {
		p.addNamed()
		return p.actions
	}
	for _, e := range p.Processes {
		p.addListed(e)
	}
	p.addWorkers()
	for _, s := range p.suspects {
		p.add(p.decideSuspect(s))
	}
	return p.actions
}

func (p *planner) has(pid int) bool {
	_, found := p.position[pid]
	return found
}

func (p *planner) add(a Action) {
	if !p.has(a.PID) {
		p.position[a.PID] = len(p.actions)
		p.actions = append(p.actions, a)
	}
}

// addListed keeps the more telling action of a PID that is on several cards. It may be graphics
// on one and compute on the next, or a dead holder's on one and a living job's on the next.
func (p *planner) addListed(e ledger.Entry) {
	action := p.decideListed(e)
	action.wasListed = true
	at, found := p.position[e.PID]
	switch {
	case !found:
		p.add(action)
	case e.Standing != ledger.Local:
	case p.actions[at].Outcome == Spared, p.actions[at].Standing != ledger.Local:
		p.actions[at] = action
	}
}

func (p *planner) decideListed(e ledger.Entry) Action {
	switch {
	case e.Spared != "":
		return newAction(e.Owner, Spared, e.Spared)
	case e.Standing == ledger.Foreign:
		return newAction(e.Owner, OtherNamespace, "in another PID namespace; end it from the host or from its own container")
	case e.Standing == ledger.Hidden:
		return newAction(e.Owner, NotPermitted, hiddenReason(p.Self))
	case e.Standing == ledger.Exited:
		return newAction(e.Owner, Gone, "has exited; a process that inherited its device files keeps the memory")
	}
	excluded := p.scope.excludes(p.Ledger, e.Owner)
	isNamed := slices.ContainsFunc(p.scope.PIDs, e.IsKnownAs) || p.scope.inNamedJob(p.Ledger, e.Owner)
	chosenShares, _ := p.SplitChosen(e.OtherGPUs)
	unseen, mayWorkUnseen := p.UnseenShare(e)
	switch {
	case p.scope.onlyOrphans() && !e.IsDead():
		return newAction(e.Owner, Skipped, "it is running, and --orphans ends only orphans")
	case excluded != "":
		return newAction(e.Owner, Skipped, excluded)
	case e.ContextOnly && len(chosenShares) == 0 && !isNamed:
		action := newAction(e.Owner, Skipped, "only a context; its real share is on "+notNamed(e.OtherGPUs))
		action.holdsNothing = true
		return action
	case e.Process.Exited():
		return newAction(e.Owner, Zombie, "already dead, and not yet reaped by its parent, "+nameOf(p.Ledger, e.Process.Parent))
	case mayWorkUnseen && len(chosenShares) == 0 && !isNamed:
		return doubtful(e.Owner, fmt.Sprintf("this may be only a context, and its real share on GPU %d, whose processes cannot be read", unseen))
	case e.Unconfirmed && len(p.scope.PIDs) == 0:
		return newAction(e.Owner, NotPermitted, p.unconfirmedReason(e))
	}
	return newAction(e.Owner, Planned, p.sideEffects(e))
}

func notNamed(gpus []int) string { return "GPU " + words.Ranges(gpus) + ", which you did not name" }

func hiddenReason(self procinfo.Self) string {
	return "hidden from you, so it cannot be checked; " + whoCanEnd(self, "its owner")
}

const closedFiles = "its open files are closed to you, so it cannot be checked; "

func (p *planner) unconfirmedReason(e ledger.Entry) string {
	if e.UID.Value == p.Self.UID {
		return closedFiles + "--pid ends it all the same"
	}
	return closedFiles + whoCanEnd(p.Self, e.Name())
}

// whoCanEnd says who has the rights that we lack. Root in a container usually has too few.
func whoCanEnd(self procinfo.Self, owner string) string {
	switch {
	case self.Contained && self.UID != 0:
		return "only " + owner + " or root can end it, and root may have to run gpu on the host"
	case self.Contained:
		return owner + " can end it, and so can gpu on the host, outside this container"
	case self.UID == 0:
		return owner + " can end it, and so can gpu with CAP_SYS_PTRACE and CAP_KILL"
	}
	return "only " + owner + " or root can end it"
}

// sideEffects says what else ending a listed process does.
func (p *planner) sideEffects(e ledger.Entry) string {
	var notes []string
	if _, others := p.SplitChosen(e.OtherGPUs); len(others) > 0 {
		notes = append(notes, "also on "+notNamed(others))
	}
	if strings.Contains(e.Type, "M") {
		notes = append(notes, "an MPS client: ending it in mid-work can hang the others")
	}
	if e.Instance != "" && len(p.scope.PIDs) == 0 {
		notes = append(notes, "in MIG instance "+e.Instance+"; naming a card takes in all its instances")
	}
	return strings.Join(notes, "; ")
}

func (p *planner) decideSuspect(s ledger.Suspect) Action {
	excluded := p.scope.excludes(p.Ledger, s.Owner)
	switch {
	case s.Status == ledger.Cleared:
		return Action{Owner: s.Owner, Outcome: Spared, Reason: s.Reason, Cleared: true}
	case excluded != "":
		return newAction(s.Owner, Skipped, excluded)
	case s.Status == ledger.Doubtful:
		return p.decideDoubtful(s)
	case !p.scope.includesOrphans():
		return newAction(s.Owner, Skipped, "an orphan that holds the card's device file; --orphans ends it")
	}
	return newAction(s.Owner, Planned, "an orphan that holds the card's device file")
}

// decideDoubtful ends a doubtful suspect only where Slurm settles the doubt.
func (p *planner) decideDoubtful(s ledger.Suspect) Action {
	switch {
	case s.Open.Doubt != "" || !p.scope.includesOrphans():
	case p.scope.inNamedJob(p.Ledger, s.Owner):
		return newAction(s.Owner, Planned, "has the card open, and its cgroup proves it part of job "+s.Job)
	case p.scope.AfterJob != "" && p.servesNoOtherCard(s):
		return newAction(s.Owner, Planned, "has the ended job's card open, and serves no job on another")
	}
	return doubtful(s.Owner, s.Reason)
}

// servesNoOtherCard needs two signs, or one for a fork that has lost its parent.
func (p *planner) servesNoOtherCard(s ledger.Suspect) bool {
	onlyChosenOpen := len(s.Open.Others) == 0
	ownerHasNoJob := !p.HasListedProcess(s.UID.Value)
	if s.Stray && s.Origin.Forked {
		return onlyChosenOpen || ownerHasNoJob
	}
	return onlyChosenOpen && ownerHasNoJob
}

func doubtful(o ledger.Owner, reason string) Action {
	return newAction(o, Skipped, "doubtful: "+reason+"; --pid ends it deliberately")
}

// decideUnlisted is for a process that is to go, unless it is protected or out of scope.
func (p *planner) decideUnlisted(o ledger.Owner, reason string) Action {
	if protected := p.Protected(o); protected != "" {
		return newAction(o, Spared, protected)
	}
	if excluded := p.scope.excludes(p.Ledger, o); excluded != "" {
		return newAction(o, Skipped, excluded)
	}
	return newAction(o, Planned, reason)
}

// addWorkers adds the descendants that would keep a target's memory. The rest of its tree, such
// as a shell, an MPI daemon or a job on another card, is left alone.
func (p *planner) addWorkers() {
	separate := func(q procinfo.Process) bool { return p.Listed(q.PID) || p.has(q.PID) }
	for _, target := range Targets(p.actions) {
		for _, worker := range p.Owners(p.Table().Descendants(target.PID, separate)) {
			open, _ := p.OpenCards(worker.Process)
			if !open.Any || len(open.Chosen) == 0 && len(open.Others) > 0 {
				continue
			}
			action := p.decideUnlisted(worker, fmt.Sprintf("descendant of %d with a device open", target.PID))
			if action.Outcome == Planned && open.Doubt != "" {
				action = doubtful(worker, open.Doubt)
			}
			p.add(action)
		}
	}
}
