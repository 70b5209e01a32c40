package hostcause

import (
	"encoding/json"
	"math"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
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

// The rules' thresholds. Shares are percentages of the time, or of one core.
const (
	// leastWait is the share from which a card waits. A well-fed job loses up to about 15% between
	// kernels, and CUDA spins meanwhile, so its host looks as busy as a slow one.
	leastWait = 20
	// leastCoverage is the part of the waiting that must have host readings.
	leastCoverage = 0.25
	// leastQueued is well above the few percent that any thread queues on a busy machine. Three
	// threads on two cores queue for 33%.
	leastQueued = 25
	// leastDiskWait is more than one chance sighting in a few seconds of glances.
	leastDiskWait = 15
	// explains is the part of the card's waiting that a host's wait must match to be its cause.
	explains = 0.4
	// dominates is how many times longer one kind of wait must be to outweigh the other.
	dominates = 2
	// Workers are all busy when they compute for workersComputing and are awake for workersAwake.
	// The rest is the time that it takes to hand a batch over.
	workersComputing = 70
	workersAwake     = 80
	// A main thread is pegged if it sleeps for no more than mainSlack, or than slackOfWait of the
	// card's waiting. It is asleep if the same holds for its work beyond CUDA's spinning.
	mainSlack   = 10
	slackOfWait = 0.25
	// asleepShare is what a sleeping thread may still use, for timers and logging.
	asleepShare = 15
	// asleepPool is the same for all the workers together.
	asleepPool = 50
	// asleepReadRate, in MiB/s: sleepers that read more may be waiting for asynchronous reads.
	asleepReadRate = 20
)

// Finding is the answer for one card, or one run. It is empty for a card that is kept busy.
type Finding struct {
	// Cause is empty too where the processes could not be seen, or the evidence is mixed.
	Cause Cause `json:"host_cause"`
	// Evidence is nil where the processes could not be seen.
	Evidence *Evidence `json:"host_evidence"`
	// Sentence says how much the card waits, why, and what there is to gain.
	Sentence string `json:"host_summary,omitempty"`
	Advice   string `json:"host_advice,omitempty"`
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
	// Text is the middle of [Finding.Sentence]: the host's side alone.
	Text string `json:"text"`
}

// Judge names the cause of a card's waiting in a window of its track.
func Judge(t *track.Track, w track.Window) Finding {
	all := t.Sum(w)
	busy := all.Mean(track.Busy)
	waiting := 100 - busy.Value
	if !busy.Known || waiting < leastWait {
		return Finding{}
	}
	r, seen := whileWaiting(t, w)
	if !seen {
		return Finding{Sentence: sentence(waiting, unseenText), Advice: unseenAdvice}
	}
	cause := r.cause(waiting)
	evidence := r.evidence(waiting)
	evidence.Text = evidence.describe(cause)
	return Finding{
		Cause:    cause,
		Evidence: evidence,
		Sentence: sentence(waiting, evidence.Text),
		Advice:   evidence.advise(cause),
	}
}

// cause returns nothing where the readings point to several causes, or to none.
func (r readings) cause(waiting float64) Cause {
	contended := r.contended(waiting)
	onStorage := r.onStorage(waiting)
	mainPegged := r.mainPegged(waiting)
	workersBusy := r.workersBusy()
	switch {
	case contended && (!onStorage || r.queued >= dominates*r.diskWait):
		return CPUContention
	case contended && r.diskWait < dominates*r.queued:
		return ""
	case onStorage && !mainPegged && !workersBusy:
		return Storage
	case onStorage || mainPegged && workersBusy:
		return ""
	case workersBusy:
		return Workers
	case mainPegged:
		return MainThread
	case r.asleep(100 - waiting):
		return Blocked
	}
	return ""
}

func (r readings) contended(waiting float64) bool {
	neverSleeps := max(r.mainCPU, r.eachWorkerCPU())+r.queued >= workersAwake
	return r.queued >= leastQueued && (neverSleeps || r.queued >= explains*waiting)
}

func (r readings) onStorage(waiting float64) bool {
	return r.diskWait >= max(leastDiskWait, explains*waiting, r.eachWorkerCPU()/dominates)
}

func (r readings) workersBusy() bool {
	each := r.eachWorkerCPU()
	return each >= workersComputing && each+r.queued+r.diskWait >= workersAwake
}

// mainPegged holds only if the thread also runs while the card has nothing to do. Spinning in
// CUDA cannot explain that.
func (r readings) mainPegged(waiting float64) bool {
	awake := r.mainCPU
	if r.mainCPU > r.eachWorkerCPU() {
		awake += r.queued // it is the busier of the two that queues
	}
	return 100-awake <= max(mainSlack, slackOfWait*waiting)
}

// asleep allows the main thread to spin for as long as the card is busy.
func (r readings) asleep(busy float64) bool {
	mainWork := max(r.mainCPU-busy, 0)
	busiest := max(mainWork, r.eachWorkerCPU()) + r.queued + r.diskWait
	allowed := max(asleepShare, slackOfWait*(100-busy))
	return busiest <= allowed && r.workerCPU <= asleepPool && r.readRate.Value < asleepReadRate
}

func (r readings) evidence(waiting float64) *Evidence {
	e := &Evidence{
		Waiting:   tenths(waiting),
		MainCPU:   tenths(r.mainCPU),
		Workers:   int(math.Round(r.workers)),
		Queued:    tenths(r.queued),
		Throttled: tenths(r.throttled),
		DiskWait:  tenths(r.diskWait),
		ReadRate:  smi.Optional[int64]{Value: int64(r.readRate.Value * (1 << 20)), Known: r.readRate.Known},
		FreeCores: smi.Optional[float64]{Value: tenths(r.freeCores.Value), Known: r.freeCores.Known},
	}
	if e.Workers > 0 {
		e.EachWorkerCPU = smi.Some(tenths(r.eachWorkerCPU()))
	}
	return e
}

func tenths(v float64) float64 { return math.Round(10*v) / 10 }
