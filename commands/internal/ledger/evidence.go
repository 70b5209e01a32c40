package ledger

import (
	"github.com/gpu-toolbox/gpu/procinfo"
)

// evidence is what ties the suspects to living and dead jobs, indexed so that thousands of
// suspects can be judged in linear time.
//
// A stray is a fork that has been adopted, and whose program no holder of a card runs any more.
// A family is the strays of one start of a program.
type evidence struct {
	suspects  map[int]*Suspect // by PID
	adopted   map[int]bool     // the forked suspects that have lost their parent
	anyClosed bool             // some process's open files could not be read

	jobs []listedJob
	// These lead from a launcher's PID, a process group or an image to the PID of a living job.
	launched map[int]int
	groups   map[int]int
	programs map[uint64]int

	dead        map[int][]int // by card, the dead PIDs that the driver still lists
	deadLeaders map[int]bool  // those of them that can still name a process group

	families    map[int]map[uint64]bool // by card, the images of its strays
	familySize  map[uint64]int
	hasSiblings map[int]bool // by card: one of its families has several strays, as a job's workers are
	claimed     map[int]bool // the dead PIDs that seem to have forked a stray
}

// listedJob is a living process that the driver lists on any card.
type listedJob struct {
	Owner
	group int
	open  OpenCards
}

func (l *Ledger) gatherEvidence(found holders) evidence {
	e := evidence{
		suspects:    map[int]*Suspect{},
		adopted:     map[int]bool{},
		anyClosed:   len(found.closed) > 0,
		launched:    map[int]int{},
		groups:      map[int]int{},
		programs:    found.programs,
		dead:        map[int][]int{},
		deadLeaders: map[int]bool{},
		families:    map[int]map[uint64]bool{},
		familySize:  map[uint64]int{},
		hasSiblings: map[int]bool{},
		claimed:     map[int]bool{},
	}
	for _, entry := range l.Processes {
		if entry.IsDead() {
			e.noteDead(l, entry)
		}
	}
	for _, job := range l.listings().living {
		e.noteJob(l, job)
	}
	for i := range found.suspects {
		e.suspects[found.suspects[i].PID] = &found.suspects[i]
	}
	for _, s := range e.suspects {
		e.adopted[s.PID] = s.Origin.Forked && !e.hasTrueParent(l, s)
		if e.isStray(s) {
			e.noteStray(s)
		}
	}
	return e
}

func (e *evidence) noteDead(l *Ledger, entry Entry) {
	e.dead[entry.GPU] = append(e.dead[entry.GPU], entry.PID)
	_, reused := l.Table().Living(entry.PID)
	e.deadLeaders[entry.PID] = !reused
}

func (e *evidence) noteJob(l *Ledger, job Owner) {
	origin := l.host.Origin(job.Process)
	open, _ := l.OpenCards(job.Process)
	e.jobs = append(e.jobs, listedJob{Owner: job, group: origin.Group, open: open})
	e.groups[origin.Group] = job.PID
	e.programs[origin.Image] = job.PID
	for _, launcher := range l.Table().Above(job.Process) {
		e.launched[launcher.PID] = job.PID
	}
}

func (e *evidence) noteStray(s *Suspect) {
	e.familySize[s.Origin.Image]++
	for _, gpu := range s.GPUs {
		for _, dead := range e.dead[gpu] {
			e.claimed[dead] = e.claimed[dead] || s.seemsForkedBy(dead)
		}
		e.hasSiblings[gpu] = e.hasSiblings[gpu] || e.families[gpu][s.Origin.Image]
		if e.families[gpu] == nil {
			e.families[gpu] = map[uint64]bool{}
		}
		e.families[gpu][s.Origin.Image] = true
	}
}

func (e *evidence) isStray(s *Suspect) bool {
	_, programRuns := e.programs[s.Origin.Image]
	return e.adopted[s.PID] && (s.Origin.Image == 0 || !programRuns)
}

// hasTrueParent tells the process that forked the suspect from one that adopted it, which need
// not be PID 1. The true parent runs the same image, or at least has the card open too.
func (e *evidence) hasTrueParent(l *Ledger, s *Suspect) bool {
	parent, ok := l.Table().Living(s.Process.Parent)
	if !ok {
		return false
	}
	origin := l.host.Origin(parent)
	_, leaderAlive := l.Table().Living(s.Origin.Group)
	if !leaderAlive && origin.Group != s.Origin.Group {
		return false
	}
	_, holdsCard := e.suspects[parent.PID]
	return holdsCard || isSameImage(origin, s.Origin)
}

func isSameImage(a, b procinfo.Origin) bool { return a.Image != 0 && a.Image == b.Image }
