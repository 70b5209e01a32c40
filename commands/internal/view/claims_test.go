package view

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/occupancy"
	"github.com/gpu-toolbox/gpu/smi"
)

func TestClaimsAreShownAndReadBack(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	party := func(user string) ledger.Party {
		return ledger.Party{User: smi.Some(user), PID: smi.Some(7), Since: smi.Some(now.Add(-time.Hour))}
	}
	var r Status
	r.Time = now
	for i, claim := range []*ledger.Claim{{Party: party("alice")}, nil, {Party: party("alice")}, {Party: party("bob"), IdleFor: smi.Some(90.0)}} {
		r.GPUs = append(r.GPUs, occupancy.Card{GPU: ledger.GPU{Index: i, Claim: claim}})
	}
	for _, user := range []string{"chen", "chen", "dana", "chen"} {
		r.Waiting = append(r.Waiting, ledger.Waiter{Party: party(user), Count: 2})
	}
	want := []string{"Claimed: GPU 3 by bob (idle 1m30s), GPU 0,2 by alice", "Waiting: chen for 2 jobs of 2 GPUs (1h00m), dana for 2 GPUs (1h00m) +1"}
	if got := r.claimLines(Style{Width: 80}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	text, err := JSON(r, true)
	var back Status
	if err != nil || json.Unmarshal([]byte(text), &back) != nil || !reflect.DeepEqual(back, r) {
		t.Errorf("%v: %s was read as %+v", err, text, back)
	}
}
