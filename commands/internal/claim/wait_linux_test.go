package claim

import (
	"context"
	"errors"
	"fmt"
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
	if why := refusal(t, m.request(folder, 1)); !strings.Contains(why, fmt.Sprintf("GPU 1 is kept for %d; 1 job ahead", os.Getuid())) {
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
	m.change(func() { m.err = &smi.Error{Kind: smi.NoDriver, Message: "no driver"} })
	running.Release()
	// By now the one behind has taken over, and failed too.
	second.says("no driver")
	third.says("no driver")
	m.change(func() { m.err = nil })
	second.gets("a").Release()
	third.gets("a")
}

func TestAnOutageThatWeSharedCostsNobodyTheirPlace(t *testing.T) {
	ahead := ticket{id: "ahead", Count: 1, Troubled: time.Now().Add(-time.Minute)}
	for failed, want := range map[time.Time]int{{}: 1, time.Now(): 2, time.Now().Add(-2 * longestTrouble): 1} {
		if l := lineOf(ticket{failed: failed}, []ticket{ahead}); len(l.waiters) != want {
			t.Errorf("having failed at %v, we see %d waiters", failed, len(l.waiters))
		}
	}
}

func TestACardThatMayRecoverIsWaitedForButNotForEver(t *testing.T) {
	folder, m := newFolder(t), newMachine(2)
	m.cards[0] = Card{Unfit: "cannot be read", mayRecover: true}
	waiter := queue(t, m.request(folder, 2))
	m.change(func() { m.cards = newMachine(2).cards })
	waiter.gets("a,b").Release()

	m.cards[0] = Card{Unfit: "cannot be read", mayRecover: true}
	r := m.request(folder, 2)
	r.Limit = Forever
	refusal(t, r)
}

func TestALimitEndsAQueryThatHangs(t *testing.T) {
	t.Parallel()
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	if err := (Wait{Limit: time.Millisecond}).Run(t.Context(), hang, nil); !smi.IsKind(err, smi.NoAnswer) {
		t.Error(err)
	}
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
	large := queue(t, m.request(folder, 2, "b", "c"))
	small := queue(t, m.request(folder, 1, "c"))
	m.change(func() { m.cards[1].Unfit = "is lost" })
	large.says("GPU 1 is lost")
	small.gets("c")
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
	if why := refusal(t, m.request(folder, 2)); !strings.Contains(why, folder.path("gpu-claim-a")+": it is not a plain file") {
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
	if why := refusal(t, m.request(folder, 2)); !strings.Contains(why, "another process has locked it") {
		t.Error(why)
	}
	take(t, m.request(folder, 1), "a")
}
