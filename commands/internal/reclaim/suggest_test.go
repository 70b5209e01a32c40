package reclaim

import (
	"slices"
	"testing"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestSuggestions(t *testing.T) {
	m := newMachine()
	m.cards = []card{{minor: 0}, {minor: 1}, {minor: 2}}
	m.allocate(m.start(10, 1, "train"), 0)
	m.crashedJob(20, 1, 2)
	theirs := m.start(30, 1, "train")
	theirs.UID = other
	m.allocate(theirs, 2)
	want := []Suggestion{
		{"To end your 2 orphans", "gpu free --kill --orphans 1"},
		{"To end your running process", "gpu free --kill 0"},
		{"To end 1 running process of other users", "sudo gpu free --kill --user other 2"},
	}
	check := func(os string) {
		t.Helper()
		if got := Suggest(m.survey(t), Caller{UID: me, Program: "gpu", OS: os}); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
	check("linux")

	want[2] = Suggestion{"To end 1 running process of other users, as an administrator", "gpu free --kill --user other 2"}
	check("windows")

	m.allocate(m.start(40, 1, "train"), 1) // beside the orphans
	neighbour := m.start(50, 1, "train")
	neighbour.UID = other
	m.allocate(neighbour, 1)
	check("windows")

	waiting := m.survey(t)
	for pid, uid := range []uint32{me, other, me} {
		waiting.Waiting = append(waiting.Waiting, ledger.Waiter{Party: ledger.Party{UID: smi.Some(uid), PID: smi.Some(60 + pid)}})
	}
	if got := Suggest(waiting, Caller{UID: me, Program: "gpu"})[0]; got.Command != "gpu free --kill --pid 60,62" {
		t.Errorf("with waiters: %q", got)
	}

	if got := Suggest(m.survey(t), Caller{UID: me, Program: "gpu", Avoids: []int{1, 2}}); !slices.Equal(got, want[1:2]) {
		t.Errorf("with one card given: %q", got)
	}
}
