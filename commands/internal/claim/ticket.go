package claim

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	ticketPrefix = "gpu-ticket-"
	// largestTicket has room for hundreds of cards.
	largestTicket = 64 << 10

	// beat is how often a ticket is touched, which shows that its owner is running and keeps
	// cleaners of /tmp away.
	beat = time.Second
	// longestSilence shows that an owner is suspended. A loaded machine can keep a process from
	// running for seconds.
	longestSilence = 5 * time.Second
	// longestTrouble is how long a waiter that cannot go on keeps its place from those behind it.
	longestTrouble = 10 * time.Second
)

// ticket is what a waiter or a holder tells the others. It counts for as long as its file is
// locked. Anyone can write one, so a ticket can delay a job but never give it a card.
type ticket struct {
	PID       int       `json:"pid"`
	Namespace string    `json:"pid_namespace"`
	Arrived   time.Time `json:"arrived"`
	// Within lists the claims that it is nested in. Some may have ended.
	Within []string `json:"within,omitempty"`

	// A waiter wants Count of the Candidates, which are UUIDs in its order of preference.
	Count      int      `json:"count"`
	Candidates []string `json:"candidates"`
	Sees       []string `json:"sees,omitempty"` // all the cards that its nvidia-smi shows
	// Troubled is since when its queries have failed, or too few of its cards have been sound.
	Troubled time.Time `json:"troubled,omitzero"`
	// A Lookout queries for the waiters behind it, and names in Called those whose turn has come.
	Lookout bool     `json:"lookout,omitempty"`
	Called  []string `json:"called,omitempty"`

	// A holder has had its Cards since a time.
	Cards []string  `json:"cards,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Lapses is set if the cards are held for a job that has yet to get on them.
	Lapses time.Time `json:"lapses,omitzero"`
	// Picked is what `free --pick` printed, and PickedFrom the CUDA_VISIBLE_DEVICES that it kept within.
	Picked     string `json:"picked,omitempty"`
	PickedFrom string `json:"picked_from,omitempty"`
	// Idle says since when a card has done no work, or has the zero time for one at work.
	Idle map[string]time.Time `json:"idle,omitempty"`

	// The rest is learnt from the file.
	id        string
	uid       uint32
	suspended bool
	// failed is when our own look last failed.
	failed time.Time
}

func (t ticket) holds() bool { return len(t.Cards) > 0 }

func (t ticket) isMine() bool { return t.uid == uint32(os.Getuid()) }

// holdsPick reports cards that `free --pick` has printed, and that await their job.
func (t ticket) holdsPick() bool { return t.holds() && t.Picked != "" && time.Now().Before(t.Lapses) }

// inLine reports a waiter that would take its cards if they were offered.
func (t ticket) inLine() bool {
	longTroubled := !t.Troubled.IsZero() && time.Since(t.Troubled) > longestTrouble
	return !t.holds() && t.Count > 0 && !t.suspended && !longTroubled
}

func byArrival(a, b ticket) int { return cmp.Or(a.Arrived.Compare(b.Arrived), cmp.Compare(a.id, b.id)) }

// pidNamespace is empty on a system that has none.
func pidNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
}

// tickets returns those that count, oldest first.
func (f Folder) tickets() ([]ticket, error) {
	if f == "" || !hasFlock {
		return nil, nil
	}
	folder, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, folderError{f, err}
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, folderError{f, err}
	}
	var tickets []ticket
	for _, name := range names {
		if id, isTicket := strings.CutPrefix(name, ticketPrefix); isTicket {
			if t, counts := f.ticket(id); counts {
				tickets = append(tickets, t)
			}
		}
	}
	slices.SortFunc(tickets, byArrival)
	// A ticket that is rewritten meanwhile can be listed twice.
	return slices.CompactFunc(tickets, func(a, b ticket) bool { return a.id == b.id }), nil
}

// ticket reads one ticket. It removes one whose owner has died, if we may.
func (f Folder) ticket(id string) (t ticket, counts bool) {
	path := f.path(ticketPrefix + id)
	file, err := openPlain(path)
	if err != nil {
		return t, false
	}
	defer file.Close()
	if !isLocked(file) {
		if !leadsTo(path, file) { // its owner has just rewritten or removed it
			return f.ticket(id)
		}
		_ = os.Remove(path)
		return t, false
	}
	info, err := file.Stat()
	if err != nil || json.NewDecoder(io.LimitReader(file, largestTicket)).Decode(&t) != nil {
		return t, false
	}
	t.id = id
	t.uid = ownerOf(info)
	t.suspended = time.Since(info.ModTime()) > longestSilence
	return t, true
}

// untilNext lets all that a process does at intervals share one waking, which is most of its cost.
func untilNext(step time.Duration) time.Duration {
	return time.Until(time.Now().Truncate(step).Add(step))
}

// write puts a ticket in the place of its earlier text in one step, and returns its locked file.
func (f Folder) write(t ticket) (*os.File, error) {
	text, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	draft, err := f.draft(text)
	if err != nil {
		return nil, folderError{f, err}
	}
	if err := os.Rename(draft.Name(), f.path(ticketPrefix+t.id)); err != nil {
		discard(draft)
		return nil, folderError{f, err}
	}
	return draft, nil
}
