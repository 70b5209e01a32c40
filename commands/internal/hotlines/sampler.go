// Package hotlines finds the lines of Python at which a job spends its time while its card waits.
//
// A [Sampler] counts sightings of the job's threads, which go onto the card's samples and so into its
// log and its track. [In] turns those of a window into shares.
package hotlines

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/commands/internal/pystack"
	"github.com/gpu-toolbox/gpu/smi"
)

// The pace is set by counting frames, and not by the clock, so that a busy machine gets as many sightings.
// Everything is counted as so many frames, of which one costs about 2.5 µs.
const (
	framesPerSecond = 1600 // 0.4% of a core
	roundCost       = 40   // to wake up
	stackCost       = 18   // to reach a process's first frame, with cold caches
	openCost        = 1000 // to find Python in the memory map of a process with PyTorch

	// A share takes some hundreds of sightings to come within 5 points, so the first seconds of starving get more.
	eagerFor    = 7 * time.Second
	shortestGap = 4 * time.Millisecond
)

// Eagerness is how many times as quick a sampler is in its first seconds.
type Eagerness int

// The kinds of [Eagerness].
const (
	Lasting Eagerness = 8
	Brief   Eagerness = 40 // it has only those seconds, and its cost does not matter
)

// Job is a process on a card that waits.
type Job struct {
	PID     int
	Threads []int // the others than its first that are awake
	Workers []int // the ids of its worker processes or threads
	// IsStarved means that its card both works and waits just now, as it does not during start-up.
	IsStarved bool
}

// Seen is what the stacks have shown of a job.
type Seen struct {
	Sightings smi.Sightings // since the last time
	Threads   map[int]Kind  // by id
}

// Source is a [Sampler], or a simulated host.
type Source interface {
	// Follow sets the jobs to sample from now on, by PID.
	Follow(jobs map[int]Job)
	// Take returns, by PID, what has been seen since it was last called.
	Take() map[int]Seen
}

// Sampler reads stacks in the background, for as long as it has jobs.
type Sampler struct {
	mu   sync.Mutex
	wake chan struct{} // the jobs have been set
	jobs map[int]Job
	seen map[int]Seen // by PID

	// The rest belongs to whoever runs.
	reader    pystack.Reader
	targets   map[int]*target // by PID
	spent     time.Duration   // of eagerFor
	meanCost  float64
	eagerness Eagerness
}

// NewSampler returns a sampler that ends with ctx.
func NewSampler(ctx context.Context, e Eagerness) *Sampler {
	s := &Sampler{eagerness: e, targets: map[int]*target{}, wake: make(chan struct{}, 1), meanCost: roundCost}
	go s.run(ctx)
	return s
}

// Take implements [Source].
func (s *Sampler) Take() map[int]Seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = nil
	return seen
}

// Follow implements [Source].
func (s *Sampler) Follow(jobs map[int]Job) {
	s.mu.Lock()
	s.jobs = jobs
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Sampler) run(ctx context.Context) {
	defer s.update(nil)
	var targets []*target
	for goesOn := false; ; {
		if !goesOn || len(s.wake) > 0 {
			select {
			case <-ctx.Done():
				return
			case <-s.wake:
			}
			s.mu.Lock()
			jobs := s.jobs
			s.mu.Unlock()
			targets = s.update(jobs)
		}
		var cost int
		cost, goesOn = round(targets)
		s.publish(targets)
		if goesOn && !pause.For(ctx, s.gapAfter(cost, targets)) {
			return
		}
	}
}

// gapAfter pays for a round little by little. A gap that followed the cost of each would undercount
// deep stacks, and one that was not random could keep time with the job's steps.
func (s *Sampler) gapAfter(cost int, targets []*target) time.Duration {
	const rounds = 50
	s.meanCost += (float64(cost) - s.meanCost) / rounds
	gap := time.Duration(s.meanCost / framesPerSecond * float64(time.Second))
	matters := s.eagerness == Brief || slices.ContainsFunc(targets, func(t *target) bool { return t.IsStarved })
	if matters && s.spent < eagerFor {
		gap = max(gap/time.Duration(s.eagerness), shortestGap)
		s.spent += gap
	}
	return gap/2 + rand.N(gap)
}

// update returns the targets of some jobs, and closes the others. One that was refused is kept
// for as long as it lives, so that the kernel logs the refusal only once.
func (s *Sampler) update(jobs map[int]Job) (targets []*target) {
	for _, t := range s.targets {
		t.isWanted = false
	}
	for _, job := range jobs {
		if s.targets[job.PID] == nil {
			s.targets[job.PID] = newTarget(&s.reader, job.PID)
		}
		t := s.targets[job.PID]
		t.follow(job)
		targets = append(targets, t)
	}
	maps.DeleteFunc(s.targets, func(_ int, t *target) bool { return !t.isWanted && t.release() })
	return targets
}

func (s *Sampler) publish(targets []*target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[int]Seen{}
	}
	for _, t := range targets {
		s.seen[t.PID] = Seen{Sightings: s.seen[t.PID].Sightings.Add(t.sighted...), Threads: t.kinds}
		t.sighted = t.sighted[:0]
	}
}
