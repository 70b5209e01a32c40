package cardstatus

import (
	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	// A card that has no work for more seconds than this is between jobs or phases, not waiting.
	longestWait = 120
	// Activity is start-up if it is over within this many seconds in all,
	longestStartUp = 60
	// and the memory in use grows by this factor before the next, as when a model is being loaded.
	loadingGrowth = 1.01
)

// stretch is what a card and its host did over some time.
type stretch struct {
	readings verdict.Sum
	host     hostcause.Means
}

func (st *stretch) add(s *smi.Sample, basis verdict.Basis) {
	r := verdict.Read(s, basis)
	st.readings.Add(&r, 1)
	st.host.Add(s, 1)
}

// workTracker gathers a card's work with the pauses in it, and without what comes before and after.
type workTracker struct {
	done    stretch
	pause   stretch // it becomes part of the work only when the work goes on after it
	started bool
	pausing bool

	latest        float64 // the time of the latest row
	lastWork      float64
	lastMemory    float64 // MiB in use at the last work
	activeSeconds float64 // with start-up
}

func (w *workTracker) addPause(row *timedSample, basis verdict.Basis) {
	w.pause.add(&row.Sample, basis)
	w.pausing = true
	w.latest = row.seconds
}

func (w *workTracker) addWork(row *timedSample, basis verdict.Basis) {
	if w.pausing && w.started && row.seconds-w.lastWork <= longestWait {
		w.done.readings.Merge(&w.pause.readings)
		w.done.host.Merge(&w.pause.host)
	}
	w.done.add(&row.Sample, basis)
	w.pause = stretch{}
	w.pausing = false
	w.started = true
	w.activeSeconds += row.seconds - w.latest
	w.latest = row.seconds
	w.lastWork = row.seconds
	w.lastMemory, _ = row.Get(smi.MemoryUsed)
}

// wasStartUp reports whether a row, with which activity begins again, shows the earlier activity
// to have been start-up.
func (w *workTracker) wasStartUp(row *timedSample) bool {
	memory, _ := row.Get(smi.MemoryUsed)
	return w.started && w.pausing && w.activeSeconds <= longestStartUp && memory > loadingGrowth*w.lastMemory
}

func (w *workTracker) restart() {
	w.done = stretch{}
	w.started = false
}
