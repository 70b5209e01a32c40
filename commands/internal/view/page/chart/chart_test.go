package chart

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALineBreaksWhereItIsUnknown(t *testing.T) {
	line := Line{{0, 0}, {1, 50}, {2, math.NaN()}, {4, 100}}
	const want = "M 0,1000 250,500h0M 1000,0h0"
	if got := (Scale{Length: 4, Top: 100}).Path(line); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func labels(ticks []Tick) string {
	var words []string
	for _, tick := range ticks {
		words = append(words, strings.TrimSuffix(tick.Label+"@"+tick.Clock, "@"))
	}
	return strings.Join(words, " ")
}

func TestTicksAreRound(t *testing.T) {
	start := time.Date(2026, 3, 2, 22, 7, 30, 0, time.UTC)
	_, memory := ValueTicks(79.6, "G")
	_, power := ValueTicks(703, "W")
	for want, ticks := range map[string][]Tick{
		"0G 20G 40G 60G 80G":                              memory,
		"0W 200W 400W 600W 800W":                          power,
		"0 5s 10s 15s 20s 25s 30s 35s":                    TimeTicks(37, time.Time{}),
		"0@22:07 30m@22:37 1h@23:07 1h30m@23:37 2h@00:07": TimeTicks(2.1*hour, start),
		"0 5d 10d 15d 20d":                                TimeTicks(21*day, time.Time{}),
		"0 1 2":                                           CountTicks(2),
	} {
		if got := labels(ticks); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOutliersAreTheSlowAndTheStopped(t *testing.T) {
	healthy := func(i int) Line { return Line{{0, 90 + float64(i%5)}, {100, 90 + float64(i%5)}} }
	if got := NewSpread(100, healthy, 100).Outliers(4, 100); len(got) > 0 {
		t.Errorf("lines %v of a healthy job stand apart", got)
	}
	spread := NewSpread(100, func(i int) Line {
		switch i {
		case 7:
			return Line{{0, 60}, {100, 60}}
		case 42:
			return Line{{0, 92}, {20, 92}}
		}
		return healthy(i)
	}, 100)
	if got := spread.Outliers(4, 100); !slices.Equal(got, []int{42, 7}) {
		t.Errorf("the outliers are %v", got)
	}
	if low, median := spread.Low[200].Value, spread.Median[200].Value; low != 60 || median != 92 {
		t.Errorf("the lowest is %g and the median %g", low, median)
	}
	if low := spread.Without([]int{42, 7}).Low[200].Value; low != 90 {
		t.Errorf("the lowest of the others is %g", low)
	}
}

func TestAColumnIsWeightedByTime(t *testing.T) {
	dip := Line{{0, 100}, {1, 0}, {2, 100}, {1000, 100}}
	spread := NewSpread(1, func(int) Line { return dip }, 1000)
	if first, second := spread.Mean[0].Value, spread.Mean[1].Value; first != 75 || second != 100 {
		t.Errorf("a dip of one second in four gives %g, and then %g", first, second)
	}
}
