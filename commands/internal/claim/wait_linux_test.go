package claim

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

func TestWaitersGoInOrderSoALargeJobIsNotStarved(t *testing.T) {
	folder, m := newFolder(t), newMachine(2)
	running := take(t, m.request(folder, 1), "a")
	large := queue(t, m.request(folder, 2))
	if why := refusal(t, m.request(folder, 1)); !strings.Contains(why, "GPU 1 is kept for a job that came first; 1 job ahead") {
		t.Error(why)
	}
	var small []pending
	for range 4 {
		small = append(small, queue(t, m.request(folder, 1, "b")))
	}
	running.Release()
	large.gets("a,b").Release()
	for _, p := range small {
		p.gets("b").Release()
	}
}

func TestWaitersForOtherCardsAreNotInTheWay(t *testing.T) {
	folder, m := newFolder(t), newMachine(4)
	m.cards[2].Memory = 24 << 30
	m.cards[3].Memory = 24 << 30
	m.cards[0].Busy = "is not free"
	m.cards[3].Busy = "is not free"
	twoLarge := m.request(folder, 2)
	twoLarge.Memory = 40 << 30
	large := queue(t, twoLarge)
	take(t, m.request(folder, 1), "c")
	behind := queue(t, m.request(folder, 1))
	m.change(func() { m.cards[3].Busy = "" })
	behind.gets("d")
	m.change(func() { m.cards[0].Busy = "" })
	large.gets("a,b")
}

func TestOnlyOneWaiterQueries(t *testing.T) {
	folder, m := newFolder(t), newMachine(4)
	for i := range m.cards {
		m.cards[i].Busy = "is not free"
	}
	looks := make([]atomic.Int32, 8)
	for i := range looks {
		r := m.request(folder, 1, m.cards[i%4].UUID)
		r.Look = func(ctx context.Context) ([]Card, error) {
			looks[i].Add(1)
			return m.look(ctx)
		}
		queue(t, r)
	}
	before := looks[0].Load()
	rigtest.Eventually(t, func() bool { return looks[0].Load() > before+2 })
	for i := 1; i < len(looks); i++ {
		if n := looks[i].Load(); n > 0 {
			t.Errorf("waiter %d made %d queries", i, n)
		}
	}
}

func TestAWaiterQueriesForCardsThatTheOneAheadCannotSee(t *testing.T) {
	folder, m, container := newFolder(t), newMachine(2), newMachine(1)
	m.cards[0].Busy = "is not free"
	m.cards[1].Busy = "is not free"
	container.cards[0].Busy = "is not free"
	queue(t, container.request(folder, 1))
	behind := queue(t, m.request(folder, 1))
	m.change(func() { m.cards[1].Busy = "" })
	behind.gets("b")
}

func TestACardIsLookedAtAgainOnceItIsLocked(t *testing.T) {
	folder, m := newFolder(t), newMachine(2)
	r := m.request(folder, 1)
	r.Look = func(ctx context.Context) ([]Card, error) {
		m.cards[0].Busy = "is not free"
		return m.look(ctx)
	}
	take(t, r, "b")
	m.cards[0].Busy = ""
	r.Look = func(context.Context) ([]Card, error) { return nil, errors.New("no answer") }
	refusal(t, r)
	take(t, m.request(folder, 1), "a")
}

func TestAWaitOutlastsFailedQueriesAndKeepsItsPlace(t *testing.T) {
	folder, m := newFolder(t), newMachine(1)
	m.err = &smi.Error{Kind: smi.Failed, Message: "Unknown Error"}
	first := queue(t, m.request(folder, 1))
	m.change(func() { m.err = nil })
	running := first.gets("a")

	second, third := queue(t, m.request(folder, 1)), queue(t, m.request(folder, 1))
	m.change(func() { m.err = &smi.Error{Kind: smi.NoDriver} })
	running.Release()
	rigtest.Eventually(t, func() bool {
		tickets, _ := folder.tickets()
		return len(tickets) == 2 && !tickets[0].Troubled.IsZero()
	})
	m.change(func() { m.err = nil })
	second.gets("a").Release()
	third.gets("a")
}

func TestThoseWhoCannotGoOnArePassedOver(t *testing.T) {
	long := time.Now().Add(-time.Minute)
	for name, c := range map[string]struct {
		troubled, touched time.Time
		dead, passed      bool
	}{
		"well":      {touched: time.Now().Add(time.Hour)},
		"troubled":  {touched: time.Now().Add(time.Hour), troubled: long, passed: true},
		"suspended": {touched: long, passed: true},
		"dead":      {touched: time.Now().Add(time.Hour), dead: true, passed: true},
	} {
		t.Run(name, func(t *testing.T) {
			folder := newFolder(t)
			file, err := folder.write(ticket{id: "ahead", Arrived: long, Count: 1, Candidates: []string{"a"}, Troubled: c.troubled})
			if err := errors.Join(err, os.Chtimes(folder.path(ticketPrefix+"ahead"), c.touched, c.touched)); err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			if c.dead {
				_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
			}
			if r := newMachine(1).request(folder, 1); c.passed {
				take(t, r, "a")
			} else {
				refusal(t, r)
			}
		})
	}
}

func TestAWaiterWhoseCardBreaksStandsAside(t *testing.T) {
	folder, m := newFolder(t), newMachine(3)
	m.cards[0].Busy = "is not free"
	m.cards[1].Busy = "is not free"
	queue(t, m.request(folder, 1, "a"))
	queue(t, m.request(folder, 2, "b", "c"))
	m.change(func() { m.cards[1].Unfit = "is lost" })
	rigtest.Eventually(t, func() bool {
		tickets, _ := folder.tickets()
		return len(tickets) == 2 && tickets[0].Troubled.IsZero() && !tickets[1].Troubled.IsZero()
	})
}

func TestSomethingElseInThePlaceOfAFile(t *testing.T) {
	folder, m := newFolder(t), newMachine(4)
	target := rigtest.Dir(t) + "/absent"
	err := errors.Join(
		os.Symlink(target, folder.path(lockName("a", ""))),
		syscall.Mkfifo(folder.path(lockName("b", "")), 0o666),
		os.Mkdir(folder.path(lockName("c", "")), 0o777),
		syscall.Mkfifo(folder.path(ticketPrefix+"pipe"), 0o666),
		os.WriteFile(folder.path(ticketPrefix+"text"), []byte("no ticket"), 0o666),
	)
	if err != nil {
		t.Fatal(err)
	}
	r := m.request(folder, 2)
	r.Limit = Forever
	if why := refusal(t, r); !strings.Contains(why, folder.path("gpu-claim-a")+" is not a plain file") {
		t.Error(why)
	}
	take(t, m.request(folder, 1), "d")
	if _, err := os.Stat(target); err == nil {
		t.Error("the link was followed")
	}
}

func TestAllTheCardsOrNone(t *testing.T) {
	folder, m := newFolder(t), newMachine(2)
	outsider, err := folder.lock(lockName("b", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer folder.unlock(outsider)
	if why := refusal(t, m.request(folder, 2)); !strings.Contains(why, "GPU 1 is locked") {
		t.Error(why)
	}
	take(t, m.request(folder, 1), "a")
}
