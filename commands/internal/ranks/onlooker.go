package ranks

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/job"
	"github.com/gpu-toolbox/gpu/procinfo"
)

// NewOnlooker returns a watch of a job that is under way, for a live screen. It follows the job's
// progress alone, and only for as long as [Watch.Peek] is called.
func NewOnlooker(tree *job.Tree, processes []procinfo.Process, patience time.Duration) *Watch {
	slices.SortFunc(processes, func(a, b procinfo.Process) int { return cmp.Compare(b.Start, a.Start) })
	for _, p := range processes { // the oldest last
		tree.SetRoot(p)
	}
	w := New(tree, lookGap, patience)
	w.isOnlooker = true
	w.stackGap = 0 // its caller sets the pace
	w.root = w.add(processes[len(processes)-1])
	return w
}

// Peek looks at the job if that is due, and otherwise glances at it. It should be called at random
// moments, about once a second or more. The job may have moved in any longer pause.
func (w *Watch) Peek() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	late := now.Sub(w.lookedAt) - w.gapOfLooks()
	if late > lookGap+suspendedAfter {
		w.progress(now)
	}
	switch {
	case w.ctx.Err() != nil:
	case late >= 0:
		w.look(now)
	default:
		w.glance(now)
	}
}
