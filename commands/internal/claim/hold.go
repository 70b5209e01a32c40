package claim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/pause"
)

// HoldLimit is how long picked cards wait for their job. Importing a framework from a network disk can take a minute.
const HoldLimit = 2 * time.Minute

// handover is what a holder is told. It inherits two files for each lock, in order.
type handover struct {
	Folder    Folder
	ID        string
	Ticket    ticket
	Cards     []Card
	Locks     []string // the name of each card's lock
	WithinJob bool
}

// HandOver passes the claim to a process that calls [Hold], and that outlives us. The cards are
// locked all the while.
func (c *Claim) HandOver(holder *exec.Cmd) error {
	if c.folder == "" {
		return nil
	}
	c.mu.Lock() // so that the beat changes no file meanwhile
	h := handover{Folder: c.folder, ID: c.ticket.id, Ticket: c.ticket, Cards: c.cards, WithinJob: c.withinJob}
	h.Ticket.Picked = c.UUIDs()
	for _, card := range c.cards {
		l := c.locks[card.UUID]
		h.Locks = append(h.Locks, l.name)
		holder.ExtraFiles = append(holder.ExtraFiles, l.file, l.folder)
	}
	err := startHolder(holder, h)
	c.mu.Unlock()
	if err == nil {
		c.end(func(ticketFile *os.File) { _ = ticketFile.Close() }, lock.close)
	}
	return err
}

const ready = "ready\n"

func startHolder(holder *exec.Cmd, h handover) error {
	keepFromChildren()
	holder.SysProcAttr = ownSession()
	holder.Dir = "/"
	input, inputErr := holder.StdinPipe()
	output, outputErr := holder.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, holder.Start()); err != nil {
		return err
	}
	defer func() { go holder.Wait() }() //nolint:errcheck // it only collects a holder that ends before we do
	if err := errors.Join(json.NewEncoder(input).Encode(h), input.Close()); err != nil {
		return err
	}
	answer := make([]byte, len(ready))
	if _, err := io.ReadFull(output, answer); err != nil || string(answer) != ready {
		return errors.New("their holder did not start")
	}
	return nil
}

// Hold is the other end of [Claim.HandOver]. It keeps each card until a job has taken it, or for the limit.
func Hold(ctx context.Context, in io.Reader, out io.Writer, look func(context.Context) ([]Card, error), limit time.Duration) error {
	var h handover
	if err := json.NewDecoder(in).Decode(&h); err != nil || len(h.Locks) != len(h.Cards) {
		return errors.New("this command is for gpu free --pick to start")
	}
	c := &Claim{folder: h.Folder, ticket: h.Ticket, cards: h.Cards, withinJob: h.WithinJob, locks: map[string]lock{}}
	for i, name := range h.Locks {
		first := uintptr(3 + 2*i)
		c.locks[h.Cards[i].UUID] = lock{name: name, file: os.NewFile(first, name), folder: os.NewFile(first+1, string(h.Folder))}
	}
	keepFromChildren()
	defer c.Release()
	err := c.update(func(t *ticket) {
		t.id = h.ID
		t.PID = os.Getpid()
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, ready)
	c.hold(ctx, look, limit)
	return nil
}

func (c *Claim) hold(ctx context.Context, look func(context.Context) ([]Card, error), limit time.Duration) {
	deadline := time.Now().Add(limit)
	wasTaken := map[string]bool{}
	for c.current().holds() && pause.For(ctx, beat) {
		l, _ := c.folder.line(c.current())
		_, withinJob := l.job()
		parentEnded := c.withinJob && !withinJob
		if _, err := os.Stat(string(c.folder)); err != nil || parentEnded {
			return
		}
		cards, _ := look(ctx)
		for _, before := range c.cards {
			now, seen := cardWith(cards, before.UUID)
			_, claimed := l.holderOf(before.UUID) // by a `gpu run` that was given it
			taken := now.Jobs > before.Jobs || now.Busy != "" && before.Busy == ""
			if !seen {
				taken = wasTaken[before.UUID]
			}
			// Within a job, being in use does not keep a sibling from a card, so the hold has to.
			stays := taken && withinJob
			awaited := !taken && !wasTaken[before.UUID] && time.Now().Before(deadline)
			if claimed || !stays && !awaited {
				c.giveBack(before.UUID)
			}
			wasTaken[before.UUID] = taken
		}
	}
}
