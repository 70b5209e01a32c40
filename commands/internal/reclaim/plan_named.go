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
			p.addOrphansOf(e.PID)
		}
	}
	for _, pid := range p.scope.PIDs {
		p.addNamedHolder(pid)
	}
}

// addOrphansOf adds the workers of a process that has died, which stay in its process group.
func (p *planner) addOrphansOf(pid int) {
	for _, s := range p.suspects {
		if s.Status == ledger.Orphan && s.Origin.Group == pid {
			p.add(p.decideUnlisted(s.Owner, fmt.Sprintf("an orphan of process %d", pid)))
		}
	}
}

func (p *planner) addNamedHolder(pid int) {
	process, err := p.Host().Lookup(pid)
	if err != nil || p.has(pid) {
		return
	}
	owner := p.Owners([]procinfo.Process{process})[0]
	open, err := p.OpenCards(process)
	switch {
	case errors.Is(err, procinfo.ErrHidden):
		p.add(newAction(owner, NotPermitted, closedFiles+whoCanEnd(p.Self, owner.Name())))
	case p.Listed(pid):
		p.add(newAction(owner, Skipped, "at work on another card, which you did not name"))
	case len(open.Chosen) == 0:
		p.add(newAction(owner, Skipped, "holds none of the cards"))
	default:
		p.add(p.decideUnlisted(owner, "has the card open, and you named it"))
	}
}
