// Package feed is the live readings of a machine: the cards' own, and what the host does for the
// processes on them. Every command that watches or records takes its samples from here.
package feed

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/watchdog"
	"github.com/gpu-toolbox/gpu/smi"
)

// Machine is the cards to be measured, and the host of their processes.
type Machine struct {
	Client *smi.Client
	Host   ledger.Host
	Cards  []smi.Card
}

// Options say what a feed has. By default it ticks once a second, with all the counters that the rules use.
type Options struct {
	smi.WatchOptions                    // but for its cards
	Eagerness        hotlines.Eagerness // for the stacks of a job whose card waits
	Patrol           bool               // asks for [Tick.Jobs]

	// Narrow sees each tick that has samples before the host is measured. It may add to the samples,
	// and leave out the processes that are of no interest. Resolve says who a listed one is.
	Narrow func(tick *smi.Tick, resolver hostcause.Resolver)
}

// Tick is a round of samples, with what is known of the processes on the cards.
type Tick struct {
	smi.Tick
	CPU  map[int]smi.Optional[float64] // see [hostcause.Sampler.CPU]
	Jobs watchdog.Sight
}

// SeesHost reports whether the processes can be measured on this system at all.
func (m Machine) SeesHost() bool { return hostcause.Available(m.Host) }

// Ticks yields the readings until ctx ends. By then every nvidia-smi has been told to stop.
func (m Machine) Ticks(ctx context.Context, o Options) iter.Seq[Tick] {
	return func(yield func(Tick) bool) {
		ctx, stop := context.WithCancel(ctx)
		o.Cards = m.Cards
		o.Interval = cmp.Or(o.Interval, time.Second)
		o.Processes = o.Processes || m.SeesHost()
		if o.Counters == nil {
			o.Counters = CountersFor(ctx, m.Client, m.Cards)
		}
		ticks := m.Client.Watch(ctx, o.WatchOptions)
		defer func() {
			stop()
			for range ticks {
			}
		}()

		lookout := ledger.NewLookout(ctx, m.Client, m.Host, m.Cards)
		host := hostcause.NewSampler(ctx, m.Host, lookout, cmp.Or(o.Eagerness, hotlines.Lasting))
		patrol := watchdog.NewPatrol(m.Host)
		defer patrol.Close()
		for read := range ticks {
			tick := Tick{Tick: read}
			if len(tick.Samples) > 0 {
				tick.Processes = lookout.Known(tick.Processes)
				if o.Narrow != nil {
					o.Narrow(&tick.Tick, lookout)
				}
				if m.SeesHost() {
					host.Note(tick.Tick)
					tick.CPU = host.CPU()
				}
				if o.Patrol {
					tick.Jobs = patrol.Take(tick.Tick, lookout)
				}
			}
			if !yield(tick) {
				return
			}
		}
	}
}
