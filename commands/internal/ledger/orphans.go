package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// inquiry decides which suspects are orphans. Being absent from the driver's list is no proof:
// the list has gaps, and a healthy job's launcher, helpers and late ranks are never on it.
type inquiry struct {
	*Ledger
	evidence
}

// judge gives each suspect its status.
func (l *Ledger) judge(found holders) {
	q := inquiry{Ledger: l, evidence: l.gatherEvidence(found)}
	for i := range found.suspects {
		q.decide(&found.suspects[i])
	}
}

func (q inquiry) decide(s *Suspect) {
	if s.Status != "" {
		return
	}
	s.Reason = cmp.Or(q.Protected(s.Owner), q.partOfListedJob(s))
	if s.Reason != "" {
		s.Status = Cleared
		return
	}
	s.Status = Doubtful // before its parent is looked at, in case the table has a loop
	s.Reason = cmp.Or(q.gapInTheList(s), q.doubtOfDeadParent(s))
	if s.Reason == "" {
		s.Status = Orphan
	}
}

func (q inquiry) partOfListedJob(s *Suspect) string {
	child := s.PID
	for _, ancestor := range q.Table().Above(s.Process) {
		// A container's PID 1 may be a job, and still adopts what other jobs leave behind.
		onlyAdopted := ancestor.PID == 1 && q.suspects[child] != nil && q.isStray(q.suspects[child])
		if q.Listed(ancestor.PID) && !onlyAdopted {
			return fmt.Sprintf("belongs to listed process %d", ancestor.PID)
		}
		child = ancestor.PID
	}
	if job, ok := q.launched[s.PID]; ok {
		return fmt.Sprintf("launched listed process %d", job)
	}
	return ""
}

// gapInTheList says why the suspect could be a working job although the driver does not list it.
func (q inquiry) gapInTheList(s *Suspect) string {
	for _, gpu := range s.Open.All() {
		if q.listings().foreign[gpu] {
			return fmt.Sprintf("GPU %d lists a PID of the host, which may be this very process", gpu)
		}
	}
	return s.Open.Doubt
}

// doubtOfDeadParent returns nothing if the suspect is proven to be what a dead job left behind.
func (q inquiry) doubtOfDeadParent(s *Suspect) string {
	if q.isStray(s) {
		return q.doubtOfStray(s)
	}
	if job, ok := q.groups[s.Origin.Group]; ok {
		return inGroupOf(job)
	}
	mainThreadExited := s.State == procinfo.Zombie
	switch {
	case mainThreadExited, q.parentIsOrphan(s), q.wasLeftInDeadGroup(s):
		return ""
	case !s.Origin.Forked:
		return "it is a program of its own, not a forked worker, so it may be a job that is still starting"
	case q.adopted[s.PID]:
		return fmt.Sprintf("it is a fork of the program that process %d still runs", q.programs[s.Origin.Image])
	}
	return fmt.Sprintf("its parent, %d, is alive", s.Process.Parent)
}

func inGroupOf(job int) string {
	return fmt.Sprintf("it is in the process group of listed process %d", job)
}

func (q inquiry) parentIsOrphan(s *Suspect) bool {
	parent, ok := q.suspects[s.Process.Parent]
	if !ok {
		return false
	}
	q.decide(parent)
	return parent.Status == Orphan
}

// wasLeftInDeadGroup reports whether the suspect is in the process group of a dead listed process,
// with no parent there. One that has a parent may be a rank whose launcher lives on.
func (q inquiry) wasLeftInDeadGroup(s *Suspect) bool {
	if !q.deadLeaders[s.Origin.Group] {
		return false
	}
	// A program of its own may be another job that the dead one started. If a fork can account for
	// the memory, nothing speaks against that.
	if !s.Origin.Forked && !slices.ContainsFunc(s.GPUs, func(gpu int) bool { return len(q.families[gpu]) == 0 }) {
		return false
	}
	parent, alive := q.Table().Living(s.Process.Parent)
	return !alive || q.host.Origin(parent).Group != s.Origin.Group
}

