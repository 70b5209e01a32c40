package hostcause

import (
	"encoding/json"
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
	"github.com/gpu-toolbox/gpu/smi"
)

// Cause is why a card waits. The empty Cause is none, and is null in JSON.
type Cause string

// The causes.
const (
	Workers       Cause = "workers"
	MainThread    Cause = "main_thread"
	CPUContention Cause = "cpu_contention"
	Storage       Cause = "storage"
	Blocked       Cause = "blocked"
)

// MarshalJSON implements [json.Marshaler].
func (c Cause) MarshalJSON() ([]byte, error) {
	return json.Marshal(smi.Optional[string]{Value: string(c), Known: c != ""})
}

// Shares are percentages of the time. The set-ups named are those of testdata/torch-rig/causes.sh.
const (
	// leastWait is the share from which a card waits. A well-fed job loses up to about 15% between
	// kernels, and CUDA spins meanwhile, so its host looks as busy as a slow one.
	leastWait = 20
	// pegged is the share from which a thread is always awake. The rest goes to handing batches over.
	pegged = 85
	// asleep is the share up to which workers are not: 10 in img2s3, against 50 in s3mix.
	asleep = 30
	mostly = 50
	// leastDiskWait is more than one chance sighting in a few seconds of glances.
	leastDiskWait = 15
	// leastThrottled is lower than what crowded asks, since a quota is never chance.
	leastThrottled = 25
	// crowded is how long a thread must queue for each second that it runs. Two workers and an idle
	// OpenMP thread on two cores can come to 0.5 (w2), and two threads on one core come to 1.
	crowded = 0.9
	// shortEpoch is the seconds within which starting workers takes a real part of the time.
	shortEpoch = 10
)

// Finding is the answer for one card, or one run. It is empty for a card that is kept busy.
type Finding struct {
	Cause    Cause          `json:"host_cause"`    // empty too where the evidence is missing or mixed
	Evidence *Evidence      `json:"host_evidence"` // nil where the processes could not be seen
	HotLines hotlines.Lines `json:"hot_lines"`
	Sentence string         `json:"host_summary,omitempty"` // how much the card waits, why, and what there is to gain
	Advice   string         `json:"host_advice,omitempty"`
}

// Evidence is what the host did while the card waited.
type Evidence struct {
	Waiting       float64               `json:"waiting_pct"`
	MainCPU       float64               `json:"main_thread_cpu_pct"`
	Workers       int                   `json:"workers"`
	EachWorkerCPU smi.Optional[float64] `json:"worker_cpu_pct"`
	Queued        float64               `json:"run_queue_pct"`
	Throttled     float64               `json:"throttled_pct"`
	DiskWait      float64               `json:"disk_wait_pct"`
	ReadRate      smi.Optional[int64]   `json:"read_bytes_per_s"`
	FreeCores     smi.Optional[float64] `json:"free_cores"`
	Restarts      bool                  `json:"workers_restart"`
	Text          string                `json:"text"` // the middle of [Finding.Sentence]: the host's side alone
}

// Judge says why a card waits in a window of its track. Unseen is what to say of the host if the
// track has no readings of it.
func Judge(t *track.Track, w track.Window, unseen string) (f Finding) {
	all := t.Sum(w)
	busy := all.Mean(track.Busy)
	waiting := 100 - busy.Value
	if !busy.Known || waiting < leastWait {
		return f
	}
	host := unseen
	if r, seen := whileWaiting(t.Between(w)); seen {
		stacks := hotlines.In(t, w)
		// A worker that is started afresh, and not forked, spends seconds on its imports (respawn).
		restarts := float64(stacks.Restarts)*shortEpoch >= max(w.Seconds(), 1) || stacks.Workers.Hottest().Call == "import"
		f = situation{r, stacks, waiting, restarts}.judge()
		host = f.Evidence.Text
	}
	f.Sentence = words.Sentences(Waits(waiting), host, words.Sentence(verdict.Gain(verdict.MaxSpeedup(busy), 1)))
	return f
}

// situation is all that is known of a wait.
type situation struct {
	readings
	stacks   hotlines.Profile
	waiting  float64
	restarts bool
}

