package hostcause

import (
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// Fields lists the readings that a [Sampler] sets, in the order of a log's columns.
func Fields() []smi.Field {
	return []smi.Field{
		smi.HostMainCPU, smi.HostWorkers, smi.HostWorkerCPU, smi.HostQueued,
		smi.HostThrottled, smi.HostDiskWait, smi.HostReadRate, smi.HostFreeCores,
	}
}

// readings are the host fields of one sample, or their means. See [smi.HostMainCPU] for the units.
// The workers' CPU is a total, so that its mean stays right while their number changes.
type readings struct {
	mainCPU   float64
	workers   float64
	workerCPU float64
	queued    float64 // by the main thread or the mean worker, whichever waits more
	throttled float64 // the part of queued that a CPU quota causes
	diskWait  float64 // chosen like queued
	readRate  smi.Optional[float64]
	freeCores smi.Optional[float64]
}

// eachWorkerCPU is the share of a core that the mean worker uses.
func (r readings) eachWorkerCPU() float64 {
	return r.workerCPU / max(r.workers, 1)
}

func (r readings) setOn(s *smi.Sample) {
	s.Set(smi.HostMainCPU, r.mainCPU)
	s.Set(smi.HostWorkers, r.workers)
	s.Set(smi.HostWorkerCPU, r.workerCPU)
	s.Set(smi.HostQueued, r.queued)
	s.Set(smi.HostThrottled, r.throttled)
	s.Set(smi.HostDiskWait, r.diskWait)
	if r.readRate.Known {
		s.Set(smi.HostReadRate, r.readRate.Value)
	}
	if r.freeCores.Known {
		s.Set(smi.HostFreeCores, r.freeCores.Value)
	}
}

// combine keeps the signs of every job's cause, so that jobs which disagree are judged as mixed.
func combine(jobs []readings) readings {
	all := jobs[0]
	for _, r := range jobs[1:] {
		all.mainCPU = max(all.mainCPU, r.mainCPU)
		all.workers += r.workers
		all.workerCPU += r.workerCPU
		all.queued = max(all.queued, r.queued)
		all.throttled = max(all.throttled, r.throttled)
		all.diskWait = max(all.diskWait, r.diskWait)
		all.readRate.Value += r.readRate.Value
		all.readRate.Known = all.readRate.Known && r.readRate.Known
		all.freeCores.Value = min(all.freeCores.Value, r.freeCores.Value)
		all.freeCores.Known = all.freeCores.Known && r.freeCores.Known
	}
	return all
}

// whileWaiting returns what the host did in a window. Each cell counts by how long the card waited in
// it, however long the card was kept busy in between. It returns false if a reading that the rules
// need is missing for too much of that time.
func whileWaiting(t *track.Track, w track.Window) (readings, bool) {
	cells := t.Between(w)
	mean := func(f smi.Field) smi.Optional[float64] {
		var waited, weights, sum float64
		for i := range cells {
			weight := cells[i].Samples * max(100-cells[i].Mean(track.Busy).Value, 1)
			waited += weight
			if value := cells[i].Mean(f); value.Known {
				weights += weight
				sum += weight * value.Value
			}
		}
		if weights == 0 || weights < leastCoverage*waited {
			return smi.Optional[float64]{}
		}
		return smi.Some(sum / weights)
	}
	for f := smi.HostMainCPU; f <= smi.HostDiskWait; f++ {
		if !mean(f).Known {
			return readings{}, false
		}
	}
	return readings{
		mainCPU:   mean(smi.HostMainCPU).Value,
		workers:   mean(smi.HostWorkers).Value,
		workerCPU: mean(smi.HostWorkerCPU).Value,
		queued:    mean(smi.HostQueued).Value,
		throttled: mean(smi.HostThrottled).Value,
		diskWait:  mean(smi.HostDiskWait).Value,
		readRate:  mean(smi.HostReadRate),
		freeCores: mean(smi.HostFreeCores),
	}, true
}
