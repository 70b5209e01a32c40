package smi

import (
	"testing"
	"time"
)

func TestFreshnessFollowsTheNodesPace(t *testing.T) {
	start := time.Unix(1e9, 0)
	for pace, want := range map[time.Duration]time.Duration{
		time.Second:      leastPatience,
		4 * time.Second:  8 * time.Second,
		12 * time.Second: 16 * time.Second,
	} {
		f := newFreshness(start, time.Second, 15*time.Second)
		for round := range 3 {
			at := start.Add(time.Duration(round) * pace)
			if !f.accepts(at, at) {
				t.Errorf("every %v: round %d is stale", pace, round)
			}
		}
		if f.patience != want {
			t.Errorf("every %v: silence is reported after %v, want %v", pace, f.patience, want)
		}
	}
}

func TestRoundsThatWaitedInThePipeAreStale(t *testing.T) {
	start := time.Unix(1e9, 0)
	f := newFreshness(start, time.Second, 15*time.Second)
	f.accepts(start, start)
	resumed := start.Add(time.Minute)
	for second := 1; second <= 60; second++ {
		current := f.accepts(start.Add(time.Duration(second)*time.Second), resumed)
		if current != (second >= 57) {
			t.Errorf("the round of second %d: current is %v", second, current)
		}
	}
}

func TestRowClockFollowsAClockChange(t *testing.T) {
	for _, change := range []time.Duration{time.Hour, -time.Hour, -30 * time.Minute} {
		var clock rowClock
		now := time.Unix(1e9, 0)
		zone := 2 * time.Hour
		for second := range 10 {
			if second == 5 {
				zone += change
			}
			now = now.Add(time.Second)
			if got := clock.correct(now.Add(zone), now); !got.Equal(now) {
				t.Errorf("a change of %v: second %d is off by %v", change, second, got.Sub(now))
			}
		}
	}
}

func TestRowClockKeepsTheAgeOfRowsThatWaited(t *testing.T) {
	var clock rowClock
	start := time.Unix(1e9, 0)
	clock.correct(start, start)
	taken := start.Add(time.Second)
	if got := clock.correct(taken, start.Add(time.Hour)); !got.Equal(taken) {
		t.Errorf("a row read an hour late was moved by %v", got.Sub(taken))
	}
}

func TestATickNamesEveryCardThatStoppedAnswering(t *testing.T) {
	cards := []Card{{Index: 0, BusID: "a"}, {Index: 1, BusID: "b"}, {Index: 2, BusID: "c"}}
	w := &watcher{WatchOptions: WatchOptions{Cards: cards}}
	tick := w.assemble([]Sample{{Identity: cards[1].Identity()}})
	const want = "GPU 0 (a), GPU 2 (c) cannot be read: they have stopped answering"
	if tick.Err == nil || tick.Err.Error() != want {
		t.Errorf("got %v", tick.Err)
	}
}