// judge asks who holds the card up, and then what takes most of their time.
func (s situation) judge() Finding {
	f := Finding{Cause: s.ofMain(), HotLines: s.stacks.Main}
	onWorkers := s.waitsForWorkers()
	if onWorkers {
		f.Cause = s.ofWorkers()
	}
	if onWorkers && len(s.stacks.Workers) > 0 && s.stacks.Idle < mostly {
		f.HotLines = s.stacks.Workers
	}
	f.Evidence = s.evidence(f.Cause)
	f.Evidence.Restarts = onWorkers && s.restarts
	f.Evidence.Text, f.Advice = f.explain()
	return f
}

func (s situation) awake(cpu float64) float64 { return cpu + s.queued + s.diskWait }

func (s situation) waitsForWorkers() bool {
	workersPegged := s.workers >= 0.5 && s.awake(s.eachWorkerCPU()) >= pegged
	switch {
	case s.stacks.Awaiting >= s.waiting/2:
		return true
	case s.mainCPU >= pegged:
		return false
	case len(s.stacks.Workers) > 0: // the wait may be in a call that we do not know
		return workersPegged && s.ofMain() != MainThread
	}
	return workersPegged || s.restarts && s.ofMain() != MainThread
}

func (s situation) ofWorkers() Cause {
	each := s.eachWorkerCPU()
	switch {
	case s.awake(each) > asleep && s.restarts: // they start all at once, so their queueing says little (refork)
		return s.largest(100, each, Workers)
	case s.awake(each) > asleep && s.workers >= 0.5:
		return s.largest(each, each, Workers)
	case s.restarts && s.stacks.Workers.Hottest().Percent < mostly: // they are not asleep at some line, but absent
		return Workers
	case s.awake(each) > asleep, s.stacks.Idle >= mostly:
		return ""
	}
	return Blocked
}

// ofMain allows for both ways in which a thread can wait for its card: it spins, as CUDA does by
// default, or it sleeps. A thread that works meanwhile is thus awake all the time or for as long as
// the card waits, and one that is blocked for as long as the card is busy or not at all.
func (s situation) ofMain() Cause {
	const margin = 10
	s.queued, s.diskWait = min(s.queued, 100-s.mainCPU), min(s.diskWait, 100-s.mainCPU) // the rest is the workers'
	awake, busy := s.awake(s.mainCPU), 100-s.waiting
	fromWorking := min(max(100-awake, 0), math.Abs(awake-s.waiting))
	fromBlocked := min(awake, math.Abs(awake-busy))
	switch {
	case fromWorking+margin <= fromBlocked:
		return s.largest(s.mainCPU, s.mainCPU-max(awake-s.waiting, 0), MainThread)
	case s.diskWait >= max(s.waiting/2, leastDiskWait):
		return Storage
	case fromBlocked+margin <= fromWorking && (s.workerCPU <= asleep || len(s.stacks.Workers) > 0):
		return Blocked
	}
	return ""
}

// largest compares a thread's waits with its work, which is its CPU time less any spinning.
func (s situation) largest(cpu, work float64, working Cause) Cause {
	switch {
	case s.diskWait >= max(work/2, s.queued, leastDiskWait):
		return Storage
	case s.queued >= crowded*cpu, s.throttled >= leastThrottled:
		return CPUContention
	}
	return working
}

func (s situation) evidence(cause Cause) *Evidence {
	tenths := func(v float64) float64 { return math.Round(10*v) / 10 }
	e := &Evidence{
		Waiting:   tenths(s.waiting),
		MainCPU:   tenths(s.mainCPU),
		Workers:   int(math.Round(s.workers)),
		Queued:    tenths(s.queued),
		Throttled: tenths(s.throttled),
		DiskWait:  tenths(s.diskWait),
		FreeCores: smi.Optional[float64]{Value: tenths(s.freeCores.Value), Known: s.freeCores.Known},
	}
	// The kernel does not count what comes from a FUSE mount, so a wait without reads has no known rate.
	if s.readRate.Known && (cause != Storage || s.readRate.Value >= 1) {
		e.ReadRate = smi.Some(int64(s.readRate.Value * (1 << 20)))
	}
	if e.Workers > 0 {
		e.EachWorkerCPU = smi.Some(tenths(s.eachWorkerCPU()))
	}
	return e
}
