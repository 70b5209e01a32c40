package claim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/pause"
	"github.com/gpu-toolbox/gpu/procinfo"
	"github.com/gpu-toolbox/gpu/smi"
)

// HoldLimit is how long held cards wait for their job. Importing a framework from a network disk can take a minute.
const HoldLimit = 2 * time.Minute

// execPause outlasts the moment in which a process that starts a program shows no environment.
const execPause = 50 * time.Millisecond

// handover is what a holder is told. It inherits the file of each lock, in order.
type handover struct {
	Folder Folder
	ID     string
	Ticket ticket
	Cards  []Card
	Locks  []string // the name of each card's lock
}

// HandOver passes the claim to a process that calls [Hold], and that outlives us. The cards are
// locked all the while. They are held for a job that is to get them from `free --pick`, or else for
// what our own job has left running.
func (c *Claim) HandOver(holder *exec.Cmd, picked bool) error {
	c.mu.Lock() // so that the beat changes no file meanwhile
	h := handover{Folder: c.folder, ID: c.ticket.id, Ticket: c.ticket, Cards: c.cards}
	h.Ticket.Picked = ""
	if picked {
		h.Ticket.Picked = c.UUIDs()
		h.Ticket.PickedFrom = os.Getenv(smi.VisibleDevices)
	}
	for _, card := range c.cards {
		l := c.locks[card.UUID]
		h.Locks = append(h.Locks, l.name)
		holder.ExtraFiles = append(holder.ExtraFiles, l.file)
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
	holder.Env = append(holder.Environ(), withinVariable+"=") // it is no part of any job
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
		return errors.New("this command is for gpu itself to start")
	}
	c := &Claim{folder: h.Folder, ticket: h.Ticket, cards: h.Cards, locks: map[string]lock{}}
	for i, name := range h.Locks {
		c.locks[h.Cards[i].UUID] = lock{name, os.NewFile(uintptr(3+i), name)}
	}
	keepFromChildren()
	defer c.Release()
	err := c.update(func(t *ticket) {
		t.id = h.ID
		t.PID = os.Getpid()
		t.Lapses = time.Now().Add(limit)
		t.Count = 0
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, ready)
	c.hold(ctx, look)
	return nil
}

func (c *Claim) hold(ctx context.Context, look func(context.Context) ([]Card, error)) {
	l, _ := c.folder.line(c.current())
	withinJob := l.isWithinJob()
	wasTaken := map[string]bool{}
	for pause.For(ctx, beat) {
		me := c.current()
		l, _ = c.folder.line(me)
		_, noFolder := os.Stat(string(c.folder))
		inTime := time.Now().Before(me.Lapses)
		switch {
		case noFolder != nil, withinJob && !l.isWithinJob(), me.Picked == "" && !c.HasJob(ctx):
			return
		case !me.holds() && me.Picked != "" && inTime: // the ticket stays for [Folder.UndoPick]
			continue
		case !me.holds():
			return
		}
		cards, _ := look(ctx)
		for _, before := range c.cards {
			now, seen := cardWith(cards, before.UUID)
			taken := now.Jobs > before.Jobs || now.Busy != "" && before.Busy == ""
			if !seen {
				taken = wasTaken[before.UUID]
			}
			// Within a job, being in use does not keep a sibling from a card, so the hold has to.
			stays := taken && withinJob
			awaited := !taken && !wasTaken[before.UUID] && inTime
			if !stays && !awaited {
				c.giveBack(before.UUID)
			}
			wasTaken[before.UUID] = taken
		}
	}
}

// HasJob reports whether any process still runs within the claim, as after `nohup train &`.
func (c *Claim) HasJob(ctx context.Context) bool {
	id := c.current().id
	look := func() bool {
		all, _ := procinfo.All(procinfo.System{})
		own := slices.DeleteFunc(all, func(p procinfo.Process) bool { return p.UID != uint32(os.Getuid()) })
		return slices.ContainsFunc(ledger.ReadEach(own, procinfo.System{}.Environment), func(settings []string) bool {
			return strings.Contains(ledger.Environment(settings).Get(withinVariable), id)
		})
	}
	return c.folder != "" && (look() || pause.For(ctx, execPause) && look())
}

// lastPick returns this user's ticket, if any, that tells of the pick in CUDA_VISIBLE_DEVICES.
func lastPick(tickets []ticket) ticket {
	for _, t := range slices.Backward(tickets) {
		if t.Picked != "" && t.Picked == os.Getenv(smi.VisibleDevices) && t.isMine() {
			return t
		}
	}
	return ticket{}
}

// UndoPick puts CUDA_VISIBLE_DEVICES back as it was, if it holds this user's own recent pick. So a loop
// that exports each pick gets another card, from among those that it had at first.
func (f Folder) UndoPick() {
	tickets, _ := f.tickets()
	if pick := lastPick(tickets); pick.PickedFrom != "" {
		_ = os.Setenv(smi.VisibleDevices, pick.PickedFrom)
	} else if pick.Picked != "" {
		_ = os.Unsetenv(smi.VisibleDevices)
	}
}

// endHold has the holder of a pick let go, for the job that has come.
func (f Folder) endHold(ctx context.Context, pick ticket) {
	holder, err := procinfo.System{}.Lookup(pick.PID)
	if err != nil || pick.Namespace != pidNamespace() {
		return
	}
	_ = procinfo.System{}.Signal(holder, syscall.SIGTERM) // or else it lapses
	for pick.holds() && !pick.suspended && pause.For(ctx, lockPause) {
		pick, _ = f.ticket(pick.id)
	}
}
