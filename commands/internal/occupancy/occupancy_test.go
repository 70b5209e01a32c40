package occupancy

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/activity"
	"github.com/gpu-toolbox/gpu/commands/internal/cardstatus"
	"github.com/gpu-toolbox/gpu/commands/internal/demo"
	"github.com/gpu-toolbox/gpu/commands/internal/feed"
	"github.com/gpu-toolbox/gpu/commands/internal/verdict"
	"github.com/gpu-toolbox/gpu/smi"
)

const (
	gibibyte = 1 << 30
	// Two of the demo's users.
	bob, chen = 1002, 1003
)

func surveyDemo(t *testing.T) (Source, Survey) {
	t.Helper()
	machine := demo.New()
	source := Source{
		Client: &smi.Client{Simulate: machine.NvidiaSMI},
		Host:   machine,
		Choose: func(cards []smi.Card) ([]smi.Card, error) { return cards, nil },
	}
	survey, err := source.Survey(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return source, survey
}

func observeDemo(t *testing.T) *activity.Observation {
	t.Helper()
	_, survey := surveyDemo(t)
	return activity.Unwatched(survey.Ledger)
}

func names(r Users) (names []string) {
	for _, u := range r.Users {
		names = append(names, u.Name)
	}
	return names
}

func TestTotalsAddUpToTheCards(t *testing.T) {
	r := ByUser(observeDemo(t), "box", Query{})
	if r.Total.GPUMemory != r.Machine.Used || r.Total.Count != 8 || r.Machine.Count != 8 {
		t.Errorf("got %+v and %+v", r.Total, r.Machine)
	}
	if r.Unattributed.Memory.Value != 23*gibibyte || !slices.Equal(r.Unattributed.GPUs, []int{1}) {
		t.Errorf("got %+v", r.Unattributed)
	}
	shares := r.Unattributed.Share.Value
	for _, u := range r.Users {
		shares += u.Share.Value
	}
	if shares < 99.9 || shares > 100.1 {
		t.Errorf("the shares come to %v%%", shares)
	}
	if r.Total.IdleMemory.Known || r.Total.IdleCount.Known || r.Users[0].IdleMemory.Known {
		t.Error("idleness is claimed without watching")
	}
}

func TestAShareIsOfTheWholeWhoeverIsListed(t *testing.T) {
	r := ByUser(observeDemo(t), "box", Query{UIDs: []uint32{bob}})
	if !slices.Equal(names(r), []string{"bob"}) || len(r.Processes) != 1 || r.Unattributed != nil {
		t.Fatalf("got %+v", r)
	}
	if r.Users[0].Share != smi.Some(8.43) || r.Total.GPUMemory.Value != 30*gibibyte {
		t.Errorf("got %v%% and a total of %v", r.Users[0].Share, r.Total.GPUMemory)
	}
}

func TestOrders(t *testing.T) {
	o := observeDemo(t)
	for order, want := range map[string][]string{
		"gpu":  {"alice", "you", "bob", "chen", "root"},
		"user": {"alice", "bob", "chen", "root", "you"},
	} {
		if got := names(ByUser(o, "box", Query{Order: order})); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", order, got)
		}
	}
}

func TestIdleMemoryIsZeroOnlyForThoseSeenWorking(t *testing.T) {
	o := observeDemo(t)
	o.Duration = time.Second
	for i := range o.Holders {
		switch p := &o.Holders[i]; p.UID.Value {
		case chen:
			p.Idle = smi.Some(true)
		case bob:
			p.Utilization = smi.Some(6.0)
		}
	}
	r := ByUser(o, "box", Query{Order: "user"})
	want := []smi.Optional[int64]{{}, smi.Some[int64](0), smi.Some[int64](5 * gibibyte)} // alice, bob, chen
	for i, memory := range want {
		if r.Users[i].IdleMemory != memory {
			t.Errorf("%s: got %v, want %v", r.Users[i].Name, r.Users[i].IdleMemory, memory)
		}
	}
	if r.Total.IdleCount != smi.Some(1) || r.Total.IdleMemory != want[2] {
		t.Errorf("got %+v", r.Total)
	}
}

func TestStatesAndHolders(t *testing.T) {
	source, survey := surveyDemo(t)
	survey.Ledger.GPUs[7].Health = smi.Health{Faults: []smi.Fault{smi.FaultHardwareSlowdown}}
	s := source.Status(survey)
	if !slices.Equal(s.Having(Faulty), []int{5, 7}) || s.Having(Free) != nil || s.GPUs[7].Free {
		t.Errorf("a faulty card is offered: %+v", s.GPUs[7])
	}
	if !slices.Equal(s.GPUs[6].Users, []string{"bob", "chen"}) || len(s.GPUs[7].Users) != 0 || !s.GPUs[0].Holders[0].IsSelf {
		t.Errorf("got %+v", s.GPUs)
	}
}

func TestAHolderIsIdleOnlyWhileAllItsProcessesAre(t *testing.T) {
	processes := observeDemo(t).HoldersOn(6)
	for i := range processes {
		processes[i].Owner = processes[0].Owner
	}
	processes[0].IdleFor = 60
	if got := groupHolders(processes, 0); len(got) != 1 || got[0].IdleFor != 0 || got[0].Memory.Value != 35*gibibyte {
		t.Errorf("got %+v", got)
	}
}

func TestLiveStatusOverTime(t *testing.T) {
	_, survey := surveyDemo(t)
	start := time.Unix(3e9, 0)
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	m := &monitor{cards: cardstatus.NewMonitor(feed.Machine{Cards: survey.Ledger.Cards()}, cardstatus.Options{Thresholds: verdict.Defaults()})}
	m.addSurvey(at(0), survey, nil)
	for second := range 12 {
		if second/3 == 1 || second == 6 {
			continue // a gap
		}
		samples := []smi.Sample{{Time: at(second), Identity: smi.Identity{Index: smi.Some(6)}}}
		samples[0].Set(smi.Utilization, 0)
		m.addTick(at(second), feed.Tick{Tick: smi.Tick{Samples: samples}})
	}
	u := m.update(at(11))
	zero := smi.Some(0.0)
	if got := u.Status.GPUs[6]; !slices.Equal(got.History, []smi.Optional[float64]{zero, {}, zero, zero}) || got.Verdict != "idle" || got.Holders[1].IdleFor != 5 {
		t.Errorf("got %+v", got)
	}

	silence := errors.New("silence")
	m.addTick(at(12), feed.Tick{Tick: smi.Tick{Err: silence}})
	if u := m.update(at(12)); !errors.Is(u.Err, silence) {
		t.Errorf("without readings or surveys it is not stale: %v", u.Err)
	}
	m.addSurvey(at(20), survey, nil)
	u = m.update(at(20))
	if got := u.Status.GPUs[6]; u.Err != nil || len(u.Warnings) != 1 || got.Verdict != "" || got.Holders[1].IdleFor != 0 {
		t.Errorf("with surveys alone: %v, %q, %+v", u.Err, u.Warnings, got)
	}
}
