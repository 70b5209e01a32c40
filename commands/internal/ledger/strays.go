package ledger

import (
	"slices"

	"github.com/gpu-toolbox/gpu/procinfo"
)

// traceStrays finds the suspects that have lost their parent, and the dead listed process that
// may have left each of them.
func (q inquiry) traceStrays(found holders) {
	dead := slices.DeleteFunc(slices.Clone(q.Processes), func(e Entry) bool { return !e.IsDead() })
	for i := range found.suspects {
		s := &found.suspects[i]
		_, programRuns := q.programs[s.Origin.Image]
		forkOfLivingJob := s.Origin.Forked && s.Origin.Image != 0 && programRuns
		if forkOfLivingJob || !q.hasLostParent(s) {
			continue
		}
		s.Stray = true
		q.strays[s.Origin.Image] = append(q.strays[s.Origin.Image], s)
		onItsCards := slices.DeleteFunc(slices.Clone(dead), func(e Entry) bool { return !slices.Contains(s.GPUs, e.GPU) })
		s.LeftBy = q.noteHeir(s.Process, s.Origin, onItsCards)
	}
	// The true heir may be a process of another user's, whose files we cannot see.
	for _, p := range found.closed {
		origin := q.host.Origin(p)
		if isKernelThread := origin.Group == 0 && !q.Self.Contained; !isKernelThread {
			q.noteHeir(p, origin, dead)
		}
	}
}

// noteHeir returns the dead process that is the likeliest to have started p, or 0 if none can have.
// PIDs are given out in order, so a fork's parent lies between the leader of its process group
// and itself. When they wrap, only the evidence is lost.
func (q inquiry) noteHeir(p procinfo.Process, origin procinfo.Origin, dead []Entry) (parent int) {
	for _, e := range dead {
		if _, reused := q.Table().Living(e.PID); e.PID == origin.Group && !reused {
			parent = e.PID
			break
		}
		if origin.Forked && origin.Group < e.PID && e.PID < p.PID {
			parent = max(parent, e.PID)
		}
	}
	if parent == 0 {
		return 0
	}
	if q.heirs[parent] == nil {
		q.heirs[parent] = map[uint64]bool{}
	}
	q.heirs[parent][origin.Image] = true
	return parent
}

// hasLostParent tells a process that has adopted the suspect, which need not be PID 1, from the one
// that started it. That one holds a card too, runs the same image as its fork, or shares a program's group.
func (q inquiry) hasLostParent(s *Suspect) bool {
	parent, alive := q.Table().Living(s.Process.Parent)
	if !alive {
		return true
	}
	if parent.PID != 1 && (q.suspects[parent.PID] != nil || q.Listed(parent.PID)) {
		return false
	}
	origin := q.host.Origin(parent)
	if s.Origin.Forked {
		return origin.Image == 0 || origin.Image != s.Origin.Image
	}
	_, leaderLives := q.Table().Living(s.Origin.Group)
	return !leaderLives && origin.Group != s.Origin.Group
}
