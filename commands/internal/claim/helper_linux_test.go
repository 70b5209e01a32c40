package claim

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-toolbox/gpu/testdata/rigtest"
)

// roleVariable makes the test program one of the other processes that the tests need.
const roleVariable = "CLAIM_TEST_ROLE"

func TestMain(m *testing.M) {
	var err error
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "user":
		err = startJobs(Folder(os.Args[1]), os.Args[2])
	case "holder":
		limit, _ := time.ParseDuration(os.Args[1])
		err = Hold(context.Background(), os.Stdin, os.Stdout, newMachine(2).look, limit)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// machine stands for nvidia-smi. Its cards' UUIDs are a, b, c and so on.
type machine struct {
	mu    sync.Mutex
	cards []Card
	err   error
}

func newMachine(cards int) *machine {
	m := &machine{}
	for i := range cards {
		m.cards = append(m.cards, Card{Index: i, UUID: string(rune('a' + i)), Model: "H100", Memory: 81559 << 20})
	}
	return m
}

func (m *machine) look(context.Context) ([]Card, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.cards), m.err
}

func (m *machine) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// request does not wait. With no cards named, it permits them all.
func (m *machine) request(folder Folder, count int, only ...string) Request {
	return Request{
		Folder: folder,
		Count:  count,
		Look:   m.look,
		Named:  len(only) > 0,
		First: func(ctx context.Context) ([]Card, error) {
			cards, err := m.look(ctx)
			for i, card := range cards {
				if len(only) > 0 && !slices.Contains(only, card.UUID) {
					cards[i].Barred = "is left out"
				}
			}
			return cards, err
		},
		Wait:     Wait{Announce: func(string) {}},
		UserName: func(uid uint32) string { return fmt.Sprint(uid) },
		tick:     5 * time.Millisecond,
	}
}

func newFolder(t *testing.T) Folder {
	t.Helper()
	t.Parallel()
	folder := Folder(rigtest.Dir(t) + "/claims")
	if err := folder.Prepare(); err != nil {
		t.Fatal(err)
	}
	return folder
}

// take wants a request to be met at once, with these cards.
func take(t *testing.T, r Request, want string) *Claim {
	t.Helper()
	c, err := r.Take(t.Context())
	if err != nil {
		t.Fatalf("wanted %s: %v", want, err)
	}
	t.Cleanup(c.Release)
	if c.UUIDs() != want {
		t.Fatalf("got %s, want %s", c.UUIDs(), want)
	}
	return c
}

// refusal wants a request not to be met, and returns why.
func refusal(t *testing.T, r Request) string {
	t.Helper()
	c, err := r.Take(t.Context())
	if err == nil {
		c.Release()
		t.Fatalf("got %s", c.UUIDs())
	}
	return err.Error()
}

// pending is a request that waits.
type pending struct {
	t     *testing.T
	claim chan *Claim
	said  chan string // what it has announced
}

// queue returns once the request is in the line.
func queue(t *testing.T, r Request) pending {
	t.Helper()
	p := pending{t, make(chan *Claim, 1), make(chan string, 100)}
	done := make(chan struct{})
	r.Limit = Forever
	r.Announce = func(reason string) { p.said <- reason }
	var c *Claim
	go func() {
		defer close(done)
		c, _ = r.Take(t.Context())
		p.claim <- c
	}()
	t.Cleanup(func() {
		if <-done; c != nil {
			c.Release()
		}
	})
	select {
	case <-p.said:
	case <-done:
		t.Fatal("it did not wait")
	}
	return p
}

func (p pending) gets(want string) *Claim {
	p.t.Helper()
	rigtest.Eventually(p.t, func() bool { return len(p.claim) > 0 })
	c := <-p.claim
	if c == nil || c.UUIDs() != want {
		p.t.Fatalf("got %+v, want %s", c, want)
	}
	return c
}

func (p pending) says(want string) {
	p.t.Helper()
	rigtest.Eventually(p.t, func() bool { return len(p.said) > 0 && strings.Contains(<-p.said, want) })
}
