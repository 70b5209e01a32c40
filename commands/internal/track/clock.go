package track

import "time"

const (
	gapFactor   = 4               // times the usual interval
	shortestGap = 3 * time.Second // less is a slow query
	// A first or last row that is this far from the others, and far longer than they last, is stray.
	strayEdge = time.Hour
	// A long step that comes again within this many samples is part of the log's rhythm. In a log with a
	// set interval it must have come this many times, since a struggling driver makes gaps in pairs.
	rhythmSamples, rhythmRepeats = 5, 2

	// No gap is this long. The log has gone from times without a date to times with one.
	newCalendar = 10 * 365 * 24 * time.Hour
)

// clock follows one card's times. It tells ordinary steps from gaps, from a clock that was set back
// and from a stray timestamp. The last three are known only from the sample after.
type clock struct {
	setInterval bool // gpu record wrote the log, and never changes its pace
	started     bool
	first, last int64 // Unix nanoseconds
	elapsed     time.Duration
	samples     int

	step  time.Duration // the latest ordinary one
	usual time.Duration // about the longest of the recent ordinary steps

	lastGap       time.Duration
	lastGapSample int
	likeGaps      int // in a row, up to the last
	gapCount      int
	newCalendars  int
	gapTime       time.Duration

	stepsBack, strays int
}

// tick is the time from one sample to the next.
type tick struct {
	step time.Duration
	gap  bool
	// untimed marks a row without a time.
	untimed bool
}

func (c *clock) start(now int64) {
	c.started = true
	c.first = now
	c.last = now
	c.samples = 1
}

// skip passes a row without a time. It counts as a second, unless the log has times elsewhere.
func (c *clock) skip() tick {
	if c.samples > 1 {
		return tick{untimed: true}
	}
	return tick{step: time.Second, untimed: true}
}

// isOrdinary reports whether the step to a time needs no look at the sample after it.
func (c *clock) isOrdinary(now int64) bool {
	step := time.Duration(now - c.last)
	return step >= 0 && (step <= shortestGap || step <= gapFactor*c.usual)
}

// advance takes an ordinary step, and puts the clock at now.
func (c *clock) advance(step time.Duration, now int64) tick {
	c.step = step
	if step > 0 {
		c.usual = max(step, c.usual-c.usual/16)
	}
	c.elapsed += step
	c.last = now
	c.samples++
	return tick{step: step}
}

// jump takes a step that is not ordinary, given the time of the sample after it.
func (c *clock) jump(now, next int64) tick {
	step := time.Duration(now - c.last)
	following := time.Duration(next - now)
	across := time.Duration(next - c.last)
	switch {
	case across >= 0 && step.Abs() > 2*across:
		return c.passStray(across / 2)
	case c.samples == 1 && following > 0 && (step < 0 || step > max(strayEdge, 100*following)):
		c.strays++
		c.first = now - int64(following)
		return c.advance(following, now)
	case step < 0:
		return c.stepBack(now)
	case step > newCalendar:
		c.newCalendars++
		return c.advance(c.step, now)
	case c.elapsed == 0 && c.samples > 1 && following == 0:
		return c.advance(step, now) // the stamps are coarser than the sampling
	case !c.hasPace() && alike(step, following), c.samples == 1 && following > step, c.keepsRhythm(step):
		return c.advance(step, now)
	}
	if c.samples == 1 {
		c.step = max(following, 0)
	}
	return c.passGap(step, now)
}

// jumpAtEnd takes a last step that is not ordinary.
func (c *clock) jumpAtEnd(now int64) tick {
	step := time.Duration(now - c.last)
	switch {
	case step < 0:
		return c.stepBack(now)
	case c.samples == 1 || c.keepsRhythm(step):
		return c.advance(step, now)
	case c.samples >= rhythmSamples && step > max(strayEdge, 10*c.elapsed):
		return c.passStray(c.step)
	}
	return c.passGap(step, now)
}

func alike(a, b time.Duration) bool { return a <= gapFactor*b && b <= gapFactor*a }

// hasPace reports a log with a set interval, which has been seen.
func (c *clock) hasPace() bool { return c.setInterval && c.usual > 0 }

func (c *clock) keepsRhythm(step time.Duration) bool {
	return c.repeatsGap(step) && (!c.hasPace() || c.likeGaps >= rhythmRepeats)
}

func (c *clock) repeatsGap(step time.Duration) bool {
	return c.samples-c.lastGapSample <= rhythmSamples && alike(step, c.lastGap)
}

func (c *clock) passStray(step time.Duration) tick {
	c.strays++
	return c.advance(step, c.last+int64(step))
}

// stepBack takes the step to be like the one before.
func (c *clock) stepBack(now int64) tick {
	c.stepsBack++
	return c.advance(c.step, now)
}

func (c *clock) passGap(step time.Duration, now int64) tick {
	if !c.repeatsGap(step) {
		c.likeGaps = 0
	}
	c.likeGaps++
	c.gapCount++
	c.gapTime += step
	c.lastGap = step
	c.lastGapSample = c.samples
	c.elapsed += step
	c.last = now
	c.samples++
	return tick{step: step, gap: true}
}

// interval is the mean ordinary step, in seconds.
func (c *clock) interval() float64 {
	steps := c.samples - 1 - c.gapCount
	if steps < 1 {
		return 0
	}
	return seconds(c.elapsed-c.gapTime) / float64(steps)
}

// seconds is cheaper than [time.Duration.Seconds], which matters on every row.
func seconds(d time.Duration) float64 { return float64(d) / 1e9 }
