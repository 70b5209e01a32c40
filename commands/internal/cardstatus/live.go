package cardstatus

import (
	"context"
	"iter"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/hostcause"
	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

const tickInterval = time.Second

// Machine is the cards to be measured, and the host of their processes.
type Machine struct {
	Client *smi.Client
	Host   ledger.Host
	Cards  []smi.Card
}

// NewMonitor returns a monitor for the machine's ticks.
func (m Machine) NewMonitor(o Options) *Monitor {
	monitor := &Monitor{Options: o}
	if hostcause.Available(m.Host) {
		monitor.Sight = HostMeasured
	}
	monitor.ExpectCards(m.Cards)
	return monitor
}

// Watch yields a current tick a second, with the host's readings on its samples, until ctx ends.
func (m Machine) Watch(ctx context.Context, o Options) iter.Seq[smi.Tick] {
	return m.ticks(ctx, o, true)
}

func (m Machine) ticks(ctx context.Context, o Options, fresh bool) iter.Seq[smi.Tick] {
	return func(yield func(smi.Tick) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		seesHost := hostcause.Available(m.Host)
		sampler := hostcause.NewSampler(m.Host, ledger.NewResolver(ctx, m.Client, m.Host, m.Cards))
		ticks := m.Client.Watch(ctx, smi.WatchOptions{
			Cards:     m.Cards,
			Interval:  tickInterval,
			Counters:  o.Counters,
			SpareIDs:  o.SpareIDs,
			Processes: seesHost,
			Fresh:     fresh,
		})
		// The loop goes on to the channel's end, by which time every nvidia-smi has been told to stop.
		for tick := range ticks {
			if ctx.Err() != nil {
				continue
			}
			if seesHost {
				sampler.Note(tick)
			}
			if !yield(tick) {
				stop()
			}
		}
	}
}

// Measure samples for a duration, counted from the first readings. It returns each card's answer,
// and a warning for what was missing at the end.
func (m Machine) Measure(ctx context.Context, o Options, duration time.Duration) (statuses []Status, warnings []string, err error) {
	monitor := m.NewMonitor(o)
	monitor.OneShot = true
	var started time.Time
	for tick := range m.ticks(ctx, o, false) {
		if len(tick.Samples) == 0 {
			return nil, nil, tick.Err
		}
		if started.IsZero() {
			started = time.Now()
		}
		monitor.Tick(tick)
		// Ticks come a little more than a second apart, so take the one nearest to the end.
		if time.Since(started) < duration-tickInterval/2 {
			continue
		}
		if tick.Err != nil {
			warnings = append(warnings, tick.Err.Error())
		}
		break
	}
	return monitor.Statuses(), warnings, nil
}
