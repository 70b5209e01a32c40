package track

import (
	"math"
	"slices"

	"github.com/gpu-toolbox/gpu/smi"
)

// Figure is a number that the readings may not support.
type Figure = smi.Optional[float64]

// Signal is a field of the samples, or one of those below, which a track works out from them.
type Signal = smi.Field

// The signals that no sample has.
const (
	// Busy is the percentage of the time in which the card ran a job's kernels or its video engines.
	// Every figure of utilisation and waiting is of this signal, but for those of [FirstSample].
	Busy Signal = 128 + iota
	// The others are 100 while a clock reason holds, so that their mean is a percentage of the time.
	IdleClock
	PowerCapped
	Hot
	SlowedByHardware
	HeldBySetting

	signalCount
)

// Window is a stretch of time, in seconds on the tracks' axis. In a log without times, a sample
// counts as a second.
type Window struct{ From, To float64 }

// Seconds is the window's length.
func (w Window) Seconds() float64 { return w.To - w.From }

// Within returns the part of the window that lies in another. That may have no length.
func (w Window) Within(other Window) Window {
	from := min(max(w.From, other.From), other.To)
	return Window{from, max(from, min(w.To, other.To))}
}

// With returns the shortest window that holds both.
func (w Window) With(other Window) Window {
	return Window{min(w.From, other.From), max(w.To, other.To)}
}

// Part returns the nth of some equal parts, counted from 0.
func (w Window) Part(n, parts int) Window {
	length := w.Seconds() / float64(parts)
	return Window{w.From + float64(n)*length, w.From + float64(n+1)*length}
}

// stat sums up one signal. Without any weight, the signal is unknown.
type stat struct{ sum, weight, low, high float64 }

func (s *stat) add(other stat, share float64) {
	if other.weight == 0 {
		return
	}
	if s.weight == 0 {
		s.low = other.low
	}
	s.sum += share * other.sum
	s.weight += share * other.weight
	s.low = min(s.low, other.low)
	s.high = max(s.high, other.high)
}

// columns gives a place among a cell's stats to each signal that a card has shown. The place is
// counted from 1, so that 0 is none.
type columns [signalCount]uint8

// spotsPerCell keeps every line that has a twentieth of the time of the main thread or of the workers.
const spotsPerCell = 40

// Cell sums up a stretch of one card's readings. Cells merge, so any window is a Cell too.
type Cell struct {
	Window
	In      [stateCount]float64 // seconds by state, which add up to the window's
	Samples float64
	Rests   float64 // how often the card went from activity to rest
	Joules  float64
	// Sightings are those of a track's own cells. [Track.Sum] leaves them out.
	Sightings smi.Sightings

	columns *columns
	stats   []stat
}

func (c *Cell) stat(s Signal) stat {
	if c.columns == nil {
		return stat{}
	}
	if place := int(c.columns[s]); place > 0 && place <= len(c.stats) {
		return c.stats[place-1]
	}
	return stat{}
}

// Mean is weighted by time. It is rounded far below any reading's precision, so that a steady 25
// is not 25.000000000000004.
func (c *Cell) Mean(s Signal) Figure {
	stat := c.stat(s)
	if stat.weight == 0 {
		return Figure{}
	}
	return smi.Some(math.Round(1e6*stat.sum/stat.weight) / 1e6)
}

// Low is the least reading of a signal.
func (c *Cell) Low(s Signal) Figure {
	stat := c.stat(s)
	return Figure{Value: stat.low, Known: stat.weight > 0}
}

// High is the greatest reading of a signal.
func (c *Cell) High(s Signal) Figure {
	stat := c.stat(s)
	return Figure{Value: stat.high, Known: stat.weight > 0}
}

// HasCounters reports whether any GPM counter is known.
func (c *Cell) HasCounters() bool {
	for f := smi.Engine; f.IsCounter(); f++ {
		if c.stat(f).weight > 0 {
			return true
		}
	}
	return false
}

// State is the one that the card was in for longest.
func (c *Cell) State() State {
	longest := Unobserved
	for state, seconds := range c.In {
		if seconds > c.In[longest] {
			longest = State(state)
		}
	}
	return longest
}

// Observed is the seconds that have readings.
func (c *Cell) Observed() float64 { return c.Resting() + c.Active() }

// Resting is the seconds without activity.
func (c *Cell) Resting() float64 { return c.In[Empty] + c.In[Holding] }

// Active is the seconds with activity, whether or not that was work.
func (c *Cell) Active() float64 { return c.In[Working] + c.In[Pinned] + c.In[Spinning] }

// Waited is the cell's weight in a mean over the time in which the card waited.
func (c *Cell) Waited() float64 { return c.Samples * max(100-c.Mean(Busy).Value, 1) }

// KernelSeconds is how long the card was busy in all.
func (c *Cell) KernelSeconds() float64 { return c.Observed() * c.Mean(Busy).Value / 100 }

// addTime takes a share of another cell's time, and leaves the window to the caller.
func (c *Cell) addTime(other *Cell, share float64) {
	for state, seconds := range other.In {
		c.In[state] += share * seconds
	}
	c.Joules += share * other.Joules
}

func (c *Cell) addReadings(other *Cell, share float64) {
	c.Samples += share * other.Samples
	c.Rests += share * other.Rests
	if missing := len(other.stats) - len(c.stats); missing > 0 {
		c.stats = append(c.stats, make([]stat, missing)...)
	}
	for i, stat := range other.stats {
		c.stats[i].add(stat, share)
	}
}

// Absorb takes in a later cell of the same track. The zero Cell is empty.
func (c *Cell) Absorb(next *Cell) {
	if c.columns == nil {
		c.From = next.From
		c.columns = next.columns
	}
	c.To = next.To
	c.addTime(next, 1)
	c.addReadings(next, 1)
	if len(next.Sightings) > 0 {
		c.Sightings = slices.Clone(c.Sightings).Add(next.Sightings...).Commonest(spotsPerCell)
	}
}
