package claim

import (
	"slices"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/track"
	"github.com/gpu-toolbox/gpu/smi"
)

// shortestIdle spans the pauses between the steps of a job, so that those do not rewrite its ticket.
const shortestIdle = 10 * time.Second

// activity is what the job's recording has shown of one card.
type activity struct {
	track   *track.Track
	worked  time.Time // or when the readings began
	read    time.Time // last
	current time.Time // until when that reading stands
}

// Observe takes the samples that come at an interval while the job runs, so that others can be told
// how long a card has stood idle.
func (c *Claim) Observe(samples []smi.Sample, interval time.Duration) {
	c.observe(samples, time.Now(), interval)
}

func (c *Claim) observe(samples []smi.Sample, now time.Time, interval time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.work == nil {
		c.work = map[string]activity{}
	}
	for _, card := range c.cards {
		at := slices.IndexFunc(samples, func(s smi.Sample) bool { return s.Index == smi.Some(card.Index) })
		if at < 0 || !track.BusyOf(&samples[at]).Known {
			continue
		}
		a := c.work[card.UUID]
		if a.track == nil {
			a.track = track.New(track.Options{Keep: 1})
		}
		a.track.Add(&samples[at])
		if a.track.Latest().IsActive() || now.After(a.current) { // it may have worked unseen
			a.worked = now
		}
		a.read = now
		a.current = now.Add(interval + longestSilence)
		c.work[card.UUID] = a
	}
}

// idleTimes leaves out a card whose readings have stopped.
func idleTimes(work map[string]activity, now time.Time) map[string]time.Time {
	idle := map[string]time.Time{}
	for uuid, a := range work {
		switch {
		case now.After(a.current):
		case a.read.Sub(a.worked) >= shortestIdle:
			idle[uuid] = a.worked
		default:
			idle[uuid] = time.Time{}
		}
	}
	return idle
}
