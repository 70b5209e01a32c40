package hostcause

import (
	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// leastCoverage is the part of the waiting that must have host readings.
const leastCoverage = 0.25

// readings are the host fields of one sample, or their means. See [smi.HostMainCPU] for the units.
type readings struct {
	mainCPU float64
	workers float64
	// workerCPU is a total, so that its mean stays right while their number changes. Without any
	// workers it is that of threads which may be some.
	workerCPU float64
	queued    float64 // by the main thread or the mean worker, whichever waits more
	throttled float64 // the part of queued that a CPU quota causes
	diskWait  float64 // chosen like queued
	readRate  smi.Optional[float64]
	freeCores smi.Optional[float64]
}

// eachWorkerCPU is the share of a core that the mean worker uses.
func (r readings) eachWorkerCPU() float64 { return r.workerCPU / max(r.workers, 1) }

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

// whileWaiting returns what the host did in some cells. Each counts by how long the card waited in
// it, however long the card was kept busy in between.
func whileWaiting(cells []track.Cell) (_ readings, seen bool) {
	mean := func(f smi.Field) smi.Optional[float64] {
		var waited, weights, sum float64
		for i := range cells {
			weight := cells[i].Waited()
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
