package hostcause

import "github.com/gpu-toolbox/gpu/smi"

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

const hostFieldCount = smi.HostFreeCores - smi.HostMainCPU + 1

// Means gathers the host readings of a stretch of time. The zero Means is empty.
//
// A sample counts by how long the card waited in it, so the means tell what the host was doing
// while the card waited, however long the card was kept busy in between.
type Means struct {
	waited  float64 // the weight of all samples, with host readings or without
	sums    [hostFieldCount]float64
	weights [hostFieldCount]float64
}

// Add takes a sample that stands for so many seconds. It need not have host readings.
func (m *Means) Add(s *smi.Sample, seconds float64) {
	busy, _ := s.Get(smi.Utilization)
	weight := seconds * max(100-busy, 1)
	m.waited += weight
	if _, known := s.Get(smi.HostMainCPU); !known {
		return
	}
	for i := range hostFieldCount {
		if value, known := s.Get(smi.HostMainCPU + i); known {
			m.sums[i] += weight * value
			m.weights[i] += weight
		}
	}
}

// Merge adds another stretch of time, or another card's.
func (m *Means) Merge(other *Means) {
	m.waited += other.waited
	for i := range hostFieldCount {
		m.sums[i] += other.sums[i]
		m.weights[i] += other.weights[i]
	}
}

func (m *Means) mean(f smi.Field) smi.Optional[float64] {
	i := f - smi.HostMainCPU
	if m.weights[i] <= 0 || m.weights[i] < leastCoverage*m.waited {
		return smi.Optional[float64]{}
	}
	return smi.Some(m.sums[i] / m.weights[i])
}

// readings returns false if a reading that the rules need is missing for too much of the time.
func (m *Means) readings() (readings, bool) {
	for f := smi.HostMainCPU; f <= smi.HostDiskWait; f++ {
		if !m.mean(f).Known {
			return readings{}, false
		}
	}
	return readings{
		mainCPU:   m.mean(smi.HostMainCPU).Value,
		workers:   m.mean(smi.HostWorkers).Value,
		workerCPU: m.mean(smi.HostWorkerCPU).Value,
		queued:    m.mean(smi.HostQueued).Value,
		throttled: m.mean(smi.HostThrottled).Value,
		diskWait:  m.mean(smi.HostDiskWait).Value,
		readRate:  m.mean(smi.HostReadRate),
		freeCores: m.mean(smi.HostFreeCores),
	}, true
}
