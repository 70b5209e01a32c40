package chart

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Tick is a labelled place on an axis.
type Tick struct {
	Percent float64 // of the way along the axis
	Label   string
	Clock   string // the time of day, on a time axis that has one
}

// roundStep returns the smallest of 1, 2, 2.5 and 5 times a power of ten that is at least the given size.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 2.5, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

// ValueTicks returns a round top for an axis that must reach a value, and the ticks up to it.
func ValueTicks(reach float64, unit string) (top float64, ticks []Tick) {
	const mostSteps = 4
	reach = max(reach, 1)
	step := roundStep(reach / mostSteps)
	steps := math.Ceil(reach / step)
	for i := 0.0; i <= steps; i++ {
		label := strconv.FormatFloat(i*step, 'f', -1, 32)
		ticks = append(ticks, Tick{Percent: 100 * i / steps, Label: label + unit})
	}
	return steps * step, ticks
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour

	mostTimeSteps = 8
)

// TimeTicks marks round elapsed times over a length in seconds. With a start that is not zero, each
// also has its time of day.
func TimeTicks(length float64, start time.Time) (ticks []Tick) {
	step := timeStep(length)
	for at := 0; float64(at) <= length; at += step {
		tick := Tick{Percent: 100 * float64(at) / length, Label: elapsed(at)}
		if !start.IsZero() {
			tick.Clock = start.Add(time.Duration(at) * time.Second).Format(clockLayout(step, length))
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// CountTicks marks round numbers of samples, for a log without times.
func CountTicks(length float64) (ticks []Tick) {
	step := int(math.Ceil(roundStep(max(length/mostTimeSteps, 1))))
	for at := 0; float64(at) <= length; at += step {
		ticks = append(ticks, Tick{Percent: 100 * float64(at) / length, Label: strconv.Itoa(at)})
	}
	return ticks
}

func timeStep(length float64) int {
	steps := []int{
		1, 2, 5, 10, 15, 30,
		minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day,
	}
	for _, step := range steps {
		if length/float64(step) <= mostTimeSteps {
			return step
		}
	}
	return day * int(math.Ceil(roundStep(length/day/mostTimeSteps)))
}

func clockLayout(step int, length float64) string {
	switch {
	case step < minute:
		return "15:04:05"
	case step >= day:
		return "2 Jan"
	case length > day:
		return "Mon 15:04"
	}
	return "15:04"
}

// elapsed writes a round time without its zero parts: 2h, 1h30m.
func elapsed(seconds int) (text string) {
	if seconds == 0 {
		return "0"
	}
	for _, unit := range []struct {
		size int
		name string
	}{{day, "d"}, {hour, "h"}, {minute, "m"}, {1, "s"}} {
		if seconds >= unit.size {
			text += fmt.Sprint(seconds/unit.size, unit.name)
			seconds %= unit.size
		}
	}
	return text
}
