package cardstatus

import (
	"context"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/card"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/hotlines"
	"github.com/gpu-toolbox/gpu/smi"
)

// NewMonitor returns a monitor for a machine's ticks.
func NewMonitor(m feed.Machine, o Options) *Monitor {
	monitor := &Monitor{Options: o}
	if m.SeesHost() {
		monitor.Sight = HostMeasured
	}
	for _, c := range m.Cards {
		monitor.expect(c.Identity(), card.Numbered(c.Index)).whyUnknown = whyUnknown(c)
	}
	return monitor
}

// Feed asks for the chosen counters. A screen wants fresh ticks rather than all of them, and lasts
// long enough to see a hang.
func (o *Options) Feed(forScreen bool) feed.Options {
	return feed.Options{WatchOptions: smi.WatchOptions{Counters: o.Counters, SpareIDs: o.SpareIDs, Fresh: forScreen}, Patrol: forScreen}
}

// Measure samples for a duration, counted from the first readings. It returns each card's answer,
// and a warning for what was missing at the end.
func Measure(ctx context.Context, m feed.Machine, o Options, duration time.Duration) (statuses []Status, warnings []string, err error) {
	monitor := NewMonitor(m, o)
	monitor.OneShot = true
	var started time.Time
	options := o.Feed(false)
	options.Eagerness = hotlines.Brief
	for tick := range m.Ticks(ctx, options) {
		if len(tick.Samples) == 0 {
			return nil, nil, tick.Err
		}
		if started.IsZero() {
			started = time.Now()
		}
		monitor.Tick(tick)
		// Ticks come a little more than a second apart, so take the one nearest to the end.
		if time.Since(started) < duration-time.Second/2 {
			continue
		}
		if tick.Err != nil {
			warnings = append(warnings, tick.Err.Error())
		}
		break
	}
	return monitor.Statuses(), warnings, nil
}