// doubtOfStray is for a fork whose program has gone. That describes a crashed job's worker, but
// also a program that has put itself in the background.
func (q inquiry) doubtOfStray(s *Suspect) string {
	_, sharesGroup := q.groups[s.Origin.Group]
	switch {
	case s.State == procinfo.Zombie, q.deadLeaders[s.Origin.Group] && !sharesGroup, q.mustBeHeir(s):
		return ""
	case s.Origin.Session == s.PID:
		return "it has made itself a daemon, so it may be meant to outlive its parent"
	case !slices.ContainsFunc(s.GPUs, func(gpu int) bool { return q.hasUnclaimedLeftovers(gpu) || q.listsPossibleParent(gpu, s) }):
		return "the workers of a dead listed process account for the memory, and it is not one of them"
	case q.familySize[s.Origin.Image] > 1:
		return "" // a program that goes into the background leaves one process, not several
	}
	for _, job := range q.jobs {
		if doubt := helperDoubt(s, job); doubt != "" {
			return doubt
		}
	}
	switch {
	case !s.hasSessionOfItsOwn():
		return ""
	case len(q.Table().children[s.PID]) > 0:
		return "it may have made itself a daemon, and it has workers of its own"
	case !q.mayBeHeir(s):
		return "it may have made itself a daemon, and nothing ties it to the memory"
	}
	return ""
}

// hasUnclaimedLeftovers is false if all of a card's leftover memory is that of dead listed
// processes, each of which seems to have forked some stray.
func (q inquiry) hasUnclaimedLeftovers(gpu int) bool {
	g, _ := q.GPU(gpu)
	isUnclaimed := func(dead int) bool { return !q.claimed[dead] }
	return g.Unexplained() || len(q.dead[gpu]) == 0 || slices.ContainsFunc(q.dead[gpu], isUnclaimed)
}

// helperDoubt says why a lone stray may be a helper that a living job has put in the background.
func helperDoubt(s *Suspect, job listedJob) string {
	switch {
	case s.Command == job.Command:
		return "" // it comes from another run of the same command, such as a rank that has died
	case s.Origin.Group == job.group:
		return inGroupOf(job.PID)
	case s.hasSessionOfItsOwn() && couldHaveStarted(job, s):
		return fmt.Sprintf("it may be a daemon that listed process %d has started", job.PID)
	}
	return ""
}

// couldHaveStarted goes by what a daemon cannot shed: its age, its owner, its cgroup and its visible cards.
func couldHaveStarted(job listedJob, s *Suspect) bool {
	order := cmp.Or(cmp.Compare(job.Process.Start, s.Process.Start), cmp.Compare(job.PID, s.PID))
	sameScope := s.UID == job.UID && s.Job == job.Job && s.Container == job.Container
	jobsCards := job.open.All()
	sharesCard := slices.ContainsFunc(s.Open.All(), func(gpu int) bool { return slices.Contains(jobsCards, gpu) })
	return order < 0 && sameScope && sharesCard
}

// mayBeHeir reports whether a card of the stray's has leftovers that could be its to keep.
func (q inquiry) mayBeHeir(s *Suspect) bool {
	// In a container, a PID that seems dead can be the host's even on a driver that should translate it.
	heirIsInSight := q.seesEveryHolder() && !q.Self.Contained
	return slices.ContainsFunc(s.GPUs, func(gpu int) bool {
		g, _ := q.GPU(gpu)
		return g.Unexplained() && !q.hasSiblings[gpu] || q.needsEveryFamily(gpu) && (heirIsInSight || q.listsPossibleParent(gpu, s))
	})
}

// mustBeHeir proves by elimination that a stray keeps the memory of a dead listed process.
func (q inquiry) mustBeHeir(s *Suspect) bool {
	return q.seesEveryHolder() && slices.ContainsFunc(s.GPUs, func(gpu int) bool {
		return q.needsEveryFamily(gpu) && q.listsPossibleParent(gpu, s)
	})
}

func (q inquiry) seesEveryHolder() bool { return q.Self.UID == 0 && !q.anyClosed }

// needsEveryFamily reports whether a card lists a dead process for each family of strays on it.
func (q inquiry) needsEveryFamily(gpu int) bool { return len(q.families[gpu]) <= len(q.dead[gpu]) }

func (q inquiry) listsPossibleParent(gpu int, s *Suspect) bool {
	hasLeftItsGroup := s.Origin.Group == s.PID
	return slices.ContainsFunc(q.dead[gpu], func(dead int) bool {
		return s.seemsForkedBy(dead) || hasLeftItsGroup && dead < s.PID
	})
}
