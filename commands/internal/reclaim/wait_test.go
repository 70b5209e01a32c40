package reclaim

import (
	"slices"
	"testing"
	"time"
)

func twoBusyCards() *machine {
	m := newMachine(10)
	m.cards = append(m.cards, card{minor: 1})
	m.allocate(m.start(20, 1, "train"), 1)
	return m
}

func TestWaitForAnyCard(t *testing.T) {
	t.Parallel()
	m := twoBusyCards()
	var announced []string
	wait := Wait{Goal: 1, Read: m.read, Announce: func(reason string) {
		announced = append(announced, reason)
		m.remove(20)
	}}
	l, err := wait.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if picked := wait.Goal.Pick(l); !slices.Equal(picked, []string{"GPU-1"}) {
		t.Errorf("picked %q", picked)
	}
	if !slices.Equal(announced, []string{"1 GPU wanted, and 0 of 2 free"}) {
		t.Errorf("announced %q", announced)
	}
}

func TestWaitGivesUp(t *testing.T) {
	for name, wait := range map[string]Wait{
		"at its limit":           {Limit: time.Millisecond},
		"on too small a machine": {Goal: 3},
	} {
		wait.Read = twoBusyCards().read
		wait.Announce = func(string) {}
		l, err := wait.Run(t.Context())
		if err != nil || wait.Goal.Unmet(l) == "" {
			t.Errorf("%s: got %+v, %v", name, l, err)
		}
	}
}
