package summary

import "math/bits"

func seconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e9 }

// clock follows one card's times. It sorts the steps between them into classes by size, so that
// the usual interval and the gaps can be told apart afterwards without keeping them all.
type clock struct {
	started     bool
	first, last int64 // Unix nanoseconds
	elapsed     int64
	step        int64
	stepsBack   int
	classes     [48]stepClass
	longest     int64
}

type stepClass struct {
	steps  int
	total  int64
	joules float64
}

// advance moves to a sample's time, and returns the class of the step that led there.
func (c *clock) advance(now int64) *stepClass {
	if !c.started {
		c.started, c.first, c.last = true, now, now
		return nil
	}
	if now >= c.last {
		c.step = now - c.last
	} else {
		c.stepsBack++ // the clock was set back: take the step to be like the one before
	}
	c.last, c.elapsed, c.longest = now, c.elapsed+c.step, max(c.longest, c.step)
	class := &c.classes[bits.Len64(uint64(c.step)>>20)]
	class.steps++
	class.total += c.step
	return class
}

// gaps is the time in which nothing was recorded.
type gaps struct {
	count                    int
	total, longest, interval float64 // seconds
}

// split tells the gaps from the ordinary steps, and returns the energy used during the latter.
func (c *clock) split() (g gaps, joules float64) {
	const (
		factor   = 4   // times the usual interval
		shortest = 3.0 // seconds; less is a slow query
	)
	steps, passed := 0, 0
	for _, class := range c.classes {
		steps += class.steps
	}
	for _, class := range c.classes {
		if class.steps == 0 {
			continue
		}
		mean := seconds(class.total) / float64(class.steps)
		// Steps that make up a fifth of the log are another interval, not gaps.
		if 2*passed < steps || class.steps > 2 && 5*class.steps > steps {
			g.interval = mean
		}
		if passed += class.steps; mean > factor*g.interval && mean > shortest {
			g.count, g.total, g.longest = g.count+class.steps, g.total+seconds(class.total), seconds(c.longest)
		} else {
			joules += class.joules
		}
	}
	return g, joules
}
