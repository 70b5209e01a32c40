package smi

import (
	"context"
	"time"
)

// leastPatience is how long a node that answers promptly may be silent before its readings are stale.
const leastPatience = 3 * time.Second

// freshness tells current rounds from stale ones. Some healthy nodes take seconds over a round,
// so silence is measured by the node's own pace.
type freshness struct {
	longest  time.Duration // after this the stream is restarted anyway
	patience time.Duration
	previous time.Time
}

func newFreshness(now time.Time, interval, timeout time.Duration) *freshness {
	longest := timeout + interval
	return &freshness{longest: longest, patience: longest, previous: now.Add(-interval)}
}

// accepts reports whether a round taken at a time is still current, and learns the pace from it.
// Rounds grow old when they lie in the pipe while this process is suspended.
func (f *freshness) accepts(taken, now time.Time) bool {
	age := now.Sub(taken)
	pace := taken.Sub(f.previous)
	f.previous = taken
	if age > f.patience {
		return false
	}
	f.patience = min(max(leastPatience, 2*(pace+age)), f.longest)
	return true
}

// keepFresh passes on the current ticks, and makes a silence known as a tick without samples.
func (w *watcher) keepFresh(ctx context.Context) <-chan Tick {
	fresh := make(chan Tick)
	go func() {
		defer close(fresh)
		f := newFreshness(time.Now(), w.Interval, w.client.timeout())
		for {
			tick, open := nextTick(w.ticks, f.patience)
			if !open {
				return
			}
			if n := len(tick.Samples); n > 0 && !f.accepts(tick.Samples[n-1].Time, time.Now()) {
				continue
			}
			select {
			case fresh <- tick:
			case <-ctx.Done():
			}
		}
	}()
	return fresh
}

func nextTick(ticks <-chan Tick, patience time.Duration) (tick Tick, open bool) {
	select {
	case tick, open = <-ticks:
		return tick, open
	case <-time.After(patience):
		return Tick{Err: &Error{NoAnswer, "no readings from nvidia-smi"}}, true
	}
}

// zoneStep is the finest step between time zones.
const zoneStep = 15 * time.Minute

// rowClock turns the times that nvidia-smi prints into true ones. We ask for UTC, but Windows and
// some wrappers print local time all the same, which jumps at a change of daylight saving or zone.
type rowClock struct {
	offset time.Duration
	last   time.Time // as printed
}

// correct learns the offset from the first row, and again whenever the printed times jump. Rows
// that merely waited in the pipe follow each other without a jump, and keep their age.
func (c *rowClock) correct(printed, now time.Time) time.Time {
	if printed.Sub(c.last).Abs() > zoneStep/2 {
		c.offset = now.Sub(printed).Round(zoneStep)
	}
	c.last = printed
	return printed.Add(c.offset)
}
