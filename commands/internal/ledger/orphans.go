package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// loaderName is what a worker of PyTorch's DataLoader calls itself. It has no use without its parent.
const loaderName = "pt_data_worker"

// inquiry decides which suspects are orphans: those that evidence ties to a job that has died.
// Being unlisted is no evidence, since a job's launcher, helpers and late ranks never are listed.
// Nor is the loss of a parent, which a daemon has too.
//
// A family is the processes that come from one start of a program, and so have the same image.
type inquiry struct {
	*Ledger
	suspects map[int]*Suspect // by PID
	programs map[uint64]int   // by image, a holder of a card that still runs that program
	launched map[int]int      // by PID, a listed process below that one

	strays  map[uint64][]*Suspect   // by family
	heirs   map[int]map[uint64]bool // by dead listed PID, the families that it may have left
	working func() map[uint64]bool  // by family
}

// judge gives each suspect its status.
func (l *Ledger) judge(found holders) {
	q := inquiry{
		Ledger:   l,
		suspects: map[int]*Suspect{},
		programs: found.programs,
		launched: map[int]int{},
		strays:   map[uint64][]*Suspect{},
		heirs:    map[int]map[uint64]bool{},
		working:  sync.OnceValue(func() map[uint64]bool { return l.familiesAtWork(found.suspects) }),
	}
	for _, job := range l.living() {
		q.programs[l.host.Origin(job.Process).Image] = job.PID
		for _, launcher := range l.Table().Above(job.Process) {
			q.launched[launcher.PID] = job.PID
		}
	}
	for i := range found.suspects {
		q.suspects[found.suspects[i].PID] = &found.suspects[i]
	}
	q.traceStrays(found)
	for i := range found.suspects {
		q.decide(&found.suspects[i])
	}
}

func (q inquiry) decide(s *Suspect) {
	if s.Status != "" {
		return
	}
	s.Status = Doubtful // before its parent is looked at, in case the table has a loop
	if s.Reason = cmp.Or(q.Protected(s.Owner), q.partOfListedJob(s)); s.Reason != "" {
		s.Status = Cleared
	} else if s.Reason = q.doubt(s); s.Reason == "" {
		s.Status = Orphan
	}
}

func (q inquiry) partOfListedJob(s *Suspect) string {
	if job, ok := q.launched[s.PID]; ok {
		return fmt.Sprintf("launched listed process %d", job)
	}
	child := s
	for _, ancestor := range q.Table().Above(s.Process) {
		if child != nil && child.Stray {
			break // a container's PID 1 may be a job, and still adopts what other jobs leave
		}
		if q.Listed(ancestor.PID) {
			return fmt.Sprintf("belongs to listed process %d", ancestor.PID)
		}
		child = q.suspects[ancestor.PID]
	}
	return ""
}

// doubt says why a suspect may be healthy, or nothing if it is an orphan.
func (q inquiry) doubt(s *Suspect) string {
	if s.Stray && s.Origin.Forked && s.Process.Name == loaderName {
		return ""
	}
	if gap := q.gapInTheList(s); gap != "" {
		return gap
	}
	tied := q.isTiedToDeadJob(s)
	switch {
	case tied && q.working()[s.Origin.Image]:
		return "it is at work, or its child or another fork of its program is"
	case tied:
		return ""
	case !s.Origin.Forked:
		return "it is a program of its own, not a forked worker, so it may be a job that is still starting"
	case s.Stray:
		return "nothing ties it to a job that has died, so it may be meant to outlive its parent"
	case q.hasLostParent(s):
		return fmt.Sprintf("it is a fork of the program that process %d still runs", q.programs[s.Origin.Image])
	}
	return fmt.Sprintf("its parent, %d, is alive", s.Process.Parent)
}

// gapInTheList says why the suspect could be a working job although the driver does not list it.
func (q inquiry) gapInTheList(s *Suspect) string {
	for _, gpu := range s.Open.All() {
		if q.foreign[gpu] {
			return fmt.Sprintf("GPU %d lists a PID of the host, which may be this very process", gpu)
		}
	}
	return s.Open.Doubt
}

func (q inquiry) isTiedToDeadJob(s *Suspect) bool {
	if parent, ok := q.suspects[s.Process.Parent]; ok && !s.Stray {
		q.decide(parent)
		return parent.Status == Orphan
	}
	switch {
	case s.State == procinfo.Zombie:
		return true // it is the dead job itself, and only its other threads live on
	case s.LeftBy != 0 && s.LeftBy == s.Origin.Group && s.Origin.Forked:
		return true // a shell gives each job a process group, which bears the job's PID
	case len(q.heirs[s.LeftBy]) == 1:
		return true // something keeps the dead job's memory, and nothing else can; seen on an H200
	}
	return s.Stray && q.isOneOfDeadJobsWorkers(s)
}

// isOneOfDeadJobsWorkers needs no dead PID, which some drivers drop from their list. Workers have
// inherited one open file from their parent, whereas ranks open the card for themselves.
func (q inquiry) isOneOfDeadJobsWorkers(s *Suspect) bool {
	_, leaderLives := q.Table().Living(s.Origin.Group)
	mayBeDaemon := s.Origin.Session == s.Origin.Group && !s.Origin.Terminal
	if leaderLives || s.Origin.Group == 0 || mayBeDaemon {
		return false
	}
	mayKeepMemory := s.LeftBy != 0 || slices.ContainsFunc(q.GPUs, func(g GPU) bool {
		return g.Unexplained() && slices.Contains(s.GPUs, g.Index)
	})
	return mayKeepMemory && slices.ContainsFunc(q.strays[s.Origin.Image], func(sibling *Suspect) bool {
		return sibling != s && q.host.SharesCards(s.Process, sibling.Process)
	})
}

// familiesAtWork keeps us from a fork that is still of use, such as one that writes a checkpoint,
// or waits for a program that does.
func (l *Ledger) familiesAtWork(suspects []Suspect) map[uint64]bool {
	watched := map[procinfo.Process][]uint64{} // with the families that each works for
	for _, s := range suspects {
		for _, p := range append(l.Table().Descendants(s.PID, nil), s.Process) {
			watched[p] = append(watched[p], s.Origin.Image)
		}
	}
	families := map[uint64]bool{}
	for _, p := range l.host.AtWork(slices.Collect(maps.Keys(watched))) {
		for _, image := range watched[p] {
			families[image] = true
		}
	}
	return families
}
