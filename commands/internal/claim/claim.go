package claim

import (
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-toolbox/gpu/smi"
)

// Claim is a place in the line, and then some cards.
type Claim struct {
	folder Folder
	cards  []Card // once they are ours

	mu      sync.Mutex
	ticket  ticket
	written ticket          // what the file says
	file    *os.File        // nil until there is something to say
	locks   map[string]lock // by UUID
	keeper  *time.Timer
	ended   bool
	work    map[string]activity // by UUID
}

func newClaim(folder Folder) *Claim {
	t := ticket{id: rand.Text(), PID: os.Getpid(), Namespace: pidNamespace(), Arrived: time.Now()}
	return &Claim{folder: folder, ticket: t, locks: map[string]lock{}}
}

// Cards returns the claimed cards by index.
func (c *Claim) Cards() []Card { return c.cards }

// UUIDs returns the claimed cards as CUDA_VISIBLE_DEVICES lists them.
func (c *Claim) UUIDs() string { return strings.Join(uuidsOf(c.cards), ",") }

// Export sets the variables that give the job its cards, and by which a call of gpu inside it finds this claim.
func (c *Claim) Export() error {
	t := c.current()
	err := errors.Join(os.Setenv(smi.VisibleDevices, c.UUIDs()), os.Setenv(withinVariable, strings.Join(append(slices.Clone(t.Within), t.id), ",")))
	if c.folder != "" && os.Getenv(FolderVariable) != "" {
		return errors.Join(err, os.Setenv(FolderVariable, string(c.folder))) // the job may leave our working folder
	}
	return err
}

func (c *Claim) current() ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ticket
}

// update changes the ticket, and tells the others. What cannot be written now is tried again at each beat.
func (c *Claim) update(change func(*ticket)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.ticket)
	if c.folder == "" || c.ended {
		return nil
	}
	if c.keeper == nil {
		c.keeper = time.AfterFunc(untilNext(beat), c.keep)
	}
	if c.file != nil && reflect.DeepEqual(c.ticket, c.written) {
		return nil
	}
	return c.write()
}

func (c *Claim) write() error {
	file, err := c.folder.write(c.ticket)
	if err != nil {
		return err
	}
	if c.file != nil {
		_ = c.file.Close()
	}
	c.file = file
	c.written = c.ticket
	return nil
}

// keep is the beat. It also puts back whatever has been deleted.
func (c *Claim) keep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	c.keeper.Reset(untilNext(beat))
	now := time.Now()
	if c.work != nil {
		c.ticket.Idle = idleTimes(c.work, now)
	}
	missing := os.Chtimes(c.folder.path(ticketPrefix+c.ticket.id), now, now) != nil
	if missing && c.ticket.Lapses.IsZero() {
		_ = makeShared(string(c.folder))
	}
	for uuid, l := range c.locks {
		c.locks[uuid] = c.folder.mend(l)
	}
	if missing || !reflect.DeepEqual(c.ticket, c.written) {
		_ = c.write()
	}
}

// lock takes all the cards or none, and returns the one that it could not have.
func (c *Claim) lock(uuids []string, within string) (refused string, err error) {
	if c.folder == "" {
		return "", nil
	}
	locks := map[string]lock{}
	for _, uuid := range uuids {
		l, err := c.folder.lock(lockName(uuid, within))
		if err != nil {
			for _, l := range locks {
				c.folder.unlock(l)
			}
			return uuid, err
		}
		locks[uuid] = l
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.locks, locks)
	return "", nil
}

// giveBack lets go of some cards. The ticket changes first, so that it never names a card that another holds.
func (c *Claim) giveBack(uuids ...string) {
	_ = c.update(func(t *ticket) { t.Cards = without(t.Cards, uuids) })
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, uuid := range uuids {
		if l, held := c.locks[uuid]; held {
			c.folder.unlock(l)
			delete(c.locks, uuid)
		}
	}
}

// Release gives back the cards, or the place in the line. It may be called again.
func (c *Claim) Release() {
	c.end(func(ticketFile *os.File) { retire(c.folder.path(ticketPrefix+c.ticket.id), ticketFile) }, c.folder.unlock)
}

func (c *Claim) end(endTicket func(*os.File), endLock func(lock)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	c.ended = true
	if c.file != nil {
		endTicket(c.file)
	}
	for _, l := range c.locks {
		endLock(l)
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(some, s) })
}
