package ranks

import (
	"time"

	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// limitGap is how often the limit is read again. It seldom changes.
	limitGap = 10 * time.Second
	// Surveys of shared pages are spaced out to take no more than one part in so many of a core.
	surveyShare    = 400
	leastSurveyGap = 2 * time.Second
)

// hostMemory is the job's anonymous and shared memory, which the kernel cannot drop as it does page cache.
//
// Each look adds up what the kernel counts anyway. That has a forked worker's inherited pages again,
// and only a walk of its page tables tells how many those are. So a survey does that now and then.
type hostMemory struct {
	used, limit smi.Optional[int64]
	limitDue    time.Time
	segments    int64
	surveying   bool
	surveyDue   time.Time
}

func (w *Watch) measureMemory(now time.Time) {
	m := &w.memory
	var (
		largest *process
		used    int64
	)
	for _, p := range w.processes {
		p.inherited = min(p.inherited, p.activity.Anonymous)
		used += p.activity.Anonymous - p.inherited
		if p.activity.Resident > 0 && (largest == nil || p.activity.Resident > largest.activity.Resident) {
			largest = p
		}
	}
	m.used = smi.Optional[int64]{}
	if largest == nil {
		return
	}
	m.used = smi.Some(used + m.segments)

	scope := w.kills.scope
	w.kills.follow(w.system, largest.PID)
	if scope != w.kills.scope || now.After(m.limitDue) {
		m.limit.Value, m.limit.Known = w.kills.scope.Limit()
		m.limitDue = now.Add(limitGap)
	}
	if !m.surveying && now.After(m.surveyDue) {
		m.surveying = true
		surveyed := map[*process]procinfo.Process{}
		for _, p := range w.processes {
			surveyed[p] = p.Process
		}
		go w.surveySharing(surveyed)
	}
}

// surveySharing takes long for a large job, and can block, so nothing waits for it.
func (w *Watch) surveySharing(surveyed map[*process]procinfo.Process) {
	began := time.Now()
	found := map[*process]procinfo.Sharing{}
	for p, of := range surveyed {
		if sharing, known := w.system.Sharing(of); known {
			found[p] = sharing
		}
	}
	took := time.Since(began)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.memory.surveying = false
	w.memory.surveyDue = time.Now().Add(max(surveyShare*took, leastSurveyGap))
	w.memory.segments = 0
	for p, sharing := range found {
		w.memory.segments += sharing.Segments
		if p.activity.Forked { // the pages count in the parent, which has them too
			p.inherited = sharing.Inherited
		}
	}
}
